//! A dispatcher's claims on the jobs that it runs, and the write that needs one.
//!
//! A claim that runs out goes to another dispatcher, which carries on with the same attempt. Both may then be at work,
//! which is safe: each step is an [`Op`] that runs once, and only the later claim can end the attempt.

use std::time::Duration;

use drover_schemas::{Error, JobStatus, Limits, RunId, SessionId};
use serde_json::json;
use uuid::Uuid;

use super::{
    Op, Redis, RedisError,
    jobs::{Hash, job_key},
    script,
};
use crate::{
    events::Stowed,
    job::{About, JobRecord, Progress},
};

#[derive(Debug)]
pub struct Claim {
    pub job: JobRecord,
    pub run: RunId,
    /// What the job is to do, or why that cannot be known.
    pub spec: Result<Stowed, Error>,
    key: String,
    nonce: Uuid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimState {
    Lost,
    Held,
    /// Held, and the job has been cancelled.
    Cancelled,
}

/// How an attempt ends.
#[derive(Debug)]
pub struct Settlement {
    pub status: JobStatus,
    /// With `Queued`, the wait before the next attempt.
    pub delay: Duration,
    pub attempts: u32,
    pub progress: Progress,
    /// It rests on the batch's not having begun.
    pub unbegun: bool,
    /// The attempt's own session, which has ended.
    pub released: Option<SessionId>,
}

#[derive(Clone, Copy, Debug)]
pub enum Settled {
    /// By this claim or by a later one.
    Done,
    /// Nothing was written: the batch has begun after all.
    Begun,
    /// Nothing was written: this session has to be released first.
    Owns(SessionId),
}

impl Claim {
    pub fn create_op(&self) -> Op {
        Op::of_job(&self.key, &self.run, "create")
    }

    pub fn batch_op(&self) -> Op {
        Op::of_job(&self.key, &self.run, "batch")
    }
}

impl Redis {
    /// Up to `most` jobs to run, and whether to ask again at once. Jobs leave `headroom` percent of the capacity free.
    pub async fn claim_jobs(
        &self,
        most: usize,
        ttl: Duration,
        headroom: u8,
        limits: &Limits,
    ) -> Result<(Vec<Claim>, bool), RedisError> {
        let nonce = Uuid::new_v4();
        let args = json!({
            "most": most,
            "nonce": nonce,
            "ttl": ttl.as_millis() as u64,
            "headroom": headroom,
            "limit": limits.max_running,
            "retention": u64::from(limits.ended_retention) * 1000,
        });
        let (hashes, more): (Vec<Hash>, bool) = self.run(script!("jobs/queue", "jobs/claim"), &args, &[]).await?;
        Ok((hashes.into_iter().filter_map(|hash| self.open_claim(hash, nonce)).collect(), more))
    }

    /// A job that cannot be read is claimed all the same, so that it fails and does not hold its place for ever.
    fn open_claim(&self, mut hash: Hash, nonce: Uuid) -> Option<Claim> {
        let (job, fault) = match self.open_job(&hash) {
            Ok(job) => (job, None),
            Err(error) => {
                hash.retain(|name, _| !matches!(&**name, "about" | "progress"));
                (JobRecord { about: About::default(), ..self.open_job(&hash).ok()? }, Some(error))
            }
        };
        let key = job_key(&job.namespace, &job.id);
        let spec = fault.map_or_else(|| self.open_field(&key, &hash, "spec"), Err).transpose()?;
        Some(Claim { run: job.run.clone()?.0, job, spec, key, nonce })
    }

    /// With a `ttl` of zero, this gives the claims up.
    pub async fn renew_claims(&self, claims: &[&Claim], ttl: Duration) -> Result<Vec<ClaimState>, RedisError> {
        let claims: Vec<_> = claims.iter().map(|claim| (&claim.key, claim.nonce)).collect();
        let args = json!({"claims": claims, "ttl": ttl.as_millis() as u64});
        let answers: Vec<u32> = self.run(script!("jobs/renew"), &args, &[]).await?;
        let states = [ClaimState::Lost, ClaimState::Held, ClaimState::Cancelled];
        Ok(answers.into_iter().map(|answer| states[answer.min(2) as usize]).collect())
    }

    /// Waits for as long as Redis is away.
    pub async fn settle(&self, claim: &Claim, settlement: &Settlement) -> Settled {
        let args = json!({
            "job": claim.key,
            "nonce": claim.nonce,
            "create": claim.create_op().key,
            "batch": claim.batch_op().key,
            "status": settlement.status,
            "delay": settlement.delay.as_millis() as u64,
            "attempts": settlement.attempts,
            "unbegun": settlement.unbegun,
            "released": settlement.released,
        });
        let progress = self.seal(&format!("{}/progress", claim.key), &settlement.progress);
        let answer: String = self.run_until_answered(script!("jobs/queue", "jobs/settle"), &args, &[&progress]).await;
        match answer.parse() {
            Ok(session) => Settled::Owns(session),
            Err(_) if answer == "begun" => Settled::Begun,
            Err(_) => Settled::Done,
        }
    }

    /// Whether a session that jobs resumed is running its last, and holds room that other jobs wait for.
    pub async fn should_pause(&self, session: SessionId) -> Result<bool, RedisError> {
        self.run(script!("jobs/should_pause"), &json!({"id": session}), &[]).await
    }
}
