//! The files of a login: Chrome's IndexedDB, OPFS, Cache Storage and service workers.
//!
//! Files that belong together are a *unit*, which a write-back takes whole or not at all. Each origin's IndexedDB is
//! one. All the others are one more, because Chrome numbers their folders in indexes that they share.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::Arc,
};

use drover_schemas::{Error, context::part_name::segment};

use super::Draft;
use crate::snapshot::{Parts, SavedKind, Snapshot, Verdict};

/// The name of the file tree, in a context as in a session.
pub const PROFILE: &str = "profile";
const INDEXED_DB: &str = "Default/IndexedDB";
/// The part of a session that holds the [`Units`] which it started from or last wrote back.
const BASE: &str = "base-files";

/// `None` for the folders that hold several units.
fn unit(path: &Path) -> Option<String> {
    match path.strip_prefix(INDEXED_DB) {
        Ok(inside) => {
            let folder = inside.iter().next()?.to_string_lossy();
            Some(folder.split(".indexeddb.").next().unwrap_or_default().to_owned())
        }
        Err(_) => (!Path::new(INDEXED_DB).starts_with(path)).then(String::new),
    }
}

/// A digest of each unit's paths, sizes and times, which a restore keeps.
pub struct Units(BTreeMap<String, String>);

impl Units {
    /// `counts` says which files hold data, and not Chrome's bookkeeping.
    pub fn of(snapshot: &Snapshot, counts: fn(&Path) -> bool) -> Self {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for file in snapshot.paths(PROFILE).filter(|it| it.kind == SavedKind::File && it.size > 0 && counts(it.path)) {
            let modified = file.modified.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
            files.entry(unit(file.path).unwrap_or_default()).or_default().push((
                file.path.as_os_str().as_bytes(),
                file.size,
                modified,
            ));
        }
        Self(files.into_iter().map(|(unit, files)| (unit, segment(&files))).collect())
    }

    /// Those that differ from the base in a session's parts.
    pub fn changed(&self, session: &Parts) -> BTreeSet<String> {
        let base: BTreeMap<String, String> =
            session.get(BASE).and_then(|part| serde_json::from_slice(part).ok()).unwrap_or_default();
        base.keys().chain(self.0.keys()).filter(|unit| base.get(*unit) != self.0.get(*unit)).cloned().collect()
    }

    /// Makes these a session's base.
    pub fn store(&self, session: &mut Parts) {
        session.insert(BASE.to_owned(), crate::json(&self.0).into());
    }
}

/// Gives a capture the base of the parts that came `before` it.
pub fn carry_base(before: &Parts, captured: &mut Parts) {
    captured.extend(before.get(BASE).map(|base| (BASE.to_owned(), base.clone())));
}

impl Draft {
    /// Replaces these units with a session's. `session` tracks no folder, and `scratch` is an empty one.
    pub async fn take_files(
        &mut self,
        session: &Snapshot,
        units: BTreeSet<String>,
        scratch: &Path,
    ) -> Result<(), Error> {
        let units = Arc::new(units);
        let only = |taken: bool| {
            let units = units.clone();
            move |path: &Path| match unit(path).is_none_or(|unit| units.contains(&unit) == taken) {
                true => Verdict::Keep,
                false => Verdict::Ignore,
            }
        };
        session.materialize(PROFILE, scratch, only(true)).await?;
        self.snapshot.materialize(PROFILE, scratch, only(false)).await?;
        self.snapshot.track(PROFILE, scratch, |_| Verdict::Keep);
        Ok(self.snapshot.stage().await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origins_databases_and_blobs_are_one_unit() {
        for (path, expected) in [
            ("Default", None),
            ("Default/IndexedDB", None),
            ("Default/IndexedDB/https_a.test_0.indexeddb.leveldb/000003.log", Some("https_a.test_0")),
            ("Default/IndexedDB/https_a.test_0.indexeddb.blob/1/00/2", Some("https_a.test_0")),
            ("Default/IndexedDB/https_a.test_0/DATABASE", Some("https_a.test_0")),
            ("Default/WebStorage/7/CacheStorage/index.txt", Some("")),
        ] {
            assert_eq!(unit(Path::new(path)).as_deref(), expected, "{path}");
        }
    }
}
