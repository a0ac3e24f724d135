//! Headers for one origin or for all.

use drover_testkit::{Fleet, Site};
use serde_json::json;

use crate::rig::{WORKERS, crash, evaluate, routes, update};
use crate::socket::{Socket, connect_url};

const TOKEN: &str = "Bearer hunter2";

/// Asserts what every request since the last look carried, and gives their paths.
///
/// Chrome checks a service worker for updates at a time of its own choosing, and lets nobody add to that request.
#[track_caller]
fn carried(site: &Site, token: Option<&str>, team: Option<&str>) -> Vec<String> {
    let mut requests = site.take_requests();
    requests.retain(|request| request.header("service-worker").is_none());
    for request in &requests {
        assert_eq!((request.header("authorization"), request.header("x-team")), (token, team), "{request:#?}");
    }
    requests.into_iter().map(|request| request.path).collect()
}

#[tokio::test]
async fn an_origins_headers_reach_it_from_every_frame_and_worker_and_follow_no_redirect() {
    // Another port is another origin, and another address another site.
    let (a, port) = (Site::serve(routes(&[])).await, Site::serve(routes(&[])).await);
    let framed = format!("<img src={}><iframe src={}></iframe>", a.url("/image"), a.url("/inner"));
    let b = Site::serve_on([127, 0, 0, 2], routes(&[("/framed", &framed)])).await;
    let fleet = Fleet::start(&[]).await;
    let headers = json!({"*": {"X-Team": "all"}, a.origin(): {"Authorization": TOKEN, "x-team": "own"}});
    let session = fleet.create(json!({"headers": headers})).await;

    let bounce = a.url(&format!("/redirect?{}/redirect?{}/redirect?{}", b.origin(), a.origin(), port.url("/end")));
    session.goto(&bounce).await;
    session.goto(&a.url("/")).await;
    session.evaluate(WORKERS).await;
    let script = a.wait_for("/worker.js").await;
    let sent = ["service-worker", "authorization", "x-team"].map(|name| script.header(name));
    assert_eq!(sent, [Some("script"), Some(TOKEN), Some("own")]);
    let fetches = format!("Promise.all([fetch, ...Object.values(workers)].map(from => from('{bounce}')))");
    assert_eq!(session.evaluate(&fetches).await, json!([{}, "fetched", "fetched", "fetched"]));
    let frame = format!(
        "new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), {{src: '{}', onload}}))), 0",
        b.url("/framed")
    );
    let popup = "open('/popup', '', 'noopener')";
    session.run(json!([evaluate(&frame), evaluate(popup), {"action": "wait", "newTab": true}])).await;
    for path in ["/popup", "/image", "/inner"] {
        a.wait_for(path).await;
    }
    assert_eq!(a.hits("/redirect"), 10);
    carried(&a, Some(TOKEN), Some("own"));
    assert_eq!((carried(&b, None, Some("all")).len(), carried(&port, None, Some("all")).len()), (6, 5));

    session.ok("move").await;
    assert!(carried(&a, Some(TOKEN), Some("own")).contains(&"/".to_owned()));
    crash(&session).await;
    assert!(carried(&a, Some(TOKEN), Some("own")).contains(&"/".to_owned()));
    let log = fleet.get(&format!("/v1/sessions/{}/events", session.id)).await.body;
    assert!(!format!("{} {log} {}", session.get().await, fleet.logs()).contains("hunter2"));
}

#[tokio::test]
async fn a_service_worker_that_has_stopped_starts_again_and_still_sends_the_headers() {
    let (fleet, site) = tokio::join!(Fleet::start(&["--workers", "1"]), Site::serve(routes(&[])));
    let session = fleet.create(json!({"headers": {"*": {"X-Team": "all"}}, "keepAlive": true})).await;
    session.goto(&site.url("/")).await;
    session.evaluate(WORKERS).await;
    let mut client = Socket::open(&connect_url(&session).await).await;
    let tab = session.value(json!({"action": "tabs"})).await["tabs"][0]["id"].take();
    client.session =
        client.ok("Target.attachToTarget", json!({"targetId": tab, "flatten": true})).await["sessionId"].take();
    client.ok("ServiceWorker.enable", json!({})).await;
    for _ in 0..2 {
        client.ok("ServiceWorker.stopAllWorkers", json!({})).await;
        site.take_requests();
        assert_eq!(session.evaluate("workers.service('/data')").await, "fetched");
        assert_eq!(carried(&site, None, Some("all")), ["/data"]);
    }
}

#[tokio::test]
async fn headers_change_in_place_for_pages_and_workers_that_run_and_are_never_shown() {
    let (a, b) = (Site::serve(routes(&[])).await, Site::serve(routes(&[])).await);
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({})).await;
    session.goto(&a.url("/")).await;
    session.evaluate(WORKERS).await;
    a.take_requests();
    let bounce = b.url(&format!("/redirect?{}/redirect?{}", a.origin(), b.url("/end")));
    let fetches = format!("Promise.all([fetch, workers.dedicated, workers.service].map(from => from('{bounce}')))");

    for token in [Some(TOKEN), Some("Bearer other"), None, Some(TOKEN)] {
        let headers = token.map(|token| json!({a.origin(): {"Authorization": token}}));
        let reply = update(&fleet, &session, json!({"headers": headers})).await.ok();
        let change = &reply["lifecycle"]["settings"]["changes"][0];
        let shown = token.map_or(json!({}), |_| json!({a.origin(): {"authorization": "[redacted]"}}));
        assert_eq!([&change["effect"], &change["to"], &reply["headers"]], [&json!("live"), &shown, &shown]);
        session.evaluate(&fetches).await;
        assert_eq!((carried(&a, token, None).len(), carried(&b, None, None).len()), (3, 6));
    }
    let same = json!({"headers": {a.url("/"): {"AUTHORIZATION": TOKEN}}});
    assert_eq!(update(&fleet, &session, same).await.ok()["lifecycle"]["settings"]["changes"], json!([]));
    let message = update(&fleet, &session, json!({"headers": {"Authorization": TOKEN}})).await.error("invalid_request");
    assert!(message.starts_with("headers") && !message.contains("hunter2"), "{message}");
}
