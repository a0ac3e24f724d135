//! Contexts: saved logins that any number of sessions read and write at once.
//!
//! A context is a snapshot with only the cookies, localStorage and browser storage files of a session. Writers take
//! turns, each under a fencing token of its own, and every write is folded, so the blob store alone holds the context.
//! Nothing is deleted but by [`Contexts::tidy`], which waits for the readers of older heads.

pub mod changes;
mod databases;
mod draft;
mod export;
pub mod files;
mod import;
pub mod leveldb;
mod link;
mod record;

use std::time::Duration;

use drover_schemas::{
    Error, ErrorCode, Namespace, Page, SessionId,
    context::{Context, ContextId, ContextName, ContextRef},
};
use tokio::time::Instant;

pub use self::{draft::Draft, export::export, import::import, link::Link, record::ContextRecord};
pub use crate::redis::contexts::{Writer, Written};
use crate::{
    Fleet,
    redis::{
        Op,
        contexts::{Catalog, Claim, Claimed, Hold, Pinned, Turn, no_such_context},
    },
    snapshot::{Head, Newest, Snapshot, Snapshots},
};

/// How long a writer waits for its turn.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Contexts {
    catalog: Catalog,
    snapshots: Snapshots,
}

/// One state of a context. No sweep takes its objects until this is dropped.
pub struct Reading {
    pub record: ContextRecord,
    pub view: Context,
    pub snapshot: Snapshot,
    _pin: Hold,
}

impl Fleet {
    pub fn contexts(&self) -> Contexts {
        let retention = Duration::from_secs(self.limits.paused_retention.into());
        Contexts { catalog: Catalog { redis: self.redis.clone(), retention }, snapshots: self.snapshots.clone() }
    }
}

impl Contexts {
    pub async fn get(&self, namespace: &Namespace, context: &ContextRef) -> Result<Context, Error> {
        self.find(namespace, context, false).await
    }

    /// One that is `doomed` to be deleted or replaced needs no key: it then shows as empty.
    pub async fn find(&self, namespace: &Namespace, context: &ContextRef, doomed: bool) -> Result<Context, Error> {
        self.catalog.get(namespace, context, doomed).await
    }

    pub async fn list(
        &self,
        namespace: &Namespace,
        after: Option<ContextId>,
        size: usize,
    ) -> Result<Page<Context>, Error> {
        let (total, found) = self.catalog.list(namespace, after, size + 1).await?;
        let next = (found.len() > size).then(|| found[size - 1].0.clone());
        // One record that cannot be read must not hide the others. `get` says what is wrong with it.
        Ok(Page {
            data: found.into_iter().take(size).filter_map(|(_, context)| context).collect(),
            next,
            total: Some(total),
        })
    }

    /// `starting` is the session that will copy the login, and whether it will write back. Unless that session gets a
    /// record, its objects are swept.
    pub async fn read(
        &self,
        namespace: &Namespace,
        context: &ContextRef,
        starting: Option<(SessionId, bool)>,
    ) -> Result<Reading, Error> {
        let Pinned { record, view, head, pin } = self.catalog.pin(namespace, context, starting).await?;
        let snapshot = self.snapshots.open(&ContextRecord::owner(record.id), 0, &head).await?;
        Ok(Reading { record, view, snapshot, _pin: pin })
    }

    /// An empty draft of a new context. A second try under the same id replaces what the first made.
    pub async fn create(
        &self,
        namespace: &Namespace,
        id: ContextId,
        name: Option<ContextName>,
        writer: Option<Writer>,
    ) -> Result<Draft, Error> {
        let context = ContextRef::Id(id);
        let turn = self.turn(Claim { namespace, context: &context, new_above: Some(0), writer, doomed: false }).await?;
        let turn = turn.ok_or_else(|| no_such_context(&context))?;
        Draft::open(self, turn, ContextRecord::new(id, namespace.clone(), name), &Head::default(), writer).await
    }

    /// A draft of a context as it is, or `emptied`, which works on a damaged one too, and without its key.
    /// `None` if `writer` has committed this write already.
    pub async fn edit(
        &self,
        namespace: &Namespace,
        context: &ContextRef,
        emptied: bool,
        writer: Option<Writer>,
    ) -> Result<Option<Draft>, Error> {
        let Some(mut turn) = self
            .turn(Claim { namespace, context, new_above: None, writer, doomed: emptied && writer.is_none() })
            .await?
        else {
            return Ok(None);
        };
        let record = turn.record.take().ok_or_else(|| no_such_context(context))?;
        let head = if emptied { Head::default() } else { Head::from_bytes(&turn.head)? };
        Draft::open(self, turn, record, &head, writer).await.map(Some)
    }

    async fn turn(&self, claim: Claim<'_>) -> Result<Option<Turn>, Error> {
        let (deadline, mut pause) = (Instant::now() + PATIENCE, 2);
        while Instant::now() < deadline {
            match self.catalog.claim(&claim).await? {
                Claimed::Granted(turn) => return Ok(Some(*turn)),
                Claimed::Written => return Ok(None),
                Claimed::Missing => return Err(no_such_context(claim.context)),
                Claimed::Busy => tokio::time::sleep(Duration::from_millis(rand::random_range(1..=pause))).await,
            }
            pause = (pause * 2).min(100);
        }
        Err(ErrorCode::Busy.because(format!("others have been writing to the context for {} s", PATIENCE.as_secs())))
    }

    /// Its objects go at once too, unless a session is just starting from them or the store is away.
    pub async fn delete(
        &self,
        namespace: &Namespace,
        id: ContextId,
        op: &Op,
        outcome: &[u8],
    ) -> Result<Written, Error> {
        let written = self.catalog.delete(namespace, id, op, outcome).await?;
        if let Err(error) = self.tidy(id).await {
            tracing::info!(context = %id, %error, "a deleted context's objects are left for a later sweep");
        }
        Ok(written)
    }

    /// Says whether `session` writes back to the context from now on. One that does keeps it from expiring.
    pub async fn attend(
        &self,
        namespace: &Namespace,
        id: ContextId,
        session: SessionId,
        writes: bool,
    ) -> Result<(), Error> {
        Ok(self.catalog.attend(namespace, id, session, writes).await?)
    }

    /// Up to `limit` contexts to tidy. Each comes up again after `retry`, unless it is tidied by then.
    pub async fn due(&self, limit: usize, retry: Duration) -> Result<Vec<ContextId>, Error> {
        Ok(self.catalog.due(limit, retry).await?)
    }

    /// Applies the retention time, and deletes the objects that nobody needs.
    pub async fn tidy(&self, id: ContextId) -> Result<(), Error> {
        let Some(chore) = self.catalog.tidy(id).await? else { return Ok(()) };
        let owner = ContextRecord::owner(id);
        match chore.what.as_str() {
            "sweep" => drop(self.snapshots.sweep(&owner, chore.token, &Head::from_bytes(&chore.head)?).await?),
            "bury" => self.snapshots.bury(&owner, chore.token).await?,
            _ => self.snapshots.forget(&owner).await?,
        }
        Ok(self.catalog.tidied(id, &chore).await?)
    }

    /// Makes a context's record again from the blob store. False if it was deleted, or Redis still has it.
    pub(crate) async fn rebuild(&self, owner: &str) -> Result<bool, Error> {
        let Newest::Saved { head, token } = self.snapshots.newest(owner).await? else { return Ok(false) };
        let mut record = ContextRecord::from_json(self.snapshots.open(owner, token, &head).await?.about())?;
        let (namespace, context) = (record.namespace.clone(), ContextRef::Id(record.id));
        let claim =
            Claim { namespace: &namespace, context: &context, new_above: Some(token), writer: None, doomed: false };
        let turn = match self.turn(claim).await {
            Ok(Some(turn)) if turn.record.is_none() => turn,
            Err(error) if error.code != ErrorCode::NotFound => return Err(error),
            _ => return Ok(false),
        };
        let mut committed = self.catalog.commit(&turn, &record, &head, None, None).await;
        if committed.as_ref().is_err_and(|error| error.code == ErrorCode::Conflict) {
            record.name = None;
            committed = self.catalog.commit(&turn, &record, &head, None, None).await;
        }
        committed.map(|_| true)
    }
}
