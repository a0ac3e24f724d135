//! Turns staged files and new parts into a head. Each await may be the last, so the state is whole at every one.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    Head, Parts, Result, Snapshot,
    files::Change,
    format::{self, Journal},
    handle::Latest,
    index::PARTS,
    ingest::{Ingested, ingest},
    name::Kind,
    tidy::{self, Effort},
};

/// The most that a head's sealed journal may be.
const JOURNAL_LIMIT: usize = 64 << 10;
/// Parts larger than this are folded without trying whether they would compress to [`JOURNAL_LIMIT`].
const JOURNAL_PLAIN_LIMIT: usize = 4 * JOURNAL_LIMIT;

impl Snapshot {
    /// Uploads what was staged, and returns the head to commit. `parts: None` keeps the light state as it is.
    ///
    /// Small changes to `parts` alone go into the head's journal, with no request to the store. With `fold`, they go
    /// into the store, and whatever is under an older key is rewritten. The head is equal to the last one if nothing
    /// changed. `about` is saved with every change, but is a change itself only with `fold`.
    pub async fn prepare(&mut self, parts: Option<Parts>, about: &[u8], fold: bool) -> Result<Head> {
        self.pending.prepared = false;
        if let Some(parts) = parts {
            self.parts = parts;
        }
        if self.about != about {
            self.about = Bytes::copy_from_slice(about);
        }
        self.ingest_files().await?;

        let journal = self.journal();
        let must_fold = self.pending.unwritten || (fold && (journal != Journal::default() || self.uses_old_key()));
        let unchanged = !fold && journal.parts == self.latest.journal.parts;
        if must_fold || !(unchanged || self.try_journal(&journal)) {
            Box::pin(self.write_manifest(journal, fold)).await?;
        }
        self.pending.prepared = true;
        Ok(self.latest.head.clone())
    }

    /// Says that the head from the last [`Self::prepare`] is now the owner's head.
    pub fn committed(&mut self) {
        if !std::mem::take(&mut self.pending.prepared) {
            return;
        }
        self.pending.files = self.pending.unwritten;
        if std::mem::take(&mut self.pending.manifest) {
            self.superseded.extend(self.vault.supersede(&self.latest.objects));
        }
    }

    /// Whether [`Self::collect`] has anything to do.
    pub fn has_garbage(&self) -> bool {
        !self.superseded.is_empty()
    }

    /// Deletes what this snapshot's own commits have superseded, with no listing. The future borrows nothing, and may
    /// run beside later commits. What it fails to delete is left for a sweep.
    pub fn collect(&mut self) -> impl Future<Output = Result<()>> + Send + use<> {
        let (vault, names) = (self.vault.clone(), std::mem::take(&mut self.superseded));
        async move { vault.delete(names).await }
    }

    async fn ingest_files(&mut self) -> Result<()> {
        let changes = self.roots.staged_changes();
        if !changes.is_empty() {
            let ingested = Box::pin(ingest(&self.vault, &self.index, changes)).await?;
            self.pending.files |= self.take_in(ingested);
        }
        self.roots.ingested();
        Ok(())
    }

    /// Says whether the index changed.
    fn take_in(&mut self, ingested: Ingested) -> bool {
        self.pending.effort.uploaded += ingested.uploaded_bytes();
        let changed = ingested.apply(Arc::make_mut(&mut self.index));
        self.pending.unwritten |= changed;
        changed
    }

    /// How the light state differs from the index.
    fn journal(&self) -> Journal {
        let changed = self.parts.iter().filter(|(name, part)| self.indexed_parts.get(*name) != Some(part));
        let removed = self.indexed_parts.keys().filter(|name| !self.parts.contains_key(*name));
        let changed = changed.map(|(name, part)| (name.clone(), Some(part.clone())));
        Journal {
            about: (self.about != self.index.manifest.about).then(|| self.about.clone()),
            parts: changed.chain(removed.map(|name| (name.clone(), None))).collect(),
        }
    }

    /// Puts the journal into the latest head, unless it is too large.
    fn try_journal(&mut self, journal: &Journal) -> bool {
        if journal.parts.values().flatten().map(Bytes::len).sum::<usize>() > JOURNAL_PLAIN_LIMIT {
            return false;
        }
        let sealed = if *journal == Journal::default() {
            Bytes::new()
        } else {
            format::seal(self.vault.keyring(), &self.vault.journal_aad(self.latest.head.manifest), journal)
        };
        let fits = sealed.len() <= JOURNAL_LIMIT;
        if fits {
            (self.latest.head.journal, self.latest.journal) = (sealed, journal.clone());
        }
        fits
    }

    /// The manifest goes last, so one that exists was whole when it was written.
    async fn write_manifest(&mut self, journal: Journal, rekey: bool) -> Result<()> {
        self.pending.unwritten = true;
        let changes: Vec<_> = journal.parts.into_iter().map(|(name, part)| Change::of_part(name, part)).collect();
        let ingested = ingest(&self.vault, &self.index, changes.iter().map(|change| (PARTS, change)).collect()).await?;
        self.take_in(ingested);
        self.indexed_parts = self.parts.clone();
        Arc::make_mut(&mut self.index).manifest.about = self.about.clone();

        let vault = self.vault.clone();
        let effort = Effort { rekey: rekey.then(|| vault.keyring().current()), ..self.pending.effort };
        for written in tidy::repack(&vault, &self.index, effort).await? {
            Arc::make_mut(&mut self.index).place(written);
        }
        tidy::spill(&vault, &mut self.index, effort).await?;

        let name = vault.fresh_name(Kind::Manifest);
        let sealed = format::seal(vault.keyring(), &vault.key(name), &self.index.manifest);
        vault.put(name, sealed.clone()).await?;
        self.latest = Latest::folded(vault.keyring(), name, &sealed, &self.index.manifest);
        (self.pending.unwritten, self.pending.manifest, self.pending.effort) = (false, true, Effort::default());
        Ok(())
    }
}
