//! The files of a login: Chrome's IndexedDB, OPFS, Cache Storage and service workers.
//!
//! Files that belong together are a *unit*, which a write-back takes whole or not at all. Each origin's IndexedDB is
//! one. All the others are one more, because Chrome numbers their folders in indexes that they share.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use drover_schemas::Error;
use serde::{Deserialize, Serialize};

use super::{Draft, databases};
use crate::snapshot::{Parts, SavedKind, Snapshot, Verdict};

/// The name of the file tree, in a context as in a session.
pub const PROFILE: &str = "profile";
const INDEXED_DB: &str = "Default/IndexedDB";
/// The part that holds [`Units::base`].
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

/// Digests of one unit.
#[derive(Clone, Serialize, Deserialize)]
struct Mark {
    /// Of its paths, sizes and times, which a restore keeps.
    files: String,
    /// Of what they hold.
    data: String,
}

/// The state of each unit of a snapshot.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Units(BTreeMap<String, Mark>);

impl Units {
    /// It reads only the units whose files differ from the snapshot's base. `counts` says which files hold data, and
    /// not Chrome's bookkeeping.
    pub async fn of(snapshot: &Snapshot, counts: fn(&Path) -> bool) -> Result<Self, Error> {
        let mut units = BTreeMap::<_, Vec<_>>::new();
        for file in snapshot.paths(PROFILE).filter(|it| it.kind == SavedKind::File && it.size > 0 && counts(it.path)) {
            units.entry(unit(file.path).unwrap_or_default()).or_default().push(file);
        }
        let (mut base, mut marks) = (Self::base(snapshot.parts()), BTreeMap::new());
        for (unit, files) in units {
            let stamp = databases::stamp(&files);
            let mark = match base.0.remove(&unit).filter(|known| known.files == stamp) {
                Some(known) => known,
                None => Mark { files: stamp, data: databases::digest(snapshot, &files).await? },
            };
            marks.insert(unit, mark);
        }
        Ok(Self(marks))
    }

    /// Those that a context has, or that a session started from or last wrote back.
    fn base(parts: &Parts) -> Self {
        parts.get(BASE).and_then(|part| serde_json::from_slice(part).ok()).unwrap_or_default()
    }

    /// The names of those whose data differs from the base in `parts`.
    pub fn changed(&self, parts: &Parts) -> BTreeSet<String> {
        let base = Self::base(parts);
        let differs = |unit: &&String| base.0.get(*unit).map(|it| &it.data) != self.0.get(*unit).map(|it| &it.data);
        base.0.keys().chain(self.0.keys()).filter(differs).cloned().collect()
    }

    /// Makes these the base.
    pub fn store(&self, parts: &mut Parts) {
        if self.0.is_empty() {
            parts.remove(BASE);
        } else {
            parts.insert(BASE.to_owned(), crate::json(self).into());
        }
    }
}

/// Gives a capture the base of the parts that came `before` it.
pub fn carry_base(before: &Parts, captured: &mut Parts) {
    captured.remove(BASE);
    captured.extend(before.get(BASE).map(|base| (BASE.to_owned(), base.clone())));
}

impl Draft {
    /// Replaces the units of these names with a session's, whose state is `theirs`. `session` tracks no folder, and
    /// `scratch` is an empty one.
    pub async fn take_files(
        &mut self,
        session: &Snapshot,
        theirs: &Units,
        names: BTreeSet<String>,
        scratch: &Path,
    ) -> Result<(), Error> {
        let mut merged = Units::base(&self.parts);
        merged.0.retain(|unit, _| !names.contains(unit));
        merged.0.extend(theirs.0.clone().into_iter().filter(|(unit, _)| names.contains(unit)));
        merged.store(&mut self.parts);

        let units = Arc::new(names);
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
