//! Ids and names. Each is checked at construction, and is then safe in a subject, a key or a path.

use std::{fmt, str::FromStr};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use uuid::Uuid;

use crate::{Error, decode::clip};

/// A session's id. Ids sort by the time of their making.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct SessionId(#[schemars(with = "String")] Uuid);

impl SessionId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    /// To the millisecond.
    pub fn made_at(self) -> Option<DateTime<Utc>> {
        let (seconds, nanoseconds) = self.0.get_timestamp()?.to_unix();
        DateTime::from_timestamp(seconds.try_into().ok()?, nanoseconds)
    }

    /// Ids that were made before `time` are less than this, and no others are.
    pub fn first_at(time: DateTime<Utc>) -> Self {
        let millisecond = time.timestamp_millis() + i64::from(!time.timestamp_subsec_nanos().is_multiple_of(1_000_000));
        Self(Uuid::from_u64_pair(millisecond.clamp(0, (1 << 48) - 1).unsigned_abs() << 16, 0))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let id = Uuid::try_parse(text).ok().filter(|_| text.len() == uuid::fmt::Hyphenated::LENGTH);
        id.map(Self).ok_or_else(|| Error::invalid(format!("`{}` is not a session id", clip(text))))
    }
}

macro_rules! checked_text {
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                $check(text).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

checked_text!(
    /// Up to 128 Unicode letters and numbers, `-` and `_`. Compared in NFC.
    Name,
    name
);
checked_text!(
    /// A tenant: up to 64 ASCII letters and digits, `-` and `_`.
    Namespace,
    |text| token("namespace", text)
);
checked_text!(
    /// One run of a worker process. It is never used again.
    WorkerId,
    |text| token("worker id", text)
);

checked_text!(
    /// Up to 128 Unicode letters and numbers, `-`, `_` and `:`. Compared in NFC.
    JobId,
    |text| word("job id", text, &['-', '_', ':'])
);

impl JobId {
    pub fn of(id: Uuid) -> Self {
        Self(id.to_string())
    }
}

fn name(text: &str) -> Result<String, Error> {
    match text.parse::<SessionId>() {
        Ok(_) => Err(Error::invalid(format!("`{text}` is not a valid name: it looks like an id"))),
        Err(_) => word("name", text, &['-', '_']),
    }
}

/// Letters, numbers and `signs`, in NFC.
fn word(what: &str, text: &str, signs: &[char]) -> Result<String, Error> {
    const LONGEST: usize = 128;
    let refuse = |why: &str| Err(Error::invalid(format!("`{}` is not a valid {what}: {why}", clip(text))));
    let name: String = text.nfc().take(LONGEST + 1).collect();
    // Many scripts write their letters with combining marks, which NFC leaves apart.
    let fits = |(at, c): &(usize, char)| c.is_alphanumeric() || signs.contains(c) || *at > 0 && is_combining_mark(*c);
    if !(1..=LONGEST).contains(&name.chars().count()) {
        refuse(&format!("it must have 1 to {LONGEST} characters"))
    } else if let Some((_, bad)) = name.char_indices().find(|c| !fits(c)) {
        refuse(&format!("it has {bad:?}, and only letters, numbers and `{}` are allowed", String::from_iter(signs)))
    } else {
        Ok(name)
    }
}

fn token(what: &str, text: &str) -> Result<String, Error> {
    if (1..=64).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_')) {
        return Ok(text.to_owned());
    }
    Err(Error::invalid(format!(
        "`{}` is not a valid {what}: use 1 to 64 ASCII letters, digits, `-` and `_`",
        clip(text)
    )))
}

/// A session's id or its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionRef {
    Id(SessionId),
    Name(Name),
}

impl FromStr for SessionRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self::Id).or_else(|_| text.parse().map(Self::Name))
    }
}

impl fmt::Display for SessionRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn names_are_compared_in_nfc() {
        assert_eq!("cafe\u{301}-東京_7".parse::<Name>().unwrap(), "café-東京_7".parse().unwrap());
        assert_eq!("हिन्दी".parse::<Name>().unwrap().as_str(), "हिन्दी");
    }

    #[test]
    fn a_bad_name_is_refused_with_its_cause() {
        let id = SessionId::generate().to_string();
        for (text, cause) in [("my session", "' '"), ("a.b", "'.'"), ("", "1 to 128"), (&id, "looks like an id")] {
            assert!(text.parse::<Name>().unwrap_err().message.contains(cause), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_name_is_one_subject_token_and_reads_back_as_itself(text in "[\\pL\\pN\\pM_.*> /:-]{0,6}") {
            if let Ok(name) = text.parse::<Name>() {
                prop_assert!(!name.as_str().contains(['.', '*', '>', ' ', '/', ':']));
                prop_assert_eq!(name.as_str().parse::<SessionRef>().unwrap(), SessionRef::Name(name));
            }
        }
    }
}
