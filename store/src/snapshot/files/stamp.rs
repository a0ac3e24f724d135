//! What `stat` said of a file when its content was last known.

use std::{collections::BTreeMap, time::SystemTime};

use bytes::Bytes;
use cap_std::fs::{Metadata, MetadataExt};

use crate::snapshot::format::{Content, Entry, Time};

/// File times come from a clock that moves in ticks of up to 10 ms, and some file systems keep whole seconds.
const TICK_NANOS: i128 = 20_000_000;
const COARSE_TICK_NANOS: i128 = 2_000_000_000;

pub(in crate::snapshot) type Stamps = BTreeMap<Bytes, Stamp>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::snapshot) struct Stamp {
    device: u64,
    pub(super) inode: u64,
    size: u64,
    modified: Time,
    changed: Time,
    /// It has other hard links.
    pub(super) shared: bool,
    /// The clock had moved on, so that any later write shows in the times.
    settled: bool,
}

impl Stamp {
    /// The stamp that vouches for the file as it is now, if it was taken earlier.
    pub(super) fn vouching_for(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.len(),
            modified: Time(file.mtime(), file.mtime_nsec() as u32),
            changed: Time(file.ctime(), file.ctime_nsec() as u32),
            shared: file.nlink() > 1,
            settled: true,
        }
    }

    /// For a file that is about to be read.
    pub(super) fn of_read(file: &Metadata) -> Self {
        let stamp = Self::vouching_for(file);
        Self { settled: !stamp.is_now(stamp.changed), ..stamp }
    }

    /// For a file that was just given its saved time, which any write would replace.
    pub fn of_restored(file: &Metadata) -> Self {
        let stamp = Self::vouching_for(file);
        Self { settled: !stamp.is_now(stamp.modified), ..stamp }
    }

    /// Enough to trust the content when inotify has seen no write.
    pub(super) fn resembles(&self, other: &Self) -> bool {
        (self.device, self.inode, self.size, self.modified) == (other.device, other.inode, other.size, other.modified)
    }

    fn is_now(&self, Time(seconds, nanos): Time) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i128;
        let tick = if self.changed.1 == 0 { COARSE_TICK_NANOS } else { TICK_NANOS };
        (now - (i128::from(seconds) * 1_000_000_000 + i128::from(nanos))).abs() < tick
    }
}

pub(super) fn entry(metadata: &Metadata, content: Content) -> Entry {
    Entry { mode: metadata.mode() & 0o7777, modified: Time(metadata.mtime(), metadata.mtime_nsec() as u32), content }
}
