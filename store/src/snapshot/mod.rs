//! Snapshots: an owner's light state and file trees, saved incrementally in the blob store.
//!
//! `docs/snapshot-format.md` describes what is stored. One commit goes:
//!
//! 1. If [`Snapshot::files_changed`]: freeze the writers, [`Snapshot::stage`], thaw.
//! 2. [`Snapshot::prepare`] uploads, and gives a [`Head`].
//! 3. The caller stores that head under its lease, which is the commit, and calls [`Snapshot::committed`].
//!
//! A commit may fail or be dropped at any step. The next one then carries its changes.

mod commit;
mod fetch;
mod files;
mod format;
mod handle;
mod head;
mod index;
mod ingest;
mod jobs;
mod materialize;
mod name;
mod owners;
mod read;
mod tidy;
mod totals;
mod tracking;
mod vault;

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use drover_schemas::ErrorCode;

pub use self::{
    files::Verdict,
    handle::Snapshot,
    head::Head,
    owners::Newest,
    read::{SavedKind, SavedPath},
    totals::Totals,
};
use self::{jobs::Budget, vault::Vault};
use crate::{
    blob::{BlobError, Blobs},
    keyring::Keyring,
};

/// The light state, as named parts that mean nothing to the store.
pub type Parts = BTreeMap<String, Bytes>;

/// Why a snapshot could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    /// Damage, a missing object, a wrong key or a newer format. Trying again will not help.
    #[error("the snapshot cannot be read: {0}")]
    Unreadable(String),
    /// The store is away. Nothing is known about the snapshot.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// This machine's files could not be read or written.
    #[error("the session's files could not be copied: {0}")]
    Local(#[from] std::io::Error),
    /// The call itself was wrong.
    #[error("{0}")]
    Invalid(String),
}

impl From<BlobError> for SnapshotError {
    fn from(error: BlobError) -> Self {
        match error {
            BlobError::NotFound(key) => Self::Unreadable(format!("{key} is missing")),
            BlobError::Unavailable(why) => Self::Unavailable(why),
            BlobError::Invalid(why) => Self::Invalid(why),
        }
    }
}

impl From<SnapshotError> for drover_schemas::Error {
    fn from(error: SnapshotError) -> Self {
        let code = match error {
            SnapshotError::Unreadable(_) => ErrorCode::SnapshotUnreadable,
            SnapshotError::Unavailable(_) | SnapshotError::Local(_) => ErrorCode::Unavailable,
            SnapshotError::Invalid(_) => ErrorCode::InvalidRequest,
        };
        code.because(error.to_string())
    }
}

type Result<T> = std::result::Result<T, SnapshotError>;

/// A handle on all snapshots in a store. Its clones share one bound on the memory that transfers use.
///
/// An *owner* is a key such as `sessions/<uuid>`, and a *token* is the fencing token of its lease.
#[derive(Clone, Debug)]
pub struct Snapshots {
    blobs: Blobs,
    keyring: Keyring,
    budget: Budget,
    inotify: bool,
}

impl Snapshots {
    pub fn new(blobs: Blobs, keyring: Keyring) -> Self {
        Self { blobs, keyring, budget: Budget::default(), inotify: true }
    }

    /// Finds changes by walking the tracked folders, as happens by itself when the kernel has no watches left.
    pub fn without_inotify(self) -> Self {
        Self { inotify: false, ..self }
    }

    /// Reads what `head` names: the light state and the list of files, but no file's content.
    ///
    /// A reader that holds no lease can pass any token. The holder may delete what an older head needed, so such a
    /// reader should look for a newer head before it believes [`SnapshotError::Unreadable`].
    pub async fn open(&self, owner: &str, token: u64, head: &Head) -> Result<Snapshot> {
        Snapshot::open(self.vault(owner, token)?, head).await
    }

    fn vault(&self, owner: &str, token: u64) -> Result<Arc<Vault>> {
        Vault::new(self.clone(), owner, token).map(Arc::new)
    }
}
