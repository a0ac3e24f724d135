//! One write to a context.

use drover_schemas::{Error, SessionId, context::Context};

use super::{ContextRecord, Contexts, Writer, Written, export, files};
use crate::{
    fault,
    record::now,
    redis::{Op, contexts::Turn},
    snapshot::{Head, Parts, Snapshot},
};

/// A context during one writer's turn. Dropping it changes nothing, and gives the next writer its turn.
pub struct Draft {
    pub record: ContextRecord,
    pub parts: Parts,
    pub(super) snapshot: Snapshot,
    contexts: Contexts,
    turn: Turn,
    writer: Option<Writer>,
}

impl Draft {
    pub(super) async fn open(
        contexts: &Contexts,
        turn: Turn,
        mut record: ContextRecord,
        head: &Head,
        writer: Option<Writer>,
    ) -> Result<Self, Error> {
        fault::step("context.claimed");
        let snapshot = contexts.snapshots.open(&ContextRecord::owner(record.id), turn.token, head).await?;
        if *head == Head::default() {
            record.chrome_major = 0;
        }
        Ok(Self { record, parts: snapshot.parts().clone(), snapshot, contexts: contexts.clone(), turn, writer })
    }

    /// Uploads the draft, and gives the context as it will be once that is committed.
    pub async fn prepare(&mut self, in_use_by: Option<SessionId>) -> Result<Context, Error> {
        let light: u64 = self.parts.values().map(|part| part.len() as u64).sum();
        let on_disk = u64::try_from(self.snapshot.totals(files::PROFILE).bytes).unwrap_or(u64::MAX);
        (self.record.cookie_count, self.record.hosts) = export::summary(&self.parts);
        (self.record.size_bytes, self.record.updated_at) = (light.saturating_add(on_disk), now());
        self.snapshot.prepare(Some(self.parts.clone()), &crate::json(&self.record), true).await?;
        fault::step("context.uploaded");
        Ok(self.record.view(self.record.updated_at + self.contexts.catalog.retention, in_use_by))
    }

    /// Commits it as it was, under the first key.
    pub(crate) async fn rewrite(mut self) -> Result<Written, Error> {
        self.snapshot.prepare(None, &crate::json(&self.record), true).await?;
        self.commit(None).await
    }

    /// Commits what was prepared, with a command's stored outcome. An error means that nothing was written.
    pub async fn commit(self, outcome: Option<(&Op, &[u8])>) -> Result<Written, Error> {
        let catalog = &self.contexts.catalog;
        let written = catalog.commit(&self.turn, &self.record, self.snapshot.head(), self.writer, outcome).await?;
        fault::step("context.committed");
        Ok(written)
    }
}
