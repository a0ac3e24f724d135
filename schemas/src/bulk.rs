//! One lifecycle command for many sessions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Command, Error, ErrorCode, Route, SessionCommand};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Bulk {
    pub action: BulkAction,
    /// Ids or names.
    #[schemars(length(min = 1, max = 100))]
    pub ids: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BulkAction {
    Pause,
    Resume,
    Release,
}

impl From<BulkAction> for SessionCommand {
    fn from(action: BulkAction) -> Self {
        match action {
            BulkAction::Pause => Self::Pause,
            BulkAction::Resume => Self::Resume,
            BulkAction::Release => Self::Release,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BulkReply {
    /// One for each of `ids`, in their order.
    pub results: Vec<BulkResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BulkResult {
    /// As it was given.
    pub id: String,
    pub ok: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
}

pub(crate) fn routes() -> Vec<Route> {
    vec![Route::new::<Bulk, BulkReply>(
        "session.bulk",
        "POST /v1/sessions/bulk",
        "Pause, resume or release many sessions",
        |_, body| match body.ids.len() {
            1..=100 => Ok(Command::Bulk(body)),
            _ => Err(Error::invalid("ids: must hold 1 to 100 sessions")),
        },
    )]
}
