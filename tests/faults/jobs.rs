//! Jobs while their servers die: each ends once, acts no more often than it asked to, and has its webhook delivered.
//!
//! `JOBS=2000 SEED=7 cargo test --workspace --test faults every_accepted_job -- --nocapture` runs a long one.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use drover_testkit::{Cluster, Method, Plan, Reply, Site, async_nats::jetstream, eventually};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

async fn site() -> Site {
    Site::pages(&[("/act", "<title>Done</title>"), ("/hook", "")]).await
}

/// Its one request is a POST, which neither Chrome nor a restore repeats.
fn job(site: &Site, id: &str, most_attempts: usize) -> Value {
    let act =
        format!("fetch('{}', {{method: 'POST', mode: 'no-cors'}}).then(() => 1)", site.url(&format!("/act?{id}")));
    let actions = json!([{"action": "goto", "url": site.url("/act")}, {"action": "evaluate", "expression": act}]);
    json!({"id": id, "actions": actions, "maxAttempts": most_attempts, "webhook": {"url": site.url("/hook")}})
}

fn acts(requests: &[drover_testkit::Request], id: &str) -> usize {
    requests.iter().filter(|request| request.query == id).count()
}

/// For each job, the id and type of every event that its webhook got.
fn hooked(requests: &[drover_testkit::Request]) -> BTreeMap<String, BTreeSet<(String, String)>> {
    let mut hooked = BTreeMap::<_, BTreeSet<_>>::new();
    for request in requests.iter().filter(|request| request.path == "/hook") {
        let event: Value = serde_json::from_slice(&request.body).expect("JSON");
        let text = |value: &Value| value.as_str().expect("text").to_owned();
        hooked
            .entry(text(&event["data"]["id"]))
            .or_default()
            .insert((text(&event["id"]), text(&event["data"]["status"])));
    }
    hooked
}

async fn get(cluster: &Cluster, path: &str) -> Value {
    let read =
        async || Reply::try_of(cluster.request(Method::GET, path)).await.ok().filter(|it| it.status == Some(200));
    eventually(path, read).await.body
}

/// Sends a job, by JetStream or by HTTP, until it has been accepted.
async fn submit(cluster: &Cluster, job: &Value, door: usize) {
    let client = cluster.client(door % 2);
    eventually("a job to be accepted", async || match door {
        0 | 1 => Reply::try_of(client.request(Method::POST, "/v1/jobs").json(job)).await.ok()?.body.get("id").map(drop),
        _ => {
            let jetstream = jetstream::new(client.nats.clone());
            jetstream.publish("drover.jobs.default.submit", job.to_string().into()).await.ok()?.await.ok().map(drop)
        }
    })
    .await;
}

#[tokio::test]
async fn a_dispatcher_that_dies_at_any_step_costs_a_job_no_attempt_and_no_webhook() {
    let (faults, site) = (tempfile::tempdir().unwrap(), site().await);
    let env = vec![("TEST_FAULTS".into(), faults.path().display().to_string())];
    let cluster = Plan { dispatchers: 2, workers: 1, env, ..Plan::default() }.start().await;
    for step in ["job.created", "job.ran", "job.released", "event.published"] {
        let id = step.replace('.', "-");
        std::fs::write(faults.path().join(step), "").unwrap();
        let mut job = job(&site, &id, 1);
        job["session"] = json!({"timeout": 1});
        submit(&cluster, &job, 2).await;
        eventually(step, async || cluster.dispatchers.iter().find(|it| !it.is_running())).await.start().await;
        site.wait_until(step, |requests| hooked(requests).remove(&id)).await;
        let job = get(&cluster, &format!("/v1/jobs/{id}")).await;
        assert_eq!((&job["status"], &job["attempts"]), (&json!("SUCCEEDED"), &json!(1)), "{job:#}");
        assert_eq!(acts(&site.requests(), &id), 1, "{step}");
    }
    assert_eq!(get(&cluster, "/v1/sessions").await["total"], 4);
    assert_eq!(get(&cluster, "/v1/sessions?status=COMPLETED").await["total"], 4);
}

#[tokio::test]
async fn every_accepted_job_ends_once_and_is_told_while_servers_are_killed_throughout() {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().expect("a number"));
    let (count, mut rng) = (number("JOBS", 24), StdRng::seed_from_u64(number("SEED", 1) as u64));
    let plan = Plan { dispatchers: 2, workers: 2, ..Plan::default() }.flag("lease-ttl", "1").flag("capacity", "2");
    let (cluster, site) = tokio::join!(plan.start(), site());
    let (most_attempts, told) = (|n: usize| 1 + 2 * (n % 2), Cell::new(0));
    let (read, events) = (Cell::new(0), RefCell::new(BTreeSet::new()));
    let progress = async |wanted: usize| {
        let enough = |requests: &[drover_testkit::Request]| {
            let unread = &requests[read.replace(requests.len())..];
            events.borrow_mut().extend(unread.iter().filter_map(|it| Some(it.header("webhook-id")?.to_owned())));
            Some(events.borrow().len()).filter(|told| *told >= wanted.min(count))
        };
        told.set(site.wait_until("further webhooks", enough).await);
    };
    let submitting = async {
        for n in 0..count {
            // Jobs keep coming in for as long as the faults go on.
            progress(n.saturating_sub(12)).await;
            submit(&cluster, &job(&site, &format!("n{n}"), most_attempts(n)), n % 4).await;
        }
    };
    let killing = async {
        let mut kills = 0;
        while told.get() < count {
            let process = match kills % 4 {
                0 => &*cluster.workers[rng.random_range(0..2)],
                1 => &*cluster.dispatchers[rng.random_range(0..2)],
                2 => &*cluster.nats,
                _ => &*cluster.redis,
            };
            progress(told.get() + rng.random_range(1..=count.min(120) / 6 + 1)).await;
            tokio::time::sleep(Duration::from_millis(rng.random_range(0..300))).await;
            process.kill().await;
            tokio::time::sleep(Duration::from_millis(rng.random_range(20..1500))).await;
            process.start().await;
            kills += 1;
        }
        kills
    };
    let ((), kills) = tokio::join!(submitting, killing);

    let (requests, mut statuses) = (site.requests(), BTreeMap::<String, usize>::new());
    let hooked = hooked(&requests);
    for n in 0..count {
        let id = format!("n{n}");
        let job = get(&cluster, &format!("/v1/jobs/{id}")).await;
        let (status, attempts) = (job["status"].as_str().unwrap(), job["attempts"].as_u64().unwrap() as usize);
        assert_eq!(Vec::from_iter(hooked[&id].iter().map(|(_, status)| status)), [status], "{job:#}");
        assert!(acts(&requests, &id) <= attempts && (1..=most_attempts(n)).contains(&attempts), "{job:#}");
        assert!(if status == "SUCCEEDED" { acts(&requests, &id) > 0 } else { attempts == most_attempts(n) }, "{job:#}");
        *statuses.entry(format!("{status} {}", job["error"]["code"].as_str().unwrap_or_default())).or_default() += 1;
    }
    println!("{count} jobs through {kills} kills: {statuses:?}");
    assert!(statuses["SUCCEEDED "] > count / 2, "{statuses:?}");
    assert_eq!(get(&cluster, "/v1/jobs").await["total"], count);
    assert_eq!(get(&cluster, "/v1/sessions?status=RUNNING,PAUSED").await["total"], 0, "a session outlived its job");
}
