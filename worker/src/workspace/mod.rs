//! A running session's files. All access goes through a capability handle, so no link leads out, whenever it is made.

pub mod cookies;
pub mod streams;
pub mod uploads;
mod wait;

use std::{
    fs::{File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt},
};
use drover_browser::jail::{Exceeded, Home};
use drover_schemas::{
    Error, ErrorCode,
    workspace::{DOWNLOADS, FileEntry, FileKind, FileList, WorkspacePath},
};
use rustix::fs::OFlags;
use tempfile::NamedTempFile;

/// Its methods block: call them in [`on_disk`].
pub struct Workspace {
    root: Dir,
    home: Home,
}

pub async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(broken)?
}

/// A failure that is the worker's, and not the path's.
pub fn broken(error: impl std::fmt::Display) -> Error {
    ErrorCode::Unavailable.because(format!("the worker's disk failed: {error}"))
}

pub fn no_room(limit: Exceeded) -> Error {
    ErrorCode::PayloadTooLarge.because(format!("the file was not written: with it, {limit}"))
}

fn explain(path: &WorkspacePath) -> impl Fn(io::Error) -> Error {
    use io::ErrorKind::*;
    move |error| match error.kind() {
        NotFound => path.missing(),
        NotADirectory | AlreadyExists => path.refused("goes through something that is not a folder"),
        IsADirectory => path.refused("is a folder"),
        // Also what the capability handle says of a link that was swapped in meanwhile.
        PermissionDenied | InvalidFilename => path.refused(format_args!("cannot be used: {error}")),
        _ => broken(error),
    }
}

fn kind_of(metadata: &Metadata) -> FileKind {
    match metadata {
        file if file.is_file() => FileKind::File,
        folder if folder.is_dir() => FileKind::Dir,
        _ => FileKind::Other,
    }
}

impl Workspace {
    pub fn open(home: &Home) -> Result<Self, Error> {
        Ok(Self {
            root: Dir::open_ambient_dir(home.workspace(), ambient_authority()).map_err(broken)?,
            home: home.clone(),
        })
    }

    fn link(&self) -> impl Fn(&Path) -> Option<PathBuf> {
        |path| self.root.read_link_contents(path).ok()
    }

    /// Where `path` leads, which must be of the kind `wanted`.
    fn find(&self, path: &WorkspacePath, wanted: FileKind) -> Result<PathBuf, Error> {
        let found = Path::new(".").join(path.resolve(self.link())?);
        let metadata = self.root.metadata(&found).map_err(|error| match error.kind() {
            io::ErrorKind::NotADirectory => path.missing(),
            _ => explain(path)(error),
        })?;
        kind_of(&metadata).must_be(wanted, path).map(|()| found)
    }

    pub fn list(&self, path: &WorkspacePath) -> Result<FileList, Error> {
        let folder = match self.find(path, FileKind::Dir) {
            Err(error) if error.code == ErrorCode::NotFound && path.as_str() == DOWNLOADS => {
                return Ok(FileList { entries: Vec::new() });
            }
            found => found?,
        };
        let mut entries = Vec::new();
        for entry in self.root.read_dir(folder).map_err(explain(path))? {
            let entry = entry.map_err(explain(path))?;
            match entry.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                found => {
                    let found = found.map_err(explain(path))?;
                    let modified = (found.mtime(), found.mtime_nsec() as u32);
                    entries.push(FileEntry::new(&entry.file_name(), kind_of(&found), found.len(), modified));
                }
            }
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(FileList { entries })
    }

    /// The open file, and its size.
    pub fn read(&self, path: &WorkspacePath) -> Result<(File, u64), Error> {
        // A pipe that has just taken the file's place must not block the open.
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(OFlags::NONBLOCK.bits() as i32);
        let file = self.root.open_with(self.find(path, FileKind::File)?, &options).map_err(explain(path))?;
        let metadata = file.metadata().map_err(broken)?;
        kind_of(&metadata).must_be(FileKind::File, path)?;
        Ok((file.into_std(), metadata.len()))
    }

    /// An empty file that no jail sees and no snapshot holds, to fill and then [`Self::place`].
    pub fn draft(&self) -> Result<NamedTempFile, Error> {
        NamedTempFile::new_in(self.home.unseen()).map_err(broken)
    }

    /// Puts `draft` at `path` in one step. A file that it replaces passes on its mode.
    pub fn place(&self, path: &WorkspacePath, draft: NamedTempFile) -> Result<(), Error> {
        let target = Path::new(".").join(path.resolve(self.link())?);
        let mode = match self.root.symlink_metadata(&target) {
            Ok(old) => kind_of(&old).must_be(FileKind::File, path).map(|()| old.mode() & 0o777)?,
            Err(_) => 0o644,
        };
        draft.as_file().set_permissions(Permissions::from_mode(mode)).map_err(broken)?;
        self.root.create_dir_all(target.parent().unwrap_or(&target)).map_err(explain(path))?;
        let name = draft.path().file_name().unwrap_or_default();
        self.unseen()?.rename(name, &self.root, &target).map_err(explain(path))
    }

    /// Takes `path` away in one step, with all that is in it. A link is deleted, not followed. Gives a file's size.
    pub fn delete(&self, path: &WorkspacePath) -> Result<u64, Error> {
        let target = path.resolve_folders(self.link())?;
        let metadata = self.root.symlink_metadata(&target).map_err(explain(path))?;
        if metadata.is_dir() {
            let name = uuid::Uuid::new_v4().to_string();
            self.root.rename(&target, &self.unseen()?, &name).map_err(explain(path))?;
            self.home.discard(&name);
        } else {
            self.root.remove_file(&target).map_err(explain(path))?;
        }
        Ok(if metadata.is_file() { metadata.len() } else { 0 })
    }

    fn unseen(&self) -> Result<Dir, Error> {
        Dir::open_ambient_dir(self.home.unseen(), ambient_authority()).map_err(broken)
    }
}
