use drover_testkit::{Fleet, Site};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::socket::{Socket, connect_url, refusal};

#[tokio::test]
async fn clients_that_use_the_same_ids_get_their_own_answers_and_nonsense_harms_nobody() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({})).await;
    let url = connect_url(&session).await;
    let (mut first, mut second) = (Socket::on_page(&url).await, Socket::on_page(&url).await);
    for round in 0..20 {
        let sums = [1, 2, 3].map(|who| format!("{who} + {round}"));
        let answers = tokio::join!(first.evaluate(&sums[0]), second.evaluate(&sums[1]), session.evaluate(&sums[2]));
        assert_eq!(answers, (json!(1 + round), json!(2 + round), json!(3 + round)));
    }

    let foreign = json!({"id": 1, "method": "Page.close", "sessionId": second.session}).to_string();
    for (text, code) in [
        ("{", -32700),
        ("{\"id\":1,\"method\":\"A.b\"}\0{}", -32700),
        ("null", -32600),
        (r#"{"method":"Browser.getVersion"}"#, -32600),
        (r#"{"id":1,"method":"Browser.getVersion","method":"Browser.crash"}"#, -32600),
        (r#"{"id":1}"#, -32600),
        (r#"{"id":1,"method":"Browser.getVersion","params":[]}"#, -32600),
        (r#"{"id":1,"method":"No.such"}"#, -32601),
        (r#"{"id":1,"method":"Browser.cr\u0061sh"}"#, -32000),
        (&foreign, -32001),
        (r#"{"id":1,"method":"Browser.close","sessionId":"none"}"#, -32001),
    ] {
        first.send_text(text).await;
        assert_eq!(first.answer().await["error"]["code"], code, "{text}");
    }
    first.send_text(r#"{"id":9007199254740991,"method":"Browser.getVersion"}"#).await;
    assert_eq!(first.answer().await["id"], 9_007_199_254_740_991u64);
    assert_eq!(tokio::join!(first.evaluate("1"), second.evaluate("2")), (json!(1), json!(2)));

    let header_of_100_mib = [&[0x81, 0xff][..], &(100u64 << 20).to_be_bytes(), &[0; 4]].concat();
    let mut greedy = Socket::open(&url).await;
    greedy.stream.get_mut().write_all(&header_of_100_mib).await.unwrap();
    assert_eq!(greedy.close_code().await, 1009);

    let url = connect_url(&fleet.create(json!({})).await).await;
    let more = futures::future::join_all((0..16).map(|_| Socket::open(&url))).await;
    assert_eq!(refusal(&url).await, (429, "busy".into()));
    drop(more);
}

#[tokio::test]
async fn a_slow_client_pulls_30_mb_sends_5_and_idles_while_the_session_goes_on() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({})).await;
    let url = connect_url(&session).await;
    let mut slow = Socket::on_page(&url).await;
    slow.send("Runtime.evaluate", json!({"expression": "pulled = 'x'.repeat(30e6)"})).await;
    session.value(json!({"action": "wait", "expression": "globalThis.pulled?.length > 0"})).await;
    assert_eq!(slow.answer().await["result"]["result"]["value"].as_str().map(str::len), Some(30_000_000));
    assert_eq!(slow.evaluate(&format!("'{}'.length", "y".repeat(5_000_000))).await, 5_000_000);

    // It answers no ping for as long as it takes to find that another client, which holds a request up, has stalled.
    let site = Site::pages(&[("/", "<title>Freed</title>")]).await;
    let mut stalled = Socket::on_page(&url).await;
    stalled.ok("Fetch.enable", json!({})).await;
    assert_eq!(session.goto(&site.url("/")).await["title"], "Freed");
    assert_eq!(stalled.close_code().await, 4007);
    assert_eq!(slow.evaluate("document.title").await, "Freed");
}

#[tokio::test]
async fn a_client_that_never_lets_a_new_tab_run_does_not_hold_it_up() {
    let (fleet, site) =
        (Fleet::start(&["--workers", "1"]).await, Site::pages(&[("/", "<script>ran = 1</script>")]).await);
    let session = fleet.create(json!({})).await;
    let mut stalled = Socket::open(&connect_url(&session).await).await;
    stalled
        .ok("Target.setAutoAttach", json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}))
        .await;
    for _ in 0..2 {
        session.value(json!({"action": "newTab", "url": site.url("/")})).await;
        assert_eq!(session.evaluate("ran").await, 1);
    }
    let targets = stalled.ok("Target.getTargets", json!({})).await;
    assert_eq!(targets["targetInfos"].as_array().map(Vec::len), Some(3), "{targets}");
    assert_ne!(stalled.events, Vec::<Value>::new());
}
