//! How a context is named.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use crate::{Error, Name, decode::clip};

/// A context's id. Ids sort by the time of their making.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ContextId(#[schemars(with = "String")] Uuid);

impl ContextId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<uuid::fmt::Hyphenated>().ok().map(|id| Self(id.into_uuid()))
    }
}

impl fmt::Display for ContextId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Up to 200 characters of text on one line. Compared in NFC.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ContextName(String);

impl TryFrom<String> for ContextName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        const LONGEST: usize = 200;
        let name: String = text.nfc().take(LONGEST + 1).collect();
        let fault = if name.trim().is_empty() || name.chars().count() > LONGEST {
            format!("it must have 1 to {LONGEST} characters")
        } else if name.contains(char::is_control) {
            "it has a control character".to_owned()
        } else if ContextId::parse(&name).is_some() {
            "it looks like an id".to_owned()
        } else {
            return Ok(Self(name));
        };
        Err(Error::invalid(format!("{:?} is not a valid name for a context: {fault}", clip(&text))))
    }
}

impl From<&Name> for ContextName {
    fn from(key: &Name) -> Self {
        Self(key.as_str().to_owned())
    }
}

impl fmt::Display for ContextName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A context's id or its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum ContextRef {
    Id(ContextId),
    Name(ContextName),
}

impl TryFrom<String> for ContextRef {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        ContextId::parse(&text).map_or_else(|| text.try_into().map(Self::Name), |id| Ok(Self::Id(id)))
    }
}

impl FromStr for ContextRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.to_owned().try_into()
    }
}

impl From<ContextRef> for String {
    fn from(context: ContextRef) -> Self {
        context.to_string()
    }
}

impl fmt::Display for ContextRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}
