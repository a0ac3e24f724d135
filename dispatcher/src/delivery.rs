//! Getting a command to the holder of its session's lease, and its outcome back, whatever dies meanwhile.
//!
//! NATS may lose any message and any worker may die, so a delivery that has no answer keeps looking at Redis. That
//! says who holds the lease, and whether the command began or finished. It is sent again only if it has not begun; the
//! worker's intent record makes that safe.

use std::{ops::ControlFlow, time::Duration};

use drover_schemas::{Error, ErrorCode, SessionCommand, SessionRef, WorkerId};
use drover_store::{
    bus::{Answer, Call, Request, Unanswered},
    outcome::{self, Outcome},
    redis::{Found, Op, OpState, Owner},
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

use crate::{
    Dispatcher,
    handler::no_such_session,
    placement::{Adoption, Declines, Need},
};

/// How long a command waits with no sign of progress.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// How long a lease holder may answer nothing before it is asked, through Redis, to give the session up.
const SILENCE: Duration = Duration::from_secs(10);
const RESEND: Duration = Duration::from_secs(2);

/// Longer and longer waits between looks at Redis.
pub struct Pace(Duration);

impl Pace {
    /// For when a lease is about to change hands.
    pub const EAGER: Self = Self(Duration::from_millis(1));
    /// For when an answer is expected.
    pub const CALM: Self = Self(Duration::from_millis(250));

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 2).min(Self::CALM.0);
    }
}

/// The outcome that Redis's knowledge of a command amounts to, if it is final.
pub async fn settled(dispatcher: &Dispatcher, state: OpState) -> Option<Outcome> {
    match state {
        OpState::New | OpState::Running => None,
        OpState::Done(stored) => outcome::from_stored(stored, &dispatcher.fleet.spills).await,
        OpState::Mismatch => Some(Err(Error::idempotency_mismatch())),
        OpState::Unknown => Some(Err(unknown("its worker died while it ran"))),
    }
}

fn unknown(why: &str) -> Error {
    ErrorCode::OutcomeUnknown.because(format!(
        "the command may have run in part or in full: {why}. It is not run again; check the page before you repeat it"
    ))
}

struct Delivery<'a> {
    dispatcher: &'a Dispatcher,
    call: &'a Call,
    session: SessionRef,
    command: SessionCommand,
    started: Instant,
    /// The last sign that the command is in good hands.
    progress: Instant,
    /// When the last look at Redis that was answered began.
    looked: Instant,
    /// Who may have the command, and when it was last sent there.
    sent: Option<(Owner, Instant)>,
    /// Who has held the lease without a word, and since when.
    silent: Option<(Owner, Instant)>,
    answers: FuturesUnordered<BoxFuture<'a, (Owner, Result<Answer, Unanswered>)>>,
    declines: Declines,
    pace: Pace,
    /// The latest thing in the way.
    obstacle: String,
    finished: bool,
}

impl Dispatcher {
    pub async fn deliver(&self, call: &Call, session: SessionRef, command: SessionCommand) -> Outcome {
        let now = Instant::now();
        let mut delivery = Delivery {
            dispatcher: self,
            call,
            session,
            command,
            started: now,
            progress: now,
            looked: now,
            sent: None,
            silent: None,
            answers: FuturesUnordered::new(),
            declines: Declines::default(),
            pace: Pace::EAGER,
            obstacle: "the session's worker does not answer".into(),
            finished: false,
        };
        loop {
            if let ControlFlow::Break(outcome) = delivery.step().await {
                return outcome;
            }
        }
    }
}

impl Delivery<'_> {
    async fn step(&mut self) -> ControlFlow<Outcome> {
        match self.look().await {
            Ok(flow) => flow?,
            Err(error) if error.code == ErrorCode::Unavailable => self.obstacle = error.message,
            Err(error) => return ControlFlow::Break(Err(error)),
        }
        if self.progress.elapsed() > PATIENCE {
            return ControlFlow::Break(Err(self.give_up()));
        }
        loop {
            tokio::select! {
                biased;
                Some((owner, answer)) = self.answers.next() => self.hear(owner, answer)?,
                () = self.pace.wait() => return ControlFlow::Continue(()),
            }
        }
    }

    async fn look(&mut self) -> Result<ControlFlow<Outcome>, Error> {
        let asked = Instant::now();
        let redis = &self.dispatcher.fleet.redis;
        let routed = redis.route(&self.call.namespace, Some(&self.session), Some(&self.call.op)).await?;
        let blind = std::mem::replace(&mut self.looked, asked).elapsed();
        let running = matches!(routed.op, OpState::Running);
        self.finished = matches!(routed.op, OpState::Done(_));
        if let Some(outcome) = settled(self.dispatcher, routed.op).await {
            return Ok(ControlFlow::Break(outcome));
        }
        if self.finished {
            self.obstacle =
                "it finished, but its reply was lost, and was too large to keep without an Idempotency-Key".into();
            return Ok(ControlFlow::Continue(()));
        }
        if !running && self.sent.is_some() && !self.call.op.has_key() && blind > Op::KEPT_WITHOUT_KEY * 3 / 4 {
            return Err(unknown("the dispatcher was cut off for longer than an outcome is kept"));
        }
        let found = routed.session.ok_or_else(|| no_such_session(&self.session))?;
        self.session = SessionRef::Id(found.id);
        if self.sent.as_ref().is_some_and(|(owner, _)| found.holder.as_ref().is_some_and(|holder| holder != owner)) {
            self.sent = None;
        }
        match &found.holder {
            Some(_) if running => self.progress = asked,
            _ if found.status.is_ended() && !self.command.outlives_session() => {
                return Err(ErrorCode::SessionEnded.because(format!("session {} has ended", found.id)));
            }
            Some(owner) => self.send(&found, owner.clone()).await?,
            None => return self.place(&found, running).await,
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn place(&mut self, found: &Found, running: bool) -> Result<ControlFlow<Outcome>, Error> {
        let wanted = self.wanted_worker().await?;
        let need = Need { id: found.id, status: found.status, to_run: self.command.resumes(), worker: wanted.as_ref() };
        match self.dispatcher.adopt(need, &mut self.declines).await? {
            // What the last holder began, or might yet have begun, shows only now that it is fenced out.
            Adoption::By(_) if running || self.sent.is_some() => self.pace = Pace::EAGER,
            Adoption::By(owner) => self.send(found, owner).await?,
            Adoption::Unsettled => {}
            Adoption::Refused(error) if running || self.sent.is_some() => self.obstacle = error.message,
            Adoption::Refused(error) => return Ok(ControlFlow::Break(Err(error))),
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Moving a session that is not running starts it on the worker that the move names.
    async fn wanted_worker(&mut self) -> Result<Option<WorkerId>, Error> {
        let SessionCommand::Move(drover_schemas::MoveSession { worker_id: Some(worker) }) = &self.command else {
            return Ok(None);
        };
        match self.dispatcher.fleet.redis.workers(Some(worker)).await?.pop() {
            Some(worker) => Ok(Some(worker.id)),
            None => Err(ErrorCode::NotFound.because(format!("there is no worker `{worker}`"))),
        }
    }

    async fn send(&mut self, found: &Found, owner: Owner) -> Result<(), Error> {
        let fleet = &self.dispatcher.fleet;
        let now = Instant::now();
        match &self.silent {
            Some((silent, since)) if *silent == owner && (since.elapsed() < SILENCE || !fleet.bus.is_connected()) => {}
            Some((silent, _)) if *silent == owner => fleet.redis.evict(found.id, &owner).await?,
            _ => self.silent = Some((owner.clone(), now)),
        }
        if self.sent.as_ref().is_some_and(|(_, at)| at.elapsed() < RESEND) {
            return Ok(());
        }
        let waited_ms = self.started.elapsed().as_millis() as u64;
        if self.sent.is_none() && self.command.timeout_ms().is_some_and(|timeout| waited_ms >= timeout) {
            return Err(Error::expired_in_queue());
        }
        if !fleet.bus.is_connected() {
            return Err(ErrorCode::Unavailable.because("NATS is unavailable"));
        }
        let (call, command) = (self.call.clone(), Box::new(self.command.clone()));
        let frame =
            fleet.bus.frame(&Request::Run { call, session: found.id, token: owner.token, waited_ms, command }).await?;
        self.sent = Some((owner.clone(), now));
        self.pace = Pace::CALM;
        self.answers.push(async move { (owner.clone(), fleet.bus.send(&owner.worker, frame).await) }.boxed());
        Ok(())
    }

    fn hear(&mut self, from: Owner, answer: Result<Answer, Unanswered>) -> ControlFlow<Outcome> {
        if answer.is_ok() {
            self.silent = None;
        }
        let from_latest = self.sent.as_ref().is_some_and(|(owner, _)| *owner == from);
        match answer {
            Ok(Answer::Done(outcome)) => return ControlFlow::Break(outcome),
            Ok(Answer::Pending) => self.progress = Instant::now(),
            Ok(answer) => {
                if let Answer::Declined(reason) = answer {
                    self.declines.add(from.worker, reason);
                }
                self.sent.take_if(|_| from_latest);
                self.pace = Pace::EAGER;
            }
            // That copy reached nobody. An earlier one may have.
            Err(Unanswered::NoResponders) if from_latest && self.answers.is_empty() => {
                self.sent = None;
                self.pace = Pace::CALM;
            }
            Err(error) => self.obstacle = error.to_string(),
        }
        ControlFlow::Continue(())
    }

    fn give_up(&self) -> Error {
        if self.finished || self.sent.is_some() {
            unknown(&self.obstacle)
        } else {
            ErrorCode::Unavailable.because(format!("the command was not run: {}", self.obstacle))
        }
    }
}
