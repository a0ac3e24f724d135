//! Past a limit the refusal names it, and the session goes on.

use drover_testkit::Fleet;
use serde_json::json;

use crate::rig::{Rig, assert_has};

#[tokio::test]
async fn tabs_values_and_downloads_stay_within_their_limits() {
    let flags =
        ["--workers", "1", "--max-tabs", "3", "--max-value-bytes", "10000", "--max-workspace-bytes", "20000000"];
    let rig = Rig::on(Fleet::start(&flags).await, json!({})).await;
    rig.show("<button onclick='for (let i = 0; i < 6; i++) window.open()'>Many</button>").await;
    rig.click("button").await;
    assert_eq!(rig.value(json!({"action": "tabs"})).await["tabs"].as_array().unwrap().len(), 3);
    assert_has(rig.refused(json!({"action": "newTab"}), "too_many_tabs").await, "--max-tabs");

    let large = json!({"action": "evaluate", "expression": "'a'.repeat(10000)"});
    assert_has(rig.refused(large, "payload_too_large").await, "--max-value-bytes");

    rig.goto("/stalled").await;
    assert_has(rig.refused(json!({"action": "wait", "download": true}), "download_failed").await, "20000000");
    assert_eq!(rig.content("text").await, "Many");
}
