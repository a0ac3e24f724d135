//! Follows one folder from commit to commit.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use cap_std::fs::{Dir, Metadata, MetadataExt};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio_util::sync::CancellationToken;

use super::{
    Change, Cursor, Doubt, Doubts, Filter, Stamp, Stamps, below,
    cursor::open_to_read,
    scan::{Difference, Found, Scan},
    split,
    spool::Spool,
    stamp, unless_gone,
    watch::Watch,
};
use crate::snapshot::{format::Content, index::Tree};

/// With more quiet differences than this waiting, they count as a change.
const MAX_QUIET: usize = 4096;
/// A scan of more paths than this is too slow for a thread of the runtime.
const QUICK_SCAN: usize = 256;

/// What a stage found.
#[derive(Default)]
pub(in crate::snapshot) struct Staged {
    pub changes: Vec<Change>,
    /// For each changed path, its stamp if it is a file.
    stamps: HashMap<Bytes, Option<Stamp>>,
}

/// A doubt is dropped only when a scan finds no difference behind it, or when the difference is in the index. So a
/// stage that fails, or is never uploaded, is simply done again.
pub(in crate::snapshot) struct Tracker {
    root: Dir,
    beside: PathBuf,
    filter: Filter,
    watch: Watch,
    /// For the files whose content is the one in the index.
    stamps: Stamps,
    /// Not yet scanned to the end.
    doubts: Doubts,
    /// Differences that wait for one that counts.
    quiet: Doubts,
    /// What the last stage covered.
    staged: Doubts,
    /// A difference that counts has been found, and is not in the index yet.
    differs: bool,
}

impl Tracker {
    pub fn new(folder: &Path, filter: Filter, stamps: Stamps, inotify: bool) -> io::Result<Self> {
        Ok(Self {
            root: Dir::open_ambient_dir(folder, cap_std::ambient_authority())?,
            beside: folder.join(".."),
            filter,
            watch: Watch::new(inotify),
            stamps,
            doubts: Doubts::default(),
            quiet: Doubts::default(),
            staged: Doubts::default(),
            differs: false,
        })
    }

    /// Whether the folder may differ from `tree` in a way that counts.
    pub fn changed(&mut self, tree: &Tree) -> bool {
        if self.differs {
            return true;
        }
        self.doubts.merge(self.watch.doubts());
        if self.doubts.0.is_empty() {
            return false;
        }
        let slow = self.doubts.0.len() > QUICK_SCAN || (self.doubts.of(b"").deep && tree.len() > QUICK_SCAN);
        let can_step_aside = Handle::try_current().is_ok_and(|at| at.runtime_flavor() == RuntimeFlavor::MultiThread);
        let looked =
            if slow && can_step_aside { tokio::task::block_in_place(|| self.look(tree)) } else { self.look(tree) };
        // What cannot be looked at is the stage's to open or to report.
        self.differs = looked.is_err();
        self.differs
    }

    /// Settles the doubts, or fails at the first difference that counts.
    fn look(&mut self, tree: &Tree) -> io::Result<()> {
        let Self { root, filter, watch, stamps, doubts, quiet, .. } = self;
        let visit = |Difference { path, counts, .. }: Difference| {
            quiet.add(path.clone(), Doubt { written: !counts, ..Doubt::SHALLOW });
            if counts || quiet.0.len() > MAX_QUIET { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
        };
        Scan { tree, stamps, doubts, filter, watch, moved: HashMap::new(), visit }.run(Cursor::new(root))?;
        *doubts = Doubts::default();
        Ok(())
    }

    /// Copies aside all that differs from `tree`, unless none of it counts.
    pub fn stage(&mut self, tree: &Tree, abandoned: &CancellationToken) -> io::Result<Option<Staged>> {
        if !self.changed(tree) {
            return Ok(None);
        }
        if self.root.dir_metadata()?.nlink() == 0 {
            return Err(io::Error::other("a tracked folder was removed"));
        }
        for doubts in [std::mem::take(&mut self.doubts), std::mem::take(&mut self.quiet), self.watch.doubts()] {
            self.staged.merge(doubts);
        }

        let Self { root, filter, watch, stamps, staged: doubts, .. } = self;
        let (mut staged, mut spool) = (Staged::default(), Spool::new(&self.beside));
        let mut scan = |doubts: &Doubts, staged: &mut Staged| {
            let moved = doubts.deep().flat_map(|folder| below(stamps, folder)).map(|(path, stamp)| (*stamp, path));
            let visit = |difference: Difference| match abandoned.is_cancelled() {
                true => Err(io::ErrorKind::Interrupted.into()),
                false => staged.add(difference, &mut spool),
            };
            Scan { tree, stamps, doubts, filter, watch, moved: moved.collect(), visit }.run(Cursor::unlocking(root))
        };
        scan(doubts, &mut staged)?;

        // A write is reported for the link that it went through only.
        let before_and_after = staged.stamps.iter().flat_map(|(path, now)| [stamps.get(path), now.as_ref()]).flatten();
        let shared: HashSet<_> = before_and_after.filter(|stamp| stamp.shared).map(|stamp| stamp.inode).collect();
        if !shared.is_empty() {
            let mut links = with_inodes(stamps, &shared);
            links.0.retain(|path, _| !staged.stamps.contains_key(path));
            scan(&links, &mut staged)?;
        }
        Ok(Some(staged))
    }

    /// The last stage's changes are in the index.
    pub fn ingested(&mut self, staged: Staged) {
        for (path, stamp) in staged.stamps {
            match stamp {
                Some(stamp) => self.stamps.insert(path, stamp),
                None => self.stamps.remove(&path),
            };
        }
        (self.staged, self.differs) = (Doubts::default(), false);
    }

    pub fn doubt_inodes(&mut self, inodes: &HashSet<u64>) {
        self.doubts.merge(with_inodes(&self.stamps, inodes));
    }
}

fn with_inodes(stamps: &Stamps, inodes: &HashSet<u64>) -> Doubts {
    let paths = stamps.iter().filter(|(_, stamp)| inodes.contains(&stamp.inode));
    Doubts(paths.map(|(path, _)| (path.clone(), Doubt::WRITTEN)).collect())
}

impl Staged {
    fn add(&mut self, Difference { path, found, .. }: Difference, spool: &mut Spool) -> io::Result<()> {
        let (entry, stamp, extents) = match found {
            Found::Gone => (None, None, Vec::new()),
            Found::Entry(entry, stamp) => (Some(entry), stamp, Vec::new()),
            Found::Unread(parent) => {
                let Some(file) = unless_gone(open_to_read(parent, split(path).1))? else { return Ok(()) };
                let metadata = Metadata::from_file(&file)?;
                if !metadata.is_file() {
                    return Ok(());
                }
                let entry = stamp::entry(&metadata, Content::File { size: metadata.len(), spans: Vec::new() });
                (Some(entry), Some(Stamp::of_read(&metadata)), spool.take(&file, &metadata)?)
            }
        };
        self.stamps.insert(path.clone(), stamp);
        self.changes.push(Change { path: path.clone(), entry, extents });
        Ok(())
    }
}
