//! Jobs: batches that are kept until they have run.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use crate::{
    Batch, Command, CreateSession, Error, ErrorCode, JobId, Limits, Position, Route, SessionCommand, SessionId,
    SessionRef, UserMetadata,
    action::{ActionCode, ActionResult},
    decode,
    event::decode_list,
};

#[derive(Clone, Debug)]
pub enum JobCommand {
    Submit(Box<SubmitJob>),
    List(ListJobs),
    Get(JobId),
    Cancel(JobId),
    Redeliver(JobId),
}

/// A batch, with where and when to run it. Its `webhook` gets the job's final event, and its `timeoutMs` is for each attempt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubmitJob {
    /// The same id again is the same job.
    pub id: Option<JobId>,
    /// The id or name of the session to run in, after the jobs that were submitted for it before.
    pub session_id: Option<String>,
    /// Without `sessionId`, the job gets a session of its own, made with these fields.
    pub session: Option<CreateSession>,
    pub user_metadata: Option<UserMetadata>,
    pub concurrency: Option<Concurrency>,
    /// No attempt starts after this.
    pub expires_at: Option<DateTime<Utc>>,
    /// 1 unless given. Each attempt starts from the first action.
    #[schemars(range(min = 1, max = 100))]
    pub max_attempts: Option<u32>,
    /// The action and error codes that are worth another attempt. Unless given, all that may pass.
    pub retry_on: Option<Vec<String>>,
    #[serde(flatten)]
    pub batch: Batch,
}

/// Of a namespace's jobs with one key, at most `limit` run at once.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Concurrency {
    #[schemars(length(min = 1, max = 256))]
    pub key: String,
    #[schemars(range(min = 1, max = 10_000))]
    pub limit: u32,
}

impl SubmitJob {
    const OWN_FIELDS: [&str; 8] =
        ["id", "sessionId", "session", "userMetadata", "concurrency", "expiresAt", "maxAttempts", "retryOn"];

    /// The batch and the session go through their own commands' decoding, so a job takes exactly what those do.
    pub(crate) fn prepare(fields: &mut Map<String, Value>, limits: &Limits) -> Result<(), Error> {
        let decode = |subject, body| {
            let (route, id) = Route::by_subject(subject, false)?;
            route.decode(id, body, limits)
        };
        let (own, batch) =
            std::mem::take(fields).into_iter().partition(|(name, _)| Self::OWN_FIELDS.contains(&&**name));
        *fields = own;
        if let Command::Session(_, SessionCommand::Actions(batch)) = decode("session.s.actions", Value::Object(batch))?
            && let Value::Object(batch) = json!(batch)
        {
            fields.extend(batch);
        }
        if let Some(session) = fields.get_mut("session").filter(|session| session.is_object()) {
            let placed = |error: Error| Error { message: format!("session: {error}"), ..error };
            if let Command::CreateSession(create) = decode("session.create", session.take()).map_err(placed)? {
                *session = json!(create);
            }
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let concurrency = self.concurrency.as_ref();
        let faults = [
            (self.session_id.is_some() && self.session.is_some(), "give `sessionId` or `session`, and not both"),
            (self.max_attempts.is_some_and(|most| !(1..=100).contains(&most)), "maxAttempts: must be from 1 to 100"),
            (
                self.retry_on.as_ref().is_some_and(|codes| !codes.is_empty()) && self.max_attempts.is_none(),
                "retryOn: give `maxAttempts` too, or the job has only one attempt",
            ),
            (
                concurrency.is_some_and(|it| !(1..=256).contains(&it.key.len())),
                "concurrency.key: must have 1 to 256 bytes",
            ),
            (
                concurrency.is_some_and(|it| !(1..=10_000).contains(&it.limit)),
                "concurrency.limit: must be from 1 to 10000",
            ),
        ];
        if let Some((_, fault)) = faults.iter().find(|(found, _)| *found) {
            return Err(Error::invalid(*fault));
        }
        for code in self.retry_on.iter().flatten() {
            if let (Err(_), Err(unknown)) =
                (decode::from_value::<ErrorCode>(json!(code)), decode::from_value::<ActionCode>(json!(code)))
            {
                return Err(Error::invalid(format!("retryOn: {unknown}")));
            }
        }
        self.target().map(drop)
    }

    /// The session that it names.
    pub fn target(&self) -> Result<Option<SessionRef>, Error> {
        let parsed = self.session_id.as_deref().map(str::parse).transpose();
        parsed.map_err(|error: Error| Error::invalid(format!("sessionId: {error}")))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: JobId,
    pub status: JobStatus,
    /// Those that have started. Waiting for room is none.
    pub attempts: u32,
    pub session_id: Option<SessionId>,
    /// Of the last attempt. In a list, results of more than 64 KiB are a `ref`.
    #[schemars(with = "Results")]
    pub results: Box<RawValue>,
    /// Why it failed.
    pub error: Option<JobError>,
    /// What the last attempt downloaded.
    pub files: Vec<JobFile>,
    /// Each change of its status, oldest first.
    pub history: Vec<JobChange>,
    pub webhook: Option<WebhookState>,
    pub user_metadata: Map<String, Value>,
    /// Why it is queued still, if an attempt could not be started.
    pub waiting_for: Option<String>,
    pub created_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    pub expires_at: Option<DateTime<Utc>>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[allow(dead_code, reason = "it only describes a value that is passed on unparsed")]
enum Results {
    Here(Vec<ActionResult>),
    Elsewhere(crate::Reference),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::EnumString)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum JobStatus {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl JobStatus {
    pub const ALL: [Self; 5] = [Self::Queued, Self::Running, Self::Succeeded, Self::Failed, Self::Cancelled];

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobError {
    /// An action's code, a command's, or `expired`.
    pub code: String,
    pub message: String,
    /// The place of the action that failed, from 0.
    pub action_index: Option<usize>,
    /// Where the page was.
    pub url: Option<String>,
    /// The signed URL of a PNG of the page.
    pub screenshot: Option<String>,
}

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        Self { code: <&str>::from(error.code).into(), message: error.message, ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobFile {
    /// In the session's workspace.
    pub path: String,
    pub size: u64,
    /// Signed. It needs no API key.
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobChange {
    pub status: JobStatus,
    pub at: DateTime<Utc>,
    /// The attempt that began here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<SessionId>,
    /// Of the attempt that ended here, and was not the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<JobError>,
}

impl JobChange {
    pub fn to(status: JobStatus, at: DateTime<Utc>) -> Self {
        Self { status, at, attempt: None, session_id: None, error: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebhookState {
    pub status: WebhookStatus,
    pub attempts: u32,
    pub last_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::EnumString)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum WebhookStatus {
    /// The job has not ended, or a try is still to come.
    Pending,
    Delivered,
    /// No further try will be made, short of `redeliver`.
    Failed,
    /// The webhook's `events` leave out the one with which the job ended.
    Skipped,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct ListJobs {
    /// One status, or several with commas between them.
    pub status: Option<String>,
    /// 50 unless given.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub after: Option<Position>,
}

impl ListJobs {
    pub fn statuses(&self) -> Result<Vec<JobStatus>, Error> {
        let asked: Vec<JobStatus> = decode_list("status", self.status.as_deref().map(str::to_uppercase).as_deref())?;
        Ok(JobStatus::ALL.into_iter().filter(|status| asked.is_empty() || asked.contains(status)).collect())
    }
}
