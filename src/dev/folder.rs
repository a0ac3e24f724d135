//! The folder that holds a development fleet's data and credentials.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

/// Held by one `drover dev` at a time. All that it puts there is for the owner only.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    pub api_key: String,
    pub encryption_key: String,
    pub nats_token: String,
    pub redis_password: String,
}

/// Where Drover keeps a user's state.
pub fn state_home() -> anyhow::Result<PathBuf> {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    Ok(chosen.or_else(usual).context("neither XDG_STATE_HOME nor HOME is set")?.join("drover"))
}

pub fn create_private(path: &Path) -> anyhow::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create the folder {}", path.display()))
}

impl Folder {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        create_private(path)?;
        let path = path.canonicalize()?;
        let cannot_lock = || format!("cannot lock {}", path.display());
        let lock = File::open(&path).with_context(cannot_lock)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another `drover dev` is using {}; stop it, or give this one its own --dir", path.display())
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot_lock),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn subfolder(&self, name: &str) -> anyhow::Result<PathBuf> {
        let path = self.path.join(name);
        create_private(&path)?;
        Ok(path)
    }

    /// Writes a file that is made afresh at each start.
    pub fn write_config(&self, name: &str, text: &str) -> anyhow::Result<PathBuf> {
        let path = self.subfolder("run")?.join(name);
        self.draft(text)?.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// The folder's credentials, made on first use. They are never replaced: the key opens the snapshots.
    pub fn credentials(&self) -> anyhow::Result<Credentials> {
        let path = self.path.join("credentials.json");
        match std::fs::read(&path) {
            Ok(bytes) => drover_schemas::decode::from_slice(&bytes)
                .with_context(|| format!("{} is damaged; restore it, or start with a new --dir", path.display())),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let secret = || hex::encode(rand::random::<[u8; 32]>());
                let credentials = Credentials {
                    api_key: format!("drv_{}", &secret()[..40]),
                    encryption_key: secret(),
                    nats_token: secret(),
                    redis_password: secret(),
                };
                let draft = self.draft(&serde_json::to_string_pretty(&credentials)?)?;
                draft.as_file().sync_all()?;
                draft.persist_noclobber(&path).with_context(|| format!("cannot write {}", path.display()))?;
                File::open(&self.path)?.sync_all()?;
                Ok(credentials)
            }
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    fn draft(&self, text: &str) -> anyhow::Result<NamedTempFile> {
        let mut draft =
            NamedTempFile::new_in(&self.path).with_context(|| format!("cannot write in {}", self.path.display()))?;
        draft.write_all(text.as_bytes())?;
        Ok(draft)
    }
}
