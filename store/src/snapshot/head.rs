//! The small value that a commit stores in Redis.

use bytes::{Buf, BufMut, Bytes};
use ring::digest::{SHA256, digest};

use super::{
    Result, SnapshotError,
    format::{VERSION, check_version},
    name::{Kind, Name},
};

const CHECKSUM_LEN: usize = 8;

/// One state of an owner: a manifest, and the sealed journal of the light parts that changed since. The default has
/// nothing saved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub(super) manifest: Option<Name>,
    pub(super) journal: Bytes,
}

impl Head {
    /// Whether the blob store alone holds this state.
    pub fn is_folded(&self) -> bool {
        self.journal.is_empty()
    }

    /// Whether any of this state is in the blob store.
    pub fn has_objects(&self) -> bool {
        self.manifest.is_some()
    }

    /// Empty for the default head.
    pub fn to_bytes(&self) -> Vec<u8> {
        if *self == Self::default() {
            return Vec::new();
        }
        let mut bytes = vec![VERSION];
        bytes.put_u64(self.manifest.map_or(0, |name| name.token));
        bytes.put_u64(self.manifest.map_or(0, |name| name.serial));
        bytes.put_slice(&self.journal);
        bytes.extend(checksum(&bytes));
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let Some(&version) = bytes.first() else { return Ok(Self::default()) };
        check_version("its head", version)?;
        let checked = bytes.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum);
        let head = checked.and_then(|(body, _)| {
            let mut body = body.get(1..)?;
            let (token, serial) = (body.try_get_u64().ok()?, body.try_get_u64().ok()?);
            let manifest = (serial != 0).then_some(Name { token, serial, kind: Kind::Manifest });
            Some(Self { manifest, journal: Bytes::copy_from_slice(body) })
        });
        head.ok_or_else(|| SnapshotError::Unreadable("its head is damaged".into()))
    }
}

/// Without it, a head cut off before its journal would read as an older state.
fn checksum(body: &[u8]) -> [u8; CHECKSUM_LEN] {
    let sum = digest(&SHA256, body);
    std::array::from_fn(|at| sum.as_ref()[at])
}
