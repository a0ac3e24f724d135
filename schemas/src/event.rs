//! Events, which go to NATS and to webhooks, and the entries of a session's event log.

use chrono::{DateTime, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use uuid::Uuid;

use crate::{Error, decode};

/// It may arrive more than once, always with the same `id`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Event<Data = Box<RawValue>> {
    #[schemars(with = "String")]
    pub id: Uuid,
    #[serde(rename = "type")]
    pub kind: EventType,
    pub timestamp: DateTime<Utc>,
    pub data: Data,
}

impl<Data> Event<Data> {
    pub fn new(kind: EventType, data: Data) -> Self {
        Self { id: Uuid::now_v7(), kind, timestamp: Utc::now().trunc_subsecs(3), data }
    }

    pub fn with<Other>(&self, data: Other) -> Event<Other> {
        Event { id: self.id, kind: self.kind, timestamp: self.timestamp, data }
    }
}

macro_rules! event_types {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub enum EventType {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl EventType {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

event_types! {
    SessionCreated = "session.created",
    SessionPaused = "session.paused",
    SessionResumed = "session.resumed",
    SessionMoved = "session.moved",
    SessionRecovered = "session.recovered",
    SessionEnded = "session.ended",
    SessionAttention = "session.attention",
    BatchCompleted = "batch.completed",
    JobSucceeded = "job.succeeded",
    JobFailed = "job.failed",
    JobCancelled = "job.cancelled",
    CommandCompleted = "command.completed",
    CommandFailed = "command.failed",
    DownloadCompleted = "download.completed",
}

/// One thing that happened in a session.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogEntry {
    /// Counts from 1, through moves and pauses.
    pub seq: u64,
    pub at: DateTime<Utc>,
    #[serde(rename = "type")]
    pub kind: LogKind,
    pub text: String,
    /// The console's method, or `error` for whatever failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Of a request that was answered with 400 or more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tab_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl LogEntry {
    /// It gets its `seq` when it is stored.
    pub fn new(kind: LogKind, text: impl Into<String>) -> Self {
        Self {
            seq: 0,
            at: Utc::now().trunc_subsecs(3),
            kind,
            text: text.into(),
            level: None,
            url: None,
            status: None,
            duration_ms: None,
            tab_id: None,
            data: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LogKind {
    Console,
    /// An exception that a page did not catch.
    Error,
    /// A request that failed.
    Network,
    Navigation,
    Download,
    Action,
    Exec,
    Captcha,
    Lifecycle,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct ReadLog {
    /// One type, or several with commas between them.
    pub types: Option<String>,
    /// The `seq` of the last entry that is known.
    pub after: Option<Position>,
    /// 200 unless given.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
}

impl ReadLog {
    /// Empty for all.
    pub fn kinds(&self) -> Result<Vec<LogKind>, Error> {
        decode_list("types", self.types.as_deref())
    }
}

/// The values of a field that lists them with commas between.
pub(crate) fn decode_list<T: serde::de::DeserializeOwned>(field: &str, list: Option<&str>) -> Result<Vec<T>, Error> {
    let names = list.unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty());
    let decoded: Result<_, Error> = names.map(|name| decode::from_value(name.into())).collect();
    decoded.map_err(|error| Error::invalid(format!("{field}: {error}")))
}

/// A place in a list: a whole number, or its digits as a page's `next` gives them.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, extend("type" = ["integer", "string"]))]
pub struct Position(pub u64);

impl TryFrom<Value> for Position {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let number = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        number.map(Self).ok_or("must be a whole number, such as the `next` of the page before")
    }
}

/// Entries of a session's event log, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogPage {
    pub data: Vec<LogEntry>,
    /// Pass it as `after` for the next page. `null` if there is no more for now.
    pub next: Option<String>,
    /// The `after` with which to ask again later.
    pub next_after: u64,
}
