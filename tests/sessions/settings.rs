use drover_testkit::{Fleet, Site};
use serde_json::json;

#[tokio::test]
async fn settings_apply_in_place_are_listed_and_follow_a_move() {
    let (fleet, site) = (Fleet::start(&[]).await, Site::pages(&[("/", "<p>hello")]).await);
    let session = fleet.create(json!({"browser": {"timezone": "Asia/Tokyo"}, "userAgent": "first"})).await;
    let path = format!("/v1/sessions/{}", session.id);
    session.goto(&site.url("/")).await;
    session.evaluate("window.alive = true").await;

    let patch = json!({"viewport": {"width": 500, "height": 400}, "userAgent": "first"});
    let changes = fleet.patch(&path, patch).await.ok()["lifecycle"]["settings"]["changes"].clone();
    let (from, to) = (json!({"width": 1280, "height": 720}), json!({"width": 500, "height": 400}));
    assert_eq!(changes, json!([{"name": "viewport", "from": from, "to": to, "applied": true, "effect": "live"}]));
    fleet.patch(&path, json!({"timezone": "Mars/Olympus", "userAgent": "second"})).await.error("invalid_request");
    assert_eq!(session.evaluate("alive").await, true);

    let seen = "[innerWidth, navigator.userAgent, Intl.DateTimeFormat().resolvedOptions().timeZone]";
    assert_eq!(session.evaluate(seen).await, json!([500, "first", "Asia/Tokyo"]));
    session.ok("move").await;
    assert_eq!(session.evaluate(seen).await, json!([500, "first", "Asia/Tokyo"]));
}

#[tokio::test]
async fn a_relaunch_keeps_the_state_and_one_that_fails_keeps_the_browser_and_the_new_containment() {
    let fleet = Fleet::start(&["--workers", "1", "--allow-args=--force-dark-mode,--version"]).await;
    let site = Site::pages(&[("/", "<input>")]).await;
    let session = fleet.create(json!({})).await;
    session
        .run(
            json!([{"action": "goto", "url": site.url("/")}, {"action": "fill", "selector": "input", "value": "half"}]),
        )
        .await;

    let read =
        json!([{"action": "evaluate", "expression": "window.alive = true, document.querySelector('input').value"}]);
    let reply =
        session.command("actions", json!({"actions": read, "settings": {"args": ["--force-dark-mode"]}})).await.ok();
    assert_eq!(
        (&reply["results"][0]["value"], &reply["lifecycle"]["restored"]["reason"]),
        (&json!("half"), &json!("relaunch"))
    );
    assert_eq!(reply["lifecycle"]["settings"]["changes"][0]["effect"], "relaunch");

    // Chrome prints its version, and quits.
    let doomed = json!({"args": ["--version"], "allowedDomains": ["example.com"]});
    assert!(
        fleet
            .patch(&format!("/v1/sessions/{}", session.id), doomed)
            .await
            .error("unavailable")
            .contains("not relaunched")
    );
    assert_eq!(
        (session.evaluate("alive").await, &session.get().await["args"]),
        (json!(true), &json!(["--force-dark-mode"]))
    );
    session.fails(json!({"action": "goto", "url": site.url("/")}), "domain_not_allowed").await;
}

#[tokio::test]
async fn a_null_on_create_leaves_a_named_sessions_setting_as_it_is() {
    let fleet = Fleet::start(&[]).await;
    fleet.create(json!({"name": "kept", "browser": {"locale": "de-DE"}})).await;
    for nothing in [json!({"name": "kept", "locale": null}), json!({"name": "kept", "browser": {"locale": null}})] {
        assert_eq!(fleet.create(nothing).await.evaluate("navigator.language").await, "de-DE");
    }
}
