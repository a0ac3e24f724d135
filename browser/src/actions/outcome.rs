//! How an action ends.

use drover_schemas::action::{ActionCode, DialogInfo};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use crate::cdp::CdpError;

pub(super) type Outcome<T = Done> = Result<T, Failure>;

pub(super) struct Done {
    /// One line that says what was done.
    pub text: String,
    pub value: Option<Box<RawValue>>,
}

impl Done {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), value: None }
    }

    pub fn with(self, value: impl Serialize) -> Outcome {
        let value = serde_json::value::to_raw_value(&value).map_err(|error| CdpError::Malformed(error.to_string()))?;
        Ok(Self { value: Some(value), ..self })
    }
}

#[derive(Debug, Clone)]
pub(super) struct Failure {
    pub code: ActionCode,
    /// Why, and what to try next.
    pub message: String,
    pub data: Option<Box<Value>>,
}

impl Failure {
    pub fn new(code: ActionCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ActionCode::InvalidValue, message)
    }

    pub fn tab_gone(id: &str, last_url: &str) -> Self {
        let message = "The tab has closed. Go on with `switchTab` or `newTab`.";
        Self {
            data: Some(json!({"targetId": id, "lastUrl": last_url}).into()),
            ..Self::new(ActionCode::TabGone, message)
        }
    }

    pub fn tab_crashed() -> Self {
        Self::new(ActionCode::TabCrashed, "The tab has crashed. `reload` or `goto` brings it back.")
    }

    pub fn dialog_open(dialog: &DialogInfo) -> Self {
        let message = format!("A {} dialog is open: {:?}. Answer it with `dialog`.", dialog.kind, dialog.message);
        Self { data: Some(json!(dialog).into()), ..Self::new(ActionCode::DialogOpen, message) }
    }
}

impl From<CdpError> for Failure {
    fn from(error: CdpError) -> Self {
        match error {
            CdpError::Closed => Self::new(ActionCode::BrowserGone, "Chrome ended during the action."),
            CdpError::Detached => Self::new(ActionCode::TabGone, "The tab closed during the action."),
            CdpError::Crashed => Self::tab_crashed(),
            CdpError::TooLarge(_) => Self::new(ActionCode::PayloadTooLarge, format!("{error}. Ask for less at once.")),
            other => Self::new(ActionCode::ActionFailed, format!("Chrome did not carry out the action: {other}")),
        }
    }
}

impl From<drover_schemas::action::Refusal> for Failure {
    fn from(refusal: drover_schemas::action::Refusal) -> Self {
        Self::invalid(refusal)
    }
}
