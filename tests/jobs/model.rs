//! The queue's scripts under seeded sequences of submissions, claims, retries, cancellations and takeovers.

use std::{collections::HashMap, time::Duration};

use drover_schemas::{JobId, JobStatus, Limits, Namespace, SessionId, SubmitJob};
use drover_store::{
    events::{Stowed, raw},
    job::{About, Progress},
    redis::{Claim, NewJob, Redis, Settlement},
};
use drover_testkit::{Cluster, Server};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

const FOREVER: Duration = Duration::from_secs(3600);
const CAPACITY: usize = 6;

/// A job that has not ended.
struct Open {
    id: JobId,
    session: Option<usize>,
    /// Also the limit.
    key: Option<usize>,
}

struct Model {
    redis: Redis,
    namespace: Namespace,
    sessions: [SessionId; 3],
    /// In the order of submission.
    open: Vec<Open>,
    claims: HashMap<JobId, Claim>,
    submitted: usize,
}

impl Model {
    async fn submit(&mut self, session: Option<usize>, key: Option<usize>) {
        self.submitted += 1;
        let id: JobId = self.submitted.to_string().parse().expect("digits");
        let concurrency = key.map(|key| json!({"key": key.to_string(), "limit": key}));
        let fields =
            json!({"actions": [], "sessionId": session.map(|at| self.sessions[at]), "concurrency": concurrency});
        let job: SubmitJob = serde_json::from_value(fields).expect("a job");
        let new = NewJob { namespace: self.namespace.clone(), id: id.clone(), about: About::default() };
        let filing = self.redis.filing(&new, &job, &Stowed::Inline(raw(&job)), u64::MAX).expect("a filing");
        for _ in 0..2 {
            self.redis.file_job(&filing, None).await.expect("Redis");
        }
        self.open.push(Open { id, session, key });
    }

    /// Claims all that can start, and checks that nothing else does.
    async fn claim(&mut self) {
        let (claims, _) = self.redis.claim_jobs(1000, FOREVER, 10, &Limits::default()).await.expect("Redis");
        for claim in claims {
            assert!(self.open.iter().any(|job| job.id == claim.job.id), "{} ran after its end", claim.job.id);
            assert!(self.claims.insert(claim.job.id.clone(), claim).is_none(), "a job runs twice");
        }
        let running = Vec::from_iter(self.open.iter().filter(|job| self.claims.contains_key(&job.id)));
        for job in &running {
            let first = self.open.iter().find(|other| other.session == job.session).expect("itself");
            assert!(job.session.is_none() || first.id == job.id, "{} overtook {}", job.id, first.id);
            assert!(job.key.is_none_or(|limit| running.iter().filter(|it| it.key == job.key).count() <= limit));
        }
        assert!(running.iter().filter(|job| job.session.is_none()).count() < CAPACITY, "no headroom is left");
        assert!(self.open.is_empty() || !running.is_empty(), "the queue is stuck");
    }

    async fn settle(&self, claim: &Claim, status: JobStatus) {
        let (delay, progress) = (Duration::ZERO, Progress::default());
        self.redis
            .settle(claim, &Settlement { status, delay, attempts: 1, progress, unbegun: false, released: None })
            .await;
    }

    async fn status(&self, id: &JobId) -> JobStatus {
        self.redis.job(&self.namespace, id).await.expect("the job").status
    }

    async fn step(&mut self, rng: &mut StdRng) {
        let at = rng.random_range(0..self.open.len());
        let id = self.open[at].id.clone();
        let cancelled = rng.random_ratio(1, 8);
        if cancelled {
            self.redis.cancel_job(&self.namespace, &id, None).await.expect("the job");
        }
        let expected = match self.claims.remove(&id) {
            Some(old) if !cancelled && rng.random_ratio(1, 4) => {
                self.redis.renew_claims(&[&old], Duration::ZERO).await.expect("Redis");
                self.claim().await;
                assert_eq!(self.claims[&id].run, old.run, "a takeover goes on with the same attempt");
                self.settle(&old, JobStatus::Failed).await;
                JobStatus::Running
            }
            Some(claim) => {
                let status = [JobStatus::Queued, JobStatus::Failed, JobStatus::Succeeded][rng.random_range(0..3)];
                self.settle(&claim, status).await;
                if cancelled && status != JobStatus::Succeeded { JobStatus::Cancelled } else { status }
            }
            None if cancelled => JobStatus::Cancelled,
            None => JobStatus::Queued,
        };
        assert_eq!(self.status(&id).await, expected);
        if expected.is_final() {
            self.open.remove(at);
        }
    }
}

#[tokio::test]
async fn every_job_ends_once_in_its_turn_and_leaves_no_queue_behind() {
    let server = Server::redis(&["--appendfsync", "no"]).await;
    let mut plain = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    let redis = Redis::new(&server.url(), Cluster::ENCRYPTION_KEY.parse().unwrap()).unwrap();
    for seed in 0..6 {
        let (mut rng, sessions) = (StdRng::seed_from_u64(seed), [(); 3].map(|()| SessionId::generate()));
        let mut set_up = redis::pipe();
        set_up.cmd("FLUSHALL").zadd("drover:workers", "w", CAPACITY);
        set_up.set("drover:worker:w", json!({"capacity": CAPACITY, "sessions": 0}).to_string());
        for id in sessions {
            set_up.hset_multiple(format!("drover:session:{id}"), &[("ns", "a"), ("status", "RUNNING")]);
        }
        set_up.exec(&mut plain).unwrap();
        let (redis, namespace, open, claims) = (redis.clone(), "a".parse().unwrap(), Vec::new(), HashMap::new());
        let mut model = Model { redis, namespace, sessions, open, claims, submitted: 0 };
        while model.submitted < 80 || !model.open.is_empty() {
            if model.submitted < 80 && (model.open.is_empty() || rng.random_ratio(1, 3)) {
                let session = rng.random_bool(0.5).then(|| rng.random_range(0..3));
                model.submit(session, rng.random_bool(0.5).then(|| rng.random_range(1..3))).await;
            } else {
                model.step(&mut rng).await;
            }
            model.claim().await;
        }
        assert_eq!(redis::cmd("XLEN").arg("drover:outbox").query(&mut plain), Ok(80), "seed {seed}");
        let mut left: Vec<String> = redis::cmd("KEYS").arg("drover:[jl][oa][bn][se]:*").query(&mut plain).unwrap();
        left.retain(|key| !key.ends_with("ED") || key.ends_with("QUEUED"));
        left.sort();
        assert_eq!(left, ["drover:jobs:ended", "drover:jobs:seq", "drover:jobs:served"], "seed {seed}");
    }
}
