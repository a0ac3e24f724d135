//! A session's saved login: starting from one, writing changes back to it, and saving a new one.

mod start;
mod write_back;

use std::collections::BTreeSet;

use drover_browser::state::{Parts, profile};
use drover_schemas::{
    Effect, Error, ErrorCode, SettingChange,
    context::{Check, LoginChoice, SaveContext, SavePolicy},
};
use drover_store::{
    context::{Draft, Link, Writer, changes, files, files::Units},
    outcome::{Outcome, reply},
    record::Record,
    redis::Op,
    snapshot::Snapshot,
};

pub(super) use self::{
    start::{Started, start},
    write_back::Pace,
};
use super::{Fault, Task, commit::Save};

/// What a session has to write back, beside what its parts say.
struct Files {
    units: Units,
    changed: BTreeSet<String>,
}

/// A session's parts, with its login and files as they are now for their base.
fn rebased(snapshot: &Snapshot, files: &Files) -> Parts {
    let mut parts = snapshot.parts().clone();
    changes::forget_base(&mut parts);
    files.units.store(&mut parts);
    parts
}

/// Says whether the login differs from that of `before`.
fn carry_base(before: &Parts, captured: &mut Parts) -> bool {
    files::carry_base(before, captured);
    changes::carry_base(before, captured)
}

/// Refuses a check that the session's own rules would fail.
fn admit_check(record: &Record, check: Option<Check<'_>>) -> Result<(), Error> {
    match check.zip(record.settings.allowed_domains.as_ref()) {
        Some((check, allowed)) if !allowed.allows_url(&check.url) => {
            let host = check.url.host_str().unwrap_or_default();
            Err(Error::invalid(format!("restore.checkUrl: {host} is not in allowedDomains")))
        }
        _ => Ok(()),
    }
}

fn needs_own_browser(record: &Record) -> Result<(), Error> {
    if record.settings.is_outside() {
        return Err(Error::invalid(
            "cdpUrl: the state of an outside Chrome is neither saved nor restored, so it takes no saved login",
        ));
    }
    if record.browser { Ok(()) } else { Err(Error::browser_disabled()) }
}

impl Task {
    /// Keeps, in a capture, what the next write-back has to be compared with.
    pub(super) fn note_login(&mut self, captured: &mut Parts) {
        if let (Some(_), Some(snapshot)) = (&self.record.login, &self.snapshot)
            && (carry_base(snapshot.parts(), captured) || snapshot.files_changed())
        {
            self.clocks.write_back.note_change();
        }
    }

    /// Commits the session's state as it is now.
    async fn checkpoint(&mut self, mut next: Record) -> Result<(), Fault> {
        let is_same = next == self.record;
        let saved = match self.live {
            Some(_) => Some(self.save(&mut next, Save::Changes).await?),
            None => None,
        };
        if is_same && saved.as_ref().is_none_or(|saved| self.is_unchanged(saved)) {
            return Ok(());
        }
        Ok(self.commit(next, saved, None).await?)
    }

    /// The files as they were last saved.
    async fn saved_files(&mut self) -> Result<Files, Error> {
        let snapshot = &*self.load_snapshot().await?;
        let units = Units::of(snapshot, profile::counts_as_change).await?;
        Ok(Files { changed: units.changed(snapshot.parts()), units })
    }

    /// Copies the changed units of the session's committed files into a draft.
    async fn copy_files(&self, draft: &mut Draft, Files { units, changed }: &Files) -> Result<(), Error> {
        if !changed.is_empty() {
            let scratch = self.worker.pool.home()?;
            draft.take_files(&self.open_snapshot().await?, units, changed.clone(), scratch.workspace()).await?;
            draft.record.chrome_major = draft.record.chrome_major.max(self.record.chrome_major);
        }
        Ok(())
    }

    /// `context.create` with `fromSession`.
    pub(super) async fn save_context(&mut self, op: &Op, save: &SaveContext) -> Result<Outcome, Fault> {
        needs_own_browser(&self.record)?;
        if let Some(link) = self.record.login.as_ref().filter(|_| save.attach) {
            let message = format!("attach: the session has a saved login already, the context {}", link.context);
            return Err(ErrorCode::Conflict.because(message).into());
        }
        self.checkpoint(self.record.clone()).await?;
        let mut files = self.saved_files().await?;
        files.changed = files.units.changed(&Parts::new());
        let parts = rebased(self.load_snapshot().await?, &files);

        let (contexts, user) = (self.worker.fleet.contexts(), save.attach.then_some(self.record.id));
        let writer = user.map(|session| Writer { session, write: None });
        let mut draft = contexts.create(&self.record.namespace, save.id, save.name.clone(), writer).await?;
        draft.parts = changes::login(&parts);
        self.copy_files(&mut draft, &files).await?;
        let shown = reply(&draft.prepare(user).await?);
        draft.commit(None).await?;

        let (mut next, mut saved) = (self.record.clone(), None);
        if save.attach {
            next.login = Some(Link::new(save.id, SavePolicy::Always, None));
            saved = Some(self.upload(Some(parts), &mut next, false).await?);
        }
        self.commit(next, saved, Some((op, &shown))).await?;
        Ok(shown)
    }

    /// The link that a create asks of the session which has its name already. Only the policy and the check can change.
    pub(super) async fn relink(&self, choice: &LoginChoice) -> Result<Option<Link>, Error> {
        let Some((wanted, save)) = choice.wanted()? else { return Ok(None) };
        let found = match self.worker.fleet.contexts().get(&self.record.namespace, &wanted).await {
            Err(error) if error.code == ErrorCode::NotFound => None,
            found => Some(found?.id),
        };
        let Some(link) = self.record.login.as_ref().filter(|link| Some(link.context) == found) else {
            return Err(ErrorCode::Conflict.because(format!(
                "the session of this name did not start from the saved login `{wanted}`: release it first"
            )));
        };
        let mut link = link.clone();
        match (&mut link.restore, choice.restore.clone()) {
            // What is omitted keeps its value, and the three parts of a check go together.
            (Some(kept), Some(given)) if given.check_url.is_none() => kept.key = given.key,
            (kept, Some(given)) => *kept = Some(given),
            (_, None) => {}
        }
        let is_given = choice.restore.as_ref().is_some_and(|restore| restore.save.is_some())
            || choice.context.as_ref().is_some_and(|context| context.persist.is_some())
            || choice.restore.is_some() && self.record.login.as_ref().is_some_and(|old| old.restore.is_none());
        if is_given {
            link.save = save;
        }
        admit_check(&self.record, link.check())?;
        Ok(Some(link))
    }

    /// Takes on what [`Self::relink`] gave, and lists the differences.
    pub(super) async fn set_link(&mut self, next: &mut Record, link: Option<Link>) -> Vec<SettingChange> {
        let (Some(link), Some(old)) = (link, &self.record.login) else { return Vec::new() };
        let (from, to) = (serde_json::json!(old.view()), serde_json::json!(link.view()));
        let differing = ["contextPersist", "restore"].into_iter().filter(|name| from[name] != to[name]);
        let changes = differing.map(|name| SettingChange {
            name: name.into(),
            from: from[name].clone(),
            to: to[name].clone(),
            applied: true,
            effect: Effect::Live,
        });
        self.tell_context(&link, link.writes()).await;
        self.clocks.write_back.note_change();
        next.login = Some(link);
        changes.collect()
    }

    /// Tells the context whether this session writes back to it. It finds out by itself once the session has ended.
    async fn tell_context(&self, link: &Link, writes: bool) {
        let contexts = self.worker.fleet.contexts();
        let _ = contexts.attend(&self.record.namespace, link.context, self.record.id, writes).await;
    }

    /// For a session that has ended.
    pub(super) async fn leave_login(&self) {
        if let Some(link) = self.record.login.as_ref().filter(|link| link.writes()) {
            self.tell_context(link, false).await;
        }
    }
}
