use drover_testkit::{Fleet, Plan, Session, Site, eventually};
use serde_json::{Value, json};

use crate::socket::{Socket, connect_url, refusal};

async fn stopped(session: &Session) -> Value {
    eventually("its expiry", async || Some(session.get().await).filter(|record| record["status"] != "RUNNING")).await
}

#[tokio::test]
async fn one_url_lasts_through_a_move_a_pause_a_relaunch_and_the_death_of_a_worker_or_a_dispatcher() {
    let cluster = Plan { dispatchers: 2, ..Plan::default() }.flag("lease-ttl", "3").start().await;
    let site = Site::pages(&[("/", "<p>hello")]).await;
    let session = cluster.client(1).create(json!({"autosaveIntervalMs": 0, "keepAlive": true})).await;
    session.goto(&site.url("/")).await;
    let url = connect_url(&session).await;
    let mut client = Socket::on_page(&url).await;
    let count = "localStorage.count = +(localStorage.count ?? 0) + 1";
    assert_eq!(client.evaluate(count).await, 1);

    let relaunch = json!({"actions": [{"action": "tabs"}], "relaunch": true});
    for (command, body, code, next) in
        [("move", json!({}), 4001, 2), ("pause", json!({}), 4002, 3), ("actions", relaunch, 4004, 4)]
    {
        session.command(command, body).await.ok();
        assert_eq!((client.close_code().await, connect_url(&session).await), (code, url.clone()));
        client = Socket::on_page(&url).await;
        assert_eq!(client.evaluate(count).await, next);
    }

    // Nothing but its leaving saves the last count.
    let mut bystander = Socket::open(&url).await;
    client.leave().await;
    cluster.owner(&session).await.kill().await;
    assert_eq!(bystander.close_code().await, 4005);
    let by_the_other = url.replace(&cluster.dispatchers[1].url()[7..], &cluster.dispatchers[0].url()[7..]);
    let mut client = Socket::on_page(&by_the_other).await;
    assert_eq!(client.evaluate(count).await, 5);
    assert_eq!(tokio::join!(client.close_code(), cluster.dispatchers[0].terminate()).0, 1012);

    let mut client = Socket::open(&url).await;
    session.ok("release").await;
    assert_eq!(client.close_code().await, 4003);
    assert_eq!(refusal(&url).await, (409, "session_ended".into()));
    assert_eq!(session.get().await["connectUrl"], Value::Null);
}

#[tokio::test]
async fn what_a_connected_client_changes_is_autosaved() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({"autosaveIntervalMs": 100})).await;
    let mut client = Socket::on_page(&connect_url(&session).await).await;
    let stored = async || {
        let key = format!("drover:session:{}", session.id);
        redis::cmd("HSTRLEN").arg(key).arg("head").query_async::<u64>(&mut fleet.connect_redis().await).await.unwrap()
    };
    let noise = hex::encode(rand::random::<[u8; 1500]>());
    client.ok("Network.setCookie", json!({"name": "a", "value": noise, "url": "http://127.0.0.1"})).await;
    eventually("an autosave", async || (stored().await > 1500).then_some(())).await;
}

#[tokio::test]
async fn a_session_expires_once_its_last_client_has_chosen_to_leave_and_nothing_else_has_come() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let visited = async |fields| {
        let session = fleet.create(fields).await;
        let client = Socket::open(&connect_url(&session).await).await;
        (session, client)
    };
    let (kept, dropped, commanded, shared, watched, with_shell, named, deserted) = tokio::join!(
        visited(json!({"keepAlive": true})),
        visited(json!({})),
        visited(json!({})),
        visited(json!({})),
        visited(json!({})),
        visited(json!({"shell": true})),
        visited(json!({"name": "named"})),
        visited(json!({})),
    );
    kept.1.leave().await;
    drop(dropped.1);
    commanded.1.leave().await;
    commanded.0.command("extend", json!({"seconds": 1})).await.ok();
    let _stays = Socket::open(&connect_url(&shared.0).await).await;
    shared.1.leave().await;
    let _viewer = Socket::open(&watched.0.get().await["liveUrl"].as_str().unwrap().replacen("http", "ws", 1)).await;
    watched.1.leave().await;
    with_shell.1.leave().await;
    named.1.leave().await;
    deserted.1.leave().await;

    assert_eq!(stopped(&named.0).await["status"], "PAUSED");
    assert_eq!(stopped(&deserted.0).await["endReason"], "disconnected");
    for (index, session) in [kept.0, dropped.0, commanded.0, shared.0, watched.0, with_shell.0].iter().enumerate() {
        assert_eq!(session.get().await["status"], "RUNNING", "session {index}");
    }
}
