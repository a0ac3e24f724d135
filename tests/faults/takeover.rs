//! The death of a worker or of a browser.

use drover_testkit::{Cluster, Plan, Session, Signal, eventually, procfs};
use serde_json::json;

use crate::counter::{self, assert_holds, clicks, keyed, open, plan, until, write, write_and_wait};

/// The processes in the jails of the worker that runs `session`.
async fn browser_processes(cluster: &Cluster, session: &Session) -> Vec<u32> {
    let mut processes = procfs::descendants(cluster.owner(session).await.pid());
    processes.retain(|pid| procfs::command_line(*pid).contains("--remote-debugging-pipe"));
    processes
}

async fn crash_browser(cluster: &Cluster, session: &Session) {
    let is_browser = |pid: &u32| {
        let line = procfs::command_line(*pid);
        line.split(' ').next().is_some_and(|program| program.contains("chrom")) && !line.contains("--type=")
    };
    procfs::signal(
        browser_processes(cluster, session).await.into_iter().find(is_browser).expect("a browser"),
        Signal::KILL,
    );
}

#[tokio::test]
async fn a_dead_workers_session_is_taken_over_unasked_and_a_command_meanwhile_waits() {
    let (cluster, site) = (plan().start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    session.run(write(1).into()).await;
    let (before, first) = (session.get().await, cluster.owner(&session).await);
    first.kill().await;
    let after = until(&session, |record| record["recoveries"] == 1).await;
    assert_ne!(after["workerId"], before["workerId"]);
    assert_eq!((&after["status"], &after["expiresAt"]), (&json!("RUNNING"), &before["expiresAt"]));

    first.start().await;
    cluster.owner(&session).await.kill().await;
    let reply = session.over_nats().command("actions", json!({"actions": write(2)})).await.ok();
    assert_eq!(reply["lifecycle"]["restored"]["reason"], "recovery");
    assert_holds(&session, &[1, 2]).await;
    assert_eq!(session.get().await["recoveries"], 2);
}

#[tokio::test]
async fn a_batch_that_was_cut_off_is_never_run_again_and_one_that_waited_behind_it_is_run() {
    let (cluster, site) = (plan().start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    let owner = cluster.owner(&session).await;
    let cut_off = json!({"actions": write_and_wait(1, json!({"selector": "#never"}))});
    let behind = async {
        site.wait_for("/click").await;
        tokio::join!(session.run(write(2).into()), async {
            // It does not queue, so once it is answered the batch that was sent before it is waiting.
            session.command("extend", json!({"seconds": 1})).await.ok();
            owner.kill().await;
        })
    };
    let (reply, _) = tokio::join!(keyed(&cluster, &session, "actions", "once", &cut_off), behind);
    assert_eq!(reply.body["error"]["retryable"], false);
    reply.error("outcome_unknown");
    keyed(&cluster, &session, "actions", "once", &cut_off).await.error("outcome_unknown");
    assert_eq!((clicks(&site, 1), clicks(&site, 2)), (1, 1));
}

#[tokio::test]
async fn what_a_page_changes_by_itself_is_saved_and_nothing_is_committed_while_nothing_changes() {
    let (cluster, site) = (plan().start().await, counter::site().await);
    let session = cluster.create(json!({"autosaveIntervalMs": 100})).await;
    session.goto(&site.url("/?client=0")).await;
    let pings = async |count: usize| {
        let from = site.hits("/ping");
        site.wait_until("time to pass", |log| {
            (log.iter().filter(|request| request.path == "/ping").count() >= from + count).then_some(())
        })
        .await;
    };
    // The page changes only once the site has been away, which is after the reply and its commit.
    session.evaluate("void setInterval(() => fetch('/ping').catch(() => document.cookie = 'writes=7'), 50)").await;
    let quiet = eventually("several autosaves with nothing to commit", async || {
        let before = session.get().await["checkpointAt"].clone();
        pings(10).await;
        (session.get().await["checkpointAt"] == before).then_some(before)
    })
    .await;
    site.stop().await;
    until(&session, |record| record["checkpointAt"] != quiet).await;
    site.start().await;
    cluster.owner(&session).await.kill().await;
    assert_eq!(session.evaluate("document.cookie").await, "writes=7");
}

#[tokio::test]
async fn a_crashed_browser_is_restored_in_place_until_it_has_crashed_too_often() {
    let (cluster, site) = (Plan { workers: 2, ..Plan::default() }.start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    session.run(write(1).into()).await;
    let worker = session.get().await["workerId"].clone();
    for crashes in 1..=3 {
        crash_browser(&cluster, &session).await;
        assert_eq!(until(&session, |record| record["recoveries"] == crashes).await["workerId"], worker);
    }
    crash_browser(&cluster, &session).await;
    let parked = until(&session, |record| record["status"] == "PAUSED").await;
    assert!(parked["error"].as_str().unwrap().contains("crashed"), "{parked}");
    assert_holds(&session, &[1]).await;
    assert!(session.get().await["error"].is_null());
}

#[tokio::test]
async fn a_batch_whose_browser_crashes_acknowledges_nothing() {
    let (cluster, site) = (Plan { workers: 1, ..Plan::default() }.start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    let batch = json!({"actions": write_and_wait(1, json!({"selector": "#never"}))});
    let (reply, ()) = tokio::join!(session.command("actions", batch), async {
        site.wait_for("/click").await;
        crash_browser(&cluster, &session).await;
    });
    reply.error("outcome_unknown");
    session.run(write(2).into()).await;
    assert_eq!((clicks(&site, 1), &session.get().await["recoveries"]), (1, &json!(1)));
}

#[tokio::test]
async fn the_time_in_which_no_worker_ran_does_not_count_towards_expiry() {
    let cluster = Plan { workers: 1, ..plan() }.start().await;
    let session = cluster.create(json!({})).await;
    let before = session.get().await["expiresAt"].clone();
    cluster.workers[0].kill().await;
    let mut redis = cluster.connect_redis().await;
    let an_hour_earlier = ["drover:leases", "-3600000", &session.id];
    redis::cmd("ZINCRBY").arg(&an_hour_earlier).exec_async(&mut redis).await.unwrap();
    cluster.workers[0].start().await;
    let after = until(&session, |record| record["recoveries"] == 1).await["expiresAt"].clone();
    let time = |text: serde_json::Value| serde_json::from_value::<chrono::DateTime<chrono::Utc>>(text).unwrap();
    assert!((59..=62).contains(&(time(after) - time(before)).num_minutes()));
}

#[tokio::test]
async fn with_no_room_to_take_over_a_session_is_paused_and_keeps_all() {
    let (cluster, site) = (plan().flag("capacity", "1").start().await, counter::site().await);
    let (session, neighbour) = (open(&cluster, &site, 0).await, cluster.create(json!({})).await);
    session.run(write(1).into()).await;
    cluster.owner(&session).await.kill().await;
    until(&session, |record| record["status"] == "PAUSED" && record["error"].is_string()).await;
    neighbour.ok("release").await;
    assert_holds(&session, &[1]).await;
}

#[tokio::test]
async fn a_worker_that_was_stopped_past_its_lease_sends_nothing_overwrites_nothing_and_rejoins() {
    let (cluster, site) = (plan().start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    session.run(write(1).into()).await;
    let old_load = site.wait_for("/click").await.param("load");
    let (stopped, old_browser) = (cluster.owner(&session).await, browser_processes(&cluster, &session).await);
    stopped.suspend().await;
    // This batch also lies in the stopped worker's socket, and reaches it when it goes on.
    session.run(write(2).into()).await;

    site.take_requests();
    stopped.resume();
    eventually("the old browser's end", async || (!old_browser.iter().any(|pid| procfs::is_alive(*pid))).then_some(()))
        .await;
    eventually("its return", async || (cluster.listed(stopped).await["healthy"] == true).then_some(())).await;
    assert_eq!(site.requests().iter().filter(|request| request.param("load") == old_load).count(), 0);
    assert_eq!(session.ok("move").await["session"]["workerId"], stopped.id());
    assert_holds(&session, &[1, 2]).await;
}

#[tokio::test]
async fn a_worker_that_is_cut_off_from_redis_freezes_its_browser_and_then_gives_it_up() {
    let (cluster, site) = (Plan { links: true, ..plan() }.start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    session.run(write(1).into()).await;
    let cut_off = cluster.owner(&session).await;
    let mut old_browser = browser_processes(&cluster, &session).await;
    old_browser.retain(|pid| !procfs::command_line(*pid).contains("bwrap"));
    cut_off.redis_link().stall();

    session.run(write(2).into()).await;
    // Chrome may have ended a spare process of its own before the freeze.
    old_browser.retain(|pid| procfs::is_alive(*pid));
    assert!(!old_browser.is_empty() && old_browser.iter().all(|pid| procfs::is_stopped(*pid)));
    cut_off.redis_link().heal();
    eventually("the old browser's end", async || (!old_browser.iter().any(|pid| procfs::is_alive(*pid))).then_some(()))
        .await;
    assert_holds(&session, &[1, 2]).await;
    assert_eq!(clicks(&site, 2), 1);
}

#[tokio::test]
async fn a_worker_that_is_cut_off_from_nats_hands_its_session_over() {
    let (cluster, site) = (Plan { links: true, ..plan() }.start().await, counter::site().await);
    let session = open(&cluster, &site, 0).await;
    session.run(write(1).into()).await;
    let cut_off = cluster.owner(&session).await;
    cut_off.nats_link().cut();
    session.run(write(2).into()).await;
    assert_ne!(session.get().await["workerId"], cut_off.id());
    assert_holds(&session, &[1, 2]).await;
}
