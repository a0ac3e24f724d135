//! Saving a session's state, and committing it together with the record and a command's outcome.

use std::time::{Duration, Instant};

use drover_schemas::{Error, ErrorCode, SkipKind};
use drover_store::{
    fault,
    outcome::{self, Outcome, reply},
    record::{Record, now},
    redis::{Commit, Fenced, Op},
    snapshot::{Head, Snapshot},
};
use uuid::Uuid;

use super::{Task, quota};
use crate::metrics::METRICS;

/// If a holder has not swept this long after a session stopped, a dispatcher has it done.
const SWEEP_WITHIN: Duration = Duration::from_secs(60);

/// How long a pause or a move waits for downloads that are under way.
const LAST_DOWNLOADS: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Save {
    /// Small changes stay in the head, which Redis holds.
    Changes,
    /// Everything goes into the blob store.
    Fold,
    /// Likewise, and the browser is left held still: this is its last state, unless what follows fails.
    Last,
}

/// State that is in the blob store as far as it has to be, and that no commit points to yet.
pub struct Saved {
    head: Head,
    folded: bool,
    began: Instant,
    /// Lets a move's target take the lease.
    pub offer: Option<Uuid>,
}

impl Saved {
    pub fn folded(head: Head) -> Self {
        Self { head, folded: true, began: Instant::now(), offer: None }
    }
}

impl Task {
    pub(super) async fn open_snapshot(&self) -> Result<Snapshot, Error> {
        Ok(self.worker.fleet.snapshots.open(&Record::owner(self.record.id), self.lease.token(), &self.head).await?)
    }

    pub(super) async fn load_snapshot(&mut self) -> Result<&mut Snapshot, Error> {
        let snapshot = match self.snapshot.take() {
            Some(snapshot) => snapshot,
            None => self.open_snapshot().await?,
        };
        Ok(self.snapshot.insert(snapshot))
    }

    /// Saves the session's state, to be committed with `next`. If this fails, the next save carries what it would have.
    #[tracing::instrument(level = "debug", skip_all)]
    pub(super) async fn save(&mut self, next: &mut Record, how: Save) -> Result<Saved, Error> {
        self.clocks.note_save();
        let (began, mut parts) = (Instant::now(), None);
        if let Some(live) = &mut self.live {
            if let Ok(browser) = live.browser() {
                if how == Save::Last {
                    let _ = tokio::time::timeout(LAST_DOWNLOADS, browser.downloads_finished()).await;
                }
                next.already_skipped.retain(|skipped| skipped.kind != SkipKind::Download);
                next.already_skipped.extend(browser.unfinished_downloads());
            }
            // Pages that were frozen for part of a capture would pass for hung ones, and keep their older state.
            while parts.is_none() {
                self.tenure.trust.assured().await;
                let started = tokio::time::Instant::now();
                let captured = live.capture().await;
                parts = self.tenure.trust.unbroken_since(started).then_some(captured).transpose()?;
            }
            next.checkpoint_at = Some(now());
            if how == Save::Last {
                live.hold_still().await;
                let stopped = live.jails.shell().map(|shell| shell.programs()).unwrap_or_default();
                next.shell.iter_mut().for_each(|shell| shell.stopped.clone_from(&stopped));
            }
        }
        parts.iter_mut().for_each(|parts| self.note_login(parts));
        fault::step("commit.captured");
        let saved = self.upload(parts, next, how != Save::Changes).await;
        if saved.is_err() && how == Save::Last {
            self.carry_on().await;
        }
        METRICS.failed_saves.inc_by(saved.is_err().into());
        saved.map(|saved| Saved { began, ..saved })
    }

    #[tracing::instrument(level = "debug", skip_all)]
    pub(super) async fn upload(
        &mut self,
        parts: Option<drover_browser::state::Parts>,
        next: &mut Record,
        fold: bool,
    ) -> Result<Saved, Error> {
        let fleet = self.worker.fleet.clone();
        self.journal.note_downloads(&self.record);
        let jails = self.live.as_ref().map(|live| live.jails.clone());
        let snapshot = self.load_snapshot().await?;
        jails.as_ref().map_or(Ok(()), |jails| jails.before_commit(snapshot))?;
        if let Some(jails) = jails
            && snapshot.files_changed()
        {
            let _frozen = jails.freeze().await;
            snapshot.stage().await?;
            quota::check(snapshot, &jails, &fleet.limits).await?;
        }
        fault::step("commit.staged");
        let head = snapshot.prepare(parts, &next.to_json(), fold).await?;
        next.stored_bytes = snapshot.stored_bytes();
        fault::step("commit.uploaded");
        Ok(Saved { head, folded: fold, began: Instant::now(), offer: None })
    }

    /// Undoes [`Save::Last`].
    pub(super) async fn carry_on(&mut self) {
        if let Some(live) = &mut self.live {
            live.carry_on(self.tenure.trust.clone()).await;
        }
    }

    pub(super) fn is_unchanged(&self, saved: &Saved) -> bool {
        saved.head == self.head
    }

    #[tracing::instrument(level = "debug", skip_all)]
    pub(super) async fn commit(
        &mut self,
        next: Record,
        saved: Option<Saved>,
        outcome: Option<(&Op, &Outcome)>,
    ) -> Result<(), Fenced> {
        let began = saved.as_ref().map_or_else(Instant::now, |saved| saved.began);
        self.renew_pin(&next.settings).await?;
        let telling = self.gather_news(&next, saved.is_some()).await;
        let fleet = &self.worker.fleet;
        let stored = match outcome {
            Some((op, outcome)) => Some((op, outcome::to_stored(outcome, op, &fleet.spills).await)),
            None => None,
        };
        let head = saved.as_ref().filter(|saved| !self.is_unchanged(saved)).map(|saved| saved.head.to_bytes());
        let commit = Commit {
            record: &next,
            head: head.as_deref(),
            outcome: stored.as_ref().map(|(op, stored)| (*op, &stored[..])),
            offer: saved.as_ref().and_then(|saved| saved.offer),
            tidy_in: (next.status != self.record.status).then_some(SWEEP_WITHIN),
            news: Some(&telling.news),
        };
        fleet.redis.commit(&self.lease, commit).await?;
        fault::step("commit.committed");
        METRICS.commits.observe(began.elapsed().as_secs_f64());
        self.record = next;
        self.spread(telling);
        self.tell_streams();
        saved.into_iter().for_each(|saved| self.settle(saved));
        Ok(())
    }

    /// Notes that Redis has `saved`'s head.
    pub(super) fn settle(&mut self, saved: Saved) {
        self.clocks.note_commit(!self.is_unchanged(&saved), saved.folded);
        self.head = saved.head;
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.committed();
            if snapshot.has_garbage() {
                // What this misses, a sweep takes.
                self.worker.tasks.spawn(snapshot.collect());
            }
        }
    }

    /// Commits all that has changed, with `outcome` as `op`'s. If that fails, the outcome says what was `done`.
    pub(super) async fn commit_work(
        &mut self,
        mut next: Record,
        op: &Op,
        outcome: Outcome,
        done: &str,
    ) -> Result<Outcome, Fenced> {
        let (next, saved, outcome) = match self.save(&mut next, Save::Changes).await {
            Ok(saved) => (next, Some(saved), outcome),
            Err(why) => {
                let error =
                    ErrorCode::OutcomeUnknown.because(format!("{done}, but that could not be committed: {why}"));
                (self.record.clone(), None, Err(error))
            }
        };
        self.commit(next, saved, Some((op, &outcome))).await?;
        Ok(outcome)
    }

    /// Commits, with the session as `op`'s reply.
    pub(super) async fn commit_and_show(
        &mut self,
        next: Record,
        saved: Option<Saved>,
        op: Option<&Op>,
    ) -> Result<Outcome, Fenced> {
        let shown = reply(&next.view());
        self.commit(next, saved, op.map(|op| (op, &shown))).await?;
        Ok(shown)
    }
}
