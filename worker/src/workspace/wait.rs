//! Waiting for a finished file.
//!
//! Downloads and written files enter the workspace whole. What the shell writes is finished once none of its processes
//! has it open for writing.

use std::{
    cmp::Reverse,
    os::fd::{AsRawFd, OwnedFd},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use cap_std::fs::{Metadata, MetadataExt};
use drover_schemas::{
    Error,
    workspace::{FileRef, Pattern},
};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::{net::unix::pipe, sync::Semaphore, time::Instant};

use super::{Workspace, on_disk};
use crate::session::access::Access;

/// A user has only 128 inotify instances by default, and snapshots need them more. Further waits look every [`POLL`].
static WATCHERS: Semaphore = Semaphore::const_new(16);
const POLL: Duration = Duration::from_millis(100);
/// For when the kernel has no watches left.
const LOOK_ANYWAY: Duration = Duration::from_secs(1);
const CHANGES: WatchFlags = WatchFlags::CREATE.union(WatchFlags::MOVED_TO).union(WatchFlags::CLOSE_WRITE);

/// The newest finished file that matches, or `None` if there is none by `deadline`.
pub async fn until_found(access: &Arc<Access>, pattern: Pattern, deadline: Instant) -> Result<Option<FileRef>, Error> {
    let leave = WATCHERS.try_acquire().ok();
    let watcher =
        leave.as_ref().and_then(|_| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()).map(Arc::new);
    // It reads like a pipe.
    let events = watcher.as_ref().and_then(|it| pipe::Receiver::from_owned_fd_unchecked(it.try_clone().ok()?).ok());
    loop {
        let (access, pattern, started) = (access.clone(), pattern.clone(), Instant::now());
        let watcher = watcher.clone();
        let found = on_disk(move || look(&access, &pattern, watcher.as_deref())).await?;
        if found.is_some() || deadline <= Instant::now() {
            return Ok(found);
        }
        // Looking takes at most a fifth of the time, however busy the folders are.
        tokio::time::sleep_until(deadline.min(started + 5 * started.elapsed())).await;
        let _ = tokio::time::timeout_at(deadline.min(Instant::now() + LOOK_ANYWAY), changed(events.as_ref())).await;
    }
}

async fn changed(events: Option<&pipe::Receiver>) {
    let Some(events) = events else { return tokio::time::sleep(POLL).await };
    if events.readable().await.is_ok() {
        while events.try_read(&mut [0; 16 << 10]).is_ok() {}
    }
}

fn look(access: &Access, pattern: &Pattern, watcher: Option<&OwnedFd>) -> Result<Option<FileRef>, Error> {
    let workspace = Workspace::open(&access.home)?;
    let mut matches = workspace.matches(pattern, watcher);
    let writer = access.jails.shell().filter(|_| !matches.is_empty());
    let being_written = writer.map(|shell| shell.files_being_written()).unwrap_or_default();
    matches.retain(|(_, file)| !being_written.contains(&(file.dev(), file.ino())));
    matches.sort_unstable_by_key(|(_, file)| Reverse((file.mtime(), file.mtime_nsec())));
    // A file that changed between the two looks had a writer, which the second may have missed.
    let stamp = |file: &Metadata| (file.ino(), file.len(), file.mtime(), file.mtime_nsec());
    let settled = matches
        .into_iter()
        .find(|(path, then)| workspace.root.symlink_metadata(path).is_ok_and(|now| stamp(&now) == stamp(then)));
    Ok(settled.map(|(path, file)| FileRef { path: path.to_string_lossy().into_owned(), size: file.len() }))
}

impl Workspace {
    /// Has `watcher` follow each folder before that is read. It enters no link.
    fn matches(&self, pattern: &Pattern, watcher: Option<&OwnedFd>) -> Vec<(PathBuf, Metadata)> {
        let (mut folders, mut matches) = (vec![PathBuf::new()], Vec::new());
        while let Some(path) = folders.pop() {
            let Ok(folder) = self.root.open_dir(PathBuf::from(".").join(&path)) else { continue };
            if let Some(watcher) = watcher {
                let _ = inotify::add_watch(watcher, format!("/proc/self/fd/{}", folder.as_raw_fd()), CHANGES);
            }
            for entry in folder.entries().into_iter().flatten().flatten() {
                let (path, Ok(kind)) = (path.join(entry.file_name()), entry.file_type()) else { continue };
                if kind.is_dir() && pattern.may_match_below(&path) {
                    folders.push(path);
                } else if kind.is_file() && pattern.matches(&path) {
                    matches.extend(entry.metadata().map(|file| (path, file)));
                }
            }
        }
        matches
    }
}
