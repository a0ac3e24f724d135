//! Writing a session's changes back to its context.
//!
//! That takes three commits. The session commits its state with the write's id. The context commits the merge with that
//! id. The session then commits its state as the new base. Whoever finds the first without the last finishes the write
//! before anything else, and the id keeps it from being applied twice.

use std::time::Duration;

use drover_browser::state::Finding;
use drover_schemas::{
    Error, ErrorCode,
    context::{ContextId, ContextRef, SavePolicy, WriteBack},
};
use drover_store::{
    context::{Link, Writer, changes},
    fault,
    record::now,
    redis::Fenced,
};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Files, rebased};
use crate::session::{Fault, Task};

/// How long after a change a write-back comes, so that it seldom falls between the steps of a sign-in.
const SETTLE: Duration = Duration::from_secs(1);
/// The least time between a running session's write-backs, and between those that open a check's page.
const APART: Duration = Duration::from_secs(5);
const CHECKS_APART: Duration = Duration::from_secs(30);

/// When a running session writes back next.
pub struct Pace {
    due: Option<Instant>,
    not_before: Option<Instant>,
}

impl Pace {
    /// A session that has just come here may have changes from elsewhere.
    pub fn new() -> Self {
        Self { due: Some(Instant::now() + SETTLE), not_before: None }
    }

    pub fn note_change(&mut self) {
        self.due.get_or_insert_with(|| Instant::now() + SETTLE);
    }
}

impl Task {
    fn writing_link(&self) -> Option<&Link> {
        self.record.login.as_ref().filter(|link| link.writes())
    }

    pub(in crate::session) fn next_write_back(&self) -> Option<Instant> {
        let Pace { due, not_before } = self.clocks.write_back;
        let is_wanted = self.writing_link().is_some() && self.record.settings.autosave_interval_ms > 0;
        due.filter(|_| is_wanted && self.live.is_some()).map(|due| not_before.map_or(due, |earliest| due.max(earliest)))
    }

    /// Finishes a write-back that an earlier holder began, and makes one that is due.
    pub(in crate::session) async fn keep_login(&mut self) -> Result<(), Fenced> {
        let written = if let Some(Link { context, writing: Some(write), .. }) = self.record.login {
            Box::pin(self.finish_write_back(context, write)).await
        } else if self.next_write_back().is_some_and(|at| at <= Instant::now()) {
            Box::pin(self.write_back(true)).await
        } else {
            return Ok(());
        };
        written.or_else(|fault| fault.log("writing back to the saved login"))
    }

    /// Before a pause. What cannot be written now stays with the session, for its next write-back.
    pub(in crate::session) async fn write_back_if_able(&mut self) -> Result<(), Fenced> {
        self.write_back(false).await.or_else(|fault| fault.log("writing back to the saved login"))
    }

    /// Before a release, which must not go on while the changes could still be saved.
    pub(in crate::session) async fn write_back_at_last(&mut self) -> Result<(), Fault> {
        match self.write_back(false).await {
            Err(Fault::Refused(error)) if error.retryable => Err(ErrorCode::Unavailable
                .because(format!("the session was not released, because its login could not be saved: {error}"))
                .into()),
            written => Ok(written.or_else(|fault| fault.log("writing back to the saved login"))?),
        }
    }

    /// With `yields`, a command that comes during the check puts the write-back off.
    async fn write_back(&mut self, yields: bool) -> Result<(), Fault> {
        let Some(mut link) = self.writing_link().cloned() else { return Ok(()) };
        let apart = if link.guard().is_some() { CHECKS_APART } else { APART };
        self.tenure.trust.assured().await;
        // If a step below fails, this is when it is tried again.
        self.clocks.write_back = Pace { due: Some(Instant::now()), not_before: Some(Instant::now() + APART) };
        if yields && self.may_be_signing_in(&link) {
            return Ok(());
        }
        self.checkpoint(self.record.clone()).await?;
        if !changes::has_changes(self.load_snapshot().await?.parts()) && self.saved_files().await?.changed.is_empty() {
            self.clocks.write_back = Pace { due: None, not_before: None };
            return Ok(());
        }

        link.note_skipped(&self.record.already_skipped);
        let wanted_elsewhere = async {
            while self.mailbox.is_empty() {
                self.mailbox.posted().await;
            }
        };
        let objection = tokio::select! {
            objection = self.objection(&link) => Some(objection),
            () = wanted_elsewhere, if yields && link.guard().is_some() => None,
        };
        // That wait may have taken a wake-up which was meant for the task.
        self.mailbox.wake();
        let Some(objection) = objection.transpose()? else {
            self.clocks.write_back.not_before = Some(Instant::now() + SETTLE);
            return Ok(());
        };
        let (mut next, write) = (self.record.clone(), Uuid::new_v4());
        link.holds = objection.is_none() && link.guard().is_some();
        match objection {
            None => link.writing = Some(write),
            reason => link.last = Some(WriteBack { at: now(), saved: false, reason }),
        }
        let (context, is_writing) = (link.context, link.writing.is_some());
        next.login = Some(link);
        // The check's page may have renewed a token.
        self.checkpoint(next).await?;
        self.clocks.write_back = Pace { due: None, not_before: Some(Instant::now() + apart) };
        if is_writing { self.finish_write_back(context, write).await } else { Ok(()) }
    }

    /// A check that is sent on to the site's sign-in page can replace the cookies of a sign-in that is under way.
    fn may_be_signing_in(&self, link: &Link) -> bool {
        let browser = self.live.as_ref().and_then(|live| live.browser().ok());
        let Some((check, browser)) = link.guard().filter(|_| !link.holds).zip(browser) else { return false };
        !browser
            .tab_list()
            .tabs
            .iter()
            .any(|tab| tab.url.split(['?', '#']).next() == check.url.as_str().split(['?', '#']).next())
    }

    /// Why the session's policy forbids a write-back now.
    async fn objection(&self, link: &Link) -> Result<Option<String>, Error> {
        if link.save == SavePolicy::Auto && link.partial {
            return Ok(Some("a restore of this session lost a part of the login, and `save` is `auto`".into()));
        }
        Ok(match (link.guard(), &self.live) {
            (None, _) => None,
            (Some(_), None) => Some("the check needs a browser, and the session was paused".into()),
            (Some(check), Some(live)) => match live.check_login(&check, &self.record.settings).await? {
                Finding::SignedIn => None,
                Finding::SignedOut(why) | Finding::Unknown(why) => Some(format!("the check failed: {why}")),
            },
        })
    }

    async fn finish_write_back(&mut self, context: ContextId, write: Uuid) -> Result<(), Fault> {
        fault::step("login.announced");
        let merged = self.merge(context, write).await;
        let (mut next, mut saved) = (self.record.clone(), None);
        if let Some(link) = &mut next.login {
            let reason = merged.as_ref().err().map(ToString::to_string);
            (link.writing, link.last) = (None, Some(WriteBack { at: now(), saved: merged.is_ok(), reason }));
        }
        if let Ok(files) = &merged {
            let parts = rebased(self.load_snapshot().await?, files);
            saved = self.upload(Some(parts), &mut next, false).await.ok();
        } else if merged.as_ref().is_err_and(|error| error.retryable) {
            self.clocks.write_back.note_change();
        }
        self.commit(next, saved, None).await?;
        match merged {
            Err(error) if error.code != ErrorCode::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Gives the files that the context has been brought up to.
    async fn merge(&mut self, context: ContextId, write: Uuid) -> Result<Files, Error> {
        let (files, context) = (self.saved_files().await?, ContextRef::Id(context));
        let parts = self.load_snapshot().await?.parts().clone();
        let (contexts, session) = (self.worker.fleet.contexts(), self.record.id);
        let writer = Some(Writer { session, write: Some(write) });
        let Some(mut draft) = contexts.edit(&self.record.namespace, &context, false, writer).await? else {
            return Ok(files);
        };
        changes::merge(&parts, &mut draft.parts);
        self.copy_files(&mut draft, &files).await?;
        draft.prepare(Some(session)).await?;
        self.tenure.trust.assured().await;
        draft.commit(None).await.map(|_| files)
    }
}
