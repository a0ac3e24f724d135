//! One owner's objects in the blob store.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicU64, Ordering},
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::{
    Result, Snapshots,
    format::{self, Digest, Manifest, Stored},
    index::Written,
    jobs::WIDTH,
    name::{Kind, Name},
};
use crate::{blob, keyring::Keyring};

/// Where all owners' objects are.
pub(super) const PREFIX: &str = "snapshots/";

pub(super) struct Vault {
    pub store: Snapshots,
    /// Ends with a slash.
    folder: String,
    token: AtomicU64,
    /// The objects that were there at `open`, or that an upload has been started for, and are not yet superseded.
    known: Mutex<BTreeSet<Name>>,
    /// No serial in `known` is higher.
    floor: AtomicU64,
}

impl Vault {
    pub fn new(store: Snapshots, owner: &str, token: u64) -> Result<Self> {
        let folder = format!("{PREFIX}{}/", blob::checked(owner)?);
        Ok(Self { store, folder, token: token.into(), known: Mutex::default(), floor: 0.into() })
    }

    pub fn keyring(&self) -> &Keyring {
        &self.store.keyring
    }

    pub fn set_token(&self, token: u64) {
        self.token.store(token, Ordering::Relaxed);
    }

    pub fn key(&self, name: Name) -> String {
        format!("{}{name}", self.folder)
    }

    /// A journal opens only on top of its own owner's own manifest.
    pub fn journal_aad(&self, manifest: Option<Name>) -> String {
        format!("the journal of {}", manifest.map_or_else(|| self.folder.clone(), |name| self.key(name)))
    }

    pub fn remember(&self, name: Name) {
        self.floor.fetch_max(name.serial, Ordering::Relaxed);
        self.known.lock().insert(name);
    }

    /// Forgets, and returns, the known objects that are not `needed`.
    pub fn supersede(&self, needed: &BTreeSet<Name>) -> Vec<Name> {
        self.known.lock().extract_if(.., |name| !needed.contains(name)).collect()
    }

    pub fn fresh_name(&self, kind: Kind) -> Name {
        let name = Name::fresh(self.token.load(Ordering::Relaxed), kind, self.floor.load(Ordering::Relaxed));
        self.remember(name);
        name
    }

    pub async fn put(&self, name: Name, sealed: Bytes) -> Result<Stored> {
        let size = sealed.len() as u64;
        self.store.blobs.put(&self.key(name), sealed).await?;
        Ok(Stored { name, size, key: self.keyring().current() })
    }

    pub async fn put_pack(&self, pack: Pack) -> Result<Written> {
        Ok(Written::Pack(self.put(self.fresh_name(Kind::Pack), pack.sealed.into()).await?, pack.chunks))
    }

    pub async fn get(&self, name: Name) -> Result<Bytes> {
        Ok(self.store.blobs.get(&self.key(name)).await?)
    }

    pub fn open_manifest(&self, name: Name, sealed: &[u8]) -> Result<Manifest> {
        format::open(self.keyring(), &self.key(name), sealed)
    }

    /// The objects' sizes, by name. Whatever else lies in the owner's folder is not the snapshot's.
    pub async fn list(&self) -> Result<BTreeMap<Name, u64>> {
        let objects = self.store.blobs.list(&self.folder).await?.into_iter();
        Ok(objects
            .filter_map(|object| Some((Name::parse(object.key.strip_prefix(&self.folder)?)?, object.size)))
            .collect())
    }

    pub async fn delete(&self, names: Vec<Name>) -> Result<()> {
        let deletes = stream::iter(names).map(|name| async move { self.store.blobs.delete(&self.key(name)).await });
        Ok(deletes.buffer_unordered(WIDTH).try_collect().await?)
    }
}

/// A pack being filled: sealed chunks, end to end.
pub(super) struct Pack {
    sealed: Vec<u8>,
    chunks: Vec<(Digest, u32)>,
}

impl Pack {
    /// The plain bytes that go into one pack.
    pub const SIZE: u64 = 8 << 20;
    /// At least what sealing adds to a chunk.
    const OVERHEAD: usize = 64;

    pub fn with_room_for(lengths: impl Iterator<Item = usize>) -> Self {
        Self { sealed: blob::buffer::with_room_for(lengths.map(|len| len + Self::OVERHEAD).sum()), chunks: Vec::new() }
    }

    pub fn of(keyring: &Keyring, chunks: &[(Digest, Bytes)]) -> Self {
        let mut pack = Self::with_room_for(chunks.iter().map(|(_, plain)| plain.len()));
        chunks.iter().for_each(|(digest, plain)| pack.push(keyring, *digest, plain));
        pack
    }

    pub fn push(&mut self, keyring: &Keyring, digest: Digest, plain: &[u8]) {
        let sealed = keyring.seal(digest.aad(), plain);
        self.chunks.push((digest, sealed.len() as u32));
        self.sealed.extend_from_slice(&sealed);
    }
}

pub(super) fn segment_aad(id: u128) -> String {
    format!("segment {id:032x}")
}
