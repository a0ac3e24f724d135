//! Reads chunks back, with few requests.

use std::{collections::HashMap, ops::Range, sync::Arc};

use bytes::Bytes;

use super::{
    Result, SnapshotError,
    format::{Digest, Place},
    index::Index,
    jobs::{Jobs, blocking},
    name::Name,
    vault::{Pack, Vault},
};

/// Reading this much that is not wanted is cheaper than another request.
const GAP: u64 = 256 << 10;
/// Splits a pack of many tiny files, so that several threads write them.
const RUN_CHUNKS: usize = 4096;

/// Chunks that one request, or none, brings.
pub(super) enum Run {
    Inline(Vec<(Digest, Bytes)>),
    Packed { pack: Name, range: Range<u64>, chunks: Vec<(Digest, Place)> },
}

impl Run {
    /// Runs that cover `wanted`, each chunk once.
    pub fn plan(index: &Index, wanted: impl IntoIterator<Item = Digest>) -> Vec<Self> {
        let (mut inline, mut packed) = (HashMap::new(), Vec::new());
        for digest in wanted {
            inline.extend(index.manifest.inline.get(&digest).map(|plain| (digest, plain.clone())));
            packed.extend(index.places().get(&digest).map(|place| (*place, digest)));
        }
        packed.sort_unstable();
        packed.dedup();

        let mut runs = Vec::from_iter((!inline.is_empty()).then(|| Self::Inline(inline.into_iter().collect())));
        for (place, digest) in packed {
            let name = index.manifest.packs[&place.pack].name;
            let (start, end) = (u64::from(place.offset), u64::from(place.offset) + u64::from(place.len));
            match runs.last_mut() {
                Some(Self::Packed { pack, range, chunks })
                    if *pack == name && start - range.end <= GAP && chunks.len() < RUN_CHUNKS =>
                {
                    range.end = end;
                    chunks.push((digest, place));
                }
                _ => runs.push(Self::Packed { pack: name, range: start..end, chunks: vec![(digest, place)] }),
            }
        }
        runs
    }

    /// The bytes that it downloads.
    pub fn size(&self) -> u64 {
        match self {
            Self::Inline(_) => 0,
            Self::Packed { range, .. } => range.end - range.start,
        }
    }

    pub async fn fetch(self, vault: Arc<Vault>) -> Result<Fetched> {
        let sealed = match &self {
            Self::Inline(_) => Bytes::new(),
            Self::Packed { pack, range, .. } => vault.store.blobs.get_range(&vault.key(*pack), range.clone()).await?,
        };
        Ok(Fetched { vault, run: self, sealed })
    }
}

/// A run's bytes, still sealed.
pub(super) struct Fetched {
    vault: Arc<Vault>,
    run: Run,
    sealed: Bytes,
}

impl Fetched {
    /// Opens one chunk at a time, since a small pack can hold a great deal.
    pub fn for_each(self, mut visit: impl FnMut(Digest, Bytes) -> Result<()>) -> Result<()> {
        match self.run {
            Run::Inline(chunks) => chunks.into_iter().try_for_each(|(digest, plain)| visit(digest, plain)),
            Run::Packed { pack, range, chunks } => chunks.into_iter().try_for_each(|(digest, place)| {
                let start = (u64::from(place.offset) - range.start) as usize;
                let sealed = self.sealed.get(start..start + place.len as usize).unwrap_or_default();
                let plain = self.vault.keyring().open(digest.aad(), sealed);
                let plain =
                    plain.map_err(|why| SnapshotError::Unreadable(format!("{}: {why}", self.vault.key(pack))))?;
                visit(digest, plain.into())
            }),
        }
    }

    /// Seals the chunks again, under the current key.
    pub fn repack(self, pack: &mut Pack) -> Result<()> {
        let vault = self.vault.clone();
        self.for_each(|digest, plain| {
            pack.push(vault.keyring(), digest, &plain);
            Ok(())
        })
    }
}

/// Fetches the runs side by side, within the memory budget, and calls `work` on each, off the runtime.
pub(super) async fn each_run<T: Send + 'static>(
    vault: &Arc<Vault>,
    runs: Vec<Run>,
    work: impl Fn(Fetched) -> Result<T> + Clone + Send + 'static,
) -> Result<Vec<T>> {
    let mut jobs = Jobs::new();
    for run in runs {
        let (permit, vault, work) = (vault.store.budget.take(run.size()).await, vault.clone(), work.clone());
        jobs.start(async move {
            let fetched = run.fetch(vault).await?;
            blocking(move || work(fetched).inspect(|_| drop(permit))).await
        })
        .await?;
    }
    jobs.finish().await
}

/// All of the runs' chunks, in memory.
pub(super) async fn load(vault: &Arc<Vault>, runs: Vec<Run>) -> Result<HashMap<Digest, Bytes>> {
    let (mut chunks, mut packed) = (HashMap::new(), Vec::new());
    for run in runs {
        match run {
            Run::Inline(inline) => chunks.extend(inline),
            run => packed.push(run),
        }
    }
    let opened = each_run(vault, packed, |fetched| {
        let mut opened = Vec::new();
        fetched.for_each(|digest, plain| {
            opened.push((digest, plain));
            Ok(())
        })?;
        Ok(opened)
    });
    chunks.extend(opened.await?.into_iter().flatten());
    Ok(chunks)
}
