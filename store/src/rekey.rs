//! Rewriting what is at rest under the first encryption key, so that the others can be dropped.

use std::time::Duration;

use drover_schemas::{
    Error, ErrorCode, Namespace, SessionId, SessionRef, Status,
    context::{ContextId, ContextRef},
};
use futures::StreamExt;

use crate::{
    Fleet, Options, StartError,
    record::Record,
    redis::{Acquired, Commit, Holder, Sealed},
    snapshot::Head,
};

const AT_ONCE: usize = 8;
const LEASE: Duration = Duration::from_secs(10);
/// A worker holds a session that is not running for a moment at a time.
const TRIES: usize = 20;
const TRY_AGAIN: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub struct Rekeyed {
    pub sessions: usize,
    pub contexts: usize,
    /// Jobs that need an older key until their retention time is over.
    pub old_jobs: usize,
    /// Each session, context or secret that still needs an older key, and why.
    pub left: Vec<String>,
}

/// It writes under leases and turns as a worker does, so it is safe beside a working fleet, and to run again.
pub async fn rekey(options: &Options) -> Result<Rekeyed, StartError> {
    let fleet = &Fleet::visit(options, "drover-rekey").await?;
    let failed = |error: Error| StartError::new("--redis", error);
    let (records, mut rekeyed) = (fleet.redis.sealed().await.map_err(failed)?, Rekeyed::default());
    let mut done =
        futures::stream::iter(&records).map(async |it| (it, rewrite(fleet, it).await)).buffer_unordered(AT_ONCE);
    while let Some((record, was_old)) = done.next().await {
        match (was_old, record.kind.as_str()) {
            (Ok(was_old), "session") => rekeyed.sessions += usize::from(was_old),
            (Ok(was_old), "context") => rekeyed.contexts += usize::from(was_old),
            (Ok(was_old), _) => rekeyed.old_jobs += usize::from(was_old),
            (Err(error), _) if error.code == ErrorCode::NotFound => {}
            (Err(error), _) => rekeyed.left.push(format!("{record}: {error}")),
        }
    }
    for namespace in fleet.redis.namespaces_with_secrets().await.map_err(failed)? {
        if let Err(error) = fleet.redis.webhook_secret(&namespace).await {
            rekeyed.left.push(format!("{namespace}: {error}"));
        }
    }
    Ok(rekeyed)
}

/// Whether it was under an older key.
async fn rewrite(fleet: &Fleet, record: &Sealed) -> Result<bool, Error> {
    let is_old = record.key != fleet.keyring.current();
    match (record.kind.as_str(), ContextId::parse(&record.id)) {
        ("session", _) => session(fleet, &record.namespace, record.id.parse()?, is_old).await,
        // A context's record and snapshot are always written together.
        ("context", Some(id)) if is_old => {
            if let Some(draft) = fleet.contexts().edit(&record.namespace, &ContextRef::Id(id), false, None).await? {
                draft.rewrite().await?;
            }
            Ok(true)
        }
        _ => Ok(is_old),
    }
}

async fn session(fleet: &Fleet, namespace: &Namespace, id: SessionId, is_old: bool) -> Result<bool, Error> {
    let running = || ErrorCode::Busy.because("it is running: move it or pause it");
    let Some((record, head)) = fleet.redis.record_and_head(namespace, &SessionRef::Id(id)).await? else {
        return Ok(false);
    };
    if !is_old && !fleet.snapshots.open(&Record::owner(id), 0, &Head::from_bytes(&head)?).await?.uses_old_key() {
        return Ok(false);
    } else if record.status == Status::Running {
        return Err(running());
    }
    let holder = Holder { worker: "rekey".parse()?, ttl: LEASE };
    for _ in 0..TRIES {
        let Some(Acquired { lease, record, head, .. }) = fleet.redis.acquire(id, &holder, None).await? else {
            tokio::time::sleep(TRY_AGAIN).await;
            continue;
        };
        let renewing = async {
            loop {
                tokio::time::sleep(LEASE / 5).await;
                let _ = fleet.redis.renew(&holder, &[(id, lease.token())]).await;
            }
        };
        let rewriting = async {
            let (mut record, mut head, owner) = (record?, Head::from_bytes(&head)?, Record::owner(id));
            if record.status == Status::Running {
                return Err(running());
            }
            let mut snapshot = fleet.snapshots.open(&owner, lease.token(), &head).await?;
            if snapshot.uses_old_key() {
                head = snapshot.prepare(None, &record.to_json(), true).await?;
                record.stored_bytes = snapshot.stored_bytes();
            }
            // A worker sweeps the old objects, as soon as the lease is let go.
            let (head, tidy_in) = (head.to_bytes(), Some(Duration::ZERO));
            let committed = fleet.redis.commit(&lease, Commit { head: Some(&head), tidy_in, ..Commit::of(&record) });
            committed.await.map_err(|lost| ErrorCode::Busy.because(lost.to_string()))
        };
        let rewritten = tokio::select! {
            rewritten = rewriting => rewritten,
            never = renewing => never,
        };
        let _ = fleet.redis.let_go(&lease).await;
        return rewritten.map(|()| true);
    }
    Err(ErrorCode::Busy.because("a worker holds it"))
}
