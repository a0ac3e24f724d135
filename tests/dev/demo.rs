//! `drover demo`.

use drover_testkit::{Program, Signal, procfs};

fn demo(temporary: &tempfile::TempDir) -> Program {
    Program::drover(&["demo"]).env("TMPDIR", temporary.path())
}

#[tokio::test]
async fn the_demo_shows_one_session_on_both_workers_and_leaves_nothing() {
    let temporary = tempfile::tempdir().unwrap();
    let (status, demo) = demo(&temporary).finish().await;
    assert!(status.success());

    let lines = demo.stdout();
    let sightings = lines.iter().filter_map(|line| line.strip_prefix("  worker ")?.split_once(": Signed in as ada; "));
    let (workers, forms): (Vec<_>, Vec<_>) = sightings.unzip();
    let [first, moved, resumed, recovered] = workers[..] else { panic!("four sightings") };
    assert!(first != moved && resumed != recovered);
    assert!(demo.logs().contains(&format!("kill -9 {resumed}")));
    assert_eq!(forms[3], "a blanket and socks; Ada Lovelace; 12 St James's Square; London");
    assert!(demo.logs().contains("one sign-in and one order"));
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn ctrl_c_ends_the_demo_and_leaves_nothing() {
    let temporary = tempfile::tempdir().unwrap();
    let demo = demo(&temporary).ready_on("Create a session").start().await;
    let children = procfs::descendants(demo.pid());
    demo.signal(Signal::INT);
    assert!(demo.exited().await.success());
    crate::lifetime::all_end(&children).await;
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}
