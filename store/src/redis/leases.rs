//! Leases, and the writes that need one.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use chrono::TimeDelta;
use drover_schemas::{SessionId, WorkerId};
use redis::Script;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Op, Redis, RedisError, script};
use crate::{
    events::News,
    record::{Record, now},
};

/// The right to write one session. Only a script can grant one, and every write takes one.
#[derive(Debug)]
pub struct Lease {
    session: SessionId,
    token: u64,
    /// How many commits have been sent under it.
    commits: AtomicU64,
}

/// The lease is somebody else's now, and nothing was written.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the session's lease was lost")]
pub struct Fenced;

/// Who asks for a lease, and for how long at a time.
#[derive(Clone, Debug)]
pub struct Holder {
    pub worker: WorkerId,
    pub ttl: Duration,
}

pub struct Acquired {
    pub lease: Lease,
    pub record: Result<Record, drover_schemas::Error>,
    pub head: Vec<u8>,
    /// How many takeovers in a row have ended before their first commit, this one included.
    pub tries: u32,
}

#[derive(Debug)]
pub enum Created {
    /// With its first lease, if a holder was named.
    Yes(Option<Lease>),
    /// Its id, its name or its idempotency key is in use.
    Taken,
    AtLimit,
}

/// What one commit writes, all or nothing.
pub struct Commit<'a> {
    pub record: &'a Record,
    pub head: Option<&'a [u8]>,
    pub outcome: Option<(&'a Op, &'a [u8])>,
    /// Lets the worker that knows this number take the lease.
    pub offer: Option<Uuid>,
    /// Asks for tidying this soon, in case the holder does not live to sweep.
    pub tidy_in: Option<Duration>,
    /// A create needs none: it tells of itself.
    pub news: Option<&'a News>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewal {
    Lost,
    Renewed,
    /// Renewed, but dispatchers get no answer from the holder, which should give the session up.
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reclaimed {
    Mine,
    /// The target holds the lease and has not committed yet.
    Pending,
    Gone,
}

impl Lease {
    fn granted(session: SessionId, token: u64) -> Self {
        Self { session, token, commits: AtomicU64::new(0) }
    }

    pub fn session(&self) -> SessionId {
        self.session
    }

    /// Greater than that of any earlier lease of the session.
    pub fn token(&self) -> u64 {
        self.token
    }

    pub(super) fn args(&self, mut args: Value) -> Value {
        args["id"] = json!(self.session);
        args["token"] = self.token.to_string().into();
        args
    }
}

impl Holder {
    fn args(&self, mut args: Value) -> Value {
        args["worker"] = json!(self.worker);
        args["ttl"] = (self.ttl.as_millis() as u64).into();
        args
    }
}

impl<'a> Commit<'a> {
    pub fn of(record: &'a Record) -> Self {
        Self { record, head: None, outcome: None, offer: None, tidy_in: None, news: None }
    }
}

/// Time in which no worker was there to take a session over is not running time. Otherwise an outage of the whole fleet
/// would be followed by the expiry of its sessions.
fn after_outage(mut record: Record, orphaned: TimeDelta) -> Record {
    if let Some(since) = record.running_since.as_mut().filter(|_| orphaned > TimeDelta::seconds(30)) {
        *since += orphaned;
        record.expires_at += orphaned;
    }
    record
}

/// Milliseconds until a session that is not running has outlived its retention.
fn due_in(record: &Record) -> u64 {
    (record.expires_at - now()).num_milliseconds().max(0).unsigned_abs()
}

/// A script finds the news at the end of its arguments.
fn joined<'a, const N: usize>(parts: [&'a [u8]; N], news: &'a [Vec<u8>]) -> Vec<&'a [u8]> {
    parts.into_iter().chain(news.iter().map(Vec::as_slice)).collect()
}

impl Redis {
    /// Makes the record of a session that runs on `holder`, unless `limit` sessions run in its namespace.
    pub async fn create_running(&self, commit: Commit<'_>, holder: &Holder, limit: Option<u64>) -> Created {
        self.create(commit, holder.args(json!({"limit": limit}))).await
    }

    /// Makes the record of a fork, which [`Self::foretell`] has announced.
    pub async fn create_foretold(&self, commit: Commit<'_>) -> Created {
        self.create(commit, json!({"foretold": true})).await
    }

    /// Makes the record of a session that was found in the blob store, written under tokens up to `floor`.
    pub async fn create_rebuilt(&self, commit: Commit<'_>, floor: u64) -> Created {
        self.create(commit, json!({"floor": floor.to_string()})).await
    }

    async fn create(&self, commit: Commit<'_>, mut args: Value) -> Created {
        let record = commit.record;
        args["id"] = json!(record.id);
        args["ns"] = json!(record.namespace);
        args["name"] = json!(record.name.as_ref().filter(|_| !record.status.is_ended()));
        args["nonce"] = json!(Uuid::new_v4());
        let leased = args.get("worker").is_some();
        let [sealed, outcome] = self.pack(&commit, &mut args);
        let rebuilt = args.get("floor").is_some();
        let news = if rebuilt { News::default() } else { News::of_change(None, record) };
        let news = self.pack_news(record.id, &news, &mut args);
        let bytes = joined([&sealed, commit.head.unwrap_or_default(), &outcome], &news);
        let (answer, token): (String, String) = self.run_until_answered(script!("news", "create"), &args, &bytes).await;
        match (answer.as_str(), token.parse()) {
            ("created", Ok(token)) => Created::Yes(leased.then(|| Lease::granted(record.id, token))),
            ("limit", _) => Created::AtLimit,
            _ => Created::Taken,
        }
    }

    /// Takes the lease of a session that nobody holds, or that its holder offered.
    pub async fn acquire(
        &self,
        id: SessionId,
        holder: &Holder,
        offer: Option<Uuid>,
    ) -> Result<Option<Acquired>, RedisError> {
        let args = holder.args(json!({"id": id, "nonce": Uuid::new_v4(), "offer": offer}));
        type Granted = (u64, Vec<u8>, Vec<u8>, u32, i64);
        let granted: Option<Granted> = self.run(script!("acquire"), &args, &[]).await?;
        Ok(granted.map(|(token, record, head, tries, orphaned_ms)| Acquired {
            lease: Lease::granted(id, token),
            record: self
                .open_record(id, &record)
                .map(|record| after_outage(record, TimeDelta::milliseconds(orphaned_ms))),
            head,
            tries,
        }))
    }

    /// Ends a move that did not finish. `refused` says that the target itself has given up.
    pub async fn reclaim(&self, lease: &Lease, holder: &Holder, refused: bool) -> Reclaimed {
        let args = holder.args(lease.args(json!({"refused": refused})));
        match self.run_until_answered::<String>(script!("reclaim"), &args, &[]).await.as_str() {
            "mine" => Reclaimed::Mine,
            "pending" => Reclaimed::Pending,
            _ => Reclaimed::Gone,
        }
    }

    /// Renews each lease, given as its session and token.
    pub async fn renew(&self, holder: &Holder, leases: &[(SessionId, u64)]) -> Result<Vec<Renewal>, RedisError> {
        let leases: Vec<_> = leases.iter().map(|(id, token)| (id, token.to_string())).collect();
        let answers: Vec<u32> = self.run(script!("renew"), &holder.args(json!({"leases": leases})), &[]).await?;
        let renewal = |answer| match answer {
            0 => Renewal::Lost,
            1 => Renewal::Renewed,
            _ => Renewal::Unreachable,
        };
        Ok(answers.into_iter().map(renewal).collect())
    }

    /// Counts the session as running. False if `limit` others run in its namespace.
    pub async fn admit(&self, lease: &Lease, record: &Record, limit: u64) -> Result<bool, Fenced> {
        self.run_fenced(script!("admit"), &lease.args(json!({"ns": record.namespace, "limit": limit})), &[]).await
    }

    /// Waits for as long as Redis is away.
    pub async fn commit(&self, lease: &Lease, commit: Commit<'_>) -> Result<(), Fenced> {
        let seq = lease.commits.fetch_add(1, Ordering::Relaxed) + 1;
        let mut args = lease.args(json!({"seq": seq, "head": commit.head.is_some(), "offer": commit.offer}));
        let [record, outcome] = self.pack(&commit, &mut args);
        let news = self.pack_news(lease.session, commit.news.unwrap_or(&News::default()), &mut args);
        let bytes = joined([&record, commit.head.unwrap_or_default(), &outcome], &news);
        self.run_fenced(script!("news", "commit"), &args, &bytes).await.map(drop)
    }

    /// Withdraws the last commit's [`Commit::tidy_in`]. The lease may have been let go.
    pub async fn swept(&self, lease: &Lease, record: &Record) -> Result<(), RedisError> {
        let args = lease.args(json!({"seq": lease.commits.load(Ordering::Relaxed), "dueIn": due_in(record)}));
        self.run(script!("swept"), &args, &[]).await
    }

    /// If this fails, the lease runs out instead.
    pub async fn let_go(&self, lease: &Lease) -> Result<(), RedisError> {
        self.run(script!("let_go"), &lease.args(json!({})), &[]).await
    }

    /// Deletes an ended session's record.
    pub async fn purge(&self, lease: &Lease) -> Result<(), RedisError> {
        self.run(script!("purge"), &lease.args(json!({})), &[]).await
    }

    /// Adds a commit's plain parts to `args`, and gives its record and outcome, sealed.
    fn pack(&self, commit: &Commit<'_>, args: &mut Value) -> [Vec<u8>; 2] {
        let due_in = commit.tidy_in.map_or(u64::MAX, |soon| soon.as_millis() as u64).min(due_in(commit.record));
        args["state"] = json!({"status": commit.record.status, "dueIn": due_in});
        args["op"] = json!(commit.outcome.map(|(op, _)| op));
        let outcome = commit.outcome.map(|(op, outcome)| op.seal(&self.keyring, outcome));
        [self.seal_record(commit.record), outcome.unwrap_or_default()]
    }

    pub(super) async fn run_fenced(&self, script: &Script, args: &Value, bytes: &[&[u8]]) -> Result<bool, Fenced> {
        match self.run_until_answered::<String>(script, args, bytes).await.as_str() {
            "fenced" => Err(Fenced),
            answer => Ok(answer == "ok"),
        }
    }
}
