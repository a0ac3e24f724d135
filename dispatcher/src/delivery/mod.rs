//! Getting a command to the holder of its session's lease, and its outcome back, whatever dies meanwhile.
//!
//! Redis says who holds the lease, and whether the command began or finished. It is sent again only if it has not
//! begun; the worker's intent record makes that safe.

mod pursuit;

use std::{ops::ControlFlow, time::Duration};

use drover_schemas::{Error, ErrorCode, SessionCommand, SessionRef, WorkerId};
use drover_store::{
    bus::{Answer, Call, Request, Unanswered},
    outcome::{self, Outcome},
    redis::{Found, Op, OpState, Owner},
};
pub use pursuit::{Errand, PATIENCE, Pace, Pursuit, pursue};
use tokio::time::Instant;

use crate::{
    Dispatcher,
    handler::no_such_session,
    placement::{Adoption, Declines, Need},
};

/// How long a lease holder may answer nothing before it is asked, through Redis, to give the session up.
const SILENCE: Duration = Duration::from_secs(10);
const RESEND: Duration = Duration::from_secs(2);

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
    /// When the last look at Redis that was answered began.
    looked: Instant,
    /// Who may have the command, and when it was last sent there.
    sent: Option<(Owner, Instant)>,
    /// Who has held the lease without a word, and since when.
    silent: Option<(Owner, Instant)>,
    declines: Declines,
    finished: bool,
}

impl Dispatcher {
    pub async fn deliver(&self, call: &Call, session: SessionRef, command: SessionCommand) -> Outcome {
        let now = Instant::now();
        let delivery = Delivery {
            dispatcher: self,
            call,
            session,
            command,
            started: now,
            looked: now,
            sent: None,
            silent: None,
            declines: Declines::default(),
            finished: false,
        };
        pursue(&self.fleet.bus, delivery, "the session's worker does not answer").await
    }
}

impl Errand for Delivery<'_> {
    type To = Owner;

    async fn look(&mut self, pursuit: &mut Pursuit<'_, Owner>) -> Result<ControlFlow<Outcome>, Error> {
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
            pursuit.obstacle =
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
            Some(_) if running => pursuit.progress = asked,
            _ if found.status.is_ended() && !self.command.outlives_session() => {
                return Err(ErrorCode::SessionEnded.because(format!("session {} has ended", found.id)));
            }
            Some(owner) => self.send(pursuit, &found, owner.clone()).await?,
            None => return Box::pin(self.place(pursuit, &found, running)).await,
        }
        Ok(ControlFlow::Continue(()))
    }

    fn hear(&mut self, pursuit: &mut Pursuit<'_, Owner>, from: Owner, answer: Result<Answer, Unanswered>) {
        if answer.is_ok() {
            self.silent = None;
        }
        let from_latest = self.sent.as_ref().is_some_and(|(owner, _)| *owner == from);
        match answer {
            Ok(Answer::Pending) => {}
            Ok(answer) => {
                if let Answer::Declined(reason) = answer {
                    self.declines.add(from.worker, reason);
                }
                self.sent.take_if(|_| from_latest);
                pursuit.pace = Pace::EAGER;
            }
            // That copy reached nobody. An earlier one may have.
            Err(Unanswered::NoResponders) if from_latest && !pursuit.is_awaiting() => {
                self.sent = None;
                pursuit.pace = Pace::CALM;
            }
            Err(error) => pursuit.obstacle = error.to_string(),
        }
    }

    fn give_up(&self, obstacle: &str) -> Error {
        if self.finished || self.sent.is_some() {
            unknown(obstacle)
        } else {
            ErrorCode::Unavailable.because(format!("the command was not run: {obstacle}"))
        }
    }
}

impl Delivery<'_> {
    async fn place(
        &mut self,
        pursuit: &mut Pursuit<'_, Owner>,
        found: &Found,
        running: bool,
    ) -> Result<ControlFlow<Outcome>, Error> {
        let wanted = self.wanted_worker().await?;
        let need = Need { id: found.id, status: found.status, to_run: self.command.resumes(), worker: wanted.as_ref() };
        match self.dispatcher.adopt(need, &mut self.declines).await? {
            // What the last holder began, or might yet have begun, shows only now that it is fenced out.
            Adoption::By(_) if running || self.sent.is_some() => pursuit.pace = Pace::EAGER,
            Adoption::By(owner) => self.send(pursuit, found, owner).await?,
            Adoption::Unsettled => {}
            Adoption::Refused(error) if running || self.sent.is_some() => pursuit.obstacle = error.message,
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

    async fn send(&mut self, pursuit: &mut Pursuit<'_, Owner>, found: &Found, owner: Owner) -> Result<(), Error> {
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
        pursuit.send(owner.worker.clone(), owner, frame);
        Ok(())
    }
}
