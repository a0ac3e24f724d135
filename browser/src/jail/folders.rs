//! The worker's scratch folder, and each session's folders in it.

use std::env::temp_dir;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use super::Isolation;
use super::sandbox::is_seen_by_jails;
use super::usage::Share;

const PREFIX: &str = "drover-sessions-";

/// One worker's folder. The worker holds a lock on it, which the kernel releases only when the worker is dead.
pub(super) struct Scratch {
    path: PathBuf,
    _lock: File,
    homes: AtomicU64,
    runtime: Handle,
    tasks: TaskTracker,
}

impl Scratch {
    pub fn claim(parent: &Path, tasks: TaskTracker) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        let parent = parent.canonicalize()?;
        if ![0, rustix::process::geteuid().as_raw()].contains(&parent.metadata()?.uid())
            && parent.starts_with(temp_dir())
        {
            return Err(io::Error::other("another user made it, and could swap what is in it"));
        }
        if is_seen_by_jails(&parent) {
            return Err(io::Error::other("every session could read it there"));
        }
        loop {
            let private = fs::Permissions::from_mode(0o700);
            let path = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(&parent)?.keep();
            // Until it is locked, another worker's sweep may take the folder for a dead worker's.
            match File::open(&path).and_then(|lock| lock.lock().and(path.metadata()).and(Ok(lock))) {
                Ok(_lock) => return Ok(Self { path, _lock, homes: 0.into(), runtime: Handle::current(), tasks }),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the folders of dead workers, in the background.
    pub fn sweep(&self) {
        let parent = self.path.with_file_name("");
        let sweep = move || {
            let user = rustix::process::geteuid().as_raw();
            for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
                if entry.file_name().to_string_lossy().starts_with(PREFIX)
                    && entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user)
                    && let Ok(lock) = File::open(entry.path())
                    && lock.try_lock().is_ok()
                {
                    remove(&entry.path());
                }
            }
        };
        self.tasks.spawn_blocking_on(sweep, &self.runtime);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// One session's folders. They are removed, in the background, once every clone and every process in them is gone.
#[derive(Clone)]
pub struct Home(Arc<Folders>);

struct Folders {
    root: PathBuf,
    profile: PathBuf,
    workspace: PathBuf,
    isolation: Isolation,
    scratch: Arc<Scratch>,
    browsers_share: Share,
}

impl Home {
    pub(super) fn create(scratch: &Arc<Scratch>, isolation: Isolation) -> io::Result<Self> {
        let root = scratch.path.join(scratch.homes.fetch_add(1, Ordering::Relaxed).to_string());
        let (profile, workspace) = (root.join("profile"), root.join("workspace"));
        fs::create_dir(&root)?;
        let (scratch, browsers_share) = (scratch.clone(), Share::default());
        let home = Self(Arc::new(Folders { root, profile, workspace, isolation, scratch, browsers_share }));
        fs::create_dir(home.profile())?;
        fs::create_dir(home.workspace())?;
        if isolation == Isolation::None {
            fs::create_dir(home.inner_tmp())?;
        }
        Ok(home)
    }

    /// Chrome's user data folder, as the worker sees it.
    pub fn profile(&self) -> &Path {
        &self.0.profile
    }

    /// The workspace, as the worker sees it.
    pub fn workspace(&self) -> &Path {
        &self.0.workspace
    }

    /// The workspace, as the session's processes see it.
    pub fn inner_workspace(&self) -> &Path {
        self.in_jail("/workspace").unwrap_or(self.workspace())
    }

    /// The profile, as Chrome sees it.
    pub fn inner_profile(&self) -> &Path {
        self.in_jail("/profile").unwrap_or(self.profile())
    }

    /// A folder beside the workspace, on its file system, that no jail sees.
    pub fn unseen(&self) -> &Path {
        &self.0.root
    }

    /// Removes the entry `name` of [`Self::unseen`], in the background.
    pub fn discard(&self, name: &str) {
        let (home, folder) = (self.clone(), self.unseen().join(name));
        let removal = move || {
            remove(&folder);
            drop(home);
        };
        self.0.scratch.tasks.spawn_blocking_on(removal, &self.0.scratch.runtime);
    }

    pub(super) fn share(&self, is_shell: bool) -> Share {
        Share { is_shell, ..self.0.browsers_share.clone() }
    }

    pub(super) fn inner_tmp(&self) -> PathBuf {
        self.in_jail("/tmp").map_or_else(|| self.0.root.join("tmp"), Into::into)
    }

    fn in_jail(&self, path: &'static str) -> Option<&Path> {
        (self.0.isolation == Isolation::Jail).then_some(Path::new(path))
    }
}

impl Drop for Folders {
    fn drop(&mut self) {
        let (root, scratch) = (std::mem::take(&mut self.root), self.scratch.clone());
        let removal = move || {
            remove(&root);
            drop(scratch);
        };
        self.scratch.tasks.spawn_blocking_on(removal, &self.scratch.runtime);
    }
}

/// A session may leave folders that its owner cannot enter, or nested deeply enough to overflow the stack of
/// `remove_dir_all`. `rm` and `chmod` cope with both, and follow no links.
fn remove(folder: &Path) {
    let run = |program: &str, args: &[&str]| {
        let status = Command::new(program).args(args).arg(folder).stdin(Stdio::null()).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    };
    let rm = || run("/bin/rm", &["-rf", "--"]);
    if fs::remove_dir(folder).is_err() && !rm() {
        run("/bin/chmod", &["-R", "u+rwX", "--"]);
        if !rm() {
            tracing::warn!(folder = %folder.display(), "cannot remove a scratch folder");
        }
    }
}
