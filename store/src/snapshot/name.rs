//! The names of an owner's objects.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Kind {
    Pack,
    Segment,
    Manifest,
    Tombstone,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Pack, Self::Segment, Self::Manifest, Self::Tombstone];

    fn extension(self) -> &'static str {
        match self {
            Self::Pack => "pack",
            Self::Segment => "segment",
            Self::Manifest => "manifest",
            Self::Tombstone => "tombstone",
        }
    }
}

/// Ordered by token first, so whatever a fenced-out writer still writes sorts before its successor's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Name {
    pub token: u64,
    /// Never 0.
    pub serial: u64,
    pub kind: Kind,
}

impl Name {
    /// A name whose serial is above `floor`, and above every other that this process has made. A token belongs to one
    /// process, so no name is used twice, even when a snapshot is opened again under the same token.
    pub fn fresh(token: u64, kind: Kind, floor: u64) -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64);
        LAST.fetch_max(now.max(floor), Ordering::Relaxed);
        Self { token, serial: LAST.fetch_add(1, Ordering::Relaxed) + 1, kind }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (numbers, extension) = text.split_once('.')?;
        let (token, serial) = numbers.split_once('-')?;
        let name = Self {
            token: u64::from_str_radix(token, 16).ok()?,
            serial: u64::from_str_radix(serial, 16).ok()?,
            kind: Kind::ALL.into_iter().find(|kind| kind.extension() == extension)?,
        };
        (name.to_string() == text).then_some(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:016x}.{}", self.token, self.serial, self.kind.extension())
    }
}
