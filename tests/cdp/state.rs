//! What a client's visit must not change in how the session's state is kept.

use drover_testkit::{Fleet, Site};
use serde_json::json;

use crate::socket::{Socket, connect_url};

/// Once a client that listened to `Runtime` has left, Chrome runs no script of Drover's in a page that has none of its own.
#[tokio::test]
async fn a_page_without_scripts_is_still_recorded_after_a_client_has_left() {
    let page = "<div id=box style='height: 100px; overflow: auto'><p style='height: 1000px'>Long</p></div>";
    let (fleet, site) = (Fleet::start(&[]).await, Site::pages(&[("/", "First"), ("/box", page)]).await);
    let session = fleet.create(json!({"keepAlive": true, "autosaveIntervalMs": 0})).await;
    session.goto(&site.url("/")).await;
    let mut client = Socket::on_page(&connect_url(&session).await).await;
    client.ok("Runtime.enable", json!({})).await;
    let own = client.session.take();
    client.ok("Target.detachFromTarget", json!({"sessionId": own})).await;

    let scroll = json!({"action": "scroll", "selector": "#box", "deltaY": 200});
    session.run(json!([{"action": "goto", "url": site.url("/box")}, scroll])).await;
    session.ok("move").await;
    assert_eq!(session.evaluate("box.scrollTop").await, 200);
}
