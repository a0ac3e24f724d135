//! Sessions whose record is under a key that the fleet no longer has.
//!
//! The key may be missing by mistake, or only from some processes. So nothing but a release, or a whole retention time
//! without the key, gives such a session up, and only once every worker has said that it cannot read it either.

use std::time::Duration;

use drover_schemas::{EndReason, Error, ErrorCode, Namespace, SessionId, SessionRef, Settings, Status, WorkerId};
use drover_store::{
    bus::{Answer, Call, Request, Unanswered},
    events::News,
    outcome::{self, Outcome, reply},
    record::Record,
    redis::{Acquired, Commit, Holder, Op},
    snapshot::Head,
};

use uuid::Uuid;

use crate::Dispatcher;

const ANSWER_WITHIN: Duration = Duration::from_secs(2);
const LEASE: Duration = Duration::from_secs(10);
const SWEEP_WITHIN: Duration = Duration::from_secs(60);
/// How soon a worker that has the key is looked for again: for a session that was running, and for any other.
const TAKE_OVER_AGAIN: Duration = Duration::from_secs(5);
const TIDY_AGAIN: Duration = Duration::from_hours(1);
/// A takeover that fails has the lease for a moment.
const TRIES: usize = 10;
const TRY_AGAIN: Duration = Duration::from_millis(100);

impl Dispatcher {
    /// Ends a session that nobody can read, and deletes all that it has. `None` if somebody can, or it is gone.
    pub async fn discard(&self, call: &Call, session: &SessionRef, why: EndReason) -> Result<Option<Outcome>, Error> {
        let fleet = &self.fleet;
        let Some(found) = fleet.redis.route(&call.namespace, Some(session), None).await?.session else {
            return Ok(None);
        };
        let Some(key) = fleet.redis.missing_key(found.id).await? else { return Ok(None) };
        for worker in fleet.redis.workers(None).await? {
            if self.can_read(&worker.id, found.id).await? {
                return Ok(None);
            }
        }
        let holder = Holder { worker: "dispatcher".parse()?, ttl: LEASE };
        let Acquired { lease, record, .. } =
            again(|| async { Ok(fleet.redis.acquire(found.id, &holder, None).await?) }).await?;
        if record.is_ok() {
            fleet.redis.let_go(&lease).await?;
            return Ok(None);
        }

        let mut before = Record::new(found.id, call.namespace.clone(), Settings::default(), &fleet.limits);
        before.status = found.status;
        if let SessionRef::Name(name) = session {
            before.name = Some(name.clone());
        }
        let mut record = before.clone();
        record.end(why, &fleet.limits);
        record.error = Some(format!("its record needed key {key}, so its settings and its workspace are gone"));
        let (shown, news) = (reply(&record.view()), News::of_change(Some(&before), &record));
        let stored = outcome::to_stored(&shown, &call.op, &fleet.spills).await;
        let commit = Commit {
            head: Some(&Head::default().to_bytes()),
            outcome: Some((&call.op, &stored)),
            tidy_in: Some(SWEEP_WITHIN),
            news: Some(&news),
            ..Commit::of(&record)
        };
        fleet.redis.commit(&lease, commit).await.map_err(|_| in_use())?;
        tracing::warn!(session = %found.id, %key, "a session that nobody has the key for is deleted");
        let _ = fleet.redis.let_go(&lease).await;
        // If the store is away, a later tidying deletes them.
        let _ = fleet.snapshots.bury(&Record::owner(found.id), lease.token()).await;
        Ok(Some(shown))
    }

    /// A worker that can read the session takes its lease, so they are asked in turn.
    async fn can_read(&self, worker: &WorkerId, session: SessionId) -> Result<bool, Error> {
        again(|| async {
            match self.fleet.bus.ask(worker, &Request::Adopt { session, slot: false }, ANSWER_WITHIN).await {
                Ok(Answer::Adopted { .. }) => Ok(Some(true)),
                Ok(Answer::Declined(_)) | Err(Unanswered::NoResponders) => Ok(Some(false)),
                Ok(_) => Ok(None),
                Err(_) => Err(ErrorCode::Unavailable
                    .because(format!("worker `{worker}` may have the session's key, and does not answer"))),
            }
        })
        .await
    }

    /// For a sweep that met `error`. It leaves a session that lacks its key alone for a while, and in the end deletes it.
    pub async fn outwait(&self, namespace: Namespace, id: SessionId, error: Error) -> Result<(), Error> {
        let (redis, limits, session) = (&self.fleet.redis, &self.fleet.limits, SessionRef::Id(id));
        let Some(key) = redis.missing_key(id).await? else { return Err(error) };
        let Some(found) = redis.route(&namespace, Some(&session), None).await?.session else { return Ok(()) };
        // Its own time of expiry is encrypted, so the retention time counts from the first look that failed.
        let retention = if found.status.is_ended() { limits.ended_retention } else { limits.paused_retention };
        let retention = Duration::from_secs(retention.into());
        let delay = if found.status == Status::Running { TAKE_OVER_AGAIN } else { TIDY_AGAIN };
        match redis.shelve(id, delay.min(retention)).await? {
            None => {
                tracing::warn!(session = %id, %key, "a session's key is missing: it is kept for one retention time")
            }
            Some(waited) if waited >= retention => {
                let call = Call { namespace, op: Op::unkeyed(Uuid::now_v7()) };
                self.discard(&call, &session, EndReason::PausedExpired).await?;
            }
            Some(_) => {}
        }
        Ok(())
    }
}

fn in_use() -> Error {
    ErrorCode::Busy.because("a worker has just taken the session")
}

/// Repeats `step` while somebody else has the lease.
async fn again<T, F: Future<Output = Result<Option<T>, Error>>>(step: impl Fn() -> F) -> Result<T, Error> {
    for _ in 0..TRIES {
        match step().await? {
            Some(done) => return Ok(done),
            None => tokio::time::sleep(TRY_AGAIN).await,
        }
    }
    Err(in_use())
}
