//! The fields of the actions that fill forms and press keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_MS, Refusal, TypedText, Validate, fields, require, within};

/// One string, or a list of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

fields! {
    pub struct Fill {
        /// The field, or its label.
        pub selector: String,
        /// The new value. An empty one clears the field.
        pub value: TypedText,
    }

    pub struct Type {
        /// Any Unicode text.
        pub text: TypedText,
        /// The element to focus first. Without it, the text goes where the focus is.
        pub selector: Option<String>,
        /// The pause between two characters.
        pub delay_ms: Option<u64>,
    }

    pub struct Press {
        /// A key such as `Enter`, or a combination such as `Control+A`.
        pub key: String,
        /// The element to focus first.
        pub selector: Option<String>,
    }

    pub struct Key {
        /// Combinations separated by spaces (`"Control+A Delete"`), or a list of keys to hold together.
        pub keys: Strings,
        /// How long each combination is held down.
        pub hold_ms: Option<u64>,
    }

    pub struct Select {
        /// The `<select>`, or its label.
        pub selector: String,
        /// The value or label of an option; a list of them for a `<select multiple>`.
        pub option: Strings,
    }

    pub struct Check {
        /// The control, or its label.
        pub selector: String,
        /// The state to leave it in. The default is `true`.
        pub checked: Option<bool>,
    }

    pub struct Upload {
        /// The file input, or its label. It may be hidden.
        pub selector: String,
        /// A file in the workspace; a list of them for an `<input multiple>`. An empty list clears the input.
        pub path: Strings,
    }

    pub struct Dialog {
        /// `true` presses OK, and `false` Cancel.
        pub accept: bool,
        /// The answer to a prompt. The default is the prompt's own.
        pub text: Option<TypedText>,
    }
}

impl Validate for Fill {}
impl Validate for Select {}
impl Validate for Check {}
impl Validate for Upload {}
impl Validate for Dialog {}

impl Validate for Type {
    fn validate(&self) -> Result<(), Refusal> {
        within(self.delay_ms, 0..=MAX_MS, "`delayMs` must be at most 86400000")
    }
}

impl Validate for Press {
    fn validate(&self) -> Result<(), Refusal> {
        require(!self.key.is_empty(), "`key` is empty")
    }
}

impl Validate for Key {
    fn validate(&self) -> Result<(), Refusal> {
        let keys = self.keys.as_slice();
        require(!keys.is_empty() && keys.iter().all(|key| !key.is_empty()), "`keys` is empty")?;
        within(self.hold_ms, 0..=MAX_MS, "`holdMs` must be at most 86400000")
    }
}
