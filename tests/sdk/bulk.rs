//! `session.bulk`.

use drover_testkit::{Fleet, Method, Reply};
use serde_json::json;

#[tokio::test]
async fn each_session_has_its_own_result_and_a_retry_does_nothing() {
    let fleet = Fleet::start(&[]).await;
    let (a, b) =
        tokio::join!(fleet.create(json!({"browser": false, "name": "a"})), fleet.create(json!({"browser": false})));
    b.ok("release").await;
    let keyed =
        |body| Reply::of(fleet.request(Method::POST, "/v1/sessions/bulk").header("idempotency-key", "k").json(&body));
    let pause = json!({"action": "pause", "ids": ["a", b.id, "nobody", "no body", a.id]});
    let first = keyed(pause.clone()).await.ok();
    let codes: Vec<_> = first["results"].as_array().unwrap().iter().map(|it| json!([it["ok"], it["code"]])).collect();
    let failed = ["session_ended", "not_found", "invalid_request"].map(|code| json!([false, code]));
    assert_eq!(codes, [&[json!([true, null])], &failed[..], &[json!([true, null])]].concat());
    assert_eq!(a.get().await["status"], "PAUSED");

    fleet.command("session.bulk", json!({"action": "resume", "ids": [a.id]})).await.ok();
    assert_eq!(keyed(pause).await.ok(), first);
    keyed(json!({"action": "release", "ids": ["a"]})).await.error("idempotency_mismatch");
    assert_eq!(a.get().await["status"], "RUNNING");

    for (action, count) in [("pause", 0), ("pause", 101), ("move", 1)] {
        fleet
            .command("session.bulk", json!({"action": action, "ids": vec!["a"; count]}))
            .await
            .error("invalid_request");
    }
}
