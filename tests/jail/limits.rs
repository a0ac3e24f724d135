use drover_browser::jail::{Chrome, Exceeded, Exit};
use drover_schemas::{LaunchSettings, Limits};
use drover_testkit::within;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::rig::{Rig, processes_using};

const MIB: u64 = 1 << 20;

/// Runs the commands that arrive on Chrome's pipe.
async fn shell_under(limits: Limits) -> Rig {
    Rig::with_script("exec sh <&3 >&4", |options| options.limits = limits).await
}

async fn run(rig: &Rig, command: &str) -> Chrome {
    let mut jail = rig.launcher.start_chrome(&rig.launcher.home().unwrap(), &LaunchSettings::default()).await.unwrap();
    jail.commands.write_all(format!("{command}\n").as_bytes()).await.unwrap();
    jail
}

#[tokio::test]
async fn each_limit_stops_the_jail_that_passes_it_and_not_its_neighbour() {
    let rig = shell_under(Limits {
        max_memory_bytes: 32 * MIB,
        max_processes: 20,
        max_workspace_bytes: 2 * MIB,
        max_workspace_files: 50,
        max_storage_bytes: MIB,
        ..Limits::default()
    })
    .await;
    let mut neighbour = run(&rig, "head -c 2M /dev/zero >/workspace/a; head -c 8M /dev/zero >/tmp/a").await;

    let cases = [
        ("(head -c 64M /dev/zero; sleep 1000) | tail", Exceeded::Memory(32 * MIB)),
        ("head -c 64M /dev/zero >/tmp/a", Exceeded::Memory(32 * MIB)),
        ("head -c 64M /dev/zero >/dev/shm/a", Exceeded::Memory(32 * MIB)),
        ("for i in $(seq 40); do setsid sleep 1000 & done", Exceeded::Processes(20)),
        ("head -c 3M /dev/zero >/workspace/a", Exceeded::WorkspaceBytes(2 * MIB)),
        ("exec 5>/workspace/a; rm /workspace/a; head -c 3M /dev/zero >&5", Exceeded::WorkspaceBytes(2 * MIB)),
        ("cd /workspace; mkdir -m 300 d; head -c 3M /dev/zero >d/a", Exceeded::WorkspaceBytes(2 * MIB)),
        ("mkdir /workspace/d; cd /workspace/d; touch $(seq 51)", Exceeded::WorkspaceFiles(50)),
        ("head -c 1500K /dev/zero >/profile/a", Exceeded::StorageBytes(MIB)),
        ("cd /profile; mkdir 'Partial Downloads'; cd P*; truncate -s 3M a", Exceeded::WorkspaceBytes(2 * MIB)),
    ];
    let rig = &rig;
    futures::future::join_all(cases.map(|(command, limit)| async move {
        let jail = run(rig, command).await;
        assert_eq!(within(command, jail.process.exited()).await, Exit::Limit(limit), "{command}");
    }))
    .await;

    neighbour.commands.write_all(b"printf y\n").await.unwrap();
    assert_eq!(neighbour.messages.read_u8().await.unwrap(), b'y');
}

#[tokio::test]
async fn a_jail_can_write_only_where_it_is_measured_and_knows_nothing_of_the_worker() {
    let rig = shell_under(Limits::default()).await;
    let writable =
        "for d in / /* /dev/shm /usr/* /usr/local/* /etc/*; do (: >$d/.probe) 2>&- && rm $d/.probe && echo $d; done";
    let mut jail = run(&rig, &format!("{writable}; env | cut -d= -f1 | sort; ls /proc/self/fd; exit")).await;
    let mut output = String::new();
    within("the output", jail.messages.read_to_string(&mut output)).await.unwrap();
    let expected = "/profile /tmp /workspace /dev/shm HOME LANG PATH PWD TMPDIR TZ 0 1 2 3 4 5";
    assert_eq!(Vec::from_iter(output.split_whitespace()).join(" "), expected);
}

#[tokio::test]
async fn a_hundred_killed_jails_leave_no_file_and_no_process() {
    let rig = shell_under(Limits::default()).await;
    let litter =
        "mkdir -p /workspace/a/b; touch /workspace/a/b/c /profile/d /tmp/e; chmod 0 /workspace/a/b /workspace/a";
    for _ in 0..100 {
        let mut jail = run(&rig, &format!("{litter}; setsid sleep 1000 & printf y")).await;
        within("the litter", jail.messages.read_u8()).await.unwrap();
        jail.process.kill();
    }
    rig.launcher.close().await;
    assert_eq!((rig.homes().len(), processes_using(rig.scratch.path()).len()), (0, 0));
}
