//! Cuts staged content into chunks, and uploads those that the snapshot does not have.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use bytes::Bytes;
use fastcdc::v2020::FastCDC;
use parking_lot::Mutex;
use ring::hmac;

use super::{
    Result,
    files::{Change, Extent},
    format::{Content, Digest, Entry, Span},
    index::{Index, Written},
    jobs::{Jobs, blocking},
    vault::{Pack, Vault},
};
use crate::blob::buffer;

const MIN_CHUNK: usize = 32 << 10;
const AVERAGE_CHUNK: usize = 128 << 10;
const MAX_CHUNK: usize = 512 << 10;
/// Up to this many bytes of chunks travel in the manifest, so that a small commit is one request.
pub(super) const INLINE_LIMIT: usize = 128 << 10;

/// What an ingest adds to the index.
pub(super) struct Ingested {
    written: Vec<Written>,
    entries: Vec<(String, Bytes, Option<Entry>)>,
}

impl Ingested {
    pub fn uploaded_bytes(&self) -> u64 {
        self.written.iter().map(|written| if let Written::Pack(pack, _) = written { pack.size } else { 0 }).sum()
    }

    /// Says whether anything is different.
    pub fn apply(self, index: &mut Index) -> bool {
        self.written.into_iter().for_each(|written| index.place(written));
        index.update(self.entries)
    }
}

/// Uploads the content of `changes`, each with its root. The index is left alone, so a failure undoes nothing.
pub(super) async fn ingest(vault: &Arc<Vault>, index: &Arc<Index>, changes: Vec<(&str, &Change)>) -> Result<Ingested> {
    let mut cutter = Cutter::default();
    let mut entries = Vec::with_capacity(changes.len());
    for (root, change) in changes {
        cutter.queue.extend(change.extents.iter().map(|extent| (entries.len(), extent.clone())));
        cutter.remaining += change.extents.iter().map(Extent::len).sum::<u64>();
        entries.push((root.to_owned(), change.path.clone(), change.entry.clone()));
    }

    let sorter = Arc::new(Sorter {
        key: hmac::Key::new(hmac::HMAC_SHA256, &index.manifest.secret),
        index: index.clone(),
        claimed: Mutex::default(),
        inline_room: Mutex::new(INLINE_LIMIT),
    });
    let mut jobs = Jobs::new();
    while !cutter.queue.is_empty() {
        let permit = vault.store.budget.take(cutter.remaining.min(Pack::SIZE)).await;
        let pieces;
        (pieces, cutter) = blocking(move || Ok((cutter.next_batch()?, cutter))).await?;
        let (vault, sorter) = (vault.clone(), sorter.clone());
        jobs.start(async move {
            let _permit = permit;
            let keyring = vault.keyring().clone();
            let (spans, new) = blocking(move || {
                let (spans, new) = sorter.sort(pieces);
                Ok((spans, sorter.keep_inline(&new).ok_or_else(|| Pack::of(&keyring, &new))))
            })
            .await?;
            let written = match new {
                Ok(inline) => inline,
                Err(pack) => vault.put_pack(pack).await?,
            };
            Ok((spans, written))
        })
        .await?;
    }

    let (spans, written): (Vec<_>, Vec<_>) = jobs.finish().await?.into_iter().unzip();
    let mut spans: Vec<(usize, Span)> = spans.into_iter().flatten().collect();
    spans.sort_unstable_by_key(|(file, span)| (*file, span.at));
    for of_file in spans.chunk_by(|a, b| a.0 == b.0) {
        if let Some(Entry { content: Content::File { spans, .. }, .. }) = &mut entries[of_file[0].0].2 {
            *spans = of_file.iter().map(|(_, span)| *span).collect();
        }
    }
    Ok(Ingested { written, entries })
}

/// A chunk of the file with this number, not yet hashed.
struct Piece {
    file: usize,
    at: u64,
    plain: Bytes,
}

/// Cuts where the content says, so that an insertion changes only the chunks around it.
#[derive(Default)]
struct Cutter {
    queue: VecDeque<(usize, Extent)>,
    remaining: u64,
}

impl Cutter {
    /// Up to a pack's worth of chunks.
    fn next_batch(&mut self) -> std::io::Result<Vec<Piece>> {
        let mut batch = buffer::zeroed(self.remaining.min(Pack::SIZE) as usize);
        let (mut cuts, mut end) = (Vec::new(), 0);
        while let Some((file, extent)) = self.queue.front_mut() {
            let len = extent.len().min((batch.len() - end) as u64) as usize;
            let (window, is_whole, start) = (&mut batch[end..end + len], len as u64 == extent.len(), end);
            extent.read(window)?;
            for chunk in chunk_lengths(window) {
                // The batch's end is no cut: what is near it is read again with what follows.
                if !is_whole && start + len - end < MAX_CHUNK {
                    break;
                }
                cuts.push((*file, extent.at + (end - start) as u64, end..end + chunk));
                end += chunk;
            }
            if !is_whole {
                extent.advance((end - start) as u64);
                break;
            }
            self.queue.pop_front();
        }
        self.remaining -= end as u64;
        let batch = Bytes::from(batch);
        Ok(cuts.into_iter().map(|(file, at, range)| Piece { file, at, plain: batch.slice(range) }).collect())
    }
}

fn chunk_lengths(data: &[u8]) -> Vec<usize> {
    match data.len() {
        0 => Vec::new(),
        len if len <= MIN_CHUNK => vec![len],
        _ => FastCDC::new(data, MIN_CHUNK, AVERAGE_CHUNK, MAX_CHUNK).map(|chunk| chunk.length).collect(),
    }
}

/// Tells new chunks from known ones, across the batches of one ingest.
struct Sorter {
    key: hmac::Key,
    index: Arc<Index>,
    claimed: Mutex<HashSet<Digest>>,
    inline_room: Mutex<usize>,
}

type Chunks = Vec<(Digest, Bytes)>;

impl Sorter {
    /// Every piece's span, and the chunks that are this batch's to store.
    fn sort(&self, pieces: Vec<Piece>) -> (Vec<(usize, Span)>, Chunks) {
        let (mut spans, mut new) = (Vec::with_capacity(pieces.len()), Vec::new());
        for Piece { file, at, plain } in pieces {
            let chunk = Digest::of(&self.key, &plain);
            spans.push((file, Span { at, chunk }));
            if !self.index.has(chunk) && self.claimed.lock().insert(chunk) {
                new.push((chunk, plain));
            }
        }
        (spans, new)
    }

    fn keep_inline(&self, chunks: &Chunks) -> Option<Written> {
        let mut room = self.inline_room.lock();
        *room = room.checked_sub(chunks.iter().map(|(_, plain)| plain.len()).sum())?;
        // Copied, or each would keep its whole batch alive.
        Some(Written::Inline(chunks.iter().map(|(digest, plain)| (*digest, Bytes::copy_from_slice(plain))).collect()))
    }
}
