//! What an action answers.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, value::RawValue};

/// The outcome of one action.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ActionResult {
    pub ok: bool,
    /// The action's name.
    pub action: String,
    /// What the action read, if it reads anything.
    #[serde(default, deserialize_with = "keep_null", skip_serializing_if = "Option::is_none")]
    pub value: Option<Box<RawValue>>,
    /// One line that says what was done. It never holds typed text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Why the action failed, and what to try next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<ActionCode>,
    /// Facts about the failure, for programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// How long the action took.
    pub ms: u64,
    #[serde(default, skip_serializing_if = "Effects::is_empty")]
    pub effects: Effects,
}

fn keep_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(deserializer).map(Some)
}

impl ActionResult {
    /// An action that succeeded, with nothing to tell yet.
    pub fn success(action: &str) -> Self {
        let (action, effects) = (action.to_owned(), Effects::default());
        Self { ok: true, action, value: None, text: None, error: None, code: None, data: None, ms: 0, effects }
    }

    pub fn failure(action: &str, code: ActionCode, error: impl Into<String>) -> Self {
        Self { ok: false, error: Some(error.into()), code: Some(code), ..Self::success(action) }
    }
}

/// Why an action failed.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActionCode {
    Timeout,
    ElementNotFound,
    ElementNotVisible,
    ElementCovered,
    ElementDisabled,
    ElementNotEditable,
    InvalidSelector,
    InvalidValue,
    StaleRef,
    NavigationFailed,
    EvaluationFailed,
    DialogOpen,
    TabGone,
    TabLocked,
    TabCrashed,
    DomainNotAllowed,
    PolicyDenied,
    ConfirmationRequired,
    CaptchaTimeout,
    ModelNotConfigured,
    /// The model's endpoint could not be reached, or answered with an error.
    ModelError,
    /// The model declined, or found no action that carries the instruction out.
    ModelRefused,
    /// The model's answer does not fit its schema, or names something that is not there.
    InvalidModelAnswer,
    /// A `dialog` action found none to answer.
    NoDialog,
    /// An `upload` named something that is not a file in the workspace.
    InvalidPath,
    /// The awaited download broke off.
    DownloadFailed,
    /// The value is past the limit for one action.
    PayloadTooLarge,
    /// The session has as many tabs as it may.
    TooManyTabs,
    /// A release, cancel, pause or move stopped the action.
    Interrupted,
    /// Chrome ended during the action.
    BrowserGone,
    /// Chrome refused the action for another reason, which `error` gives.
    ActionFailed,
}

macro_rules! reports {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

reports! {
    /// What followed from an action.
    #[derive(Default)]
    pub struct Effects {
        /// The tab went to another URL, or loaded its page again.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub navigated: Option<Navigated>,
        /// A tab opened. It has not become the current one.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub new_tab: Option<TabInfo>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub dialog: Option<DialogInfo>,
        /// A download began. `wait` with `download` gives its file.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub download: Option<DownloadInfo>,
        /// Connections that the session may not make.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub blocked: Vec<Blocked>,
    }

    pub struct Navigated {
        pub url: String,
        /// Why the tab shows an error page in its place.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub error: Option<String>,
    }

    pub struct TabInfo {
        pub index: usize,
        pub id: String,
        pub url: String,
        pub title: String,
    }

    pub struct DialogInfo {
        /// `alert`, `confirm`, `prompt` or `beforeunload`.
        #[serde(rename = "type")]
        pub kind: String,
        pub message: String,
        /// What a prompt suggests.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub default_value: Option<String>,
        /// Whether it waits for a `dialog` action.
        pub open: bool,
    }

    pub struct DownloadInfo {
        pub url: String,
        /// The name that the site gave it.
        pub filename: String,
        /// Where it is in the workspace, once it is whole.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub path: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub size: Option<u64>,
    }

    pub struct Blocked {
        pub host: String,
        pub port: u16,
        pub reason: String,
    }
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
