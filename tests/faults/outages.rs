//! NATS, Redis, S3 or a dispatcher goes away.

use drover_testkit::{Plan, S3Server, eventually};
use serde_json::json;

use crate::counter::{self, assert_holds, clicks, keyed, open, plan, until, write, write_and_wait};

#[tokio::test]
async fn a_restart_of_nats_redis_or_the_dispatcher_costs_no_session_and_no_batch() {
    let (cluster, site) = (Plan { dispatchers: 2, ..plan() }.start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    session.evaluate("window.heap = 'kept'").await;
    let slow_write = |n| json!({"actions": write_and_wait(n, json!({"ms": 300}))});
    let clicked = async |n| {
        site.wait_until("the click", |log| log.iter().find(|r| r.param("n") == Some(format!("{n}"))).map(drop)).await
    };

    let (reply, ()) = tokio::join!(session.command("actions", slow_write(1)), async {
        clicked(1).await;
        cluster.nats.restart().await;
    });
    reply.results();

    // Redis stays away until the lease has run out.
    let (reply, ()) = tokio::join!(session.command("actions", slow_write(2)), async {
        clicked(2).await;
        cluster.redis.kill().await;
        eventually("the freeze", async || cluster.logs().contains("is frozen").then_some(())).await;
        cluster.redis.start().await;
    });
    reply.results();

    let path = format!("/v1/sessions/{}/actions", session.id);
    let doomed =
        cluster.request(drover_testkit::Method::POST, &path).header("Idempotency-Key", "3").json(&slow_write(3));
    let _ = tokio::join!(doomed.send(), async {
        clicked(3).await;
        cluster.dispatchers[0].kill().await;
    });
    keyed(&cluster.client(1), &session, "actions", "3", &slow_write(3)).await.results();

    let session = cluster.client(1).session(&session.id);
    assert_eq!((session.evaluate("heap").await, &session.get().await["recoveries"]), (json!("kept"), &json!(0)));
    assert_holds(&session, &[1, 2, 3]).await;
    assert_eq!([1, 2, 3].map(|n| clicks(&site, n)), [1; 3]);
}

#[tokio::test]
async fn while_s3_is_away_what_cannot_be_committed_says_so_and_nothing_is_lost() {
    let (mut s3, site) = (S3Server::start().await, counter::site().await);
    let cluster = Plan { workers: 2, ..Plan::default() }.on_s3(&s3).start().await;
    let (session, paused) = (open(&cluster, &site, 0).await, open(&cluster, &site, 1).await);
    paused.run(write(9).into()).await;
    paused.ok("pause").await;
    session.run(write(1).into()).await;
    session.evaluate("window.heap = 'kept'").await;

    s3.stop().await;
    assert!(
        session.command("actions", json!({"actions": write(2)})).await.error("outcome_unknown").contains("committed")
    );
    for command in ["pause", "move", "release"] {
        assert!(session.command(command, json!({})).await.error("unavailable").contains("goes on where it is"));
    }
    paused.command("resume", json!({})).await.error("unavailable");
    let light = cluster.create(json!({})).await;
    assert_eq!(light.evaluate("1 + 1").await, 2);

    s3.resume().await;
    assert_eq!(session.evaluate("heap").await, "kept");
    session.ok("move").await;
    assert_holds(&session, &[1, 2]).await;
    assert_holds(&paused, &[9]).await;
}

#[tokio::test]
async fn rebuild_brings_back_what_the_store_has_but_no_released_session() {
    let (cluster, site) = (plan().start().await, counter::site().await);
    let contained = cluster.create(json!({"name": "contained", "allowedDomains": ["127.0.0.1"]})).await;
    contained.goto(&site.url("/?client=0")).await;
    contained.run(write(1).into()).await;
    let (empty, with_files) = (open(&cluster, &site, 1).await, open(&cluster, &site, 2).await);
    with_files.run(write(2).into()).await;
    for released in [&empty, &with_files] {
        released.ok("pause").await;
        released.ok("release").await;
    }
    contained.ok("pause").await;

    redis::cmd("FLUSHALL").exec_async(&mut cluster.connect_redis().await).await.unwrap();
    cluster.get("/v1/sessions/contained").await.error("not_found");
    for _again in 0..2 {
        let (status, rebuild) = cluster.program(&["rebuild"]).finish().await;
        assert!(status.success(), "{}", rebuild.logs());
    }
    for worker in &cluster.workers {
        cluster.listed(worker).await;
    }

    let alive = cluster.get("/v1/sessions?status=RUNNING,PAUSED").await.ok();
    assert_eq!((&alive["total"], &alive["data"][0]["name"]), (&json!(1), &json!("contained")));
    assert_holds(&contained, &[1]).await;
    let record = until(&contained, |record| record["status"] == "RUNNING").await;
    assert_eq!(record["lastRestore"]["skipped"][0]["kind"], "possiblyStale");
    contained.fails(json!({"action": "goto", "url": site.cross_url("/")}), "domain_not_allowed").await;
}
