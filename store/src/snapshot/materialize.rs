//! Writes a saved root into a folder.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs::{File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, PermissionsExt},
    path::Path,
    sync::Arc,
};

use bytes::Bytes;
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, Metadata, OpenOptions};
use rustix::fs::{AtFlags, Timespec, Timestamps, UTIME_OMIT};

use super::{
    Result, Snapshot, Verdict,
    fetch::{Fetched, Run, each_run},
    files::{Cursor, Stamp, Stamps, as_path, naming, split},
    format::{Content, Digest, Entry, Time},
    index::Tree,
    jobs::blocking,
};

impl Snapshot {
    /// Writes what `filter` does not ignore of `root` into `folder`, which is made if need be. What is in the way is
    /// replaced, and whatever else is there stays. Several roots can be written at once.
    pub async fn materialize(
        &self,
        root: &str,
        folder: &Path,
        filter: impl Fn(&Path) -> Verdict + Send + Sync + 'static,
    ) -> Result<()> {
        self.roots.materialized.lock().insert(root.to_owned(), None);
        let (index, name, folder) = (self.index.clone(), root.to_owned(), folder.to_owned());
        let (plan, runs) = blocking(move || {
            let plan = Plan::lay_out(index.tree(&name), &folder, filter)?;
            let runs = Run::plan(&index, plan.targets.keys().copied());
            Ok((Arc::new(plan), runs))
        })
        .await?;

        let writer = plan.clone();
        let written = each_run(&self.vault, runs, move |fetched| writer.write(fetched)).await?;
        let stamps = blocking(move || Ok(plan.finish(written.into_iter().flatten().collect())?)).await?;
        self.roots.materialized.lock().insert(root.to_owned(), Some(stamps));
        Ok(())
    }
}

struct Plan {
    root: Dir,
    entries: Vec<(Bytes, Entry)>,
    /// Where each chunk goes: the entry's number, and the offset.
    targets: HashMap<Digest, Vec<(usize, u64)>>,
}

/// A file of one chunk is made, filled and finished with one `open`, when the chunk arrives.
fn in_one_go(entry: &Entry) -> bool {
    entry.spans().len() == 1
}

impl Plan {
    /// Makes the folders, the links, and the files that are not written in one go.
    fn lay_out(tree: &Tree, folder: &Path, filter: impl Fn(&Path) -> Verdict) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        let root = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
        let (mut entries, mut targets) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        let (mut cursor, mut folders) = (Cursor::new(&root), HashSet::<&[u8]>::from([&b""[..]]));
        for (path, entry) in tree {
            if !folders.contains(split(path).0) || filter(as_path(path)) == Verdict::Ignore {
                continue;
            }
            if !in_one_go(entry) {
                at(&mut cursor, path, |parent, name| match &entry.content {
                    Content::Folder => make_folder(parent, name),
                    Content::Link(target) => replacing(parent, name, || parent.symlink_contents(as_path(target), name)),
                    Content::File { size, .. } => create(parent, name)?.set_len(*size),
                })?;
            }
            if entry.content == Content::Folder {
                folders.insert(path);
            }
            entry.spans().iter().for_each(|span| targets.entry(span.chunk).or_default().push((entries.len(), span.at)));
            entries.push((path.clone(), entry.clone()));
        }
        drop(cursor);
        Ok(Self { root, entries, targets })
    }

    /// Returns the stamps of the files that are finished.
    fn write(&self, fetched: Fetched) -> Result<Vec<(Bytes, Stamp)>> {
        let (mut cursor, mut stamps) = (Cursor::new(&self.root), Vec::new());
        fetched.for_each(|digest, plain| {
            for &(number, offset) in &self.targets[&digest] {
                let (path, entry) = &self.entries[number];
                at(&mut cursor, path, |parent, name| {
                    if !in_one_go(entry) {
                        return reopen(parent, name)?.write_all_at(&plain, offset);
                    }
                    let file = create(parent, name)?;
                    file.write_all_at(&plain, offset)?;
                    if offset + (plain.len() as u64) < entry.size() {
                        file.set_len(entry.size())?;
                    }
                    stamps.push((path.clone(), finish_file(&file, entry)?));
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        Ok(stamps)
    }

    /// Sets modes and times, on a folder only after all that is in it.
    fn finish(&self, mut stamps: Stamps) -> io::Result<Stamps> {
        let mut cursor = Cursor::new(&self.root);
        for (path, entry) in self.entries.iter().rev().filter(|(_, entry)| !in_one_go(entry)) {
            at(&mut cursor, path, |parent, name| {
                if let Content::File { .. } = entry.content {
                    stamps.insert(path.clone(), finish_file(&reopen(parent, name)?, entry)?);
                    return Ok(());
                }
                if entry.content == Content::Folder {
                    set_mode(parent, name, entry.mode)?;
                }
                Ok(rustix::fs::utimensat(parent, name, &times(entry.modified), AtFlags::SYMLINK_NOFOLLOW)?)
            })?;
        }
        Ok(stamps)
    }
}

/// Calls `work` with the folder that holds `path`, and its last component.
fn at(cursor: &mut Cursor, path: &[u8], work: impl FnOnce(&Dir, &OsStr) -> io::Result<()>) -> io::Result<()> {
    let (parent, name) = split(path);
    let parent = cursor.open(parent).and_then(|parent| parent.ok_or(ErrorKind::NotFound.into()));
    parent.and_then(|parent| work(parent, name)).map_err(naming(path))
}

fn replacing<T>(parent: &Dir, name: &OsStr, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match make() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            if parent.symlink_metadata(name)?.is_dir() {
                parent.remove_dir_all(name)
            } else {
                parent.remove_file(name)
            }?;
            make()
        }
        other => other,
    }
}

/// Makes a folder, or keeps the one that is there, and lets its owner write to it for now.
fn make_folder(parent: &Dir, name: &OsStr) -> io::Result<()> {
    if parent.symlink_metadata(name).is_ok_and(|existing| existing.is_dir()) {
        return set_mode(parent, name, 0o700);
    }
    replacing(parent, name, || parent.create_dir_with(name, DirBuilder::new().mode(0o700)))
}

fn set_mode(parent: &Dir, name: &OsStr, mode: u32) -> io::Result<()> {
    parent.set_permissions(name, cap_std::fs::Permissions::from_std(Permissions::from_mode(mode)))
}

/// Always a new file, so nothing is written through a link of either kind.
fn create(parent: &Dir, name: &OsStr) -> io::Result<File> {
    Ok(replacing(parent, name, || parent.open_with(name, OpenOptions::new().write(true).create_new(true)))?.into_std())
}

fn reopen(parent: &Dir, name: &OsStr) -> io::Result<File> {
    Ok(parent.open_with(name, OpenOptions::new().write(true).follow(FollowSymlinks::No))?.into_std())
}

fn finish_file(file: &File, entry: &Entry) -> io::Result<Stamp> {
    file.set_permissions(Permissions::from_mode(entry.mode))?;
    rustix::fs::futimens(file, &times(entry.modified))?;
    Ok(Stamp::of_restored(&Metadata::from_file(file)?))
}

fn times(Time(seconds, nanos): Time) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec: seconds, tv_nsec: nanos.into() },
    }
}
