//! Whether a page has changed what Chrome's databases hold. Their files cannot tell: opening one rewrites them.

use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use bytes::Bytes;
use drover_schemas::{Error, ErrorCode, context::part_name::segment};
use futures::TryStreamExt;
use ring::digest::{Context, Digest, SHA256, digest as sha};

use super::{
    files::PROFILE,
    leveldb::{Entries, holds_entries, varint},
};
use crate::snapshot::{SavedPath, Snapshot};

/// A larger database is judged by its files.
const LARGEST_READ: u64 = 128 << 20;

/// A digest of the files' paths, sizes and times.
pub(super) fn stamp(files: &[SavedPath<'_>]) -> String {
    let stamps =
        files.iter().map(|it| (it.path.as_os_str().as_bytes(), it.size, it.modified.duration_since(UNIX_EPOCH).ok()));
    segment(&stamps.collect::<Vec<_>>())
}

/// A digest of the entries of each LevelDB among the files, and of the other files' stamps.
pub(super) async fn digest(snapshot: &Snapshot, files: &[SavedPath<'_>]) -> Result<String, Error> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        folders.entry(file.path.parent()).or_default().push(*file);
    }
    let mut digests = Vec::new();
    for files in folders.into_values() {
        let is_database = files.iter().any(|file| file.path.ends_with("CURRENT"));
        let is_small = files.iter().map(|file| file.size).sum::<u64>() <= LARGEST_READ;
        let entries = if is_database && is_small { digest_entries(snapshot, &files).await? } else { None };
        digests.push(entries.unwrap_or_else(|| stamp(&files)));
    }
    Ok(segment(&digests))
}

/// `None` if the database cannot be read.
async fn digest_entries(snapshot: &Snapshot, files: &[SavedPath<'_>]) -> Result<Option<String>, Error> {
    let is_indexed_db = files.iter().any(|file| is_in_indexed_db(file.path));
    let mut entries = Entries::new(if is_indexed_db { page_data } else { |_, value| Some(sha(&SHA256, value)) });
    for path in files.iter().map(|file| PathBuf::from(file.path)).filter(|path| holds_entries(path)).collect::<Vec<_>>()
    {
        let Some(content) = snapshot.read(PROFILE, &path) else { return Ok(None) };
        let content: Vec<Bytes> = content.try_collect().await?;
        let adding = tokio::task::spawn_blocking(move || entries.add(&path, &content.concat()).map(|()| entries));
        match adding.await.map_err(|error| ErrorCode::Unavailable.because(error.to_string()))? {
            Some(more) => entries = more,
            None => return Ok(None),
        }
    }
    let mut all = Context::new(&SHA256);
    for (key, value) in entries.into_live() {
        [&key.len().to_le_bytes()[..], &key, value.as_ref()].into_iter().for_each(|bytes| all.update(bytes));
    }
    Ok(Some(hex::encode(all.finish())))
}

fn is_in_indexed_db(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder.as_os_str().as_bytes().ends_with(b"indexeddb.leveldb"))
}

/// What an entry of an IndexedDB says that a page can see: a record, or a database's name or version.
///
/// A key begins with the lengths of three numbers, and those numbers: the database, the object store and the index.
fn page_data(mut key: &[u8], mut value: &[u8]) -> Option<Digest> {
    let lengths = usize::from(*key.split_off_first()?);
    let mut number =
        |length: usize| Some(key.split_off(..length + 1)?.iter().rev().fold(0, |n, b| (n << 8) | u64::from(*b)));
    match (number(lengths >> 5)?, number((lengths >> 2) & 7)?, number(lengths & 3)?, key.first()) {
        (0, 0, 0, Some(201)) | (1.., 0, 0, Some(4)) => {}
        // A record begins with a count of writes, which goes up even if the same value is put again.
        (1.., 1.., 1, _) => drop(varint(&mut value)?),
        _ => return None,
    }
    Some(sha(&SHA256, value))
}
