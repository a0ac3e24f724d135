//! Lists and reads saved files, with no folder to restore them into.

use std::{
    os::unix::ffi::OsStrExt,
    path::Path,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use super::{
    Result, Snapshot, SnapshotError,
    fetch::{self, Run},
    files::as_path,
    format::{Content, Entry, Span, Time},
};

/// The chunks that a reader fetches at a time.
const WINDOW: usize = 32;
static ZEROS: [u8; 64 << 10] = [0; 64 << 10];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SavedKind<'a> {
    File,
    Folder,
    /// With its target.
    Link(&'a Path),
}

/// A saved file, folder or link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedPath<'a> {
    /// Relative to its root.
    pub path: &'a Path,
    pub kind: SavedKind<'a>,
    pub size: u64,
    pub mode: u32,
    pub modified: SystemTime,
}

impl<'a> SavedPath<'a> {
    fn new((path, entry): (&'a Bytes, &'a Entry)) -> Self {
        let kind = match &entry.content {
            Content::File { .. } => SavedKind::File,
            Content::Folder => SavedKind::Folder,
            Content::Link(target) => SavedKind::Link(as_path(target)),
        };
        let (Time(seconds, nanos), epoch) = (entry.modified, SystemTime::UNIX_EPOCH);
        let whole = Duration::from_secs(seconds.unsigned_abs());
        let modified = if seconds < 0 { epoch.checked_sub(whole) } else { epoch.checked_add(whole) };
        let modified = modified.and_then(|time| time.checked_add(Duration::from_nanos(nanos.into()))).unwrap_or(epoch);
        Self { path: as_path(path), kind, size: entry.size(), mode: entry.mode, modified }
    }
}

impl Snapshot {
    /// All that `root` holds, each folder before its content. It asks nothing of the store.
    pub fn paths<'a>(&'a self, root: &str) -> impl Iterator<Item = SavedPath<'a>> + use<'a> {
        self.index.tree(root).iter().map(SavedPath::new)
    }

    /// One entry of [`Self::paths`], by its exact path. Links are not followed.
    pub fn path(&self, root: &str, path: &Path) -> Option<SavedPath<'_>> {
        self.index.tree(root).get_key_value(path.as_os_str().as_bytes()).map(SavedPath::new)
    }

    /// A saved file's content, or `None` if `path` is not a file.
    pub fn read(&self, root: &str, path: &Path) -> Option<BoxStream<'static, Result<Bytes>>> {
        let Content::File { size, spans } = &self.index.tree(root).get(path.as_os_str().as_bytes())?.content else {
            return None;
        };
        let plan = |spans: &[Span]| (spans.to_vec(), Run::plan(&self.index, spans.iter().map(|span| span.chunk)));
        let (windows, vault): (Vec<_>, _) = (spans.chunks(WINDOW).map(plan).collect(), self.vault.clone());
        let pieces = stream::iter(windows).then(move |(spans, runs)| {
            let vault = vault.clone();
            async move {
                let chunks = fetch::load(&vault, runs).await?;
                let pieces = spans.into_iter().map(move |span| Result::Ok((span.at, chunks[&span.chunk].clone())));
                Ok::<_, SnapshotError>(stream::iter(pieces))
            }
        });

        // An empty piece at the end brings out a final hole.
        let pieces = pieces.try_flatten().chain(stream::iter([Ok((*size, Bytes::new()))]));
        let mut position = 0;
        let filled = pieces.map_ok(move |(at, plain): (u64, Bytes)| {
            let hole = (position..at).step_by(ZEROS.len());
            let hole = hole.map(move |from| Bytes::from_static(&ZEROS[..(at - from).min(ZEROS.len() as u64) as usize]));
            position = at + plain.len() as u64;
            stream::iter(hole.chain((!plain.is_empty()).then_some(plain)).map(Ok))
        });
        let content = filled.try_flatten().scan(false, |failed, piece: Result<Bytes>| {
            // Nothing follows an error, or what was lost would read as a hole.
            std::future::ready((!std::mem::replace(failed, piece.is_err())).then_some(piece))
        });
        Some(content.boxed())
    }
}
