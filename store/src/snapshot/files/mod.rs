//! Finds what changed in a folder, and copies it aside.
//!
//! A path here is bytes: relative to the folder, joined by `/`, and empty for the folder itself.

mod cursor;
mod mapped;
mod scan;
mod spool;
mod stamp;
mod tracker;
mod watch;

use std::{collections::BTreeMap, ffi::OsStr, io, ops::Bound, os::unix::ffi::OsStrExt, path::Path};

use bytes::Bytes;

pub(super) use self::{
    cursor::Cursor,
    mapped::mapped_inodes,
    spool::{Change, Extent},
    stamp::{Stamp, Stamps},
    tracker::{Staged, Tracker},
};

/// What a filter says of a path, which is relative to its root. It is asked about folders too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Not part of the snapshot. For a folder, neither is anything in it.
    Ignore,
    Keep,
    /// Saved along with the root's next change, but no change by itself. This says nothing of a folder's content.
    Quiet,
}

type Filter = Box<dyn Fn(&Path) -> Verdict + Send + Sync>;

/// Why a path has to be looked at.
#[derive(Clone, Copy, Debug, Default)]
struct Doubt {
    /// It may be another file or folder now, or events were missed: all that is below it is in doubt too.
    deep: bool,
    /// Its content was written to, whatever its size and times say.
    written: bool,
    /// Its mode or times were set.
    touched: bool,
}

impl Doubt {
    const SHALLOW: Self = Self { deep: false, written: false, touched: false };
    const DEEP: Self = Self { deep: true, ..Self::SHALLOW };
    const WRITTEN: Self = Self { written: true, ..Self::SHALLOW };
}

#[derive(Debug, Default)]
struct Doubts(BTreeMap<Bytes, Doubt>);

impl Doubts {
    fn add(&mut self, path: Bytes, more: Doubt) {
        let doubt = self.0.entry(path).or_default();
        doubt.deep |= more.deep;
        doubt.written |= more.written;
        doubt.touched |= more.touched;
    }

    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(path, doubt)| self.add(path, doubt));
    }

    fn of(&self, path: &[u8]) -> Doubt {
        self.0.get(path).copied().unwrap_or_default()
    }

    fn deep(&self) -> impl Iterator<Item = &Bytes> {
        self.0.iter().filter(|(_, doubt)| doubt.deep).map(|(path, _)| path)
    }
}

pub(super) fn as_path(path: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(path))
}

/// A path's folder and last component.
pub(super) fn split(path: &[u8]) -> (&[u8], &OsStr) {
    match path.iter().rposition(|byte| *byte == b'/') {
        Some(slash) => (&path[..slash], OsStr::from_bytes(&path[slash + 1..])),
        None => (&[], OsStr::from_bytes(path)),
    }
}

fn join(folder: &[u8], name: &[u8]) -> Bytes {
    if folder.is_empty() { Bytes::copy_from_slice(name) } else { [folder, b"/", name].concat().into() }
}

/// All that is in `folder`, at any depth.
fn below<'a, T>(map: &'a BTreeMap<Bytes, T>, folder: &[u8]) -> impl Iterator<Item = (&'a Bytes, &'a T)> + use<'a, T> {
    // `0` is the byte after `/`.
    let end = if folder.is_empty() { Bound::Unbounded } else { Bound::Excluded([folder, b"0"].concat().into()) };
    map.range::<Bytes, _>((Bound::Excluded(join(folder, b"")), end))
}

/// Adds the path to an error.
pub(super) fn naming(path: &[u8]) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{:?}: {error}", as_path(path)))
}

/// `None` for what was removed, or replaced by something of another kind, since it was seen. An event follows that.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use rustix::io::Errno;
    match result {
        Err(error)
            if matches!(
                Errno::from_io_error(&error),
                Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO)
            ) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}
