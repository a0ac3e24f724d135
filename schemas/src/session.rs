//! Sessions, and the bodies of the commands that manage them.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::shell::{MovedShell, Setup, ShellView, Variables};
use crate::{Error, Lifecycle, Name, SessionId, Settings, SettingsPatch, Skipped, WorkerId, decode};

/// Where a session's files are, on every worker.
pub const WORKSPACE_PATH: &str = "/workspace";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub id: SessionId,
    pub name: Option<Name>,
    pub status: Status,
    /// The worker that runs it, while it runs.
    pub worker_id: Option<WorkerId>,
    /// A WebSocket for CDP clients. Whoever has it controls the browser.
    pub connect_url: Option<String>,
    /// The live view. Whoever has it controls the browser.
    pub live_url: Option<String>,
    pub live_url_expires_at: Option<DateTime<Utc>>,
    /// How often its URLs were revoked.
    #[serde(default)]
    pub url_rotations: u32,
    pub workspace_path: String,
    pub browser: bool,
    pub shell: bool,
    #[serde(flatten)]
    pub shell_view: ShellView,
    pub user_metadata: Map<String, Value>,
    #[serde(flatten)]
    pub settings: Settings,
    pub created_at: DateTime<Utc>,
    /// When it first ran.
    pub started_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
    /// While it runs, when its `timeout` runs out. Otherwise, when its retention does.
    pub expires_at: DateTime<Utc>,
    pub end_reason: Option<EndReason>,
    /// Why Drover paused it, if nobody asked for that. A resume clears it.
    pub error: Option<String>,
    pub moves: u32,
    /// How often it was restored after its worker or its browser died.
    pub recoveries: u32,
    /// When its state was last committed.
    pub checkpoint_at: Option<DateTime<Utc>>,
    pub attention: Option<Attention>,
    pub usage: Usage,
    pub last_restore: Option<LastRestore>,
    #[serde(flatten)]
    pub login: crate::context::LoginView,
    /// In the reply to a command that changed settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr, strum::EnumString,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Status {
    Running,
    Paused,
    Completed,
    Error,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Running, Self::Paused, Self::Completed, Self::Error];

    pub fn is_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Error)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    Released,
    Timeout,
    Idle,
    /// Its last CDP client left.
    Disconnected,
    /// It stayed paused for the whole retention time.
    PausedExpired,
}

/// The session waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attention {
    pub reason: String,
    pub since: DateTime<Utc>,
    /// Absent in a handover.
    #[serde(flatten)]
    pub captcha: Option<crate::Captcha>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Running time.
    pub seconds: f64,
    /// The size of its snapshot, compressed.
    pub stored_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastRestore {
    /// Whatever the last restore could not bring back.
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreateSession {
    /// With the name of a running or paused session, that session is returned, with the given settings applied.
    pub name: Option<Name>,
    pub browser: Option<BrowserChoice>,
    pub shell: Option<bool>,
    /// Variables for the shell.
    pub env: Option<Variables>,
    pub setup: Option<Setup>,
    pub user_metadata: Option<UserMetadata>,
    /// Gets this session's events.
    pub webhook: Option<crate::Webhook>,
    #[serde(flatten)]
    pub login: crate::context::LoginChoice,
    #[serde(flatten)]
    pub settings: SettingsPatch,
}

impl CreateSession {
    pub(crate) fn prepare(fields: &mut Map<String, Value>) -> Result<(), Error> {
        lift_browser_options(fields)?;
        fields.retain(|_, value| !value.is_null());
        crate::context::LoginChoice::check(fields)?;
        let is_given = |name: &&str| fields.get(*name).is_some_and(|value| !matches!(&*value.to_string(), "{}" | "[]"));
        match ["env", "setup"].into_iter().find(is_given) {
            Some(name) if fields.get("shell") != Some(&Value::Bool(true)) => {
                Err(Error::invalid(format!("{name}: is for the shell, so it needs `shell: true`")))
            }
            _ => Ok(()),
        }
    }

    pub fn has_browser(&self) -> bool {
        !matches!(self.browser, Some(BrowserChoice::Enabled(false)))
    }

    /// What this asks of a session that already has the name.
    pub fn into_update(self) -> UpdateSession {
        UpdateSession {
            webhook: self.webhook.map(Some),
            browser: None,
            user_metadata: self.user_metadata,
            relaunch: None,
            login: self.login,
            settings: self.settings,
        }
    }
}

/// Whether the session has a browser, or that browser's locale and time zone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false or an object with `locale` and `timezone`")]
pub enum BrowserChoice {
    Enabled(bool),
    With(BrowserOptions),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrowserOptions {
    pub locale: Option<String>,
    pub timezone: Option<String>,
}

/// `browser: {locale, timezone}` is another spelling of those two settings.
fn lift_browser_options(fields: &mut Map<String, Value>) -> Result<(), Error> {
    if let Some(Value::Object(options)) = fields.get("browser").cloned() {
        decode::from_value::<BrowserOptions>(options.clone().into())
            .map_err(|error| Error::invalid(format!("browser.{error}")))?;
        fields.remove("browser");
        fields.extend(options);
    }
    Ok(())
}

/// Any JSON object of up to 64 KiB.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Map<String, Value>")]
pub struct UserMetadata(pub Map<String, Value>);

impl TryFrom<Map<String, Value>> for UserMetadata {
    type Error = &'static str;

    fn try_from(fields: Map<String, Value>) -> Result<Self, Self::Error> {
        match serde_json::to_vec(&fields) {
            Ok(json) if json.len() <= 64 << 10 => Ok(Self(fields)),
            _ => Err("is larger than the limit of 64 KiB"),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpdateSession {
    pub browser: Option<BrowserOptions>,
    /// Replaces the whole object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_metadata: Option<UserMetadata>,
    /// Replaces the session's webhook. `null` removes it.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<crate::Webhook>")]
    pub webhook: Option<Option<crate::Webhook>>,
    /// Relaunch the browser even if no launch setting changed.
    pub relaunch: Option<bool>,
    /// Only the policy and the check can change, so it must name the login that the session has.
    #[serde(flatten)]
    pub login: crate::context::LoginChoice,
    #[serde(flatten)]
    pub settings: SettingsPatch,
}

/// Tells a field that is `null` from one that is left out.
pub(crate) fn given<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl UpdateSession {
    pub(crate) fn prepare(fields: &mut Map<String, Value>) -> Result<(), Error> {
        if let Some(cleared @ Value::Null) = fields.get_mut("userMetadata") {
            *cleared = Value::Object(Map::new());
        }
        lift_browser_options(fields)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct ListSessions {
    /// One status, or several with commas between them.
    pub status: Option<String>,
    /// Text to find in the id, the name or `userMetadata`, in any case.
    pub q: Option<String>,
    pub kind: Option<SessionKind>,
    /// Only those created at or after this time.
    pub from: Option<DateTime<Utc>>,
    /// Only those created before this time.
    pub to: Option<DateTime<Utc>>,
    /// 50 unless given.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub after: Option<SessionId>,
}

/// What a session has: only a browser, only a shell, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SessionKind {
    Browser,
    Shell,
    Combined,
}

impl ListSessions {
    pub fn statuses(&self) -> Result<Vec<Status>, Error> {
        let Some(list) = self.status.as_deref().filter(|list| !list.is_empty()) else {
            return Ok(Status::ALL.to_vec());
        };
        let parse = |text: &str| {
            let unknown = || decode::unknown("value", text, Status::ALL.map(<&str>::from));
            text.trim().parse().map_err(|_| Error::invalid(format!("status: {}", unknown())))
        };
        let asked: Vec<Status> = list.split(',').map(parse).collect::<Result<_, _>>()?;
        Ok(Status::ALL.into_iter().filter(|status| asked.contains(status)).collect())
    }
}

/// One page of a list, newest first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Pass it as `after` for the next page. `null` on the last one, and only there: an earlier page may be short.
    pub next: Option<String>,
    /// How many match, on all pages. Only a search of very many sessions leaves them uncounted.
    pub total: Option<u64>,
}

/// The number of entries on a page, from a request's `limit`.
pub fn page_size(limit: Option<u32>) -> Result<usize, Error> {
    match limit.unwrap_or(50) {
        size @ 1..=1000 => Ok(size as usize),
        _ => Err(Error::invalid("limit: must be from 1 to 1000")),
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ExtendSession {
    /// Added to `expiresAt`.
    #[schemars(range(min = 1, max = 31_536_000))]
    pub seconds: u32,
}

impl ExtendSession {
    pub(crate) fn check(&self) -> Result<(), Error> {
        match self.seconds {
            1..=31_536_000 => Ok(()),
            _ => Err(Error::invalid("seconds: must be from 1 to 31536000")),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MoveSession {
    /// Unless given, the other worker with the most room.
    pub worker_id: Option<WorkerId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moved {
    pub session: Session,
    pub timings: MoveTimings,
    /// `null` if the session has none.
    pub shell: Option<MovedShell>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MoveTimings {
    /// Reading and committing the state.
    pub capture_ms: f64,
    /// Reserving a place on the new worker.
    pub acquire_ms: f64,
    /// Bringing the state back there.
    pub restore_ms: f64,
    pub total_ms: f64,
}

/// The body of a command that takes nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Empty {}
