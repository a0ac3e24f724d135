//! What a session's record says of its saved login.

use drover_schemas::{
    SkipKind, Skipped,
    context::{Check, ContextId, LoginView, Restore, SavePolicy, WriteBack},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// It is a stored format: a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub context: ContextId,
    pub save: SavePolicy,
    pub restore: Option<Restore>,
    /// Some restore of the session has lost a part of the login.
    pub partial: bool,
    /// The last check passed.
    #[serde(default)]
    pub holds: bool,
    /// The write-back of the state that this record was committed with, until its end is committed too.
    pub writing: Option<Uuid>,
    pub last: Option<WriteBack>,
}

impl Link {
    pub fn new(context: ContextId, save: SavePolicy, restore: Option<Restore>) -> Self {
        Self { context, save, restore, partial: false, holds: false, writing: None, last: None }
    }

    pub fn writes(&self) -> bool {
        self.save != SavePolicy::Never
    }

    pub fn check(&self) -> Option<Check<'_>> {
        self.restore.as_ref()?.check().ok()?
    }

    /// The check that must pass before a write-back.
    pub fn guard(&self) -> Option<Check<'_>> {
        self.check().filter(|_| self.save == SavePolicy::Auto)
    }

    pub fn note_skipped(&mut self, skipped: &[Skipped]) {
        let is_loss = |kind| matches!(kind, SkipKind::Cookie | SkipKind::LocalStorage | SkipKind::PossiblyStale);
        self.partial |= skipped.iter().any(|skip| is_loss(skip.kind));
    }

    pub fn view(&self) -> LoginView {
        LoginView {
            context_id: Some(self.context),
            context_persist: self.writes(),
            restore: self.restore.clone().map(|restore| Restore { save: Some(self.save), ..restore }),
            last_write_back: self.last.clone(),
        }
    }
}
