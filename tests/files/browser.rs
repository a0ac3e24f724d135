//! Files that the browser makes and takes.

use std::{convert::Infallible, sync::Arc};

use drover_testkit::{
    Fleet, Request, Site,
    axum::{
        body::Body,
        http::{HeaderMap, StatusCode},
        response::{AppendHeaders, Redirect},
        routing::{get, post},
    },
};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::sync::Notify;

const CSV: [(&str, &str); 2] =
    [("content-type", "text/csv"), ("content-disposition", "attachment; filename=orders.csv")];

#[tokio::test]
async fn an_errand_logs_in_downloads_sums_moves_and_fills_in_the_total() {
    let login = "<form method=post action=/enter><input name=user><button>Sign in</button></form>";
    let account =
        "<a href=/orders>Orders</a><form method=post action=/total><input name=total><button>Send</button></form>";
    let cookies = [("set-cookie", "id=s3cret; HttpOnly"), ("set-cookie", "theme=dark; Max-Age=3600; Path=/orders")];
    let orders = async |headers: HeaderMap| match headers.get("cookie").is_some_and(|it| it == "theme=dark; id=s3cret")
    {
        true => Ok((CSV, "item,price\ntea,12\ncups,30\n")),
        false => Err(StatusCode::FORBIDDEN),
    };
    let site = Site::html(&[("/login", login), ("/account", account), ("/total", "Thanks")])
        .route("/enter", post(async move || (AppendHeaders(cookies), Redirect::to("/account"))))
        .route("/orders", get(orders));
    let (fleet, site) = tokio::join!(Fleet::start(&[]), Site::serve(site));
    let session = fleet.create(json!({"shell": true, "timeout": 3600})).await;
    let enter = |text: &str| json!([{"action": "fill", "selector": "input", "value": text}, {"action": "click", "selector": "button"}]);

    session.goto(&site.url("/login")).await;
    session.run(enter("ada")).await;
    session.value(json!({"action": "click", "selector": "text=Orders"})).await;
    let file = session.wait_for_file("downloads/*.csv", 100_000).await.ok();
    assert_eq!(file, json!({"path": "downloads/orders.csv", "size": 26}));
    session.sh("cd downloads; export TOTAL=$(awk -F, '{ sum += $2 } END { print sum }' orders.csv)").await;

    let moved = session.ok("move").await;
    assert_eq!(moved["shell"]["cwd"], "/workspace/downloads");
    session.run(enter(&session.sh("echo $TOTAL").await)).await;
    let sent: Request = site.wait_for("/total").await;
    assert_eq!((sent.param("total").as_deref(), sent.cookie("id")), (Some("42"), Some("s3cret")));
    assert_eq!(site.hits("/orders"), 1);

    assert_eq!(session.ok("browser/cookies/export").await, json!({"path": "cookies.txt", "count": 2}));
    session.sh(&format!("curl -fsS -b ~/cookies.txt {} | cmp - orders.csv", site.url("/orders"))).await;
    let seen = session.sh("ls / /workspace/..; cat /proc/*/comm").await;
    assert!(seen.contains("bash") && !seen.contains("profile") && !seen.contains("chrom"), "{seen}");
}

#[tokio::test]
async fn a_wait_never_returns_a_download_that_has_stalled_halfway() {
    let go_on = Arc::new(Notify::new());
    let gate = go_on.clone();
    let stalling = get(async move || {
        let rest = stream::once(async move { gate.notified().await }).map(|()| "b".to_owned());
        (CSV, Body::from_stream(stream::iter(["a".repeat(100_000)]).chain(rest).map(Ok::<_, Infallible>)))
    });
    let site = Site::html(&[("/", "<input type=file>")]).route("/orders", stalling);
    let (fleet, site) = tokio::join!(Fleet::start(&[]), Site::serve(site));
    let session = fleet.create(json!({"timeout": 3600})).await;
    session.goto(&site.url("/")).await;
    session.goto(&site.url("/orders")).await;
    session.wait_for_file("**", 100).await.error("timeout");
    assert_eq!(session.names("downloads").await, json!([]));

    let (found, ()) = tokio::join!(session.wait_for_file("downloads/*", 100_000), async { go_on.notify_one() });
    assert_eq!(found.ok(), json!({"path": "downloads/orders.csv", "size": 100_001}));

    session.write("in/note.txt", "hello").await.ok();
    session.value(json!({"action": "upload", "selector": "input", "path": "in/note.txt"})).await;
    assert_eq!(session.evaluate("document.querySelector('input').files[0].text()").await, "hello");
    session.command("exec", json!({"command": "true"})).await.error("shell_disabled");
}
