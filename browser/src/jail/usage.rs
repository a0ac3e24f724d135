//! What a jail uses, and whether that is past a limit.

use std::collections::HashMap;
use std::fmt;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use drover_schemas::Limits;
use parking_lot::Mutex;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::members::Member;

/// The folder of the profile in which downloads grow. They count as part of the workspace, where they are going.
pub const PARTIAL_DOWNLOADS: &str = "Partial Downloads";
/// This many threads count as one process. Chrome's own have fewer, on average.
pub(super) const THREADS_PER_PROCESS: u64 = 32;
/// What the kernel spends on a file in a memory file system, besides its contents.
const BYTES_PER_INODE: u64 = 1024;
/// What lies deeper cannot be measured with a bounded number of open folders.
const MAX_DEPTH: usize = 256;

/// A limit that a session went past, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exceeded {
    Memory(u64),
    Processes(u64),
    WorkspaceBytes(u64),
    WorkspaceFiles(u64),
    StorageBytes(u64),
    FolderDepth(usize),
}

impl Exceeded {
    /// Whether it is the session's folders, and not one jail's processes, that are past the limit.
    pub fn is_on_disk(&self) -> bool {
        !matches!(self, Self::Memory(_) | Self::Processes(_))
    }
}

/// A jail's part in its session's limits. The shell may use what the browser leaves, and so is the one that is killed.
#[derive(Clone, Default)]
pub(super) struct Share {
    pub is_shell: bool,
    /// Its processes and its memory, when they were last measured.
    pub browsers: Arc<Mutex<(u64, u64)>>,
}

impl Share {
    pub fn check(&self, census: &Census, memory: u64, limits: &Limits) -> Result<(), Exceeded> {
        let mut browsers = self.browsers.lock();
        let (processes, memory) = if self.is_shell {
            (census.processes + browsers.0, memory + browsers.1)
        } else {
            *browsers = (census.processes, memory);
            *browsers
        };
        if processes > limits.max_processes {
            return Err(Exceeded::Processes(limits.max_processes));
        }
        if memory > limits.max_memory_bytes { Err(Exceeded::Memory(limits.max_memory_bytes)) } else { Ok(()) }
    }
}

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the session went past its limit of ")?;
        match self {
            Self::Memory(most) => write!(f, "{most} bytes of memory (--max-memory-bytes)"),
            Self::Processes(most) => write!(f, "{most} processes (--max-processes)"),
            Self::WorkspaceBytes(most) => write!(f, "{most} bytes in the workspace (--max-workspace-bytes)"),
            Self::WorkspaceFiles(most) => write!(f, "{most} files in the workspace (--max-workspace-files)"),
            Self::StorageBytes(most) => write!(f, "{most} bytes of browser storage (--max-storage-bytes)"),
            Self::FolderDepth(most) => write!(f, "{most} levels of folders"),
        }
    }
}

/// A jail's processes, added up. It stays the same while they do next to nothing.
#[derive(Default, PartialEq)]
pub(super) struct Census {
    processes: u64,
    threads: u64,
    faults: u64,
    pub ticks: u64,
}

impl Census {
    /// Stops counting at the limit, so that a fork bomb is not chased.
    pub fn of(members: impl Iterator<Item = Member>, limits: &Limits) -> Result<Self, Exceeded> {
        let mut census = Self::default();
        for Member { stat, .. } in members {
            census.processes += 1;
            census.threads += stat.threads;
            census.faults += stat.faults;
            census.ticks += stat.ticks;
            if census.processes.max(census.threads / THREADS_PER_PROCESS) > limits.max_processes {
                return Err(Exceeded::Processes(limits.max_processes));
            }
        }
        Ok(census)
    }
}

/// Memory is what the kernel cannot drop: private pages, swapped ones, and shared memory. Mapped programs are free.
pub(super) fn memory(members: impl Iterator<Item = Member>, in_memory: &[OwnedFd]) -> u64 {
    let (mut private, mut mapped) = (0, 0);
    for member in members {
        let [anonymous, swapped, shared] = member.sizes(["RssAnon:", "VmSwap:", "RssShmem:"]);
        private += anonymous + swapped;
        mapped = mapped.max(shared);
    }
    let files = in_memory.iter().flat_map(rustix::fs::fstatvfs).map(|system| {
        (system.f_blocks - system.f_bfree) * system.f_frsize + (system.f_files - system.f_ffree) * BYTES_PER_INODE
    });
    // Shared memory is mostly those same files, mapped by several processes at once.
    private + mapped.max(files.sum())
}

/// The bytes of files on `folder`'s disk that have been deleted, but that processes still hold open.
pub(super) fn deleted_bytes(members: impl Iterator<Item = Member>, folder: &Path) -> u64 {
    let disk = rustix::fs::stat(folder).ok().map(|folder| folder.st_dev);
    let files = members.flat_map(|member| member.open_files());
    let deleted = files.filter(|file| {
        file.st_nlink == 0 && Some(file.st_dev) == disk && FileType::from_raw_mode(file.st_mode).is_file()
    });
    let sizes: HashMap<_, _> = deleted.map(|file| (file.st_ino, file.st_size.unsigned_abs())).collect();
    sizes.into_values().fold(0, u64::saturating_add)
}

pub(super) fn check_disk(workspace: &Path, profile: &Path, deleted: u64, limits: &Limits) -> Result<(), Exceeded> {
    let Limits { max_workspace_bytes, max_workspace_files, max_storage_bytes, .. } = *limits;
    let in_workspace = |total| match total {
        Total { bytes, .. } if bytes.saturating_add(deleted) > max_workspace_bytes => {
            Err(Exceeded::WorkspaceBytes(max_workspace_bytes))
        }
        // Folders are no files, but cannot be without number either.
        Total { files, folders, .. } if files.max(folders) > max_workspace_files => {
            Err(Exceeded::WorkspaceFiles(max_workspace_files))
        }
        _ => Ok(()),
    };
    // An empty file takes a place on the disk too.
    let in_storage = |total: Total| match total.bytes.saturating_add((total.files + total.folders) * BYTES_PER_INODE) {
        bytes if bytes > max_storage_bytes => Err(Exceeded::StorageBytes(max_storage_bytes)),
        _ => Ok(()),
    };
    in_workspace(Total::default())?;
    walk(&[workspace, &profile.join(PARTIAL_DOWNLOADS)], None, in_workspace)?;
    walk(&[profile], Some(PARTIAL_DOWNLOADS), in_storage)
}

#[derive(Clone, Copy, Default)]
struct Total {
    bytes: u64,
    files: u64,
    folders: u64,
}

/// Adds up what is in `roots`, but for their entry `except`, for as long as `check` accepts the total. Follows no link.
fn walk(roots: &[&Path], except: Option<&str>, check: impl Fn(Total) -> Result<(), Exceeded>) -> Result<(), Exceeded> {
    let mut total = Total::default();
    let mut roots = roots.iter().filter_map(|root| open_folder(rustix::fs::CWD, *root));
    let mut open = Vec::new();
    loop {
        if open.is_empty() {
            open.extend(roots.next());
        }
        let except = except.filter(|_| open.len() == 1);
        let Some(folder) = open.last_mut() else { return Ok(()) };
        let (Some(Ok(entry)), Ok(parent)) = (folder.read(), folder.fd()) else {
            open.pop();
            continue;
        };
        let name = entry.file_name();
        if name == c"." || name == c".." || Some(name.to_bytes()) == except.map(str::as_bytes) {
            continue;
        }
        let Ok(stat) = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        if FileType::from_raw_mode(stat.st_mode).is_dir() {
            total.folders += 1;
            let child = open_folder(parent, name);
            open.extend(child);
        } else {
            total.files += 1;
            total.bytes = total.bytes.saturating_add(stat.st_size.unsigned_abs());
        }
        check(total)?;
        if open.len() > MAX_DEPTH + 1 {
            return Err(Exceeded::FolderDepth(MAX_DEPTH));
        }
    }
}

/// A folder that the session closed to its owner is made readable again, or it could hide any amount.
fn open_folder(parent: impl AsFd, name: impl rustix::path::Arg) -> Option<Dir> {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = rustix::fs::openat(parent, name, flags | OFlags::PATH | OFlags::NOFOLLOW, Mode::empty()).ok()?;
    let open = || rustix::fs::openat(&folder, c".", flags | OFlags::RDONLY, Mode::empty());
    let opened = open().or_else(|error| match error {
        Errno::ACCESS => {
            let mode = Mode::from_raw_mode(rustix::fs::fstat(&folder)?.st_mode) | Mode::RUSR | Mode::XUSR;
            rustix::fs::chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), mode).and_then(|()| open())
        }
        _ => Err(error),
    });
    opened.and_then(Dir::new).ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_shell_may_use_only_what_the_browser_leaves() {
        let (browser, limits) =
            (Share::default(), Limits { max_processes: 10, max_memory_bytes: 100, ..Limits::default() });
        let shell = Share { is_shell: true, ..browser.clone() };
        let check =
            |jail: &Share, processes, memory| jail.check(&Census { processes, ..Census::default() }, memory, &limits);
        assert_eq!([check(&browser, 6, 60), check(&shell, 4, 40)], [Ok(()), Ok(())]);
        assert_eq!(check(&shell, 5, 40), Err(Exceeded::Processes(10)));
        assert_eq!(check(&shell, 4, 41), Err(Exceeded::Memory(100)));
        assert_eq!(check(&browser, 10, 100), Ok(()));
    }

    #[test]
    fn a_workspace_may_reach_its_limits_but_not_pass_them() {
        let (workspace, profile) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let limits = Limits { max_workspace_bytes: 10, max_workspace_files: 2, ..Limits::default() };
        let after_writing = |name: &str, bytes: usize| {
            fs::write(workspace.path().join(name), vec![0; bytes]).unwrap();
            check_disk(workspace.path(), profile.path(), 0, &limits)
        };
        fs::create_dir(workspace.path().join("sub")).unwrap();
        assert_eq!(after_writing("a", 4), Ok(()));
        assert_eq!(after_writing("sub/b", 6), Ok(()));
        assert_eq!(after_writing("a", 5), Err(Exceeded::WorkspaceBytes(10)));
        assert_eq!(after_writing("a", 0), Ok(()));
        assert_eq!(after_writing("c", 0), Err(Exceeded::WorkspaceFiles(2)));
    }

    #[test]
    fn links_are_not_followed_and_depth_is_bounded() {
        let (workspace, profile) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let check = || check_disk(workspace.path(), profile.path(), 0, &Limits::default());
        std::os::unix::fs::symlink(".", workspace.path().join("loop")).unwrap();
        fs::create_dir_all(workspace.path().join("d/".repeat(MAX_DEPTH))).unwrap();
        assert_eq!(check(), Ok(()));
        fs::create_dir(workspace.path().join("d/".repeat(MAX_DEPTH + 1))).unwrap();
        assert_eq!(check(), Err(Exceeded::FolderDepth(MAX_DEPTH)));
    }
}
