//! The settings that need a new browser.

use drover_testkit::{Fleet, Session, Site, procfs};
use serde_json::json;

use crate::rig::{routes, update};

/// The command lines of the session's browsers, but not of their helper processes.
async fn command_lines(session: &Session) -> Vec<String> {
    let lines = procfs::descendants(session.worker_pid().await).into_iter().map(procfs::command_line);
    lines.filter(|line| line.contains("--remote-debugging-pipe") && !line.contains("--type=")).collect()
}

#[tokio::test]
async fn only_flags_that_the_operator_allows_reach_chrome() {
    let fleet = Fleet::start(&["--workers", "1", "--allow-args=--lang,--proxy-server"]).await;
    let site = Site::serve(routes(&[])).await;
    let session =
        fleet.create(json!({"userAgent": "--marker", "name": "marker", "allowedDomains": ["marker.test"]})).await;
    for arg in ["--marker", "-lang=marker", "--lang --marker", "--lang=de\n--marker", "marker", "--"] {
        fleet.post("/v1/sessions", json!({"args": [arg]})).await.error("invalid_request");
        update(&fleet, &session, json!({"args": ["--lang=de", arg]})).await.error("invalid_request");
        let batch = json!({"actions": [{"action": "tabs"}], "settings": {"args": [arg]}});
        session.command("actions", batch).await.error("invalid_request");
    }
    for folder in ["marker,/etc", "../marker", "marker"] {
        update(&fleet, &session, json!({"extensions": [folder]})).await.error("invalid_path");
        fleet.post("/v1/sessions", json!({"extensions": [folder]})).await.error("invalid_path");
    }
    session.ok("pause").await;
    update(&fleet, &session, json!({"args": ["--marker"]})).await.error("invalid_request");
    update(&fleet, &session, json!({"extensions": ["marker"]})).await.error("invalid_path");

    let args = json!({"args": ["--lang=de", format!("--proxy-server={}", site.origin())]});
    assert_eq!(
        update(&fleet, &session, args.clone()).await.ok()["lifecycle"]["settings"]["changes"][0]["applied"],
        false
    );
    session.evaluate("window.alive = true").await;
    let lines = command_lines(&session).await;
    assert!(lines.iter().any(|line| line.contains("--lang=de")) && !lines.concat().contains("marker"), "{lines:#?}");

    // Equal does nothing, and Drover's own proxy wins over one in `args`.
    assert_eq!(update(&fleet, &session, args).await.ok()["lifecycle"]["settings"]["changes"], json!([]));
    assert_eq!(session.evaluate("alive").await, true);
    let result = session.command("actions", crate::rig::evaluate(&format!("fetch('{}')", site.url("/")))).await.ok();
    assert_eq!((&result["results"][0]["ok"], site.connections()), (&json!(false), 0));
}

#[tokio::test]
async fn the_engine_a_window_and_an_extension_come_by_relaunches_that_keep_the_state() {
    let (fleet, site) = (Fleet::start(&[]).await, Site::serve(routes(&[("/", "<input id=note>")])).await);
    // Full Chromium asks for Google's hosts by itself.
    let session = fleet
        .create(
            json!({"allowedDomains": ["127.0.0.1"], "actionTimeoutMs": 100_000, "headers": {"*": {"x-team": "all"}}}),
        )
        .await;
    session.goto(&site.url("/")).await;
    session.value(json!({"action": "fill", "selector": "#note", "value": "half"})).await;
    let store = "document.cookie = 'a=1', localStorage.b = 2, sessionStorage.c = 3,
        new Promise(done => indexedDB.open('d').onsuccess = () => done())";
    session.evaluate(store).await;
    let read = "indexedDB.databases().then(all => [note.value, document.cookie, localStorage.b, sessionStorage.c, all[0].name])";
    let kept = json!(["half", "a=1", "2", "3", "d"]);

    let manifest = json!({
        "manifest_version": 3, "name": "Mark", "version": "1",
        "content_scripts": [{"matches": ["<all_urls>"], "js": ["mark.js"]}],
    });
    session.write("mark/manifest.json", manifest.to_string()).await.ok();
    session.write("mark/mark.js", "document.title = 'marked'").await.ok();
    let reply =
        update(&fleet, &session, json!({"engine": "chrome", "headed": true, "extensions": ["mark"]})).await.ok();
    let changes = reply["lifecycle"]["settings"]["changes"].as_array().unwrap();
    assert!(
        changes.len() == 3 && changes.iter().all(|it| it["effect"] == "relaunch" && it["applied"] == true),
        "{changes:?}"
    );
    for moves in [false, true] {
        if moves {
            session.ok("move").await;
        }
        session.value(json!({"action": "wait", "expression": "document.title == 'marked'"})).await;
        assert_eq!(session.evaluate(read).await, kept);
        assert_eq!(session.evaluate("navigator.userAgent.includes('Headless')").await, false);
    }

    update(&fleet, &session, json!({"engine": null, "headed": null, "extensions": null})).await.ok();
    assert_eq!(session.evaluate(read).await, kept);
    assert!(site.hits("/") == 4 && site.requests().iter().all(|request| request.header("x-team") == Some("all")));
    assert_eq!(session.evaluate("[document.title, navigator.userAgent.includes('Headless')]").await, json!(["", true]));
}
