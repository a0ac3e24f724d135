//! Creating a session on a worker with room, or finding the one that has the name.

use std::{pin::pin, time::Duration};

use drover_schemas::{CreateSession, Error, ErrorCode, SessionCommand, SessionId, SessionRef, WorkerId};
use drover_store::{
    bus::{Answer, Call, Request, Unanswered},
    outcome::Outcome,
    redis::OpState,
};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::Instant;

use crate::{
    Dispatcher,
    delivery::{PATIENCE, Pace, settled},
    placement::Declines,
};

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

impl Dispatcher {
    /// The id is chosen here, so however many workers are asked, at most one session comes of it.
    pub async fn create(&self, call: &Call, body: CreateSession) -> Outcome {
        let request = Request::Create { call: call.clone(), id: SessionId::generate(), body: Box::new(body.clone()) };
        let (started, mut pace, mut declines) = (Instant::now(), Pace::EAGER, Declines::default());
        loop {
            let obstacle = match self.try_create(call, &body, &request, &mut declines).await {
                Ok(Some(outcome)) => return outcome,
                Ok(None) => ErrorCode::Unavailable.because("no worker answers"),
                Err(error) if error.code == ErrorCode::Unavailable => error,
                Err(error) => return Err(error),
            };
            if started.elapsed() > PATIENCE {
                return Err(obstacle);
            }
            pace.wait().await;
        }
    }

    /// `None` if things have changed, and are worth another look.
    async fn try_create(
        &self,
        call: &Call,
        body: &CreateSession,
        request: &Request,
        declines: &mut Declines,
    ) -> Result<Option<Outcome>, Error> {
        let redis = &self.fleet.redis;
        let name = body.name.clone().map(SessionRef::Name);
        let routed = redis.route(&call.namespace, name.as_ref(), Some(&call.op)).await?;
        if let Some(outcome) = settled(self, routed.op).await {
            return Ok(Some(outcome));
        }
        if let Some(found) = routed.session {
            if call.op.is_of_job() {
                return Err(Error::invalid(
                    "session.name: it is in use; to run a job in that session, give `sessionId`",
                ));
            }
            if body.browser.is_some() || body.shell.is_some() {
                check_same_kind(body, &self.record(&call.namespace, &SessionRef::Id(found.id)).await?)?;
            }
            let update = SessionCommand::Update(body.clone().into_update());
            return Ok(match self.deliver(call, SessionRef::Id(found.id), update).await {
                Err(error) if error.code == ErrorCode::SessionEnded => None,
                outcome => Some(outcome),
            });
        }
        if let Some(limit) = self.fleet.limits.max_running
            && redis.running(&call.namespace).await? >= limit
        {
            return Err(Error::concurrency_limit(limit));
        }
        let mut silence = false;
        for worker in redis.place(None, true).await? {
            if declines.has(&worker) {
                continue;
            }
            match self.ask_to_create(call, &worker, request).await? {
                Some(Answer::Done(outcome)) => return Ok(Some(outcome)),
                Some(Answer::Declined(reason)) => declines.add(worker, reason),
                Some(_) => return Ok(None),
                None => silence = true,
            }
        }
        Ok((!silence).then(|| Err(declines.refusal())))
    }

    /// A browser can take long to start, so this waits for as long as the worker says that it is at it.
    async fn ask_to_create(&self, call: &Call, worker: &WorkerId, request: &Request) -> Result<Option<Answer>, Error> {
        const INQUIRY: Duration = Duration::from_secs(1);
        let (bus, frame) = (&self.fleet.bus, self.fleet.bus.frame(request).await?);
        let mut answers = FuturesUnordered::from_iter([bus.send(worker, frame.clone())]);
        let mut unanswered = 0;
        let mut inquiry = pin!(tokio::time::sleep(INQUIRY));
        while unanswered < 3 {
            tokio::select! {
                Some(answer) = answers.next() => match answer {
                    Ok(Answer::Pending) => unanswered = 0,
                    Ok(answer) => return Ok(Some(answer)),
                    Err(Unanswered::NoResponders | Unanswered::Lost(_)) => break,
                },
                () = &mut inquiry => {
                    if !matches!(self.fleet.redis.route(&call.namespace, None, Some(&call.op)).await?.op, OpState::New) {
                        return Ok(Some(Answer::Reroute));
                    }
                    answers.push(bus.send(worker, frame.clone()));
                    unanswered += 1;
                    inquiry.as_mut().reset(Instant::now() + INQUIRY);
                }
            }
        }
        Ok(None)
    }
}
