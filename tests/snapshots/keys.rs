use drover_testkit::{Cluster, Plan};
use serde_json::json;

use crate::rig::{PACKED, objects, open, restart_with_keys, site, store, without_garbage};

const OLD: &str = Cluster::ENCRYPTION_KEY;
const NEW: &str = "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100";

#[tokio::test]
async fn a_resume_and_a_pause_retire_the_old_key_and_a_wrong_key_destroys_nothing() {
    let (mut cluster, site) = (Plan { workers: 1, ..Plan::default() }.start().await, site().await);
    let (rotated, forgotten) = tokio::join!(open(&cluster, &site), open(&cluster, &site));
    for session in [&rotated, &forgotten] {
        session.run(store("kept", PACKED)).await;
        session.ok("pause").await;
        without_garbage(&cluster, session).await;
    }
    let (expected, untouched) = (json!({"cookie": "last=kept", "kept": PACKED}), objects(&cluster, &forgotten));

    let client = restart_with_keys(&mut cluster, &[NEW, OLD]).await;
    client.session(&rotated.id).ok("resume").await;
    client.session(&rotated.id).ok("pause").await;

    let client = restart_with_keys(&mut cluster, &[NEW]).await;
    assert_eq!(client.session(&rotated.id).evaluate("stored()").await, expected);
    for command in ["resume", "fork"] {
        let message = client.session(&forgotten.id).command(command, json!({})).await.error("snapshot_unreadable");
        assert!(message.contains("key"), "{message}");
    }
    let listed = client.get("/v1/sessions").await.ok();
    assert!(listed["data"].as_array().unwrap().iter().any(|record| record["id"] == rotated.id), "{listed}");
    assert!(objects(&cluster, &forgotten) == untouched);

    let client = restart_with_keys(&mut cluster, &[NEW, OLD]).await;
    assert_eq!(client.session(&forgotten.id).evaluate("stored()").await, expected);
}
