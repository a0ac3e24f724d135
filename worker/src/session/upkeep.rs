//! What a session's task does by itself: autosave, recovery, expiry, and leaving a worker that drains.

use std::time::Duration;

use drover_schemas::{EndReason, Settings};
use drover_store::{beat, record::now, redis::Fenced};
use tokio::time::Instant;

use super::{Fault, Task, access::Host, commit::Save};

/// How long a change may be in Redis alone. It bounds what `drover rebuild` loses.
const FOLD_WITHIN: Duration = Duration::from_secs(60);
/// The wait after an expiry or a drain has failed to save the session.
const TRY_AGAIN: Duration = Duration::from_secs(1);

/// Leave to be one of the few sessions that a drain moves at once.
type Turn = tokio::sync::OwnedSemaphorePermit;

/// Waits until `time`, or for ever.
pub async fn at(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time).await,
        None => std::future::pending().await,
    }
}

/// The last beat that is at most `period` after `start`. A worker's sessions share the beats, since each save costs it
/// far less in a group than when it has to wake for that one.
fn on_beat(start: Instant, period: Duration) -> Instant {
    const BEATS_IN_A_PERIOD: u32 = 8;
    beat::last_before(start + period, period / BEATS_IN_A_PERIOD)
}

pub struct Clocks {
    active: Instant,
    saved: Instant,
    /// Set while the blob store is behind Redis.
    fold_at: Option<Instant>,
    stay_until: Instant,
    pub write_back: super::login::Pace,
}

impl Clocks {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { active: now, saved: now, fold_at: None, stay_until: now, write_back: super::login::Pace::new() }
    }

    pub fn note_activity(&mut self) {
        self.active = Instant::now();
    }

    pub fn note_save(&mut self) {
        self.saved = Instant::now();
    }

    pub fn note_commit(&mut self, changed: bool, folded: bool) {
        if folded {
            self.fold_at = None;
        } else if changed {
            self.fold_soon();
        }
    }

    pub fn fold_soon(&mut self) {
        self.fold_at.get_or_insert_with(|| Instant::now() + FOLD_WITHIN);
    }

    pub fn fold_now(&mut self) {
        self.fold_at = Some(Instant::now());
    }

    pub fn next_save(&self, settings: &Settings) -> Option<Instant> {
        let interval = Duration::from_millis(settings.autosave_interval_ms.max(50).into());
        // A little early, so that the commit, and not only its start, is within the interval.
        let autosave = (settings.autosave_interval_ms > 0).then(|| on_beat(self.saved, interval - interval / 20));
        autosave.into_iter().chain(self.fold_at).min()
    }
}

impl Task {
    /// Does whatever is due.
    pub(super) async fn keep_up(&mut self, turn: Option<Turn>) -> Result<(), Fenced> {
        if let Some(live) = &self.live
            && let Some(exit) = live.end().await
        {
            self.mourn(exit).await?;
        }
        if !self.over && self.is_running() && self.live.is_none() {
            self.recover().await?;
        }
        if self.over {
            return Ok(());
        }
        self.serve_streams().await?;
        self.keep_login().await?;
        if self.clocks.stay_until <= Instant::now()
            && let Err(fault) = self.leave_if_due(turn).await
        {
            self.clocks.stay_until = Instant::now() + TRY_AGAIN;
            fault.log("stopping the session here")?;
        }
        let save_at =
            if self.live.is_some() { self.clocks.next_save(&self.record.settings) } else { self.clocks.fold_at };
        if !self.over && save_at.is_some_and(|at| at <= Instant::now()) {
            self.autosave().await?;
        }
        Ok(())
    }

    /// Waits, with a browser running, until something may be due.
    pub(super) async fn idle(&mut self) -> Option<Turn> {
        let live = self.live.as_ref()?;
        let mut drain = self.worker.drain.subscribe();
        let turn = async {
            drain.wait_for(Option::is_some).await.map(drop).ok()?;
            self.worker.leaving.clone().acquire_owned().await.ok()
        };
        let may_leave = async {
            at(Some(self.clocks.stay_until)).await;
            tokio::select! {
                () = at(self.expiry().map(|(at, _)| at)) => None,
                () = self.tenure.unreachable.cancelled() => None,
                turn = turn => turn,
            }
        };
        tokio::select! {
            biased;
            () = self.mailbox.posted() => None,
            () = live.died() => None,
            () = at(self.clocks.next_save(&self.record.settings)) => None,
            () = at(self.next_write_back()) => None,
            turn = may_leave => turn,
        }
    }

    /// `None` while something keeps the session from expiring.
    fn expiry(&self) -> Option<(Instant, EndReason)> {
        let active = self.host().map_or(Some(self.clocks.active), Host::active)?.max(self.clocks.active);
        let timeout = Instant::now() + (self.record.expires_at - now()).to_std().unwrap_or_default();
        let idle = self.record.settings.idle_timeout.map(|seconds| active + Duration::from_secs(seconds.into()));
        let ends = [
            (Some(timeout), EndReason::Timeout),
            (idle, EndReason::Idle),
            (self.desertion(active), EndReason::Disconnected),
        ];
        let first = ends.into_iter().filter_map(|(at, reason)| Some((at?, reason))).min_by_key(|(at, _)| *at);
        first.filter(|_| self.record.handover().is_none())
    }

    async fn leave_if_due(&mut self, turn: Option<Turn>) -> Result<(), Fault> {
        if self.live.is_none() {
            return Ok(());
        }
        let drain = *self.worker.drain.borrow();
        if let Some((_, reason)) = self.expiry().filter(|(at, _)| *at <= Instant::now() && self.mailbox.is_empty()) {
            match self.kept_for_jobs().await {
                Some(until) => self.clocks.stay_until = until,
                None if self.record.outlasts_expiry() => return self.pause(None).await.map(drop),
                None => return self.end(None, reason).await.map(drop),
            }
        }
        if self.tenure.unreachable.is_cancelled() {
            return self.abdicate().await;
        }
        let turn = || turn.or_else(|| self.worker.leaving.clone().try_acquire_owned().ok());
        let Some((drain, _turn)) = drain.and_then(|drain| Some((drain, turn()?))) else {
            return Ok(());
        };
        if !drain.pause {
            match self.move_away(None, None).await {
                Ok(_) => {
                    tracing::info!("the session was moved off this worker");
                    return Ok(());
                }
                Err(fault) => fault.log("moving the session off this worker")?,
            }
        }
        self.pause(None).await.map(|_| tracing::info!("the session was paused, since this worker is draining"))
    }

    /// Commits and lets go, so that a worker which dispatchers can reach takes the session over.
    async fn abdicate(&mut self) -> Result<(), Fault> {
        tracing::warn!("dispatchers cannot reach this worker, which gives the session up");
        let mut next = self.record.clone();
        let saved = self.save(&mut next, Save::Last).await?;
        self.over = true;
        Ok(self.commit(next, Some(saved), None).await?)
    }

    /// Commits what pages have changed by themselves, if anything.
    pub(super) async fn autosave(&mut self) -> Result<(), Fenced> {
        let fold = self.clocks.fold_at.take_if(|at| *at <= Instant::now()).is_some();
        let mut next = self.record.clone();
        match self.save(&mut next, if fold { Save::Fold } else { Save::Changes }).await {
            Ok(saved) if self.is_unchanged(&saved) && !self.journal.has_events() => self.settle(saved),
            Ok(saved) => self.commit(next, Some(saved), None).await?,
            Err(error) => {
                tracing::warn!(%error, "an autosave failed");
                self.clocks.fold_soon();
            }
        }
        Ok(())
    }
}
