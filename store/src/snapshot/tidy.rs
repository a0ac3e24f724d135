//! Keeps the manifest small and the packs few, full and under the current key, a little with each manifest.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::try_join_all;

use super::{
    Result,
    fetch::Run,
    format::{self, Delta, Segment},
    index::{Index, Written},
    ingest::INLINE_LIMIT,
    jobs::{Jobs, blocking},
    name::Kind,
    vault::{Pack, Vault, segment_aad},
};
use crate::keyring::KeyId;

/// What one commit may rewrite, on top of as much as it uploaded itself.
const REPACK_ALLOWANCE: u64 = 16 << 20;
/// Less garbage than this is not worth a request.
const DEAD_SLACK: u64 = 1 << 20;
const SMALL_PACK: u64 = 1 << 20;
const MAX_SMALL_PACKS: usize = 16;
/// The records that a manifest holds itself.
const MAX_RECENT: usize = 1024;
const MAX_SEGMENTS: usize = 24;

/// How thorough to be.
#[derive(Clone, Copy, Default)]
pub(super) struct Effort {
    /// The bytes uploaded since the last tidying.
    pub uploaded: u64,
    /// Rewrite everything that is not under this key, whatever it costs.
    pub rekey: Option<KeyId>,
    /// Something was dropped that should not linger: garbage of any size is worth removing.
    pub scrub: bool,
}

/// Moves the chunks of wasteful packs, and inline chunks once they are many, into new packs.
pub(super) async fn repack(vault: &Arc<Vault>, index: &Index, effort: Effort) -> Result<Vec<Written>> {
    let victims = victims(index, effort);
    let mut moving = Vec::new();
    if !victims.is_empty() {
        moving.extend(index.places().iter().filter(|(_, at)| victims.contains(&at.pack)).map(|(digest, _)| *digest));
    }
    let inline = &index.manifest.inline;
    if inline.values().map(|plain| plain.len()).sum::<usize>() > INLINE_LIMIT || inline.len() > MAX_RECENT {
        moving.extend(inline.keys());
    }

    let mut runs = Run::plan(index, moving).into_iter().peekable();
    let mut jobs = Jobs::new();
    while let Some(first) = runs.next() {
        let (mut size, mut group) = (first.size(), vec![first]);
        while let Some(run) = runs.next_if(|run| size + run.size() <= Pack::SIZE) {
            size += run.size();
            group.push(run);
        }
        let (permit, vault) = (vault.store.budget.take(size).await, vault.clone());
        jobs.start(async move {
            let _permit = permit;
            let fetched = try_join_all(group.into_iter().map(|run| run.fetch(vault.clone()))).await?;
            let pack = blocking(move || {
                let mut pack = Pack::with_room_for([size as usize].into_iter());
                fetched.into_iter().try_for_each(|run| run.repack(&mut pack))?;
                Ok(pack)
            });
            vault.put_pack(pack.await?).await
        })
        .await?;
    }
    jobs.finish().await
}

/// The packs to rewrite now.
fn victims(index: &Index, effort: Effort) -> BTreeSet<u32> {
    let packs = || index.manifest.packs.iter().map(|(number, pack)| (index.live_bytes(*number), pack.size, *number));
    let wasteful = || packs().filter(|(live, size, _)| if effort.scrub { live < size } else { live * 2 < *size });
    let small = || packs().filter(|(_, size, _)| *size < SMALL_PACK);

    let mut candidates = BTreeSet::new();
    if effort.scrub || wasteful().map(|(live, size, _)| size - live).sum::<u64>() > DEAD_SLACK {
        candidates.extend(wasteful());
    }
    if small().count() > MAX_SMALL_PACKS {
        candidates.extend(small());
    }
    // The emptiest come first: they free the most for the least.
    let affordable = candidates.into_iter().scan(REPACK_ALLOWANCE + effort.uploaded, |allowance, (live, _, number)| {
        *allowance = allowance.checked_sub(live)?;
        Some(number)
    });
    let stale = index.manifest.packs.iter().filter(|(_, pack)| effort.rekey.is_some_and(|key| pack.key != key));
    affordable.chain(stale.map(|(number, _)| *number)).collect()
}

/// Moves the recent changes out of the manifest once they are many: into one more segment, or, when the segments are
/// many or mostly out of date, into a single one that replaces them all.
pub(super) async fn spill(vault: &Arc<Vault>, index: &mut Arc<Index>, effort: Effort) -> Result<()> {
    let (segments, recent) = (&index.manifest.segments, index.manifest.recent.records());
    let logged = recent + segments.iter().map(|segment| segment.records).sum::<usize>();
    let overfull = recent > MAX_RECENT;
    let rewrite = (overfull && segments.len() >= MAX_SEGMENTS)
        || logged > 2 * index.records() + 4 * MAX_RECENT
        || (effort.scrub && !segments.is_empty())
        || segments.iter().any(|segment| effort.rekey.is_some_and(|key| segment.object.key != key));

    if rewrite && index.records() <= MAX_RECENT {
        let index = Arc::make_mut(index);
        (index.manifest.recent, index.manifest.segments) = (index.whole(), Vec::new());
    } else if rewrite || overfull {
        let (id, keyring, source) = (rand::random(), vault.keyring().clone(), index.clone());
        let sealing = blocking(move || {
            let whole = rewrite.then(|| source.whole());
            let delta = whole.as_ref().unwrap_or(&source.manifest.recent);
            Ok((format::seal(&keyring, &segment_aad(id), delta), delta.records()))
        });
        let (sealed, records) = sealing.await?;
        let object = vault.put(vault.fresh_name(Kind::Segment), sealed).await?;
        let manifest = &mut Arc::make_mut(index).manifest;
        if rewrite {
            manifest.segments.clear();
        }
        manifest.segments.push(Segment { object, id, records });
        manifest.recent = Delta::default();
    }
    Ok(())
}
