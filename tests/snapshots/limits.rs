use drover_testkit::Plan;
use serde_json::json;

use crate::rig::{PACKED, download, open, site, store, until};

#[tokio::test]
async fn files_past_a_limit_are_never_committed_so_the_session_can_resume() {
    let plan = Plan { workers: 1, ..Plan::default() }
        .flag("max-workspace-bytes", "500000")
        .flag("max-workspace-files", "2")
        .flag("max-storage-bytes", "8000000");
    let (cluster, site) = (plan.start().await, site().await);
    let session = open(&cluster, &site).await;
    session.run(store("kept", PACKED)).await;
    session.run(download("first", PACKED)).await;

    let two_more =
        [download("second", 50_000), download("third", 50_000)].map(|steps| steps.as_array().unwrap().clone());
    for (actions, limit) in [
        (download("second", PACKED), "--max-workspace-bytes"),
        (two_more.concat().into(), "--max-workspace-files"),
        (store("hoard", 9_000_000), "--max-storage-bytes"),
    ] {
        let reply = session.command("actions", json!({"actions": actions})).await;
        assert_eq!(reply.code(), Some("outcome_unknown"), "{limit}: {}", reply.body);
        let record = until(&session, "status", "PAUSED").await;
        assert!(record["error"].as_str().unwrap().contains(limit), "{record}");
        assert!(record["usage"]["storedBytes"].as_u64().unwrap() < 2 * PACKED + 50_000, "{record}");
        assert_eq!(session.evaluate("stored()").await, json!({"cookie": "last=kept", "kept": PACKED}));
    }
    session.run(download("second", 50_000)).await;
}
