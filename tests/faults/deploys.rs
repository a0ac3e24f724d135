//! Drains and restarts that are planned.

use std::cell::Cell;

use drover_testkit::{Plan, eventually};
use serde_json::json;

use crate::counter::{self, assert_holds, clicks, open, until, write, write_and_wait};

#[tokio::test]
async fn a_drain_lets_a_batch_finish_and_moves_its_session_or_pauses_it_where_there_is_no_room() {
    let (cluster, site) = (Plan { workers: 2, ..Plan::default() }.start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    let admin = async |worker: &serde_json::Value, command: &str| {
        cluster.post(&format!("/v1/workers/{}/{command}", worker.as_str().unwrap()), json!({})).await.ok()["draining"]
            .clone()
    };
    let first = session.get().await["workerId"].clone();
    let slow = write_and_wait(1, json!({"ms": 500}));
    tokio::join!(session.run(slow.into()), async {
        site.wait_for("/click").await;
        assert_eq!(admin(&first, "drain").await, true);
    });
    let second = until(&session, |record| record["moves"] == 1).await["workerId"].clone();
    assert_ne!(second, first);

    admin(&second, "drain").await;
    until(&session, |record| record["status"] == "PAUSED").await;
    cluster.post("/v1/sessions", json!({})).await.error("no_capacity");
    assert_eq!(admin(&first, "undrain").await, false);
    assert_holds(&session, &[1]).await;
    assert_eq!(session.get().await["workerId"], first);
    cluster.post("/v1/workers/w-nobody/drain", json!({})).await.error("not_found");
}

#[tokio::test]
async fn a_rolling_restart_of_the_whole_fleet_under_load_fails_no_request() {
    let (cluster, site) = (Plan { dispatchers: 2, workers: 2, ..Plan::default() }.start().await, counter::site().await);
    let (done, writes) = (Cell::new(false), Cell::new(0));
    let mut sessions = Vec::new();
    for client in 0..3 {
        sessions.push(open(&cluster, &site, client).await.over_nats());
    }
    let load = futures::future::join_all(sessions.iter().map(async |session| {
        let mut written = Vec::new();
        while !done.get() {
            let n = writes.replace(writes.get() + 1);
            session.run(write(n).into()).await;
            written.push(n);
        }
        written
    }));
    let visitors = async {
        while !done.get() {
            let created = cluster.command("session.create", json!({})).await.ok();
            cluster.session(created["id"].as_str().unwrap()).over_nats().ok("release").await;
        }
    };
    let restarts = async {
        for node in cluster.workers.iter().chain(&cluster.dispatchers) {
            let before = writes.get();
            eventually("some load", async || (writes.get() > before + 3).then_some(())).await;
            assert!(node.terminate().await.success());
            node.start().await;
        }
        done.set(true);
    };
    let (written, (), ()) = tokio::join!(load, visitors, restarts);
    for (session, written) in sessions.iter().zip(written) {
        assert_holds(session, &written).await;
        assert!(written.iter().all(|n| clicks(&site, *n) == 1));
        let record = session.get().await;
        assert!(record["moves"].as_u64() > Some(0) && record["recoveries"] == 0, "{record}");
    }
}
