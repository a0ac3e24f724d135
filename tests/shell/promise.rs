//! What survives the death of a worker, and what is never repeated.

use drover_testkit::{Method, Plan, Reply, Site, eventually, procfs};
use futures::StreamExt;
use serde_json::json;

use crate::{shell, streaming::stream};

/// The process of `worker`'s that runs `sleep 987`.
fn find_sleeper(worker: u32) -> Option<u32> {
    procfs::descendants(worker).into_iter().find(|pid| procfs::command_line(*pid).trim_end() == "sleep 987")
}

#[tokio::test]
async fn an_answered_command_survives_its_worker_and_one_that_was_cut_off_is_not_run_again() {
    let plan = Plan { workers: 2, ..Plan::default() }.flag("lease-ttl", "3");
    let (cluster, site) = tokio::join!(plan.start(), Site::pages(&[("/pay", "paid")]));
    let session = shell(&cluster, json!({"autosaveIntervalMs": 0})).await;
    session.sh("mkdir d; cd d; echo saved >file; export KEPT=yes").await;

    let command = format!("export KEPT=no; curl -s {}; sleep 987", site.url("/pay"));
    let mut lines = stream(&session, "pay", &command).await;
    assert_eq!(lines.next().await.unwrap()["data"], "paid");
    let worker = cluster.owner(&session).await;
    let sleeper = eventually("the command's child", async || find_sleeper(worker.pid())).await;
    worker.kill().await;
    let last = lines.next().await.unwrap();
    assert_eq!(json!([last["type"], last["code"], last["status"]]), json!(["error", "outcome_unknown", 409]));
    eventually("the jail to die with its worker", async || (!procfs::is_alive(sleeper)).then_some(())).await;

    let retry =
        session.request(Method::POST, "exec").header("idempotency-key", "pay").json(&json!({"command": command}));
    Reply::of(retry).await.error("outcome_unknown");
    assert_eq!(session.sh("cat file; echo $KEPT").await, "saved\nyes");
    assert_eq!(site.hits("/pay"), 1);
}

#[tokio::test]
async fn the_shell_is_frozen_while_its_lease_is_in_doubt_and_dies_with_its_session() {
    let cluster = Plan { workers: 1, ..Plan::default() }.flag("lease-ttl", "2").start().await;
    let (session, worker) = (shell(&cluster, json!({})).await, &cluster.workers[0]);
    session.sh("sleep 987 &").await;
    let sleeper = eventually("the sleeper", async || find_sleeper(worker.pid())).await;
    cluster.redis.suspend().await;
    eventually("the freeze", async || procfs::is_stopped(sleeper).then_some(())).await;
    cluster.redis.resume();
    session.sh("kill -0 $(grep -lx sleep /proc/*/comm | cut -d/ -f3)").await;
    assert!(!procfs::is_stopped(sleeper));
    session.ok("pause").await;
    eventually("the jail's end", async || (!procfs::is_alive(sleeper)).then_some(())).await;
}

#[tokio::test]
async fn what_a_background_process_writes_through_memory_is_committed_and_a_wait_outlasts_a_hung_worker() {
    const WRITER: &str = r#"
printf old >mapped; mkfifo /tmp/ready /tmp/go
python3 -c '
import mmap, time
file = open("mapped", "r+b")
memory = mmap.mmap(file.fileno(), 0)
memory[:] = b"mid"
open("/tmp/ready", "w").close()
open("/tmp/go").read()
memory[:] = b"new"
open("/tmp/ready", "w").close()
time.sleep(1000)' &
cat /tmp/ready"#;
    let cluster = Plan { workers: 2, ..Plan::default() }.flag("lease-ttl", "3").start().await;
    let session = shell(&cluster, json!({"autosaveIntervalMs": 0})).await;
    session.sh(WRITER).await;
    let (found, ()) = tokio::join!(session.wait_for_file("late", 100_000), async {
        session.sh("echo >/tmp/go; cat /tmp/ready").await;
        cluster.owner(&session).await.suspend().await;
        assert_eq!(session.sh("cat mapped | tee late").await, "new");
    });
    assert_eq!(found.ok()["size"], 3);
}

#[tokio::test]
async fn a_shell_that_keeps_starting_programs_can_be_frozen_for_a_commit() {
    let cluster = Plan { workers: 1, ..Plan::default() }.start().await;
    let session = shell(&cluster, json!({})).await;
    // The child of this `vfork` goes through a long search before it starts a program.
    let spawner = "import os\nos.environ['PATH'] = '/x:' * 20000 + '/bin'\nwhile 1: os.waitpid(os.posix_spawnp('true', ['true'], {}), 0)";
    session.write("spawner.py", format!("open('started', 'w').close()\n{spawner}")).await.ok();
    session.sh("python3 spawner.py &").await;
    session.wait_for_file("started", 100_000).await.ok();
    for round in 0..3 {
        session.write("note", round.to_string()).await.ok();
    }
    assert!(!cluster.logs().contains("still in the kernel"));
}
