//! Fleets with more workers and sessions than there are browsers for, from the benchmarks' simulator.

#[path = "../../bench/scale/simulate/records.rs"]
mod records;
#[path = "../../bench/scale/simulate/worker.rs"]
mod worker;

use std::{collections::HashSet, time::Duration};

use clap::{Args, FromArgMatches};
use drover_store::{Fleet, Options};
use drover_testkit::{Cluster, Plan};
use serde_json::{Value, json};

async fn without_workers() -> (Cluster, Options) {
    let cluster = Plan { workers: 0, ..Plan::default() }.start().await;
    let (nats, redis, store) = (cluster.nats.url(), cluster.redis.url(), cluster.store_dir().display().to_string());
    let flags =
        ["", "--nats", &nats, "--redis", &redis, "--store", &store, "--encryption-key", Cluster::ENCRYPTION_KEY];
    let options = Options::from_arg_matches(&Options::augment_args(clap::Command::new("test")).get_matches_from(flags))
        .expect("valid options");
    (cluster, options)
}

/// Their entries and leases outlast the test, however slow the machine.
async fn add_workers(options: &Options, capacities: impl IntoIterator<Item = u32>) {
    for (number, capacity) in capacities.into_iter().enumerate() {
        worker::Worker::start(options, &format!("w{number}"), capacity, Duration::from_secs(3600))
            .await
            .expect("a reachable fleet");
    }
}

/// The different amounts of room that workers have.
async fn room(cluster: &Cluster) -> HashSet<u64> {
    let free = |worker: &Value| {
        worker["capacity"].as_u64().expect("a list of workers")
            - worker["sessions"].as_u64().expect("a list of workers")
    };
    cluster.list_workers().await.iter().map(free).collect()
}

#[tokio::test]
async fn each_session_goes_where_there_is_most_room_among_many_workers() {
    let (cluster, options) = without_workers().await;
    add_workers(&options, [3, 4].repeat(50)).await;
    for _ in 0..50 {
        cluster.create(json!({})).await;
    }
    assert_eq!(room(&cluster).await, HashSet::from([3]));
    let mut placed = HashSet::new();
    for _ in 0..100 {
        placed.insert(cluster.command("session.create", json!({})).await.ok()["workerId"].to_string());
    }
    assert_eq!((placed.len(), room(&cluster).await), (100, HashSet::from([2])));
}

#[tokio::test]
async fn room_is_found_behind_workers_whose_entries_promise_too_much() {
    let (cluster, options) = without_workers().await;
    add_workers(&options, [0; 12].into_iter().chain([1])).await;
    let mut redis = cluster.connect_redis().await;
    // As after a burst: each still shows room that has been taken.
    for number in 0..12 {
        let score = if number < 8 { 2 } else { 0 };
        let stale = redis::cmd("ZADD").arg("drover:workers").arg(score).arg(format!("w{number}")).clone();
        stale.exec_async(&mut redis).await.unwrap();
    }
    assert_eq!(cluster.command("session.create", json!({})).await.ok()["workerId"], "w12");
    cluster.command("session.create", json!({})).await.error("no_capacity");
}

/// Every match's ticket, and each page's `total`.
async fn search(cluster: &Cluster, mut query: Value) -> (Vec<String>, Vec<Value>) {
    let (mut tickets, mut totals) = (Vec::new(), Vec::new());
    loop {
        let page = cluster.command("session.list", query.clone()).await.ok();
        let sessions = page["data"].as_array().expect("a page");
        tickets.extend(
            sessions.iter().map(|session| session["userMetadata"]["ticket"].as_str().expect("a page").to_owned()),
        );
        totals.push(page["total"].clone());
        if page["next"].is_null() {
            return (tickets, totals);
        }
        query["after"] = page["next"].clone();
    }
}

#[tokio::test]
async fn a_search_of_very_many_sessions_goes_on_from_page_to_page_and_misses_none() {
    let (cluster, options) = without_workers().await;
    records::store(&Fleet::connect(&options, "test").await.unwrap(), 5020, false).await.unwrap();
    let tickets = |numbers: std::ops::Range<u32>| numbers.rev().map(|n| format!("ticket-{n:06}")).collect::<Vec<_>>();

    // The first request stops at number 20, among the matches, and the second at a full page.
    let found = search(&cluster, json!({"q": "TICKET-0000", "limit": 85})).await;
    assert_eq!(found, (tickets(0..100), vec![Value::Null; 2]));
    let page = cluster.command("session.list", json!({"q": "ticket", "limit": 300})).await.ok();
    let all = page["data"].as_array().unwrap();
    assert_eq!((all.len(), &page["next"]), (300, &all[299]["id"]));

    let (from, to) = (all[250]["createdAt"].as_str().unwrap(), all[20]["createdAt"].as_str().unwrap());
    let newest = cluster.command("session.list", json!({"from": from, "limit": 1000})).await.ok();
    let time = |text: &str| text.parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let times = newest["data"].as_array().unwrap().iter().map(|session| time(session["createdAt"].as_str().unwrap()));
    let within = times.inspect(|at| assert!(*at >= time(from))).filter(|at| *at < time(to)).count();
    assert!(newest["total"].as_u64().unwrap() > 250);
    for q in ["", "ticket"] {
        let (found, totals) = search(&cluster, json!({"q": q, "from": from, "to": to, "limit": 100})).await;
        assert_eq!((found.len(), &totals[0]), (within, &json!(within)));
    }
}
