//! Compares the paths that are in doubt with the saved tree, by `stat` alone.

use std::{
    collections::{HashMap, HashSet},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
};

use bytes::Bytes;
use cap_std::fs::{Dir, Metadata};

use super::{
    Cursor, Doubts, Filter, Stamp, Stamps, Verdict, as_path, below, join, naming, split, stamp, unless_gone,
    watch::Watch,
};
use crate::snapshot::{
    format::{Content, Entry},
    index::Tree,
};

/// The kernel's own limit on a path. Without one, a deep chain of folders would cost its depth squared.
const MAX_PATH: usize = 4096;

pub(super) enum Found<'a> {
    Gone,
    /// The whole new entry, with the stamp if it is a file.
    Entry(Entry, Option<Stamp>),
    /// A file in this folder, which has to be read.
    Unread(&'a Dir),
}

pub(super) struct Difference<'a> {
    pub path: &'a Bytes,
    pub found: Found<'a>,
    /// Whether it is a reason to commit.
    pub counts: bool,
}

pub(super) struct Scan<'a, V> {
    pub tree: &'a Tree,
    pub stamps: &'a Stamps,
    pub doubts: &'a Doubts,
    pub filter: &'a Filter,
    pub watch: &'a mut Watch,
    /// Saved files by their stamp, to know them again in a renamed folder.
    pub moved: HashMap<Stamp, &'a Bytes>,
    /// Is given each difference once. Its error ends the scan.
    pub visit: V,
}

impl<V: FnMut(Difference) -> io::Result<()>> Scan<'_, V> {
    pub fn run(mut self, mut cursor: Cursor) -> io::Result<()> {
        self.watch.begin_scan();
        let mut covered = HashSet::<&[u8]>::new();
        for (path, doubt) in &self.doubts.0 {
            let mut ancestors =
                std::iter::successors(Some(&path[..]), |path| (!path.is_empty()).then(|| split(path).0));
            if ancestors.any(|ancestor| covered.contains(ancestor)) {
                continue;
            }
            let is_folder = path.is_empty() || {
                let parent = cursor.open(split(path).0).map_err(naming(path))?;
                self.examine(parent, path, doubt.deep).map_err(naming(path))? == Some(true)
            };
            let was_folder = self.tree.get(path).is_some_and(|entry| entry.content == Content::Folder);
            if is_folder && was_folder && !doubt.deep {
                continue;
            }
            let present = if is_folder { self.walk(&mut cursor, path)? } else { HashSet::new() };
            for (gone, _) in below(self.tree, path).filter(|(saved, _)| !present.contains(*saved)) {
                self.report(gone, Found::Gone, true)?;
            }
            self.watch.prune(path);
            covered.insert(path);
        }
        Ok(())
    }

    /// Examines all that is below `top`, and returns the paths that it dealt with.
    fn walk(&mut self, cursor: &mut Cursor, top: &Bytes) -> io::Result<HashSet<Bytes>> {
        let (mut examined, mut folders) = (HashSet::new(), vec![top.clone()]);
        while let Some(path) = folders.pop() {
            let Some(folder) = cursor.open(&path).map_err(naming(&path))? else { continue };
            self.watch.add(&path, folder);
            let listing = folder.entries().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
            let mut names: Vec<_> = unless_gone(listing).map_err(naming(&path))?.unwrap_or_default();
            // Neighbours in the tree become neighbours in a pack.
            names.sort_unstable();
            for name in names {
                let child = join(&path, name.as_bytes());
                if self.examine(Some(folder), &child, true).map_err(naming(&child))? == Some(true) {
                    folders.push(child.clone());
                }
                examined.insert(child);
            }
        }
        Ok(examined)
    }

    /// Reports one path if it differs. Says whether it is a folder, or `None` if it is nothing to keep.
    fn examine(&mut self, parent: Option<&Dir>, path: &Bytes, deep: bool) -> io::Result<Option<bool>> {
        let (name, saved) = (split(path).1, self.tree.get(path));
        let parent = parent.filter(|_| (self.filter)(as_path(path)) != Verdict::Ignore);
        let metadata = parent.map(|parent| unless_gone(parent.symlink_metadata(name))).transpose()?.flatten();
        // Sockets, FIFOs and devices mean nothing without the processes that use them.
        let metadata = metadata.filter(|found| found.is_file() || found.is_dir() || found.is_symlink());
        let (Some(parent), Some(metadata)) = (parent, metadata) else {
            return saved.map_or(Ok(()), |_| self.report(path, Found::Gone, true)).map(|()| None);
        };
        if path.len() > MAX_PATH {
            return Err(io::Error::other(format!("a path may be {MAX_PATH} bytes long at most")));
        }

        let content = if metadata.is_dir() {
            Content::Folder
        } else if metadata.is_symlink() {
            let Some(target) = unless_gone(parent.read_link_contents(name))? else { return Ok(None) };
            Content::Link(target.into_os_string().into_vec().into())
        } else if let Some(known) = self.known_content(path, &metadata, deep) {
            known.clone()
        } else {
            return self.report(path, Found::Unread(parent), true).map(|()| Some(false));
        };
        let entry = stamp::entry(&metadata, content);
        if saved != Some(&entry) {
            // A folder's time moves with every file that comes and goes in it, ignored ones too.
            let incidental = metadata.is_dir()
                && !self.doubts.of(path).touched
                && saved.is_some_and(|saved| (saved.mode, &saved.content) == (entry.mode, &entry.content));
            self.report(path, Found::Entry(entry, metadata.is_file().then(|| Stamp::of_read(&metadata))), !incidental)?;
        }
        Ok(Some(metadata.is_dir()))
    }

    /// The saved content of a file that provably has not been written to.
    fn known_content(&self, path: &Bytes, metadata: &Metadata, deep: bool) -> Option<&Content> {
        let now = Stamp::vouching_for(metadata);
        let unchanged =
            self.stamps.get(path).is_some_and(|then| if deep { *then == now } else { then.resembles(&now) });
        let saved_as = if unchanged { path } else { self.moved.get(&now)? };
        let written = self.doubts.of(path).written || self.doubts.of(saved_as).written;
        self.tree.get(saved_as).filter(|_| !written).map(|entry| &entry.content)
    }

    fn report(&mut self, path: &Bytes, found: Found, counts: bool) -> io::Result<()> {
        let counts = counts && (self.filter)(as_path(path)) == Verdict::Keep;
        (self.visit)(Difference { path, found, counts })
    }
}
