//! Admitting a batch with its settings, holding its rest for a confirmation, and answering that.

use drover_schemas::{
    Batch, BatchReply, Confirm, Error, Ruling, SessionCommand, SettingChange,
    action::{ActionCode, ActionResult},
};
use drover_store::{
    outcome::{Outcome, reply},
    record::Record,
    redis::Op,
};

use super::{Fault, Letter, Task, gate::Gate};

/// What was done for a batch before its first action.
pub struct Admission {
    /// Absent if it has no settings.
    pub changes: Option<Vec<SettingChange>>,
    /// Its first action was held, and has been approved.
    pub approved: bool,
    /// Its launch settings wait, because one of its actions is denied or will be held.
    deferred: bool,
}

impl Task {
    /// A resume loads the session's tabs, so the network settings of the batch that causes it come first.
    pub(super) async fn contain_before_resuming(&mut self, letter: &Letter) -> Result<(), Fault> {
        if let SessionCommand::Actions(Batch { settings: Some(patch), .. }) = &letter.command
            && letter.deadline().is_none_or(|deadline| deadline > tokio::time::Instant::now())
        {
            self.wanted_settings(patch).await?;
            self.early_changes = self.change_settings_but_launch(&patch.of_network()).await?;
            self.early_changes.retain(|change| change.applied);
        }
        Ok(())
    }

    /// Applies a batch's settings and uses its approval up, so that whatever happens next, it runs at most once.
    pub(super) async fn admit(&mut self, letter: &Letter, batch: &Batch) -> Result<Admission, Fault> {
        let approved = matches!(letter.command, SessionCommand::Confirm(_));
        let mut admission = Admission { changes: None, approved, deferred: false };
        let relaunch = batch.relaunch == Some(true);
        if batch.settings.is_some() || relaunch {
            let patch = batch.settings.clone().unwrap_or_default();
            let wanted = self.record.settings.patched(&patch)?;
            admission.deferred = batch.actions.iter().enumerate().any(|(index, step)| {
                let ruling = wanted.ruling(step.action.kind());
                !(ruling == Ruling::Allow || ruling == Ruling::Confirm && approved && index == 0)
            });
            let changes = match admission.deferred {
                true => self.change_settings_but_launch(&patch).await?,
                false => self.change_settings(&patch, relaunch).await?,
            };
            admission.changes = Some(self.early_changes.drain(..).chain(changes).collect());
        }
        if let SessionCommand::Confirm(confirm) = &letter.command {
            let mut next = self.record.clone();
            next.holds.take(&confirm.confirmation_id)?;
            self.commit(next, None, None).await?;
        }
        Ok(admission)
    }

    /// If an action was held, stores it in `next` with those after the first `tried`.
    pub(super) async fn keep_rest(
        &mut self,
        next: &mut Record,
        (gate, admission): (&Gate, &Admission),
        batch: &Batch,
        tried: usize,
    ) -> Result<(), Error> {
        let Some(held) = gate.take_held() else { return Ok(()) };
        let rest = Batch {
            actions: std::iter::once(held.step).chain(batch.actions.iter().skip(tried).cloned()).collect(),
            // The others have been applied, and must not undo a later change.
            settings: batch.settings.as_ref().filter(|_| admission.deferred).map(|patch| patch.of_launch()),
            relaunch: batch.relaunch.filter(|_| admission.deferred),
            unattended: false,
            run: None,
            ..batch.clone()
        };
        next.holds.add(held.id, &rest, &self.worker.fleet.spills).await
    }

    pub(super) async fn approve(&mut self, letter: &Letter, confirm: &Confirm) -> Result<Outcome, Fault> {
        let held = self.record.holds.clone().take(&confirm.confirmation_id)?;
        let rest = held.rest(&self.worker.fleet.spills).await?;
        self.run_batch(letter, &rest).await
    }

    pub(super) async fn discard(&mut self, op: &Op, confirm: &Confirm) -> Result<Outcome, Fault> {
        let mut next = self.record.clone();
        let action = next.holds.take(&confirm.confirmation_id)?.action;
        let message = format!("`{action}` was not approved. Neither it nor the rest of its batch has run.");
        let results = vec![ActionResult::failure(&action, ActionCode::PolicyDenied, message)];
        let outcome = reply(&BatchReply { results, lifecycle: None, report: None });
        self.commit(next, None, Some((op, &outcome))).await?;
        Ok(outcome)
    }
}
