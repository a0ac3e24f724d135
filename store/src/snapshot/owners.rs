//! What is done to an owner's objects as a whole: fork, sweep, bury, and finding them again without Redis.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::{
    Head, Result, Snapshot, SnapshotError, Snapshots,
    format::{Manifest, VERSION},
    handle::Latest,
    jobs::WIDTH,
    name::{Kind, Name},
    vault::{PREFIX, Vault},
};
use crate::keyring::OpenError;

/// What the store alone knows of an owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Newest {
    /// Its newest whole manifest, and the highest token that wrote anything. A new lease must be above that.
    Saved {
        head: Head,
        token: u64,
    },
    Buried,
    /// No manifest was ever written.
    Nothing,
}

impl Snapshots {
    /// Gives `owner` its own copy of `source` as last prepared, and returns the folded head to commit.
    pub async fn fork(&self, source: &Snapshot, owner: &str, token: u64, about: &[u8]) -> Result<Head> {
        let (vault, mut index) = (self.vault(owner, token)?, source.index.clone());
        let manifest = &mut Arc::make_mut(&mut index).manifest;
        let objects =
            manifest.packs.values_mut().chain(manifest.segments.iter_mut().map(|segment| &mut segment.object));
        let mut copies = Vec::new();
        for object in objects {
            let from = source.vault.key(object.name);
            object.name = vault.fresh_name(object.name.kind);
            copies.push((from, vault.key(object.name)));
        }
        let copies = stream::iter(copies).map(|(from, to)| async move { self.blobs.copy(&from, &to).await });
        copies.buffer_unordered(WIDTH).try_collect::<()>().await?;

        let mut fork = Snapshot::new(vault, index, source.indexed_parts.clone(), Latest::default());
        (fork.pending.unwritten, fork.pending.effort) = (true, source.pending.effort);
        fork.prepare(Some(source.parts.clone()), about, true).await
    }

    /// Deletes the objects that `head`, which must be the committed one, does not need, and says how many.
    ///
    /// It spares whatever a higher token wrote, and whatever this token wrote after `head`: a commit whose outcome is
    /// unknown, or the next one, may need those. If the head cannot be read in full, nothing is deleted.
    pub async fn sweep(&self, owner: &str, token: u64, head: &Head) -> Result<usize> {
        let vault = self.vault(owner, token)?;
        let (snapshot, listed) = futures::try_join!(Snapshot::open(vault.clone(), head), vault.list())?;
        check_whole(&vault, &snapshot.index.manifest, &listed)?;
        let garbage = garbage(listed.into_keys(), &snapshot.latest.objects, token, head.manifest);
        let count = garbage.len();
        vault.delete(garbage).await?;
        Ok(count)
    }

    /// Deletes all that `token` and those before it wrote. A tombstone goes first, so that a rebuild never brings the
    /// owner back, whatever is left over or arrives late.
    pub async fn bury(&self, owner: &str, token: u64) -> Result<()> {
        let vault = self.vault(owner, token)?;
        let tombstone = vault.fresh_name(Kind::Tombstone);
        let (_, listed) = futures::try_join!(vault.put(tombstone, Bytes::from_static(&[VERSION])), vault.list())?;
        vault.delete(listed.into_keys().filter(|name| name.token <= token && *name != tombstone).collect()).await
    }

    /// Removes the tombstone of an owner that was buried so long ago that no writer can be left.
    pub async fn forget(&self, owner: &str) -> Result<()> {
        let vault = self.vault(owner, 0)?;
        let listed = vault.list().await?;
        if is_buried(&listed) {
            let (tombstones, rest) = listed.into_keys().partition(|name| name.kind == Kind::Tombstone);
            vault.delete(rest).await?;
            vault.delete(tombstones).await?;
        }
        Ok(())
    }

    /// Every owner that has an object, buried or not, in order. It lists the whole store.
    pub async fn owners(&self) -> Result<Vec<String>> {
        let objects = self.blobs.list(PREFIX).await?;
        let owners = objects.iter().filter_map(|object| {
            let (owner, name) = object.key.strip_prefix(PREFIX)?.rsplit_once('/')?;
            Name::parse(name).map(|_| owner)
        });
        Ok(owners.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect())
    }

    /// The state to rebuild `owner` from: the highest token's last manifest that has all its objects.
    pub async fn newest(&self, owner: &str) -> Result<Newest> {
        let vault = self.vault(owner, 0)?;
        let listed = vault.list().await?;
        if is_buried(&listed) {
            return Ok(Newest::Buried);
        }
        let token = listed.last_key_value().map_or(0, |(name, _)| name.token);
        let manifests: Vec<_> = listed.keys().rev().copied().filter(|name| name.kind == Kind::Manifest).collect();
        let mut first_fault = None;
        for name in manifests {
            let sealed = vault.get(name).await?;
            match vault.open_manifest(name, &sealed).and_then(|manifest| check_whole(&vault, &manifest, &listed)) {
                Ok(()) => {
                    return Ok(Newest::Saved { head: Head { manifest: Some(name), journal: Bytes::new() }, token });
                }
                Err(fault) if is_for_another_reader(&vault, name, &sealed) => return Err(fault),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        first_fault.map_or(Ok(Newest::Nothing), Err)
    }
}

/// Whether a manifest needs another key or a newer Drover. It is then sound, and no older one may stand in for it.
fn is_for_another_reader(vault: &Vault, name: Name, sealed: &[u8]) -> bool {
    match vault.keyring().open(vault.key(name), sealed) {
        Ok(plain) => plain.first() != Some(&VERSION),
        Err(error) => error != OpenError::Damaged,
    }
}

fn check_whole(vault: &Vault, manifest: &Manifest, listed: &BTreeMap<Name, u64>) -> Result<()> {
    match manifest.objects().find(|object| listed.get(&object.name) != Some(&object.size)) {
        Some(object) => Err(SnapshotError::Unreadable(format!("{} is missing or cut short", vault.key(object.name)))),
        None => Ok(()),
    }
}

fn is_buried(listed: &BTreeMap<Name, u64>) -> bool {
    let last_token = |kind| listed.keys().rfind(|name| name.kind == kind).map(|name| name.token);
    last_token(Kind::Tombstone).is_some_and(|buried| Some(buried) >= last_token(Kind::Manifest))
}

fn garbage(listed: impl Iterator<Item = Name>, needed: &BTreeSet<Name>, token: u64, head: Option<Name>) -> Vec<Name> {
    let settled = (token, head.map_or(0, |name| name.serial));
    listed
        .filter(|name| (name.token, name.serial) < settled && name.kind != Kind::Tombstone && !needed.contains(name))
        .collect()
}
