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
        sweep(&running)?;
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

fn sweep(running: &Path) -> anyhow::Result<()> {
    for entry in fs::read_dir(running)? {
        let path = entry?.path();
        let announced = path.extension().is_some_and(|extension| extension == "json");
        if announced && File::open(&path).is_ok_and(|file| file.try_lock_shared().is_ok()) {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
