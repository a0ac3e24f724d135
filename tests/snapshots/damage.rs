use std::fs;

use drover_testkit::Plan;
use serde_json::json;

use crate::rig::{PACKED, objects, open, site, store, without_garbage};

#[tokio::test]
async fn a_truncated_snapshot_is_unreadable_and_is_never_overwritten() {
    let (cluster, site) = (Plan { workers: 1, ..Plan::default() }.start().await, site().await);
    let session = open(&cluster, &site).await;
    session.run(store("kept", PACKED)).await;
    session.ok("pause").await;
    without_garbage(&cluster, &session).await;

    let sound = objects(&cluster, &session);
    assert!(sound.len() >= 2, "a pack and a manifest");
    for (path, content) in &sound {
        fs::write(path, &content[..content.len() / 4]).unwrap();
        let damaged = objects(&cluster, &session);
        session.command("resume", json!({})).await.error("snapshot_unreadable");
        session.over_nats().command("actions", json!({"actions": store("lost", 0)})).await.error("snapshot_unreadable");
        assert_eq!(session.get().await["status"], "PAUSED");
        assert!(objects(&cluster, &session) == damaged, "{path:?}");
        fs::write(path, content).unwrap();
    }
    assert_eq!(session.evaluate("stored()").await, json!({"cookie": "last=kept", "kept": PACKED}));
}
