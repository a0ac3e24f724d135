//! Opens folders and files below a root one component at a time, so that no link is ever followed.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::PathBuf,
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::{Access, AtFlags, CWD, OFlags};

use super::{as_path, unless_gone};

/// Keeps the last folder open, since paths come in order.
pub(in crate::snapshot) struct Cursor<'a> {
    root: &'a Dir,
    unlock: bool,
    current: Option<(Vec<u8>, Entered)>,
}

impl<'a> Cursor<'a> {
    pub fn new(root: &'a Dir) -> Self {
        Self { root, unlock: false, current: None }
    }

    /// Also enters folders whose mode forbids it, by changing the mode meanwhile. Only for frozen trees.
    pub fn unlocking(root: &'a Dir) -> Self {
        Self { root, unlock: true, current: None }
    }

    /// `None` if `path` is not a folder.
    pub fn open(&mut self, path: &[u8]) -> io::Result<Option<&Dir>> {
        if self.current.as_ref().is_none_or(|(current, _)| current != path) {
            self.current = None;
            let mut folder = Entered::new(self.root.try_clone()?, self.unlock)?;
            for name in as_path(path) {
                let Some(child) = unless_gone(folder.dir.open_dir_nofollow(name))? else { return Ok(None) };
                folder = Entered::new(child, self.unlock)?;
            }
            self.current = Some((path.to_vec(), folder));
        }
        Ok(self.current.as_ref().map(|(_, folder)| &folder.dir))
    }
}

/// A folder, and the mode that it gets back when it is left.
struct Entered {
    dir: Dir,
    mode: Option<u32>,
}

impl Entered {
    fn new(dir: Dir, unlock: bool) -> io::Result<Self> {
        if unlock {
            let (mode, path) = (dir.dir_metadata()?.mode() & 0o7777, handle_path(&dir));
            let access = Access::READ_OK | Access::EXEC_OK;
            if mode & 0o500 != 0o500 && rustix::fs::accessat(CWD, &path, access, AtFlags::EACCESS).is_err() {
                fs::set_permissions(path, Permissions::from_mode(mode | 0o500))?;
                return Ok(Self { dir, mode: Some(mode) });
            }
        }
        Ok(Self { dir, mode: None })
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(mode) = self.mode {
            fs::set_permissions(handle_path(&self.dir), Permissions::from_mode(mode)).ok();
        }
    }
}

/// A path to exactly what `handle` holds, for the calls that take no handle.
pub(super) fn handle_path(handle: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

/// Opens a file whatever its mode, and without waiting if it has become a FIFO. Only for frozen trees.
pub(super) fn open_to_read(parent: &Dir, name: &OsStr) -> io::Result<File> {
    let open = |flags: OFlags| {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).custom_flags(flags.bits() as i32);
        parent.open_with(name, &options).map(cap_std::fs::File::into_std)
    };
    match open(OFlags::NONBLOCK) {
        Err(denied) if denied.kind() == ErrorKind::PermissionDenied => {
            let handle = open(OFlags::PATH)?;
            let (metadata, path) = (handle.metadata()?, handle_path(&handle));
            if !metadata.is_file() {
                return Err(denied);
            }
            fs::set_permissions(&path, Permissions::from_mode(metadata.permissions().mode() | 0o400))?;
            let file = File::open(&path);
            fs::set_permissions(&path, metadata.permissions())?;
            file
        }
        other => other,
    }
}
