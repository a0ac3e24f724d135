//! Plays the worker's part: a snapshot, its folder, and the head that Redis would hold.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use drover_store::{
    blob::Blobs,
    keyring::Keyring,
    snapshot::{Head, Parts, Snapshot, SnapshotError, Snapshots, Verdict},
};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use tempfile::TempDir;

pub const OWNER: &str = "sessions/one";
pub const ROOT: &str = "workspace";

/// Each digit stands for the key that repeats it.
pub fn keyring(digits: &str) -> Keyring {
    digits.chars().map(|digit| digit.to_string().repeat(64)).collect::<Vec<_>>().join(",").parse().unwrap()
}

pub fn snapshots(blobs: &Blobs) -> Snapshots {
    Snapshots::new(blobs.clone(), keyring("a"))
}

pub fn keep_all(_: &Path) -> Verdict {
    Verdict::Keep
}

pub fn parts(parts: &[(&str, &[u8])]) -> Parts {
    parts.iter().map(|(name, part)| (name.to_string(), Bytes::copy_from_slice(part))).collect()
}

/// Bytes that do not compress.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut block = vec![0; len];
    SmallRng::seed_from_u64(seed).fill_bytes(&mut block);
    block
}

pub async fn objects(blobs: &Blobs) -> BTreeMap<String, u64> {
    blobs.list("").await.unwrap().into_iter().map(|object| (object.key, object.size)).collect()
}

pub struct Session {
    pub store: Snapshots,
    pub snapshot: Snapshot,
    pub head: Head,
    pub token: u64,
    pub folder: TempDir,
}

impl Session {
    pub async fn new(store: Snapshots) -> Self {
        Self::restore(store, OWNER, 1, &Head::default()).await.unwrap()
    }

    pub async fn restore(store: Snapshots, owner: &str, token: u64, head: &Head) -> Result<Self, SnapshotError> {
        let head = Head::from_bytes(&head.to_bytes())?;
        let (mut snapshot, folder) = (store.open(owner, token, &head).await?, tempfile::tempdir()?);
        snapshot.materialize(ROOT, folder.path(), keep_all).await?;
        snapshot.track(ROOT, folder.path(), keep_all);
        Ok(Self { store, snapshot, head, token, folder })
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// All of a commit but its last step.
    pub async fn prepare(&mut self, parts: Option<Parts>, fold: bool) -> Result<Head, SnapshotError> {
        if self.snapshot.files_changed() {
            self.snapshot.stage().await?;
        }
        self.snapshot.prepare(parts, b"about", fold).await
    }

    pub async fn commit_with(&mut self, parts: Option<Parts>, fold: bool) -> Head {
        self.head = self.prepare(parts, fold).await.unwrap();
        self.snapshot.committed();
        self.snapshot.collect().await.unwrap();
        self.head.clone()
    }

    pub async fn commit(&mut self) -> Head {
        self.commit_with(None, false).await
    }

    /// Commits, and says how many objects and bytes that added.
    pub async fn commit_cost(&mut self, blobs: &Blobs) -> (usize, u64) {
        let before = objects(blobs).await;
        self.commit().await;
        let mut added = objects(blobs).await;
        added.retain(|key, _| !before.contains_key(key));
        (added.len(), added.values().sum())
    }

    /// Restores the committed head under the next token, and checks that all is as it is here.
    pub async fn moved(&self) -> Self {
        let next = Self::restore(self.store.clone(), OWNER, self.token + 1, &self.head).await.unwrap();
        assert_same_tree(next.folder.path(), self.folder.path());
        assert_eq!(next.snapshot.totals(ROOT), self.snapshot.totals(ROOT));
        assert_eq!(next.snapshot.parts(), self.snapshot.parts());
        next
    }

    /// Checks that the last change is noticed, and that a commit saves it.
    pub async fn assert_change_is_saved(&mut self, what: &str) {
        assert!(self.snapshot.files_changed(), "{what} went unnoticed");
        self.commit().await;
        println!("{what}");
        self.moved().await;
    }
}

/// Each file, folder and link: its mode, time, and content or target.
pub fn describe(root: &Path) -> BTreeMap<PathBuf, (u32, i64, i64, Vec<u8>)> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let content = match metadata.file_type() {
                kind if kind.is_file() => fs::read(&path).unwrap(),
                kind if kind.is_symlink() => path.read_link().unwrap().into_os_string().into_encoded_bytes(),
                kind if kind.is_dir() => Vec::new(),
                _ => continue,
            };
            // A folder's time alone is no reason to commit, so it may lag. `trees` tests that it is kept.
            let time = if metadata.is_dir() { (0, 0) } else { (metadata.mtime(), metadata.mtime_nsec()) };
            found.insert(path.strip_prefix(root).unwrap().to_owned(), (metadata.mode(), time.0, time.1, content));
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    found
}

pub fn assert_same_tree(actual: &Path, expected: &Path) {
    let (actual, expected) = (describe(actual), describe(expected));
    let differing: Vec<_> =
        actual.keys().chain(expected.keys()).filter(|at| actual.get(*at) != expected.get(*at)).collect();
    assert!(differing.is_empty(), "these differ: {differing:?}");
}
