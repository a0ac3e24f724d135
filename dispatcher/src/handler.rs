//! The one handler behind every door.

use std::time::Duration;

use drover_schemas::{
    Command, EndReason, Error, ErrorCode, ErrorReply, Namespace, Route, Session, SessionCommand, SessionRef, Status,
    WorkerId, Workers,
};
use drover_store::{
    bus::{Answer, Call, Request},
    outcome::{Outcome, reply},
    record::Record,
    redis::Op,
};
use serde_json::Value;

use uuid::Uuid;

use crate::Dispatcher;

/// A request as a door received it.
pub struct Incoming<'a> {
    pub request: Uuid,
    pub namespace: Namespace,
    pub route: &'static Route,
    /// The text in the place of the route's `{id}`.
    pub id: &'a str,
    pub body: Value,
    pub idempotency_key: Option<&'a [u8]>,
}

/// The JSON of a failure.
pub fn failure(error: Error, request: Uuid) -> Vec<u8> {
    drover_store::json(&ErrorReply { error: Error { request_id: Some(request.to_string()), ..error } })
}

pub fn no_such_session(session: &SessionRef) -> Error {
    ErrorCode::NotFound.because(format!("there is no session `{session}`"))
}

impl Incoming<'_> {
    pub fn op(&self) -> Result<Op, Error> {
        let Some(key) = self.idempotency_key.filter(|_| !self.route.reads_only()) else {
            return Ok(Op::unkeyed(self.request));
        };
        if !(1..=255).contains(&key.len()) {
            return Err(Error::invalid("Idempotency-Key: must have 1 to 255 bytes"));
        }
        let mut body = self.body.clone();
        body.sort_all_objects();
        Ok(Op::keyed(self.request, &self.namespace, key, &drover_store::json(&(self.route.subject, self.id, body))))
    }
}

impl Dispatcher {
    pub async fn handle(&self, incoming: Incoming<'_>) -> Outcome {
        self.handle_for(incoming, false).await
    }

    /// `unattended` says that nobody waits for the reply.
    pub async fn handle_for(&self, incoming: Incoming<'_>, unattended: bool) -> Outcome {
        let _permit = self.admit()?;
        let op = incoming.op()?;
        let command = incoming.route.decode(incoming.id, incoming.body, &self.fleet.limits)?;
        let span = tracing::Span::current();
        span.record("namespace", tracing::field::display(&incoming.namespace));
        if incoming.route.subject.starts_with("session.{id}") {
            span.record("session", incoming.id);
        }
        self.execute_and_tell(&Call { namespace: incoming.namespace, op }, command, unattended).await
    }

    /// A place among the commands in flight.
    pub fn admit(&self) -> Result<tokio::sync::SemaphorePermit<'_>, Error> {
        let full = "the dispatcher is at its limit of commands in flight (--max-in-flight)";
        self.in_flight.try_acquire().map_err(|_| ErrorCode::Busy.because(full))
    }

    pub async fn execute(&self, call: &Call, command: Command) -> Outcome {
        match command {
            Command::CreateSession(body) => self.create(call, body).await,
            Command::ListSessions(query) => reply(&self.list_sessions(&call.namespace, &query).await?),
            Command::GetSession(session) => reply(&self.record(&call.namespace, &session).await?.view()),
            Command::SessionUrls(session) => self.session_urls(&call.namespace, &session).await,
            Command::Session(session, SessionCommand::Fork) => {
                self.remembered(call, Box::pin(self.fork(call, session))).await
            }
            Command::Session(session, SessionCommand::Release) => self.release(call, session).await,
            Command::Session(session, command) => self.deliver(call, session, command).await,
            Command::Files(session, query) => {
                crate::files::Files { dispatcher: self, namespace: &call.namespace, session: &session }
                    .answer(query)
                    .await
            }
            Command::Bulk(bulk) => self.remembered(call, Box::pin(self.bulk(call, bulk))).await,
            Command::Computer(session, request) => self.computer(call, session, &request).await,
            Command::Context(command) => Box::pin(self.context_command(call, command)).await,
            Command::Job(command) => self.job_command(call, command).await,
            Command::ReadLog(session, query) => reply(&self.read_log(&call.namespace, session, &query).await?),
            Command::WebhookSecret => {
                let secret = patiently(|| self.fleet.redis.webhook_secret(&call.namespace)).await?;
                reply(&drover_schemas::WebhookSecret { secret })
            }
            Command::ListWorkers => {
                reply(&Workers { data: patiently(|| async { Ok(self.fleet.redis.workers(None).await?) }).await? })
            }
            Command::Drain { worker, draining } => self.remembered(call, self.drain(&worker, draining)).await,
        }
    }

    pub async fn record(&self, namespace: &Namespace, session: &SessionRef) -> Result<Record, Error> {
        patiently(|| self.fleet.redis.record(namespace, session)).await?.ok_or_else(|| no_such_session(session))
    }

    /// It works without the session's key too.
    pub async fn release(&self, call: &Call, session: SessionRef) -> Outcome {
        match self.release_by_worker(call, &session).await {
            Err(error) if error.code == ErrorCode::SnapshotUnreadable => {
                match Box::pin(self.discard(call, &session, EndReason::Released)).await? {
                    Some(outcome) => outcome,
                    None => Box::pin(self.release_by_worker(call, &session)).await,
                }
            }
            outcome => outcome,
        }
    }

    /// Releasing a session that has ended is no error.
    async fn release_by_worker(&self, call: &Call, session: &SessionRef) -> Outcome {
        match self.deliver(call, session.clone(), SessionCommand::Release).await {
            Err(error) if error.code == ErrorCode::SessionEnded => {
                reply(&self.record(&call.namespace, session).await?.view())
            }
            outcome => outcome,
        }
    }

    /// A fork is made paused. That of a running session is then started, where there is room.
    async fn fork(&self, call: &Call, session: SessionRef) -> Outcome {
        let mut copy = Call { op: call.op.then("copy"), ..call.clone() };
        // The worker's log then names the request that the client knows.
        copy.op.request = call.op.request;
        let paused = self.deliver(&copy, session.clone(), SessionCommand::Fork).await?;
        let source = self.record(&call.namespace, &session).await;
        let (Ok(fork), Ok(Status::Running)) =
            (serde_json::from_slice::<Session>(&paused), source.map(|source| source.status))
        else {
            return Ok(paused);
        };
        let start = Call { op: call.op.then("start"), ..call.clone() };
        Ok(self.deliver(&start, SessionRef::Id(fork.id), SessionCommand::Resume).await.unwrap_or(paused))
    }

    async fn drain(&self, worker: &WorkerId, draining: bool) -> Outcome {
        if self.fleet.redis.workers(Some(worker)).await?.is_empty() {
            return Err(ErrorCode::NotFound.because(format!("there is no worker `{worker}`")));
        }
        match self.fleet.bus.ask(worker, &Request::Drain(draining), Duration::from_secs(5)).await {
            Ok(Answer::Done(outcome)) => outcome,
            Ok(_) => Err(ErrorCode::Unavailable.because("the worker is stopping")),
            Err(error) => Err(ErrorCode::Unavailable.because(error.to_string())),
        }
    }
}

/// Repeats a read for a few seconds while Redis is away, so that its restart fails no request.
pub async fn patiently<T, F: Future<Output = Result<T, Error>>>(read: impl FnMut() -> F) -> Result<T, Error> {
    use backon::{ExponentialBuilder, Retryable};
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(25)).with_max_times(6).with_jitter();
    read.retry(backoff).when(|error| error.code == ErrorCode::Unavailable).await
}
