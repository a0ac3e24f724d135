//! Running one attempt of a job: create its session, run its batch, release the session, record the outcome.
//!
//! Each step is a command whose identity derives from the attempt. So a dispatcher that takes the job over simply starts
//! from the top, and gets the stored reply of each step that has been made.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use drover_schemas::{
    Batch, Command, Error, ErrorCode, JobError, JobStatus, RunReport, SessionCommand, SessionId, SessionRef, SubmitJob,
};
use drover_store::{
    bus::Call,
    fault, parse,
    redis::{Claim, Op, OpState, Settled},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;
use uuid::Uuid;

use super::verdict::{Attempt, Retries, settlement};
use crate::{Dispatcher, delivery::settled, metrics::METRICS};

const TRY_AGAIN: Duration = Duration::from_millis(250);
/// A session that cannot be released for this long is left to expire.
const RELEASING: Duration = Duration::from_mins(10);

struct Runner<'a> {
    dispatcher: &'a Dispatcher,
    claim: &'a Claim,
}

/// Returns once the attempt has been settled.
pub async fn run(dispatcher: Arc<Dispatcher>, claim: Arc<Claim>) {
    let runner = Runner { dispatcher: &dispatcher, claim: &claim };
    while let Err(error) = runner.run().await {
        tracing::info!(%error, "a job's attempt is held up");
        tokio::time::sleep(TRY_AGAIN).await;
    }
}

fn note(status: JobStatus) {
    let status = match status {
        JobStatus::Queued | JobStatus::Running => "QUEUED",
        JobStatus::Succeeded => "SUCCEEDED",
        JobStatus::Failed => "FAILED",
        JobStatus::Cancelled => "CANCELLED",
    };
    METRICS.attempts.get_or_create(&[("status", status)]).inc();
    tracing::debug!(status, "a job's attempt ended");
}

impl Runner<'_> {
    /// Fails only if it cannot be known yet how the attempt came out.
    async fn run(&self) -> Result<(), Error> {
        let (job, redis) = (&self.claim.job, &self.dispatcher.fleet.redis);
        let (retries, attempt) = match self.spec().await {
            Ok(spec) => (Retries::of(&spec), self.attempt(spec).await?),
            Err(error) if error.retryable => return Err(error),
            Err(error) => (Retries::default(), Attempt { error: Some(error.into()), ..Attempt::default() }),
        };
        fault::step("job.ran");
        let mut own = attempt.session.filter(|_| job.target.is_none());
        let mut settlement = settlement(job, &retries, attempt);
        if let Some(session) = job.target.filter(|_| settlement.status.is_final())
            && redis.should_pause(session).await?
        {
            // If this fails, the session stays until it expires.
            let _ = self.command(Op::unkeyed(Uuid::now_v7()), session, SessionCommand::Pause).await;
        }
        loop {
            if let Some(session) = own {
                self.release(session).await;
                fault::step("job.released");
            }
            settlement.released = own;
            match redis.settle(self.claim, &settlement).await {
                Settled::Done => {
                    note(settlement.status);
                    return Ok(());
                }
                Settled::Begun => return Err(ErrorCode::Busy.because("another dispatcher's copy of its batch began")),
                Settled::Owns(session) => own = Some(session),
            }
        }
    }

    async fn spec(&self) -> Result<SubmitJob, Error> {
        let json = self.dispatcher.fleet.spills.unstow(self.claim.spec.as_ref().map_err(Clone::clone)?).await?;
        parse("the job", json.get().as_bytes())
    }

    async fn attempt(&self, spec: SubmitJob) -> Result<Attempt, Error> {
        #[derive(Deserialize)]
        struct Created {
            id: SessionId,
        }
        let (dispatcher, job) = (self.dispatcher, &self.claim.job);
        let session = match job.target {
            Some(session) => session,
            None => {
                let create = Command::CreateSession(spec.session.unwrap_or_default());
                match dispatcher.execute(&self.call(self.claim.create_op()), create).await {
                    Ok(session) => parse::<Created>("the job's session", &session)?.id,
                    Err(error) => return Ok(self.unbegun(None, error)),
                }
            }
        };
        fault::step("job.created");
        dispatcher.background.jobs_due.notify_one();
        let (op, batch) = (self.claim.batch_op(), Batch { run: Some(self.claim.run.clone()), ..spec.batch });
        let outcome = match self.command(op.clone(), session, SessionCommand::Actions(batch)).await {
            Ok(reply) => Ok(reply),
            // A delivery that gives up cannot tell whether the batch began. Redis can.
            Err(error) => match dispatcher.fleet.redis.route(&job.namespace, None, Some(&op)).await?.op {
                OpState::New | OpState::Mismatch => return Ok(self.unbegun(Some(session), error)),
                OpState::Running => return Err(error),
                known => settled(dispatcher, known).await.unwrap_or(Err(error)),
            },
        };
        let attempt = match outcome {
            Ok(reply) => self.keep(&reply).await,
            Err(error) => Err(Error { retryable: false, ..error }),
        };
        match attempt {
            Ok(attempt) => Ok(Attempt { session: Some(session), ..attempt }),
            Err(error) if error.retryable => Err(error),
            Err(error) => Ok(Attempt { session: Some(session), error: Some(error.into()), ..Attempt::default() }),
        }
    }

    /// An attempt that did nothing to any page.
    fn unbegun(&self, session: Option<SessionId>, error: Error) -> Attempt {
        let may_pass = match error.code {
            ErrorCode::OutcomeUnknown | ErrorCode::IdempotencyMismatch => true,
            ErrorCode::SessionEnded => self.claim.job.target.is_none(),
            code => code.retryable(),
        };
        let attempt = Attempt { session, unbegun: true, ..Attempt::default() };
        match may_pass {
            true => Attempt { obstacle: Some(error.message), ..attempt },
            false => Attempt { error: Some(error.into()), ..attempt },
        }
    }

    /// Reads a batch's reply, and stores the large parts of it for as long as the job is kept.
    async fn keep(&self, reply: &[u8]) -> Result<Attempt, Error> {
        #[derive(Deserialize)]
        struct Reply {
            results: Box<RawValue>,
            #[serde(default)]
            report: RunReport,
        }
        #[derive(Deserialize)]
        struct Outcome {
            ok: bool,
            #[serde(default)]
            code: String,
            #[serde(default)]
            error: String,
        }
        let (spills, life) = (&self.dispatcher.fleet.spills, self.dispatcher.job_life());
        let Reply { results, report } = parse("the batch's reply", reply)?;
        let outcomes: Vec<Outcome> = parse("the batch's results", results.get().as_bytes())?;
        let failed = outcomes.into_iter().enumerate().find(|(_, outcome)| !outcome.ok);
        let failure = failed.map(|(index, outcome)| (outcome.code, outcome.error, Some(index)));
        let failure = failure.or(report.broken_download.map(|why| ("download_failed".into(), why, None)));
        let screenshot = match report.screenshot.and_then(|png| BASE64_STANDARD.decode(png).ok()) {
            Some(png) => Some(spills.put(png.into(), life).await?),
            None => None,
        };
        let url = report.url;
        Ok(Attempt {
            error: failure.map(|(code, message, action_index)| JobError {
                code,
                message,
                action_index,
                url,
                screenshot,
            }),
            results: Some(spills.stow(results, life).await?),
            files: report.files,
            ..Attempt::default()
        })
    }

    async fn release(&self, session: SessionId) {
        let started = Instant::now();
        while let Err(error) = self.command(Op::unkeyed(Uuid::now_v7()), session, SessionCommand::Release).await {
            if !(error.retryable || error.code == ErrorCode::OutcomeUnknown) || started.elapsed() > RELEASING {
                return tracing::warn!(%session, %error, "a job's session was not released");
            }
            tokio::time::sleep(TRY_AGAIN).await;
        }
    }

    async fn command(&self, op: Op, session: SessionId, command: SessionCommand) -> drover_store::outcome::Outcome {
        self.dispatcher.execute(&self.call(op), Command::Session(SessionRef::Id(session), command)).await
    }

    fn call(&self, op: Op) -> Call {
        Call { namespace: self.claim.job.namespace.clone(), op }
    }
}
