//! Tells the user's client commands where a running fleet is, whatever its folder.
//!
//! Each `drover dev` keeps one file in `running/`, locked while it lives. An unlocked one was left by a kill.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::Access;
use super::folder::{create_private, state_home};

/// Withdrawn on drop.
pub struct Announcement {
    path: PathBuf,
    _locked: File,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    access: &'a Access,
    dir: &'a Path,
    pid: u32,
}

impl Announcement {
    pub fn publish(access: &Access, dir: &Path) -> anyhow::Result<Self> {
        let running = state_home()?.join("running");
        create_private(&running)?;
        sweep(&running);
        let pid = std::process::id();
        let draft = NamedTempFile::new_in(&running)?;
        draft.as_file().lock()?;
        serde_json::to_writer(draft.as_file(), &Entry { access, dir, pid })?;
        let path = running.join(format!("{pid}.json"));
        Ok(Self { _locked: draft.persist(&path)?, path })
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The user's `drover dev` that started last, if any is running.
pub fn find() -> anyhow::Result<Option<Access>> {
    newest()
}

/// The `--config` file of that fleet's dispatcher.
pub fn find_config() -> anyhow::Result<Option<PathBuf>> {
    #[derive(serde::Deserialize)]
    struct Place {
        dir: PathBuf,
    }
    Ok(newest()?.map(|Place { dir }| dir.join("run/dispatcher.toml")))
}

fn newest<T: serde::de::DeserializeOwned>() -> anyhow::Result<Option<T>> {
    let living = announcements(&state_home()?.join("running")).filter(|(_, file)| file.try_lock_shared().is_err());
    let newest = living.max_by_key(|(_, file)| file.metadata().and_then(|about| about.modified()).ok());
    Ok(newest.map(|(_, file)| serde_json::from_reader(std::io::BufReader::new(file))).transpose()?)
}

fn sweep(running: &Path) {
    for (path, _) in announcements(running).filter(|(_, file)| file.try_lock_shared().is_ok()) {
        let _ = fs::remove_file(path);
    }
}

fn announcements(running: &Path) -> impl Iterator<Item = (PathBuf, File)> + use<> {
    let paths = fs::read_dir(running).into_iter().flatten().flatten().map(|entry| entry.path());
    let announced = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    announced.filter_map(|path| File::open(&path).ok().map(|file| (path, file)))
}
