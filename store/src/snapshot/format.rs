//! The records that are stored. Fields are written by position: any change here needs a new [`VERSION`].

use std::collections::BTreeMap;

use bytes::Bytes;
use ring::hmac;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Result, SnapshotError, name::Name};
use crate::keyring::{KeyId, Keyring};

pub(super) const VERSION: u8 = 1;

/// Names a chunk by its content: HMAC-SHA-256 under the snapshot's secret, cut to 128 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Digest(u128);

impl Digest {
    pub fn of(key: &hmac::Key, plain: &[u8]) -> Self {
        let tag = hmac::sign(key, plain);
        Self(u128::from_be_bytes(std::array::from_fn(|at| tag.as_ref()[at])))
    }

    /// A chunk is sealed to its digest, so no other chunk opens in its place.
    pub fn aad(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }
}

/// Seconds and nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Time(pub i64, pub u32);

/// A chunk at an offset of a file. What no span covers is a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Span {
    pub at: u64,
    pub chunk: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Content {
    File { size: u64, spans: Vec<Span> },
    Folder,
    Link(Bytes),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub mode: u32,
    pub modified: Time,
    pub content: Content,
}

impl Entry {
    pub fn spans(&self) -> &[Span] {
        match &self.content {
            Content::File { spans, .. } => spans,
            _ => &[],
        }
    }

    pub fn size(&self) -> u64 {
        match &self.content {
            Content::File { size, .. } => *size,
            Content::Folder => 0,
            Content::Link(target) => target.len() as u64,
        }
    }
}

/// Where a sealed chunk lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    pub pack: u32,
    pub offset: u32,
    pub len: u32,
}

/// A pack or a segment, as a manifest lists it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stored {
    pub name: Name,
    pub size: u64,
    pub key: KeyId,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Segment {
    pub object: Stored,
    /// What the segment is sealed to. Unlike its name, this survives a fork.
    pub id: u128,
    pub records: usize,
}

/// Changes to the index: the body of a segment. `None` removes a path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Delta {
    pub entries: BTreeMap<String, BTreeMap<Bytes, Option<Entry>>>,
    pub places: BTreeMap<Digest, Place>,
}

impl Delta {
    pub fn records(&self) -> usize {
        let entries = self.entries.values().flat_map(BTreeMap::values);
        entries.map(|entry| records(entry.as_ref())).sum::<usize>() + self.places.len()
    }
}

/// What one path weighs in the index: a record is some tens of bytes.
pub(super) fn records(entry: Option<&Entry>) -> usize {
    1 + entry.map_or(0, |entry| entry.spans().len())
}

/// The root of one state. Its size follows the recent changes and the number of packs, not the number of files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// The key of the digests.
    pub secret: [u8; 32],
    pub about: Bytes,
    pub packs: BTreeMap<u32, Stored>,
    /// Oldest first. With `recent` on top, they add up to the index.
    pub segments: Vec<Segment>,
    pub recent: Delta,
    /// Chunks that are too few to be worth a pack yet.
    pub inline: BTreeMap<Digest, Bytes>,
}

impl Manifest {
    pub fn empty() -> Self {
        Self {
            secret: rand::random(),
            about: Bytes::new(),
            packs: BTreeMap::new(),
            segments: Vec::new(),
            recent: Delta::default(),
            inline: BTreeMap::new(),
        }
    }

    /// The other objects that this state needs.
    pub fn objects(&self) -> impl Iterator<Item = &Stored> {
        self.packs.values().chain(self.segments.iter().map(|segment| &segment.object))
    }
}

/// How the light state differs from a manifest's. `None` removes a part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Journal {
    pub about: Option<Bytes>,
    pub parts: BTreeMap<String, Option<Bytes>>,
}

pub(super) fn seal(keyring: &Keyring, aad: &str, record: &impl Serialize) -> Bytes {
    let mut plain = vec![VERSION];
    rmp_serde::encode::write(&mut plain, record).expect("these records always encode");
    keyring.seal(aad, plain).into()
}

/// `aad` also names the record in errors.
pub(super) fn open<T: DeserializeOwned>(keyring: &Keyring, aad: &str, sealed: &[u8]) -> Result<T> {
    let unreadable = |why: &dyn std::fmt::Display| SnapshotError::Unreadable(format!("{aad}: {why}"));
    let plain = keyring.open(aad, sealed).map_err(|error| unreadable(&error))?;
    let (&version, body) = plain.split_first().ok_or_else(|| unreadable(&"it is empty"))?;
    check_version(aad, version)?;
    rmp_serde::from_slice(body).map_err(|_| unreadable(&"it is malformed"))
}

pub(super) fn check_version(what: &str, version: u8) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    Err(SnapshotError::Unreadable(format!("{what} is in format {version}, and this Drover reads format {VERSION}")))
}
