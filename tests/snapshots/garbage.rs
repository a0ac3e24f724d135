use drover_testkit::Plan;
use std::assert_matches;

use serde_json::json;

use crate::rig::{PACKED, download, objects, open, site, store, until, without_garbage};

#[tokio::test]
async fn commits_moves_kills_pauses_and_release_leave_no_garbage() {
    let (cluster, site) = (Plan::default().flag("lease-ttl", "3").start().await, site().await);
    let session = open(&cluster, &site).await;
    session.run(download("report", PACKED)).await;
    for _ in 0..4 {
        session.run(store("rewritten", 4 * PACKED)).await;
    }
    assert!(without_garbage(&cluster, &session).await < 10 * PACKED);
    session.ok("move").await;
    session.run(store("rewritten", PACKED)).await;
    without_garbage(&cluster, &session).await;

    // What a worker leaves when it dies in the middle of an upload.
    let (path, content) = objects(&cluster, &session).pop_last().unwrap();
    let token = path.file_name().unwrap().to_str().unwrap().split_once('-').unwrap().0;
    let unfinished = path.with_file_name(format!("{token}-7fffffffffffffff.pack"));
    std::fs::write(&unfinished, content.repeat(100)).unwrap();
    cluster.owner(&session).await.kill().await;
    until(&session, "recoveries", 1).await;
    session.ok("pause").await;
    let needed = without_garbage(&cluster, &session).await;
    assert_eq!(objects(&cluster, &session).values().map(|object| object.len() as u64).sum::<u64>(), needed);
    assert_eq!(session.evaluate("stored()").await, json!({"cookie": "last=rewritten", "rewritten": PACKED}));

    session.ok("release").await;
    let workspace = without_garbage(&cluster, &session).await;
    assert!((PACKED..PACKED + 10_000).contains(&workspace), "{workspace} bytes are more than the workspace");
}

#[tokio::test]
async fn a_released_session_with_no_files_leaves_a_tombstone_and_its_fork_lives_on() {
    let (cluster, site) = (Plan { workers: 1, ..Plan::default() }.start().await, site().await);
    let session = open(&cluster, &site).await;
    session.run(store("kept", PACKED)).await;
    let fork = cluster.session(session.ok("fork").await["id"].as_str().unwrap());
    session.ok("release").await;

    let left: Vec<_> = objects(&cluster, &session).into_keys().collect();
    assert_matches!(&left[..], [only] if only.extension().unwrap() == "tombstone");
    assert_eq!(fork.evaluate("stored()").await, json!({"cookie": "last=kept", "kept": PACKED}));
}
