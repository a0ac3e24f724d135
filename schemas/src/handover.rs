//! A session's signed URLs, and handing it to a person.

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Command, Empty, Error, Route, Session, SessionCommand};

const MAX_REASON_CHARS: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionUrls {
    pub live_url: String,
    pub live_url_expires_at: DateTime<Utc>,
    pub connect_url: String,
}

impl SessionUrls {
    pub const LIVE_URL_LASTS: TimeDelta = TimeDelta::hours(1);
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HandOver {
    /// What the person is asked to do. The live view shows it.
    #[serde(default)]
    pub reason: Reason,
}

/// Text of up to 2,000 characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Reason(pub String);

impl Default for Reason {
    fn default() -> Self {
        Self("This session needs a person.".into())
    }
}

impl TryFrom<String> for Reason {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim().is_empty() || text.chars().count() > MAX_REASON_CHARS {
            return Err(format!("must have 1 to {MAX_REASON_CHARS} characters"));
        }
        Ok(Self(text))
    }
}

pub(crate) fn routes() -> Vec<Route> {
    fn on(id: &str, command: SessionCommand) -> Result<Command, Error> {
        Ok(Command::Session(id.parse()?, command))
    }
    vec![
        Route::new::<Empty, SessionUrls>(
            "session.{id}.live",
            "GET /v1/sessions/{id}/live",
            "Get a fresh URL of the live view, and the URL for CDP clients",
            |id, _| Ok(Command::SessionUrls(id.parse()?)),
        ),
        Route::new::<Empty, Session>(
            "session.{id}.rotate-urls",
            "POST /v1/sessions/{id}/rotate-urls",
            "Revoke a session's URLs, close their connections, and get new ones",
            |id, _| on(id, SessionCommand::RotateUrls),
        ),
        Route::new::<HandOver, Session>(
            "session.{id}.handover",
            "POST /v1/sessions/{id}/handover",
            "Ask a person to take over in the live view",
            |id, body| on(id, SessionCommand::Attention(Some(body.reason))),
        )
        .prepared(|fields, _| {
            fields.retain(|_, value| !value.is_null());
            Ok(())
        }),
        Route::new::<Empty, Session>(
            "session.{id}.handback",
            "POST /v1/sessions/{id}/handback",
            "End a handover",
            |id, _| on(id, SessionCommand::Attention(None)),
        ),
    ]
}
