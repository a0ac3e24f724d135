//! Resuming, recovering, pausing and forking.

use std::time::Duration;

use drover_browser::jail::Exit;
use drover_schemas::{Error, ErrorCode, RestoreReason, SessionCommand, SessionId};
use drover_store::{
    fault,
    outcome::{self, Outcome, reply},
    record::Record,
    redis::{Commit, Created, Fenced, Op},
};

use super::{
    Fault, Task,
    commit::Save,
    live::{self, Live},
};
use crate::metrics::METRICS;

/// How long copying a fork's objects may take.
const FORK_WITHIN: Duration = Duration::from_hours(1);

impl Task {
    /// Starts a browser from the last commit, in the place of any that runs, and gives the record that says so.
    /// If this fails, nothing has changed.
    #[tracing::instrument(level = "debug", skip_all, fields(?reason))]
    pub(super) async fn restore(&mut self, mut next: Record, reason: RestoreReason) -> Result<Record, Fault> {
        let began = std::time::Instant::now();
        let mut snapshot = self.open_snapshot().await?;
        let launched = live::launch(&self.worker, &next, Some(&snapshot)).await?;
        let major = launched.chrome_major();
        if major < next.chrome_major {
            let saved_by = next.chrome_major;
            let message =
                format!("Chrome {saved_by} saved this session, and no worker with room has a newer one than {major}");
            return Err(Fault::Declined(ErrorCode::Unavailable.because(message)));
        }
        let (live, skipped) = Live::start(launched, &mut snapshot, self.tenure.trust.clone()).await?;
        self.journal.follow(&live);
        (self.live, self.snapshot) = (Some(live), Some(snapshot));
        fault::step("restore.loaded");
        next.chrome_major = major;
        next.run_on(&self.worker.holder.worker);
        next.restored(reason, skipped);
        METRICS.note_restore(reason, began.elapsed());
        self.clocks.note_save();
        Ok(next)
    }

    pub(super) async fn resume(&mut self, cause: &SessionCommand) -> Result<(), Fault> {
        if self.slot.is_none() {
            self.slot = Some(self.worker.take_slot().map_err(Fault::Declined)?);
        }
        let fleet = &self.worker.fleet;
        let reason = match cause {
            _ if self.record.started_at.is_none() => RestoreReason::Fork,
            SessionCommand::Move(_) => RestoreReason::Move,
            _ => RestoreReason::Resume,
        };
        let restored = match fleet.limits.max_running {
            Some(limit) if !fleet.redis.admit(&self.lease, &self.record, limit).await? => {
                Err(Error::concurrency_limit(limit).into())
            }
            _ => self.restore(self.record.clone(), reason).await,
        };
        // The caller is about to hear of the failure, and should find the session's room free by then.
        self.over = restored.is_err();
        Ok(self.commit(restored?, None, None).await?)
    }

    /// Brings back a session that is recorded as running, but has no browser.
    pub(super) async fn recover(&mut self) -> Result<(), Fenced> {
        if self.slot.is_none() {
            return self.park("its worker was lost, and no other had room".into()).await;
        }
        match self.restore(self.record.clone(), RestoreReason::Recovery).await {
            Ok(next) => {
                tracing::info!("the session was recovered from its last commit");
                self.commit(next, None, None).await
            }
            Err(Fault::Refused(error)) => self.park(format!("it could not be recovered: {error}")).await,
            Err(fault) => {
                self.over = true;
                fault.log("recovering the session here")
            }
        }
    }

    /// Deals with the end of a browser that nobody stopped.
    pub(super) async fn mourn(&mut self, exit: Exit) -> Result<(), Fenced> {
        tracing::warn!(%exit, "the session's browser ended");
        METRICS.browser_exits.inc();
        (self.live, self.snapshot) = (None, None);
        if matches!(exit, Exit::Limit(_)) {
            self.park(format!("{exit}; it is paused at its last commit")).await
        } else if self.record.crashed() {
            self.park("its browser crashed again and again; it is paused at its last commit".into()).await
        } else {
            Ok(())
        }
    }

    /// Records a session that has no browser as paused, and why.
    pub(super) async fn park(&mut self, why: String) -> Result<(), Fenced> {
        tracing::warn!("the session is paused: {why}");
        let mut next = self.record.clone();
        next.pause(Some(why), &self.worker.fleet.limits);
        self.over = true;
        self.commit(next, None, None).await
    }

    /// If this fails, the session goes on running.
    pub(super) async fn pause(&mut self, op: Option<&Op>) -> Result<Outcome, Fault> {
        Box::pin(self.write_back_if_able()).await?;
        let mut next = self.record.clone();
        next.pause(None, &self.worker.fleet.limits);
        if self.live.is_none() {
            return Ok(self.commit_and_show(next, None, op).await?);
        }
        let saved = self.save(&mut next, Save::Last).await.map_err(|error| still_running("paused", error))?;
        fault::step("pause.saved");
        let shown = self.commit_and_show(next, Some(saved), op).await?;
        fault::step("pause.committed");
        self.over = true;
        self.sweep_later();
        Ok(shown)
    }

    /// The fork's record and the command's outcome are written in one step, so a retry never makes a second fork.
    pub(super) async fn fork(&mut self, op: &Op) -> Result<Option<Outcome>, Fault> {
        if self.record.settings.is_outside() {
            return Err(ErrorCode::NotSupported.because("the state of an outside Chrome cannot be copied").into());
        }
        if self.live.is_some() {
            let mut next = self.record.clone();
            let saved = self.save(&mut next, Save::Changes).await?;
            self.commit(next, Some(saved), None).await?;
        }
        let fleet = self.worker.fleet.clone();
        let fork = self.record.fork(SessionId::generate(), &fleet.limits);
        fleet.redis.foretell(fork.id, FORK_WITHIN).await.map_err(Error::from)?;
        let snapshot = self.load_snapshot().await?;
        let head =
            fleet.snapshots.fork(snapshot, &Record::owner(fork.id), 0, &fork.to_json()).await.map_err(Error::from)?;
        let shown = reply(&fork.view());
        let stored = outcome::to_stored(&shown, op, &fleet.spills).await;
        let commit = Commit { head: Some(&head.to_bytes()), outcome: Some((op, &stored)), ..Commit::of(&fork) };
        if let Created::Yes(_) = fleet.redis.create_foretold(commit).await {
            return Ok(Some(shown));
        }
        fleet.redis.forget(&self.lease, op).await;
        Ok(None)
    }
}

/// Says that a command which failed has left the session as it was.
pub fn still_running(not: &str, error: Error) -> Error {
    ErrorCode::Unavailable.because(format!("the session was not {not}, and goes on where it is: {error}"))
}
