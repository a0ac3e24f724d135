//! What Redis knows of a command: that it began, and how it came out.

use std::time::Duration;

use drover_schemas::{Namespace, RunId};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{Fenced, Lease, Redis, script};
use crate::keyring::Keyring;

/// The identity of a command that changes something.
///
/// It makes a command safe to deliver twice. With an `Idempotency-Key` it is shared by all requests with that key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Op {
    pub request: Uuid,
    pub(crate) key: String,
    /// Tells a retry from another command with the same key.
    print: String,
    /// Milliseconds for which the outcome is kept.
    keep: u64,
    /// For a step of a job: the job's key, and the attempt that must still be running for the step to begin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    job: Option<Box<(String, RunId)>>,
}

#[derive(Debug)]
pub enum OpState {
    /// It has not begun, or may begin again.
    New,
    Running,
    /// With its stored outcome.
    Done(Vec<u8>),
    /// It began under a lease that has since been lost.
    Unknown,
    /// Its key was used for another command, or it is a step of a job that no longer wants it.
    Mismatch,
}

impl Op {
    pub const KEPT_WITH_KEY: Duration = Duration::from_hours(24);
    /// Only the dispatcher that is waiting can ask for it, and that asks several times a second.
    pub const KEPT_WITHOUT_KEY: Duration = Duration::from_secs(60);

    pub fn unkeyed(request: Uuid) -> Self {
        let keep = Self::KEPT_WITHOUT_KEY.as_millis() as u64;
        Self { request, key: format!("drover:op:{request}"), print: String::new(), keep, job: None }
    }

    /// `command` is the canonical text of all that the request asks for.
    pub fn keyed(request: Uuid, namespace: &Namespace, key: &[u8], command: &[u8]) -> Self {
        // Salted with the key, which is not stored, so that the print cannot be used to test guesses at typed text.
        let print = hex::encode(digest(&SHA256, &[&key.len().to_le_bytes(), key, command].concat()));
        let key = format!("drover:op:{namespace}:{}", hex::encode(digest(&SHA256, key)));
        Self { request, key, print, keep: Self::KEPT_WITH_KEY.as_millis() as u64, job: None }
    }

    /// A step of a job's attempt, which any dispatcher may take up. What is known of it is deleted when the attempt ends.
    pub(super) fn of_job(job: &str, run: &RunId, step: &str) -> Self {
        let (key, keep) = (format!("drover:op:{}:{step}", run.0), 30 * Self::KEPT_WITH_KEY.as_millis() as u64);
        Self { request: Uuid::now_v7(), key, print: step.into(), keep, job: Some(Box::new((job.into(), run.clone()))) }
    }

    pub fn is_of_job(&self) -> bool {
        self.job.is_some()
    }

    /// A further command that the same request gives rise to.
    pub fn then(&self, step: &str) -> Self {
        let keep = self.keep.min(Self::KEPT_WITH_KEY.as_millis() as u64);
        Self { request: Uuid::now_v7(), key: format!("{}:{step}", self.key), keep, ..self.clone() }
    }

    pub fn has_key(&self) -> bool {
        !self.print.is_empty()
    }

    pub(crate) fn seal(&self, keyring: &Keyring, outcome: &[u8]) -> Vec<u8> {
        keyring.seal(self.key.as_bytes(), outcome)
    }
}

impl Redis {
    /// Records the intent to run `op`. False if something is known of it already, and it must not run.
    ///
    /// One that `acts` on the world is never begun again, whatever becomes of this lease.
    pub async fn begin(&self, lease: &Lease, op: &Op, acts: bool) -> Result<bool, Fenced> {
        let keep = op.keep.max(Op::KEPT_WITH_KEY.as_millis() as u64);
        let args = lease.args(json!({"op": op, "acts": acts, "keep": keep}));
        self.run_fenced(script!("begin"), &args, &[]).await
    }

    /// Stores the outcome of a command that belongs to no one session, unless something is known of its key already.
    pub async fn conclude(&self, op: &Op, outcome: &[u8]) -> Result<(), super::RedisError> {
        self.run(script!("conclude"), &json!({"op": op}), &[&op.seal(&self.keyring, outcome)]).await
    }

    /// Withdraws the intent of a command that did nothing.
    pub async fn forget(&self, lease: &Lease, op: &Op) {
        self.run_until_answered(script!("forget"), &lease.args(json!({"op": op})), &[]).await
    }
}
