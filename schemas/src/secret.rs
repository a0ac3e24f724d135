//! Text that stays out of logs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text that is never shown again.
///
/// `Debug` hides it. `Serialize` does not, because it has to reach a worker and the encrypted record.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Secret(String);

impl Secret {
    /// What a reply shows in a secret's place.
    pub const REDACTED: &str = "[redacted]";

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn redacted() -> Self {
        Self::REDACTED.into()
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::REDACTED)
    }
}
