//! A workspace as it was last committed. Reading it needs no worker.

use std::{
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use drover_schemas::{
    Error, ErrorCode,
    workspace::{DOWNLOADS, FileEntry, FileKind, FileList, FileRef, Pattern, WorkspacePath},
};
use drover_store::{
    record::Record,
    snapshot::{Head, SavedKind, SavedPath, Snapshot},
};
use futures::{StreamExt, TryStreamExt};

use super::{Content, Files};
use crate::handler::{no_such_session, patiently};

const ROOT: &str = Record::WORKSPACE;

pub struct Saved(Snapshot);

impl Files<'_> {
    pub(super) async fn saved(self) -> Result<Saved, Error> {
        let (fleet, mut tried) = (&self.dispatcher.fleet, None);
        loop {
            let found = patiently(|| fleet.redis.record_and_head(self.namespace, self.session)).await?;
            let (record, head) = found.ok_or_else(|| no_such_session(self.session))?;
            let opened = fleet.snapshots.open(&Record::owner(record.id), 0, &Head::from_bytes(&head)?).await;
            match opened.map_err(Error::from) {
                // The holder may have deleted what this head needs, after committing a newer one.
                Err(error) if error.code == ErrorCode::SnapshotUnreadable && tried.as_ref() != Some(&head) => {
                    tried = Some(head);
                }
                opened => return opened.map(Saved),
            }
        }
    }
}

fn kind_of(saved: &SavedPath) -> FileKind {
    match saved.kind {
        SavedKind::File => FileKind::File,
        SavedKind::Folder => FileKind::Dir,
        SavedKind::Link(_) => FileKind::Other,
    }
}

fn reference(saved: SavedPath) -> FileRef {
    FileRef { path: saved.path.to_string_lossy().into_owned(), size: saved.size }
}

impl Saved {
    fn files(&self) -> impl Iterator<Item = SavedPath<'_>> {
        self.0.paths(ROOT).filter(|saved| saved.kind == SavedKind::File)
    }

    fn find(&self, path: &WorkspacePath, wanted: FileKind) -> Result<PathBuf, Error> {
        let found = path.resolve(|at| match self.0.path(ROOT, at)?.kind {
            SavedKind::Link(target) => Some(target.into()),
            _ => None,
        })?;
        let kind = match self.0.path(ROOT, &found) {
            Some(saved) => kind_of(&saved),
            None if found == Path::new("") || (found == Path::new(DOWNLOADS) && wanted == FileKind::Dir) => {
                FileKind::Dir
            }
            None => return Err(path.missing()),
        };
        kind.must_be(wanted, path).map(|()| found)
    }

    pub fn list(&self, path: &WorkspacePath) -> Result<FileList, Error> {
        let folder = self.find(path, FileKind::Dir)?;
        let entries = self.0.paths(ROOT).filter(|saved| saved.path.parent() == Some(&folder)).map(|saved| {
            let age = saved.modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let modified = (age.as_secs().try_into().unwrap_or(i64::MAX), age.subsec_nanos());
            FileEntry::new(saved.path.file_name().unwrap_or_default(), kind_of(&saved), saved.size, modified)
        });
        Ok(FileList { entries: entries.collect() })
    }

    pub fn read(&self, path: &WorkspacePath) -> Result<Content, Error> {
        let found = self.find(path, FileKind::File)?;
        let (saved, bytes) = self.0.path(ROOT, &found).zip(self.0.read(ROOT, &found)).ok_or_else(|| path.missing())?;
        Ok(Content { size: saved.size, bytes: bytes.map_err(io::Error::other).boxed() })
    }

    pub fn newest(&self, pattern: &Pattern) -> Option<FileRef> {
        self.files().filter(|saved| pattern.matches(saved.path)).max_by_key(|saved| saved.modified).map(reference)
    }
}
