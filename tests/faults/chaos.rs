//! Real processes under a seeded schedule of faults, with clients that count.
//!
//! `FAULTS=1000 SEED=7 cargo test --workspace --test faults a_seeded_schedule -- --nocapture` runs a long one.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    time::Duration,
};

use drover_testkit::{Client, Cluster, Method, Plan, Reply, S3Server, Site, eventually, within};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    checker::{self, Heard, History, Violation},
    counter,
};

const CLIENTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillWorker,
    StopWorker,
    /// Until every session has gone on elsewhere.
    StopWorkerForLong,
    TerminateWorker,
    KillDispatcher,
    StopDispatcher,
    KillNats,
    KillRedis,
    StopRedis,
    CutLink,
    StallLink,
    SlowLink,
}

const EVERY_FAULT: &[Fault] = {
    use Fault::*;
    &[
        KillWorker,
        StopWorker,
        KillDispatcher,
        CutLink,
        KillNats,
        StallLink,
        TerminateWorker,
        KillRedis,
        SlowLink,
        KillWorker,
        StopWorkerForLong,
        StopDispatcher,
        CutLink,
        StopRedis,
        StallLink,
    ]
};

struct Run {
    cluster: Cluster,
    doors: [Client; 2],
    site: Site,
    log: RefCell<Vec<Heard>>,
    histories: [RefCell<History>; CLIENTS],
    done: Cell<bool>,
    _s3: S3Server,
    _faults: tempfile::TempDir,
}

impl Run {
    async fn start(without: Option<&str>) -> Self {
        let (s3, faults) = (S3Server::start().await, tempfile::tempdir().expect("a folder"));
        if let Some(safeguard) = without {
            std::fs::write(faults.path().join(safeguard), "").expect("a writable folder");
        }
        let env = vec![("TEST_FAULTS".into(), faults.path().display().to_string())];
        let plan = Plan { dispatchers: 2, workers: 2, links: true, env, ..Plan::default() };
        let cluster = plan.flag("lease-ttl", "1").on_s3(&s3).start().await;
        let (doors, site) = ([0, 1].map(|door| cluster.client(door)), counter::site().await);
        let (log, histories, done) = Default::default();
        Self { cluster, doors, site, log, histories, done, _s3: s3, _faults: faults }
    }

    /// Runs the clients through the schedule, or until the checker finds a violation that is `wanted`.
    async fn through(&self, seed: u64, schedule: &[Fault], wanted: impl Fn(&Violation) -> bool) -> Vec<Violation> {
        let mut sessions = Vec::new();
        for client in 0..CLIENTS {
            let session = counter::open(&self.cluster, &self.site, client).await;
            // Commits the tab even without the safeguards, so that a lost write can be read as one.
            session.ok("pause").await;
            sessions.push(session.id);
        }
        let clients = sessions.iter().enumerate().map(|(client, id)| self.client(client, id, seed + 1 + client as u64));
        let faults = async {
            let mut rng = StdRng::seed_from_u64(seed);
            self.progress(CLIENTS).await;
            for fault in schedule {
                self.inject(*fault, &mut rng).await;
                self.progress(1).await;
            }
            self.done.set(true);
        };
        // Once the promise is broken, a client may wait for ever.
        let found = async {
            let mut looks = tokio::time::interval(Duration::from_millis(250));
            while !self.violations().iter().any(&wanted) {
                looks.tick().await;
            }
        };
        tokio::select! {
            _ = futures::future::join(futures::future::join_all(clients), faults) => {}
            () = found => {}
        }
        self.violations()
    }

    fn violations(&self) -> Vec<Violation> {
        self.log.borrow_mut().extend(self.site.take_requests().iter().filter_map(Heard::of));
        let histories = self.histories.each_ref().map(RefCell::borrow);
        checker::violations(&histories.each_ref().map(|history| &**history), &self.log.borrow())
    }

    /// Waits until `clients` of the clients have had a further write acknowledged, or have given up.
    async fn progress(&self, clients: usize) {
        let counts = || self.histories.each_ref().map(|history| history.borrow().acknowledged.len());
        let before = counts();
        eventually("the clients' progress", async || {
            let moved = |client: &usize| {
                counts()[*client] > before[*client] || !self.histories[*client].borrow().violations.is_empty()
            };
            ((0..CLIENTS).filter(moved).count() >= clients).then_some(())
        })
        .await;
    }

    async fn inject(&self, fault: Fault, rng: &mut StdRng) {
        let cluster = &self.cluster;
        let (worker, dispatcher) =
            (&cluster.workers[rng.random_range(0..2)], &cluster.dispatchers[rng.random_range(0..2)]);
        let links: Vec<_> = worker.links().chain(dispatcher.links()).collect();
        let link = links.choose(rng).expect("a plan with links");
        // How long the fault lasts, on either side of the lease's TTL.
        let lasting = tokio::time::sleep(Duration::from_millis(rng.random_range(20..1500)));
        let process = match fault {
            Fault::KillDispatcher | Fault::StopDispatcher => &**dispatcher,
            Fault::KillNats => &*cluster.nats,
            Fault::KillRedis | Fault::StopRedis => &*cluster.redis,
            _ => &**worker,
        };
        match fault {
            Fault::KillWorker | Fault::KillDispatcher | Fault::KillNats | Fault::KillRedis => {
                process.kill().await;
                lasting.await;
                process.start().await;
            }
            Fault::TerminateWorker => {
                process.terminate().await;
                process.start().await;
            }
            Fault::StopWorker | Fault::StopDispatcher | Fault::StopRedis | Fault::StopWorkerForLong => {
                process.suspend().await;
                lasting.await;
                if fault == Fault::StopWorkerForLong {
                    self.progress(CLIENTS).await;
                }
                process.resume();
            }
            Fault::CutLink | Fault::StallLink | Fault::SlowLink => {
                match fault {
                    Fault::CutLink => link.cut(),
                    Fault::StallLink => link.stall(),
                    _ => link.slow(Duration::from_millis(rng.random_range(10..300))),
                }
                lasting.await;
                link.heal();
            }
        }
    }

    async fn client(&self, client: usize, session: &str, seed: u64) {
        let (history, mut rng) = (&self.histories[client], StdRng::seed_from_u64(seed));
        for n in 1.. {
            let last = self.done.get();
            let files = {
                let acknowledged = &history.borrow().acknowledged;
                let some = acknowledged.last().into_iter().chain(acknowledged.choose(&mut rng));
                if last { acknowledged.clone() } else { some.copied().collect() }
            };
            for files in files.chunks(400) {
                self.verify(client, session, files, &mut rng).await;
            }
            if last || !history.borrow().violations.is_empty() {
                return;
            }
            match self.send(client, session, "actions", json!({"actions": counter::write(n)}), &mut rng).await {
                Some(reply) if reply["results"][2]["ok"] == true => history.borrow_mut().acknowledged.push(n),
                _ => history.borrow_mut().uncertain += 1,
            }
            match rng.random_range(0..40) {
                0 => drop(self.send(client, session, "pause", json!({}), &mut rng).await),
                1 => drop(self.send(client, session, "move", json!({}), &mut rng).await),
                _ => tokio::time::sleep(Duration::from_millis(rng.random_range(0..400))).await,
            }
        }
    }

    /// Reads until it gets an answer. A file that is missing fails its upload, and the batch goes on.
    async fn verify(&self, client: usize, session: &str, files: &[u64], rng: &mut StdRng) {
        let body = json!({"actions": counter::read(files), "continueOnError": true});
        let history = &self.histories[client];
        let mut reply = None;
        for _ in 0..10 {
            reply = self.send(client, session, "actions", body.clone(), rng).await;
            let last = reply.as_ref().and_then(|reply| reply["results"].as_array()?.last());
            if let Some(read) = last.filter(|read| read["ok"] == true) {
                return history.borrow_mut().read(&read["value"], files);
            }
        }
        history.borrow_mut().violations.push(Violation::Refusal(format!("the page could not be read: {reply:?}")));
    }

    /// Retries under one idempotency key, through any door, as a careful client does. `None` if the outcome is unknown.
    async fn send(&self, client: usize, session: &str, command: &str, body: Value, rng: &mut StdRng) -> Option<Value> {
        let key = format!("{:x}", rng.random::<u128>());
        let attempts = async {
            loop {
                let reply = match rng.random_range(0..3) {
                    2 => {
                        let subject = format!("drover.v1.default.session.{session}.{command}");
                        let headers = [("Idempotency-Key", &*key)];
                        let request = self.cluster.try_nats_request(&subject, &headers, body.to_string());
                        tokio::time::timeout(Duration::from_secs(3), request).await.ok().and_then(Result::ok)
                    }
                    door => {
                        let request =
                            self.doors[door].request(Method::POST, &format!("/v1/sessions/{session}/{command}"));
                        Reply::try_of(request.header("Idempotency-Key", &key).json(&body)).await.ok()
                    }
                };
                match reply {
                    Some(reply) if reply.body["error"]["retryable"] != true || command == "move" => return reply,
                    _ => tokio::time::sleep(Duration::from_millis(50)).await,
                }
            }
        };
        let reply = within("a final answer", attempts).await;
        if reply.code().is_some_and(|code| code != "outcome_unknown") && reply.body["error"]["retryable"] != true {
            self.histories[client].borrow_mut().violations.push(Violation::Refusal(reply.body.to_string()));
        }
        reply.code().is_none().then_some(reply.body)
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[tokio::test]
async fn a_seeded_schedule_of_faults_loses_no_write_and_repeats_no_click() {
    let (seed, count) = (setting("SEED", 1), setting("FAULTS", EVERY_FAULT.len() as u64) as usize);
    let mut rng = StdRng::seed_from_u64(seed);
    let further = std::iter::repeat_with(|| *EVERY_FAULT.choose(&mut rng).unwrap());
    let schedule: Vec<_> = EVERY_FAULT.iter().copied().chain(further).take(count).collect();
    let run = Run::start(None).await;
    assert_eq!(run.through(seed, &schedule, |_| true).await, []);

    let mut faults = BTreeMap::new();
    schedule.iter().for_each(|fault| *faults.entry(fault).or_insert(0) += 1);
    let sum =
        |count: fn(&History) -> usize| run.histories.iter().map(|history| count(&history.borrow())).sum::<usize>();
    let (acknowledged, uncertain) = (sum(|history| history.acknowledged.len()), sum(|history| history.uncertain));
    let sessions = run.cluster.get("/v1/sessions").await.ok();
    let total = |field: &str| {
        sessions["data"].as_array().unwrap().iter().filter_map(|session| session[field].as_u64()).sum::<u64>()
    };
    println!("seed {seed}: {faults:?}");
    println!(
        "{acknowledged} writes acknowledged, {uncertain} uncertain; {} recoveries, {} moves",
        total("recoveries"),
        total("moves")
    );
    assert!(acknowledged >= count && total("recoveries") + total("moves") > 0);
}

#[tokio::test]
async fn the_checker_notices_a_fleet_without_fencing() {
    let two_owners = |violation: &Violation| matches!(violation, Violation::TwoOwners { .. });
    let found = Run::start(Some("fencing")).await.through(1, &[Fault::StopWorkerForLong; 40], two_owners).await;
    assert!(found.iter().any(two_owners), "{found:?}");
}

#[tokio::test]
async fn the_checker_notices_a_fleet_that_replies_before_it_commits() {
    let lost = |violation: &Violation| matches!(violation, Violation::LostWrite { .. });
    let found = Run::start(Some("commit-before-reply")).await.through(1, &[Fault::KillWorker; 40], lost).await;
    assert!(found.iter().any(lost), "{found:?}");
}
