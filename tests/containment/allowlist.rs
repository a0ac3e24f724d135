//! The domain lists, against pages, CDP clients and the shell, wherever the session runs.

use std::net::UdpSocket;

use drover_testkit::{Fleet, Session, Site};
use serde_json::{Value, json};

use crate::rig::{WORKERS, click, crash, evaluate, routes, update};
use crate::socket::{Socket, connect_url};

const B: &str = "127.0.0.2";

async fn two_sites() -> (Site, Site) {
    let b = Site::serve_on([127, 0, 0, 2], routes(&[("/framed", "<title>B</title>Framed")])).await;
    let to = b.url("/tab");
    let ways = format!(
        "<a id=link href={to}>a</a> <a id=blank href={to} target=_blank>b</a> <button id=popup onclick=\"window.open('{to}')\">c</button>
        <form method=post action={to}><button id=form>d</button></form>"
    );
    let (refresh, frame) =
        (format!("<meta http-equiv=refresh content='0;{to}'>"), format!("<iframe src={}></iframe>", b.url("/framed")));
    (Site::serve(routes(&[("/", &ways), ("/refresh", &refresh), ("/frame", &frame)])).await, b)
}

#[track_caller]
fn assert_names_b(result: &Value) {
    let blocked = &result["effects"]["blocked"][0];
    assert!(blocked["host"] == B && blocked["reason"].as_str().unwrap().contains("allowedDomains"), "{result:#}");
}

/// Every way of filling a tab with B. Each is refused, and says so.
async fn try_to_open(session: &Session, a: &Site, b: &Site) {
    let to = b.url("/tab");
    for (action, url) in [("goto", to.clone()), ("goto", a.url(&format!("/redirect?{to}"))), ("newTab", to.clone())] {
        let result = session.fails(json!({"action": action, "url": url}), "domain_not_allowed").await;
        assert!(result["error"].as_str().unwrap().contains(&format!("{B} is not in allowedDomains")), "{result}");
        assert_names_b(&result);
    }
    for way in ["#link", "#form"] {
        session.goto(&a.url("/")).await;
        assert_names_b(&session.run(json!([click(way)])).await[0]);
    }
    session.goto(&a.url("/")).await;
    for way in ["#blank", "#popup"] {
        let results = session.run(json!([click(way), {"action": "wait", "newTab": true}])).await;
        assert_names_b(&results[0]);
        session.value(json!({"action": "closeTab", "id": results[1]["value"]["id"]})).await;
    }
    session.command("actions", json!({"action": "goto", "url": a.url("/refresh"), "waitUntil": "commit"})).await.ok();
    session.value(json!({"action": "wait", "expression": "location.protocol == 'chrome-error:'"})).await;

    let mut client = Socket::open(&connect_url(session).await).await;
    assert!(client.call("Target.createBrowserContext", json!({"proxyServer": b.origin()})).await["error"].is_object());
    let context =
        client.ok("Target.createBrowserContext", json!({"disposeOnDetach": true})).await["browserContextId"].take();
    // It begins its request at once, before anybody is attached to it.
    client.ok("Target.createTarget", json!({"url": to, "browserContextId": context})).await;
    let target = client.ok("Target.createTarget", json!({"url": "about:blank", "browserContextId": context})).await;
    let attach = json!({"targetId": target["targetId"], "flatten": true});
    client.session = client.ok("Target.attachToTarget", attach).await["sessionId"].take();
    assert!(client.ok("Page.navigate", json!({"url": to})).await["errorText"].is_string());
    client.session = Value::Null;
    client.ok("Target.disposeBrowserContext", json!({"browserContextId": context})).await;
    client.leave().await;
}

#[tokio::test]
async fn another_site_counts_no_connection_by_any_way_nor_after_a_move_or_a_crash() {
    let (fleet, (a, b)) = tokio::join!(Fleet::start(&[]), two_sites());
    let udp = UdpSocket::bind((B, 0)).unwrap();
    udp.set_nonblocking(true).unwrap();
    let port = udp.local_addr().unwrap().port();
    let session = fleet.create(json!({"allowedDomains": ["127.0.0.1"], "shell": true, "keepAlive": true})).await;
    for round in ["first", "moved", "crashed"] {
        match round {
            "moved" => drop(session.ok("move").await),
            "crashed" => crash(&session).await,
            _ => {}
        }
        try_to_open(&session, &a, &b).await;
        session.goto(&a.url("/")).await;
        let reach = include_str!("pages/reach.js").trim_end().trim_end_matches(';');
        let results =
            session.run(json!([evaluate(WORKERS), evaluate(&format!("({reach})('{}', {port})", b.url("/")))])).await;
        assert_eq!(results[1]["value"], json!(["failed", "failed", "failed"]), "{round}");
        assert_names_b(&results[1]);

        assert!(session.sh(&format!("curl -sS {}", a.url("/empty"))).await.contains("Empty"));
        let refused = session.sh(&format!("curl -sSL {}", a.url(&format!("/redirect?{}", b.url("/"))))).await;
        assert!(refused.contains(&format!("{B} is not in allowedDomains")), "{round}: {refused}");
        assert_ne!(session.exec(&format!("curl -sS --noproxy '*' {}", b.url("/"))).await["exitCode"], 0);
        session.exec(&format!("echo hello > /dev/udp/{B}/{port}")).await;
    }
    assert_eq!(b.connections(), 0);
    assert!(udp.recv(&mut [0; 16]).is_err());

    update(&fleet, &session, json!({"allowedDomains": null})).await.ok();
    session.goto(&b.url("/")).await;
    assert!(b.connections() > 0);
}

#[tokio::test]
async fn a_resource_host_is_loaded_and_framed_but_fills_no_tab_not_even_by_a_restore() {
    let (fleet, (a, b)) = tokio::join!(Fleet::start(&[]), two_sites());
    let session = fleet.create(json!({"keepAlive": true})).await;
    session.goto(&b.url("/tab")).await;
    session.evaluate("localStorage.kept = 'yes'").await;
    update(&fleet, &session, json!({"allowedDomains": ["127.0.0.1"], "allowedResourceDomains": [B]})).await.ok();
    b.take_requests();
    let moved = session.ok("move").await;
    let skipped = &moved["session"]["lastRestore"]["skipped"][0];
    assert_eq!((&skipped["kind"], &skipped["origin"]), (&json!("tab"), &json!(b.origin())), "{moved:#}");
    session.fails(json!({"action": "reload"}), "domain_not_allowed").await;

    try_to_open(&session, &a, &b).await;
    session.goto(&a.url("/frame")).await;
    assert_eq!(session.value(json!({"action": "content", "format": "text"})).await["content"], "Framed");
    assert_eq!(session.evaluate(&format!("fetch('{}').then(it => it.status)", b.url("/data"))).await, 200);
    assert_eq!(Vec::from_iter(b.requests().into_iter().map(|request| request.path)), ["/framed", "/data"]);

    update(&fleet, &session, json!({"allowedDomains": [B]})).await.ok();
    session.goto(&b.url("/tab")).await;
    assert_eq!(session.evaluate("localStorage.kept").await, "yes");
}

#[tokio::test]
async fn a_page_that_needs_no_request_is_kept_out_of_a_tab_too() {
    let cached = async || ([("cache-control", "max-age=3600"), ("content-type", "text/html")], "Cached");
    let b =
        Site::serve_on([127, 0, 0, 2], routes(&[]).route("/cached", drover_testkit::axum::routing::get(cached))).await;
    let a = Site::serve(routes(&[("/", &format!("<a href={}>Out</a>", b.url("/cached")))])).await;
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({})).await;
    session.goto(&a.url("/")).await;
    session.run(json!([click("a"), {"action": "back"}])).await;
    update(&fleet, &session, json!({"allowedDomains": ["127.0.0.1"]})).await.ok();
    assert_names_b(&session.run(json!([click("a"), {"action": "wait", "url": "about:blank"}])).await[0]);
    assert_eq!(b.hits("/cached"), 1);
}

#[tokio::test]
async fn a_batch_that_resumes_a_session_contains_it_before_its_tabs_load() {
    let (fleet, (a, b)) = tokio::join!(Fleet::start(&["--workers", "1"]), two_sites());
    let session = fleet.create(json!({})).await;
    session.run(json!([{"action": "goto", "url": b.url("/tab")}, {"action": "newTab", "url": a.url("/")}])).await;
    session.ok("pause").await;
    let (before, _) = (b.connections(), a.take_requests());
    let settings = json!({"allowedDomains": ["127.0.0.1"], "headers": {"*": {"x-team": "all"}}, "userAgent": "Robot"});
    let reply = session.command("actions", json!({"actions": [evaluate("1")], "settings": settings})).await.ok();
    let changes = reply["lifecycle"]["settings"]["changes"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(changes.iter().map(|change| &change["name"])),
        ["allowedDomains", "headers", "userAgent"]
    );
    assert_eq!((b.connections(), a.wait_for("/").await.header("x-team")), (before, Some("all")));
}

#[tokio::test]
async fn a_saved_login_for_both_sites_opens_no_way_to_the_other() {
    let (fleet, (a, b)) = tokio::join!(Fleet::start(&["--workers", "1"]), two_sites());
    let origins =
        [&a, &b].map(|site| json!({"origin": site.origin(), "localStorage": [{"name": "user", "value": "ada"}]}));
    fleet.post("/v1/contexts", json!({"name": "both", "storageState": {"cookies": [], "origins": origins}})).await.ok();
    let checked_at = |url: String| {
        json!({
            "restore": {"key": "both", "checkUrl": url, "checkFn": "localStorage.user == 'ada'"},
            "allowedDomains": ["127.0.0.1"], "allowedResourceDomains": [B], "headers": {a.origin(): {"x-team": "own"}},
        })
    };
    for url in [b.url("/tab"), a.url(&format!("/redirect?{}", b.url("/tab")))] {
        assert!(fleet.post("/v1/sessions", checked_at(url)).await.code().is_some());
    }
    let session = fleet.create(checked_at(a.url("/check"))).await;
    assert_eq!(a.wait_for("/check").await.header("x-team"), Some("own"));
    session.ok("release").await;
    assert_eq!(b.requests().len(), 0);
}
