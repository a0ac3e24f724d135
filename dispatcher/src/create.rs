//! Creating a session on a worker with room, or finding the one that has the name.

use std::{collections::VecDeque, ops::ControlFlow, time::Duration};

use drover_schemas::{CreateSession, Error, ErrorCode, SessionCommand, SessionId, SessionRef, WorkerId};
use drover_store::{
    bus::{Answer, Call, Frame, Request, Unanswered},
    outcome::Outcome,
    redis::OpState,
};
use tokio::time::Instant;

use crate::{
    Dispatcher,
    delivery::{Errand, Pace, Pursuit, pursue, settled},
    placement::Declines,
};

/// A browser can take long to start, so a worker is asked this often whether it is still at it.
const INQUIRY: Duration = Duration::from_secs(1);
/// A worker that leaves this many copies in a row unanswered is passed over.
const MOST_UNANSWERED: u32 = 3;

/// What a session was made with cannot be changed by a create that finds it.
fn check_same_kind(body: &CreateSession, record: &drover_store::record::Record) -> Result<(), Error> {
    let shell = record.shell.as_ref();
    let differences = [
        ("browser", body.browser.is_some() && body.has_browser() != record.browser),
        ("shell", body.shell.is_some_and(|wanted| wanted != shell.is_some())),
        ("env", body.env.as_ref().zip(shell).is_some_and(|(env, shell)| *env != shell.env)),
        ("setup", body.setup.as_ref().zip(shell).is_some_and(|(setup, shell)| *setup != shell.setup)),
    ];
    match differences.into_iter().find(|(_, differs)| *differs) {
        Some((name, _)) => {
            Err(Error::invalid(format!("{name}: the session that has this name was created with another")))
        }
        None => Ok(()),
    }
}

struct Creation<'a> {
    dispatcher: &'a Dispatcher,
    call: &'a Call,
    body: CreateSession,
    frame: Frame,
    asked: Option<Asked>,
    /// Whom to ask after that, best first.
    candidates: VecDeque<WorkerId>,
    declines: Declines,
    /// Those that did not answer. They are asked again once nobody else is left.
    silent: Vec<WorkerId>,
    /// How soon to look again after a setback.
    retry: Pace,
}

struct Asked {
    worker: WorkerId,
    at: Instant,
    unanswered: u32,
}

impl Dispatcher {
    /// The id is chosen here, so however many workers are asked, at most one session comes of it.
    pub async fn create(&self, call: &Call, body: CreateSession) -> Outcome {
        let request = Request::Create { call: call.clone(), id: SessionId::generate(), body: Box::new(body.clone()) };
        let creation = Creation {
            dispatcher: self,
            call,
            body,
            frame: self.fleet.bus.frame(&request).await?,
            asked: None,
            candidates: VecDeque::new(),
            declines: Declines::default(),
            silent: Vec::new(),
            retry: Pace::EAGER,
        };
        // Boxed, so that the future of every other command need not be as large as this one.
        Box::pin(pursue(&self.fleet.bus, creation, "no worker answers")).await
    }
}

impl Errand for Creation<'_> {
    type To = WorkerId;

    async fn look(&mut self, pursuit: &mut Pursuit<'_, WorkerId>) -> Result<ControlFlow<Outcome>, Error> {
        let (fleet, call) = (&self.dispatcher.fleet, self.call);
        let name = self.body.name.clone().map(SessionRef::Name);
        let routed = fleet.redis.route(&call.namespace, name.as_ref(), Some(&call.op)).await?;
        let is_new = matches!(routed.op, OpState::New);
        if let Some(outcome) = settled(self.dispatcher, routed.op).await {
            return Ok(ControlFlow::Break(outcome));
        }
        match self.asked.take() {
            Some(asked) if asked.at.elapsed() < INQUIRY => self.asked = Some(asked),
            Some(asked) if asked.unanswered >= MOST_UNANSWERED => self.silent.push(asked.worker),
            Some(asked) if is_new => self.ask(pursuit, asked.worker, asked.unanswered),
            _ => {}
        }
        if self.asked.is_some() {
            return Ok(ControlFlow::Continue(()));
        }
        if let Some(found) = routed.session {
            return self.update(found.id).await;
        }
        if let Some(limit) = fleet.limits.max_running
            && fleet.redis.running(&call.namespace).await? >= limit
        {
            return Err(Error::concurrency_limit(limit));
        }
        self.candidates = self.dispatcher.candidates(true, &self.declines).await?.into();
        self.candidates.retain(|worker| !self.silent.contains(worker));
        if self.candidates.is_empty() && std::mem::take(&mut self.silent).is_empty() {
            return Ok(ControlFlow::Break(Err(self.declines.refusal())));
        }
        self.ask_next(pursuit);
        Ok(ControlFlow::Continue(()))
    }

    fn hear(&mut self, pursuit: &mut Pursuit<'_, WorkerId>, from: WorkerId, answer: Result<Answer, Unanswered>) {
        let Some(asked) = self.asked.as_mut().filter(|asked| asked.worker == from) else { return };
        match answer {
            Ok(Answer::Pending) => return asked.unanswered = 0,
            Ok(Answer::Declined(reason)) => self.declines.add(from, reason),
            // Things have changed, and are worth another look.
            Ok(_) => self.candidates.clear(),
            Err(_) => self.silent.push(from),
        }
        self.ask_next(pursuit);
    }

    fn give_up(&self, obstacle: &str) -> Error {
        ErrorCode::Unavailable.because(obstacle)
    }
}

impl Creation<'_> {
    fn ask(&mut self, pursuit: &mut Pursuit<'_, WorkerId>, worker: WorkerId, unanswered: u32) {
        pursuit.send(worker.clone(), worker.clone(), self.frame.clone());
        self.asked = Some(Asked { worker, at: Instant::now(), unanswered: unanswered + 1 });
    }

    fn ask_next(&mut self, pursuit: &mut Pursuit<'_, WorkerId>) {
        match self.candidates.pop_front() {
            Some(worker) => self.ask(pursuit, worker, 0),
            None => (self.asked, pursuit.pace, self.retry) = (None, self.retry, self.retry.slower()),
        }
    }

    /// Applies the create to the session that has its name, unless that ends first.
    async fn update(&self, id: SessionId) -> Result<ControlFlow<Outcome>, Error> {
        let (body, session) = (&self.body, SessionRef::Id(id));
        if self.call.op.is_of_job() {
            return Err(Error::invalid("session.name: it is in use; to run a job in that session, give `sessionId`"));
        }
        if body.browser.is_some() || body.shell.is_some() {
            check_same_kind(body, &self.dispatcher.record(&self.call.namespace, &session).await?)?;
        }
        Ok(
            match self.dispatcher.deliver(self.call, session, SessionCommand::Update(body.clone().into_update())).await
            {
                Err(error) if error.code == ErrorCode::SessionEnded => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome),
            },
        )
    }
}
