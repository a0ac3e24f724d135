//! Filing, reading and cancelling jobs.

use std::{collections::HashMap, str::FromStr};

use chrono::DateTime;
use drover_schemas::{
    Concurrency, Error, ErrorCode, JobId, JobStatus, Namespace, RunId, SubmitJob, WebhookState, WebhookStatus,
};
use redis::Script;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Op, Redis, script, sessions::naming};
use crate::{
    events::Stowed,
    job::{About, JobRecord, Progress},
    unreadable,
};

/// The fields of a job's hash.
pub(super) type Hash = HashMap<String, Vec<u8>>;

pub(super) fn job_key(namespace: &Namespace, id: &JobId) -> String {
    format!("drover:job:{namespace}:{id}")
}

/// A name for a client's text that is safe in a key, and does not give it away.
pub fn fingerprint(namespace: &Namespace, text: &str) -> String {
    hex::encode(&digest(&SHA256, format!("{namespace}:{text}").as_bytes()).as_ref()[..16])
}

/// A job that is sealed, and ready to be filed as often as need be.
pub struct Filing {
    key: String,
    args: Value,
    sealed: [Vec<u8>; 2],
}

impl Filing {
    /// What a script's word for not filing it means.
    fn refusal(&self, word: &str) -> Error {
        let (target, most) = (&self.args["target"], &self.args["most"]);
        let session = target["id"].as_str().or(target["name"].as_str()).unwrap_or_default();
        match word {
            "full" => ErrorCode::Busy
                .because(format!("the namespace is at its limit of {most} queued jobs (--max-queued-jobs)")),
            "session ended" => ErrorCode::SessionEnded.because(format!("session {session} has ended")),
            _ => ErrorCode::NotFound.because(format!("there is no session `{session}`")),
        }
    }
}

/// Whose a new job is.
pub struct NewJob {
    pub namespace: Namespace,
    pub id: JobId,
    pub about: About,
}

impl Redis {
    /// `spec` is `job` as it is to be stored.
    pub fn filing(&self, new: &NewJob, job: &SubmitJob, spec: &Stowed, most_queued: u64) -> Result<Filing, Error> {
        let mut args = json!({"most": most_queued});
        if let Some(target) = job.target()? {
            args["target"] = naming(&new.namespace, Some(&target));
        }
        if let Some(time) = job.expires_at {
            args["expires"] = time.timestamp_millis().to_string().into();
        }
        if let Some(Concurrency { key, limit }) = &job.concurrency {
            (args["gate"], args["limit"]) = (fingerprint(&new.namespace, key).into(), json!(limit));
        }
        Ok(self.seal_filing(new, args, "spec", spec))
    }

    /// For a job that cannot run, and is to be recorded as failed.
    pub fn failed_filing(&self, new: &NewJob, error: Error) -> Filing {
        let progress = Progress { error: Some(error.into()), ..Progress::default() };
        self.seal_filing(new, json!({"refused": true}), "progress", &progress)
    }

    fn seal_filing(&self, new: &NewJob, mut args: Value, field: &str, body: &impl serde::Serialize) -> Filing {
        let key = job_key(&new.namespace, &new.id);
        (args["job"], args["ns"], args["id"]) = (json!(key), json!(new.namespace), json!(new.id));
        args["uid"] = json!(Uuid::now_v7());
        let sealed = [self.seal(&format!("{key}/about"), &new.about), self.seal(&format!("{key}/{field}"), body)];
        Filing { key, args, sealed }
    }

    /// Files a job, or gives the one that has its id. `op` is given if the request has an idempotency key.
    pub async fn file_job(&self, filing: &Filing, op: Option<&Op>) -> Result<JobRecord, Error> {
        let (script, [about, body]) = (script!("jobs/queue", "jobs/filing", "jobs/submit"), &filing.sealed);
        let filed = self.command(script, &filing.key, op, filing.args.clone(), &[about, body]).await?;
        filed.map_err(|word| filing.refusal(&word))
    }

    /// Files jobs in their order, in one step, and says of each why it was not filed. Waits for as long as Redis is away.
    pub async fn file_jobs(&self, filings: &[Filing]) -> Vec<Option<Error>> {
        let args = json!({"jobs": Vec::from_iter(filings.iter().map(|filing| &filing.args))});
        let sealed = Vec::from_iter(filings.iter().flat_map(|filing| &filing.sealed).map(Vec::as_slice));
        let script = script!("jobs/queue", "jobs/filing", "jobs/intake");
        let words: Vec<String> = self.run_until_answered(script, &args, &sealed).await;
        filings.iter().zip(words).map(|(filing, word)| (word != "ok").then(|| filing.refusal(&word))).collect()
    }

    pub async fn cancel_job(&self, namespace: &Namespace, id: &JobId, op: Option<&Op>) -> Result<JobRecord, Error> {
        let script = script!("jobs/queue", "jobs/cancel");
        self.command(script, &job_key(namespace, id), op, json!({}), &[]).await?.map_err(|_| no_such_job(id))
    }

    pub async fn redeliver_job(&self, namespace: &Namespace, id: &JobId, op: Option<&Op>) -> Result<JobRecord, Error> {
        let script = script!("jobs/queue", "jobs/redeliver");
        self.command(script, &job_key(namespace, id), op, json!({}), &[]).await?.map_err(|word| match &*word {
            "not ended" => Error::invalid(format!("job `{id}` has not ended, so there is nothing to deliver yet")),
            _ => no_such_job(id),
        })
    }

    /// The job, or the word with which the script refused.
    async fn command(
        &self,
        script: &Script,
        job: &str,
        op: Option<&Op>,
        mut args: Value,
        bytes: &[&[u8]],
    ) -> Result<Result<JobRecord, String>, Error> {
        (args["job"], args["op"]) = (job.into(), json!(op));
        let (word, hash): (String, Hash) = self.run(script, &args, bytes).await?;
        match &*word {
            "mismatch" => Err(Error::idempotency_mismatch()),
            "ok" if hash.is_empty() => Err(ErrorCode::NotFound.because("the job's retention time is over")),
            "ok" => self.open_job(&hash).map(Ok),
            _ => Ok(Err(word)),
        }
    }

    pub async fn job(&self, namespace: &Namespace, id: &JobId) -> Result<JobRecord, Error> {
        self.job_at(&job_key(namespace, id)).await?.ok_or_else(|| no_such_job(id))
    }

    /// The job that an entry of the outbox names.
    pub async fn job_at(&self, key: &str) -> Result<Option<JobRecord>, Error> {
        let hash: Hash = self.query(redis::cmd("HGETALL").arg(key)).await?;
        (!hash.is_empty()).then(|| self.open_job(&hash)).transpose()
    }

    /// How many jobs have one of `statuses`, and the newest `limit` of those before `after`, each with its `seq`.
    pub async fn list_jobs(
        &self,
        namespace: &Namespace,
        statuses: &[JobStatus],
        after: Option<u64>,
        limit: usize,
    ) -> Result<(u64, Vec<(u64, Result<JobRecord, Error>)>), Error> {
        let args =
            json!({"ns": namespace, "statuses": statuses, "after": after.map(|seq| seq.to_string()), "limit": limit});
        let (total, hashes): (u64, Vec<Hash>) = self.run(script!("jobs/queue", "jobs/list"), &args, &[]).await?;
        Ok((total, hashes.iter().map(|hash| (plain(hash, "seq").unwrap_or(0), self.open_job(hash))).collect()))
    }

    pub(super) fn open_job(&self, hash: &Hash) -> Result<JobRecord, Error> {
        let time = |name| plain(hash, name).and_then(DateTime::from_timestamp_millis);
        let missing = || unreadable("the job", "a field is missing");
        let (namespace, id) = plain(hash, "ns").zip(plain(hash, "id")).ok_or_else(missing)?;
        let key = job_key(&namespace, &id);
        Ok(JobRecord {
            uid: plain(hash, "uid").ok_or_else(missing)?,
            seq: plain(hash, "seq").ok_or_else(missing)?,
            status: plain(hash, "status").ok_or_else(missing)?,
            attempts: plain(hash, "attempts").unwrap_or(0),
            target: plain(hash, "session"),
            own: plain(hash, "own"),
            run: plain(hash, "run").map(RunId).zip(time("started")),
            created_at: time("created").ok_or_else(missing)?,
            ended_at: time("ended"),
            expires_at: time("expires"),
            expired: hash.contains_key("expired"),
            delivery: WebhookState {
                status: plain(hash, "hook").unwrap_or(WebhookStatus::Pending),
                attempts: plain(hash, "hookTries").unwrap_or(0),
                last_error: plain(hash, "hookError"),
            },
            about: self.open_field(&key, hash, "about")?.unwrap_or_default(),
            progress: self.open_field(&key, hash, "progress")?.unwrap_or_default(),
            namespace,
            id,
        })
    }

    pub(super) fn open_field<T: serde::de::DeserializeOwned>(
        &self,
        key: &str,
        hash: &Hash,
        field: &str,
    ) -> Result<Option<T>, Error> {
        hash.get(field).map(|sealed| self.open("the job", &format!("{key}/{field}"), sealed)).transpose()
    }
}

fn plain<T: FromStr>(hash: &Hash, name: &str) -> Option<T> {
    std::str::from_utf8(hash.get(name)?).ok()?.parse().ok()
}

fn no_such_job(id: &JobId) -> Error {
    ErrorCode::NotFound.because(format!("there is no job `{id}`"))
}
