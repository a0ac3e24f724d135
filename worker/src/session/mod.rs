//! The task that owns one session for as long as this worker holds its lease.
//!
//! A task is *live* while the session's browser runs here. One that is not live serves the commands that need no
//! browser, and lets the lease go as soon as none waits. Whatever a task changes, it changes by a fenced commit, and
//! it stops wherever it is once the lease is lost.

pub mod access;
mod arrival;
mod batch;
mod captcha;
mod commit;
mod confirm;
mod ending;
mod event_log;
mod exec;
mod files;
mod gate;
pub mod guests;
mod handover;
mod jails;
mod job;
mod journal;
mod launch_checks;
mod lifecycle;
mod live;
mod login;
mod mailbox;
mod moving;
mod pins;
mod quota;
mod settings;
mod steps;
mod streams;
mod upkeep;

use std::{sync::Arc, time::Duration};

pub use arrival::{adopt, create, receive};
use drover_schemas::{EndReason, Error, SessionCommand, Status};
use drover_store::{
    bus::Answer,
    outcome::Outcome,
    record::Record,
    redis::{Fenced, Lease},
    snapshot::{Head, Snapshot},
};
pub use mailbox::{Letter, Mailbox};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::live::Live;
use crate::{Worker, slots::Slot, tenure::Tenure};

/// How long a task that is not live waits for the command that it was adopted for.
const FIRST_COMMAND: Duration = Duration::from_secs(1);

struct Task {
    worker: Arc<Worker>,
    lease: Arc<Lease>,
    tenure: Tenure,
    lost: CancellationToken,
    mailbox: Arc<Mailbox>,
    /// As last committed.
    record: Record,
    head: Head,
    /// What `head` points to, once it has been needed.
    snapshot: Option<Snapshot>,
    live: Option<Live>,
    slot: Option<Slot>,
    clocks: upkeep::Clocks,
    journal: journal::Journal,
    /// What a batch changed before it resumed the session, until its reply lists it.
    early_changes: Vec<drover_schemas::SettingChange>,
    /// The task has no more to do. Nothing further may be written under its lease.
    over: bool,
}

/// Why a command has no outcome to commit.
enum Fault {
    /// Nothing was done, and another worker would do no better.
    Refused(Error),
    /// Nothing was done, and another worker may be able to.
    Declined(Error),
    Fenced,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Fenced> for Fault {
    fn from(_: Fenced) -> Self {
        Self::Fenced
    }
}

impl Fault {
    fn into_answer(self) -> Answer {
        match self {
            Self::Refused(error) => Answer::Done(Err(error)),
            Self::Declined(error) => Answer::Declined(error),
            Self::Fenced => Answer::Reroute,
        }
    }

    /// For a step that failed with nobody to tell, and will be tried again.
    fn log(self, step: &str) -> Result<(), Fenced> {
        match self {
            Self::Refused(error) | Self::Declined(error) => tracing::warn!(%error, "{step} failed"),
            Self::Fenced => return Err(Fenced),
        }
        Ok(())
    }
}

impl Task {
    async fn serve(&mut self) -> Result<(), Fenced> {
        let (mut linger, mut turn) = (Instant::now() + FIRST_COMMAND, None);
        while !self.over {
            self.keep_up(turn.take()).await?;
            if self.over {
                break;
            }
            if let Some(letter) = self.mailbox.next(Instant::now()) {
                self.take(letter).await?;
                linger = Instant::now();
            } else if self.live.is_some() {
                turn = self.idle().await;
            } else if tokio::time::timeout_at(linger, self.mailbox.posted()).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    async fn take(&mut self, letter: Letter) -> Result<(), Fenced> {
        let attempt = self.attempt(&letter).instrument(letter.span.clone()).await;
        self.conclude(&letter, attempt).await
    }

    /// `None` if Redis knows better than this task what became of the command.
    async fn attempt(&mut self, letter: &Letter) -> Result<Option<Outcome>, Fault> {
        if self.record.status.is_ended() && !letter.command.outlives_session() {
            return Ok(None);
        }
        // Before the intent is recorded: a worker that dies while it resumes has begun nothing.
        let resumed = letter.command.resumes() && self.live.is_none();
        if resumed {
            Box::pin(self.contain_before_resuming(letter)).await?;
            self.resume(&letter.command).await?;
        }
        if !self.begin(letter).await? {
            return Ok(None);
        }
        let op = &letter.call.op;
        let outcome = match &letter.command {
            SessionCommand::Actions(batch) => self.run_batch(letter, batch).await?,
            SessionCommand::Exec(exec) => self.exec(op, exec).await?,
            SessionCommand::Confirm(confirm) if confirm.approve => Box::pin(self.approve(letter, confirm)).await?,
            SessionCommand::Confirm(_) => self.aside(letter).await?,
            SessionCommand::Update(update) => self.update(op, update).await?,
            SessionCommand::Resume => self.commit_and_show(self.record.clone(), None, Some(op)).await?,
            SessionCommand::Pause => self.pause(Some(op)).await?,
            SessionCommand::Release => self.end(Some(op), EndReason::Released).await?,
            SessionCommand::Move(_) if resumed => self.moved_by_resuming(letter).await?,
            SessionCommand::Move(to) => return self.move_away(Some(&letter.call), to.worker_id.as_ref()).await,
            SessionCommand::Fork => return self.fork(op).await,
            SessionCommand::SaveContext(save) => Box::pin(self.save_context(op, save)).await?,
            SessionCommand::Tidy => self.tidy(op).await?,
            // The mailbox answers it.
            SessionCommand::Interrupt(_) => return Ok(None),
            SessionCommand::Extend(_)
            | SessionCommand::RotateUrls
            | SessionCommand::Attention(_)
            | SessionCommand::Files(_)
            | SessionCommand::Open(_) => self.aside(letter).await?,
        };
        Ok(Some(outcome))
    }

    /// Runs a command that need not wait for a batch.
    async fn aside(&mut self, letter: &Letter) -> Result<Outcome, Fault> {
        if let SessionCommand::Confirm(confirm) = &letter.command {
            return self.discard(&letter.call.op, confirm).await;
        }
        if let SessionCommand::Files(edit) = &letter.command {
            return self.edit_file(&letter.call.op, edit).await;
        }
        if let SessionCommand::Open(purpose) = letter.command {
            return Ok(self.ticket(purpose));
        }
        let mut next = self.record.clone();
        match &letter.command {
            SessionCommand::Extend(extend) => next.extend(extend.seconds),
            SessionCommand::Attention(_) if !next.browser => return Err(Error::browser_disabled().into()),
            SessionCommand::Attention(reason) => next.set_attention(reason.clone()),
            SessionCommand::RotateUrls => {
                next.url_rotations += 1;
                // A rebuild reads the record from the blob store, and must not bring the old URLs back.
                self.clocks.fold_now();
            }
            _ => {}
        }
        Ok(self.commit_and_show(next, None, Some(&letter.call.op)).await?)
    }

    /// Records the command's intent. False if it must not run.
    async fn begin(&mut self, letter: &Letter) -> Result<bool, Fault> {
        self.tenure.trust.assured().await;
        if letter.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
            return Err(Error::expired_in_queue().into());
        }
        if self.mailbox.is_interrupted(letter) {
            return Err(drover_schemas::ErrorCode::Busy
                .because("the command was interrupted before its turn came, and was not started")
                .into());
        }
        if letter.is_repeatable() {
            return Ok(true);
        }
        if let (SessionCommand::Actions(batch), Some(Ok(browser))) =
            (&letter.command, self.live.as_ref().map(Live::browser))
        {
            batch.actions.first().inspect(|step| browser.expect(&step.action));
        }
        Ok(self.worker.fleet.redis.begin(&self.lease, &letter.call.op, letter.command.acts()).await?)
    }

    async fn conclude(&mut self, letter: &Letter, attempt: Result<Option<Outcome>, Fault>) -> Result<(), Fenced> {
        let fenced = matches!(attempt, Err(Fault::Fenced));
        if matches!(attempt, Err(Fault::Refused(_) | Fault::Declined(_))) {
            self.worker.fleet.redis.forget(&self.lease, &letter.call.op).await;
            self.over |= self.live.is_none() && matches!(attempt, Err(Fault::Declined(_)));
        }
        let answer = attempt.map_or_else(Fault::into_answer, |outcome| outcome.map_or(Answer::Reroute, Answer::Done));
        self.mailbox.settle(letter.call.op.request, if letter.is_repeatable() { &Answer::Reroute } else { &answer });
        self.clocks.note_activity();
        if let Answer::Done(Err(error)) | Answer::Declined(error) = &answer {
            drover_store::telemetry::trace::fail(&letter.span, error.code.into());
        }
        tracing::debug!(parent: &letter.span, "a request is answered");
        if self.over {
            self.close().await;
        }
        self.worker.fleet.bus.answer(letter.reply_to.clone(), answer).await;
        if fenced { Err(Fenced) } else { Ok(()) }
    }

    /// Frees all that the session has here, so that a caller who hears of it next finds the room and the lease free.
    async fn close(&mut self) {
        let (worker, lease) = (self.worker.clone(), self.lease.clone());
        if self.shut().await {
            let _ = worker.fleet.redis.let_go(&lease).await;
        }
    }

    /// Likewise, but leaves the lease to run out. False if that was done before.
    async fn shut(&mut self) -> bool {
        self.over = true;
        self.host().inspect(|host| host.close(access::Gone::Moved));
        self.live = None;
        self.tenure.end();
        let Some(waiting) = self.mailbox.close() else { return false };
        if self.slot.take().is_some() {
            let _ = self.worker.announce().await;
        }
        for letter in waiting {
            self.worker.fleet.bus.answer(letter.reply_to, Answer::Reroute).await;
        }
        true
    }

    fn is_running(&self) -> bool {
        self.record.status == Status::Running
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let mut sessions = self.worker.sessions.lock();
        if sessions.get(&self.record.id).is_some_and(|mailbox| Arc::ptr_eq(mailbox, &self.mailbox)) {
            sessions.remove(&self.record.id);
        }
    }
}
