//! The live view, in a real browser, and handovers. `DROVER_TEST_PICTURES=FOLDER` keeps screenshots of the view.

mod handover;

use drover_testkit::{Fleet, Reply};
use serde_json::json;

#[tokio::test]
async fn a_persons_input_arrives_as_in_a_local_browser() {
    Fleet::start(&["--workers", "1"]).await.run_node_tests("tests/live/input.js").await;
}

#[tokio::test]
async fn the_view_follows_the_session() {
    Fleet::start(&[]).await.run_node_tests("tests/live/session.js").await;
}

#[tokio::test]
async fn only_the_embed_origins_may_frame_the_view() {
    let embedders = "https://app.test,https://*.shop.test";
    for (flags, ancestors, legacy) in [
        (&["--workers", "1"][..], "'none'", Some("DENY")),
        (&["--workers", "1", "--embed-origins", embedders], "https://app.test https://*.shop.test", None),
    ] {
        let fleet = Fleet::start(flags).await;
        let session = fleet.create(json!({})).await.get().await;
        let page = Reply::of(fleet.http.get(session["liveUrl"].as_str().unwrap())).await;
        assert_eq!((page.status, page.headers.get("x-frame-options").map(|it| &**it)), (Some(200), legacy));
        assert!(page.headers["content-security-policy"].ends_with(&format!("; frame-ancestors {ancestors}")));
        assert_eq!(page.headers["referrer-policy"], "no-referrer");
    }
}
