//! An open snapshot, and how it is opened.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use futures::future::try_join_all;

use super::{
    Head, Parts, Result, SnapshotError, fetch,
    fetch::Run,
    format::{self, Delta, Journal, Manifest, Segment},
    index::{Index, PARTS},
    jobs::blocking,
    name::Name,
    tidy::Effort,
    tracking::Roots,
    vault::{Vault, segment_aad},
};
use crate::keyring::{Keyring, OpenError};

/// One owner's state, open for reading and for commits.
///
/// The index runs ahead of what is committed: it takes in each change once its upload has succeeded, and is never
/// rolled back. That is safe because nothing is deleted until a head that does not need it has been committed.
pub struct Snapshot {
    pub(super) vault: Arc<Vault>,
    pub(super) index: Arc<Index>,
    pub(super) roots: Roots,
    pub(super) parts: Parts,
    pub(super) about: Bytes,
    /// The parts as the index has them.
    pub(super) indexed_parts: Parts,
    /// The last head that was opened or prepared.
    pub(super) latest: Latest,
    pub(super) pending: Pending,
    /// Objects that a committed head has made garbage.
    pub(super) superseded: Vec<Name>,
}

/// A head, with what would otherwise have to be read back from it.
#[derive(Default)]
pub(super) struct Latest {
    pub head: Head,
    pub journal: Journal,
    /// The manifest, and all that it lists.
    pub objects: BTreeSet<Name>,
    pub bytes: u64,
    pub has_old_key: bool,
}

impl Latest {
    pub fn folded(keyring: &Keyring, name: Name, sealed: &[u8], manifest: &Manifest) -> Self {
        let mut keys = manifest.objects().map(|object| object.key).chain(Keyring::sealed_with(sealed));
        Self {
            head: Head { manifest: Some(name), journal: Bytes::new() },
            journal: Journal::default(),
            objects: manifest.objects().map(|object| object.name).chain([name]).collect(),
            bytes: manifest.objects().map(|object| object.size).sum::<u64>() + sealed.len() as u64,
            has_old_key: keys.any(|key| key != keyring.current()),
        }
    }
}

/// How far the changes since the last commit have come.
#[derive(Default)]
pub(super) struct Pending {
    /// The index is ahead of the latest head's manifest.
    pub unwritten: bool,
    /// The index has changes to files that no committed head has.
    pub files: bool,
    /// The last `prepare` succeeded, and `committed` has not been called since.
    pub prepared: bool,
    /// The latest head's manifest is not known to be committed.
    pub manifest: bool,
    pub effort: Effort,
}

impl Snapshot {
    pub(super) fn new(vault: Arc<Vault>, index: Arc<Index>, parts: Parts, latest: Latest) -> Self {
        Self {
            about: index.manifest.about.clone(),
            indexed_parts: parts.clone(),
            roots: Roots::default(),
            pending: Pending::default(),
            superseded: Vec::new(),
            vault,
            index,
            parts,
            latest,
        }
    }

    pub(super) async fn open(vault: Arc<Vault>, head: &Head) -> Result<Self> {
        let (manifest, mut latest) = load_manifest(&vault, head).await?;
        latest.objects.iter().for_each(|name| vault.remember(*name));
        if !head.is_folded() {
            latest.journal = format::open(vault.keyring(), &vault.journal_aad(head.manifest), &head.journal)?;
            latest.has_old_key |= Keyring::sealed_with(&head.journal) != Some(vault.keyring().current());
            latest.head = head.clone();
        }
        let index = if manifest.segments.is_empty() {
            Index::load(manifest, Vec::new())?
        } else {
            let segments = try_join_all(manifest.segments.iter().map(|segment| load_segment(&vault, *segment))).await?;
            blocking(move || Index::load(manifest, segments)).await?
        };
        let parts = load_parts(&vault, &index).await?;

        let journal = latest.journal.clone();
        let mut snapshot = Self::new(vault, Arc::new(index), parts, latest);
        snapshot.about = journal.about.unwrap_or(snapshot.about);
        for (name, part) in journal.parts {
            match part {
                Some(part) => snapshot.parts.insert(name, part),
                None => snapshot.parts.remove(&name),
            };
        }
        Ok(snapshot)
    }

    /// The light state, as it was opened or last given to [`Self::prepare`].
    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    /// The caller's own description, as it was opened or last given to [`Self::prepare`].
    pub fn about(&self) -> &[u8] {
        &self.about
    }

    /// The head that was opened or last prepared.
    pub fn head(&self) -> &Head {
        &self.latest.head
    }

    /// What [`Self::head`] takes up in the store and in Redis.
    pub fn stored_bytes(&self) -> u64 {
        self.latest.bytes + self.latest.head.journal.len() as u64
    }

    /// Whether any of it is sealed with a key other than the first. A fold rewrites all that is.
    pub fn uses_old_key(&self) -> bool {
        self.latest.has_old_key
    }

    /// Goes on under a new lease, when nobody else has committed since this snapshot last did.
    ///
    /// Refused while uploads are uncommitted, which a sweep under the new token would delete: open it again instead.
    pub fn set_token(&mut self, token: u64) -> Result<()> {
        if self.pending.unwritten || self.pending.manifest {
            return Err(SnapshotError::Invalid("a snapshot with uncommitted uploads cannot change its token".into()));
        }
        self.vault.set_token(token);
        Ok(())
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot").field("manifest", &self.latest.head.manifest).finish_non_exhaustive()
    }
}

/// The head's manifest, without its journal.
async fn load_manifest(vault: &Vault, head: &Head) -> Result<(Manifest, Latest)> {
    let Some(name) = head.manifest else { return Ok((Manifest::empty(), Latest::default())) };
    let sealed = vault.get(name).await?;
    let manifest = vault.open_manifest(name, &sealed)?;
    if let Some(object) = manifest.objects().find(|object| !vault.keyring().holds(object.key)) {
        return Err(SnapshotError::Unreadable(format!(
            "{}: {}",
            vault.key(object.name),
            OpenError::UnknownKey(object.key)
        )));
    }
    let latest = Latest::folded(vault.keyring(), name, &sealed, &manifest);
    Ok((manifest, latest))
}

async fn load_segment(vault: &Vault, segment: Segment) -> Result<Delta> {
    let (sealed, keyring) = (vault.get(segment.object.name).await?, vault.keyring().clone());
    blocking(move || format::open(&keyring, &segment_aad(segment.id), &sealed)).await
}

async fn load_parts(vault: &Arc<Vault>, index: &Index) -> Result<Parts> {
    let tree = index.tree(PARTS);
    let runs = Run::plan(index, tree.values().flat_map(|entry| entry.spans()).map(|span| span.chunk));
    let chunks = fetch::load(vault, runs).await?;
    let parts = tree.iter().map(|(name, entry)| {
        let pieces: Vec<&[u8]> = entry.spans().iter().map(|span| &*chunks[&span.chunk]).collect();
        (String::from_utf8_lossy(name).into_owned(), pieces.concat().into())
    });
    Ok(parts.collect())
}
