use drover_testkit::{Fleet, Site};
use serde_json::json;

use crate::socket::{Socket, connect_url};

#[tokio::test]
async fn a_client_can_neither_leave_the_session_nor_end_its_browser() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let allowed = Site::pages(&[("/", "<title>A</title>")]).await;
    let other = Site::serve_on([127, 0, 0, 2], Site::html(&[("/", "B")])).await;
    let session = fleet.create(json!({"allowedDomains": ["127.0.0.1"], "keepAlive": true})).await;
    session.goto(&allowed.url("/")).await;
    let url = connect_url(&session).await;
    let mut client = Socket::on_page(&url).await;
    let local = format!("file://{}", fleet.dir().display());
    for (method, params) in [
        ("Page.navigate", json!({"url": local})),
        ("Target.createTarget", json!({"url": local})),
        ("Network.loadNetworkResource", json!({"url": local})),
        ("Page.navigate", json!({"url": "chrome://quit"})),
        ("DOM.setFileInputFiles", json!({"files": [fleet.dir()], "nodeId": 1})),
        ("Target.createBrowserContext", json!({"proxyServer": other.origin()})),
        ("Target.createBrowserContext", json!({"proxyBypassList": "*"})),
        ("Target.sendMessageToTarget", json!({"message": r#"{"id":1,"method":"Browser.close"}"#})),
        ("Target.exposeDevToolsProtocol", json!({"targetId": "any"})),
        ("Page.createIsolatedWorld", json!({"frameId": "any", "worldName": "drover-world"})),
        ("Browser.crash", json!({})),
    ] {
        let answer = client.call(method, params).await;
        assert!(answer["error"]["message"].as_str().is_some_and(|why| why.starts_with("Drover refuses")), "{answer}");
    }

    let mut second = Socket::open(&url).await;
    let context = second.ok("Target.createBrowserContext", json!({})).await["browserContextId"].take();
    let blank = json!({"url": "about:blank", "browserContextId": context});
    let target = second.ok("Target.createTarget", blank).await["targetId"].take();
    second.session =
        second.ok("Target.attachToTarget", json!({"targetId": target, "flatten": true})).await["sessionId"].take();
    assert!(second.ok("Page.navigate", json!({"url": other.url("/")})).await["errorText"].is_string());
    assert!(second.ok("Page.navigate", json!({"url": allowed.url("/")})).await["errorText"].is_null());
    assert_eq!(other.connections(), 0);

    client.ok("Browser.close", json!({})).await;
    assert_eq!(client.close_code().await, 1000);
    assert_eq!(session.evaluate("document.title").await, "A");
    session.ok("pause").await;
    let resumed = session.ok("resume").await;
    assert_eq!(
        (&resumed["recoveries"], &resumed["lastRestore"]["skipped"][0]["kind"]),
        (&json!(0), &json!("cdpContext"))
    );
}

#[tokio::test]
async fn a_client_sees_neither_hidden_tabs_nor_drovers_worlds() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let site = Site::pages(&[("/", "<script>localStorage.at = location.hostname</script>")]).await;
    let session = fleet.create(json!({})).await;
    let url = connect_url(&session).await;
    let (mut watcher, mut page) = (Socket::open(&url).await, Socket::on_page(&url).await);
    watcher
        .ok("Target.setDiscoverTargets", json!({"discover": true, "filter": [{"type": "tab"}, {"type": "page"}]}))
        .await;
    watcher
        .ok("Target.setAutoAttach", json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}))
        .await;
    page.ok("Runtime.enable", json!({})).await;
    // The storage of an origin that a tab has left is read in a hidden tab.
    for url in [site.url("/"), site.cross_url("/"), "about:blank".into()] {
        session.goto(&url).await;
        let targets = watcher.ok("Target.getTargets", json!({})).await;
        assert_eq!(targets["targetInfos"].as_array().map(Vec::len), Some(2), "{targets}");
    }
    let count = |method: &str| watcher.events.iter().filter(|event| event["method"] == method).count();
    let counts = ["targetCreated", "attachedToTarget", "targetDestroyed", "detachedFromTarget"];
    assert_eq!(counts.map(|name| count(&format!("Target.{name}"))), [2, 1, 0, 0], "{:#?}", watcher.events);

    page.evaluate("1").await;
    assert!(page.events.len() > 3 && !json!(page.events).to_string().contains("drover"), "{:#?}", page.events);
    for context in 1..30 {
        let look = json!({"expression": "Object.keys(globalThis).join()", "contextId": context});
        assert!(!page.call("Runtime.evaluate", look).await.to_string().contains("drover"), "context {context}");
    }
}
