//! What a snapshot holds and where, in memory. Nothing here does I/O.

use std::collections::{BTreeMap, HashMap, hash_map};

use bytes::Bytes;

use super::{
    Result, SnapshotError, Totals,
    format::{self, Delta, Digest, Entry, Manifest, Place, Stored},
};

/// The root whose files are the light parts.
pub(super) const PARTS: &str = "";

/// Entries by their path, which is relative and joined by `/`. A folder sorts before what is in it.
pub(super) type Tree = BTreeMap<Bytes, Entry>;

/// New chunks, and where they went.
pub(super) enum Written {
    Inline(Vec<(Digest, Bytes)>),
    /// Each chunk with its sealed length, in the pack's order.
    Pack(Stored, Vec<(Digest, u32)>),
}

/// Every chunk that an entry uses is either inline or placed in a pack that has been uploaded, and no other chunk is
/// known. So the manifest is ready to be written after any call.
#[derive(Clone)]
pub(super) struct Index {
    pub manifest: Manifest,
    roots: BTreeMap<String, Tree>,
    totals: BTreeMap<String, Totals>,
    places: HashMap<Digest, Place>,
    uses: HashMap<Digest, u64>,
    /// The sealed bytes still in use, by pack.
    live: HashMap<u32, u64>,
    entry_records: usize,
}

impl Index {
    /// `segments` are the bodies of the manifest's segments.
    pub fn load(manifest: Manifest, segments: Vec<Delta>) -> Result<Self> {
        let (mut roots, mut places) = (BTreeMap::<String, Tree>::new(), HashMap::new());
        for delta in segments.into_iter().chain([manifest.recent.clone()]) {
            places.extend(delta.places);
            for (root, entries) in delta.entries {
                let tree = roots.entry(root).or_default();
                for (path, entry) in entries {
                    replace(tree, path, entry);
                }
            }
        }
        let (mut uses, mut live, mut entry_records) = (HashMap::new(), HashMap::new(), 0);
        let mut totals = BTreeMap::<String, Totals>::new();
        for (root, tree) in &roots {
            let totals = totals.entry(root.clone()).or_default();
            for entry in tree.values() {
                totals.replace(None, Some(entry));
                entry_records += format::records(Some(entry));
                entry.spans().iter().for_each(|span| *uses.entry(span.chunk).or_default() += 1);
            }
        }
        places.retain(|digest, place| {
            uses.contains_key(digest)
                && !manifest.inline.contains_key(digest)
                && manifest.packs.contains_key(&place.pack)
        });
        places.values().for_each(|place| *live.entry(place.pack).or_default() += u64::from(place.len));
        if !uses.keys().all(|digest| places.contains_key(digest) || manifest.inline.contains_key(digest)) {
            return Err(SnapshotError::Unreadable("its index names a chunk that is in no pack".into()));
        }
        Ok(Self { manifest, roots, totals, places, uses, live, entry_records })
    }

    pub fn tree(&self, root: &str) -> &Tree {
        static EMPTY: Tree = Tree::new();
        self.roots.get(root).unwrap_or(&EMPTY)
    }

    pub fn totals(&self, root: &str) -> Totals {
        self.totals.get(root).copied().unwrap_or_default()
    }

    pub fn has(&self, chunk: Digest) -> bool {
        self.uses.contains_key(&chunk)
    }

    pub fn places(&self) -> &HashMap<Digest, Place> {
        &self.places
    }

    pub fn live_bytes(&self, pack: u32) -> u64 {
        self.live.get(&pack).copied().unwrap_or(0)
    }

    /// What [`Self::whole`] would weigh.
    pub fn records(&self) -> usize {
        self.entry_records + self.places.len()
    }

    /// The whole index as one delta.
    pub fn whole(&self) -> Delta {
        let listed = |tree: &Tree| tree.iter().map(|(path, entry)| (path.clone(), Some(entry.clone()))).collect();
        Delta {
            entries: self.roots.iter().map(|(root, tree)| (root.clone(), listed(tree))).collect(),
            places: self.places.iter().map(|(digest, place)| (*digest, *place)).collect(),
        }
    }

    /// Notes where chunks now lie. A new chunk must get its entry by the next [`Self::update`].
    pub fn place(&mut self, written: Written) {
        match written {
            Written::Inline(chunks) => self.manifest.inline.extend(chunks),
            Written::Pack(object, chunks) => {
                let pack = self.manifest.packs.last_key_value().map_or(0, |(last, _)| last + 1);
                self.manifest.packs.insert(pack, object);
                self.live.insert(pack, object.size);
                let mut offset = 0;
                for (digest, len) in chunks {
                    self.unplace(digest);
                    self.places.insert(digest, Place { pack, offset, len });
                    self.manifest.recent.places.insert(digest, Place { pack, offset, len });
                    offset += len;
                }
            }
        }
    }

    /// Sets or removes paths, and says whether anything is different.
    pub fn update(&mut self, changes: impl IntoIterator<Item = (String, Bytes, Option<Entry>)>) -> bool {
        let (mut changed, mut replaced) = (false, Vec::new());
        for (root, path, entry) in changes {
            if self.tree(&root).get(&path) == entry.as_ref() {
                continue;
            }
            changed = true;
            if let Some(entry) = &entry {
                self.entry_records += format::records(Some(entry));
                entry.spans().iter().for_each(|span| *self.uses.entry(span.chunk).or_default() += 1);
            }
            let old = replace(self.roots.entry(root.clone()).or_default(), path.clone(), entry.clone());
            self.totals.entry(root.clone()).or_default().replace(old.as_ref(), entry.as_ref());
            replaced.extend(old);
            let recent = self.manifest.recent.entries.entry(root).or_default();
            if entry.is_none() && self.manifest.segments.is_empty() {
                recent.remove(&path);
            } else {
                recent.insert(path, entry);
            }
        }
        // Last, so that a chunk which only moves from one path to another is never without a use.
        for entry in replaced {
            self.entry_records -= format::records(Some(&entry));
            entry.spans().iter().for_each(|span| self.release(span.chunk));
        }
        changed
    }

    fn release(&mut self, chunk: Digest) {
        if let hash_map::Entry::Occupied(mut uses) = self.uses.entry(chunk) {
            *uses.get_mut() -= 1;
            if *uses.get() == 0 {
                uses.remove();
                self.unplace(chunk);
            }
        }
    }

    /// Forgets where a chunk was, and its pack with it if nothing else there is in use.
    fn unplace(&mut self, chunk: Digest) {
        self.manifest.inline.remove(&chunk);
        self.manifest.recent.places.remove(&chunk);
        let Some(place) = self.places.remove(&chunk) else { return };
        let live = self.live.entry(place.pack).or_default();
        *live -= u64::from(place.len);
        if *live == 0 {
            self.live.remove(&place.pack);
            self.manifest.packs.remove(&place.pack);
        }
    }
}

fn replace(tree: &mut Tree, path: Bytes, entry: Option<Entry>) -> Option<Entry> {
    match entry {
        Some(entry) => tree.insert(path, entry),
        None => tree.remove(&path),
    }
}
