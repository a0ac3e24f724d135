//! Ties a snapshot's roots to folders on this machine.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::Path,
    sync::Arc,
};

use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    Result, Snapshot, SnapshotError, Totals, Verdict,
    files::{Change, Staged, Stamps, Tracker, mapped_inodes},
    index::PARTS,
    jobs::blocking,
};

#[derive(Default)]
pub(super) struct Roots {
    tracked: BTreeMap<String, Tracked>,
    /// The files that `materialize` wrote, until `track` takes them over. `None` while a folder is incomplete.
    pub materialized: Mutex<HashMap<String, Option<Stamps>>>,
}

struct Tracked {
    /// Locked by a stage, which may outlive a dropped call by a moment. An error is why the root cannot be tracked.
    tracker: std::result::Result<Arc<Mutex<Tracker>>, String>,
    staged: Option<Staged>,
}

impl Roots {
    pub fn staged_changes(&self) -> Vec<(&str, &Change)> {
        self.tracked.keys().flat_map(|root| self.staged(root).iter().map(move |change| (&**root, change))).collect()
    }

    /// The staged changes are in the index.
    pub fn ingested(&mut self) {
        for (root, tracked) in &mut self.tracked {
            if let (Ok(tracker), Some(staged)) = (&tracked.tracker, tracked.staged.take()) {
                tracker.lock().ingested(staged);
                // A copy made before these changes no longer says what the index holds.
                self.materialized.get_mut().retain(|other, stamps| other != root || stamps.is_none());
            }
        }
    }

    fn staged(&self, root: &str) -> &[Change] {
        self.tracked.get(root).and_then(|tracked| tracked.staged.as_ref()).map_or(&[], |staged| &staged.changes)
    }

    fn trackers(&self) -> impl Iterator<Item = &Arc<Mutex<Tracker>>> {
        self.tracked.values().filter_map(|tracked| tracked.tracker.as_ref().ok())
    }
}

impl Snapshot {
    /// From now on, commits make `root` equal to what `filter` keeps of `folder`. Call it after
    /// [`Self::materialize`], so that the files which that wrote need not be read. A folder that cannot be tracked
    /// fails the next [`Self::stage`].
    pub fn track(&mut self, root: &str, folder: &Path, filter: impl Fn(&Path) -> Verdict + Send + Sync + 'static) {
        let materialized = self.roots.materialized.get_mut();
        let tracker = if root == PARTS {
            Err("a root needs a name".to_owned())
        } else if let Some(None) = materialized.get(root) {
            Err(format!("{root} was not restored in full, so saving it would lose files"))
        } else {
            let stamps = materialized.remove(root).flatten().unwrap_or_default();
            Tracker::new(folder, Box::new(filter), stamps, self.vault.store.inotify)
                .map_err(|error| format!("{}: {error}", folder.display()))
        };
        let tracker = tracker.map(|mut tracker| {
            // Sets the watches now, off the first commit's path.
            tracker.changed(self.index.tree(root));
            Arc::new(Mutex::new(tracker))
        });
        self.roots.tracked.insert(root.to_owned(), Tracked { tracker, staged: None });
    }

    /// Stops following `root`'s folder, which may then be removed. The root is carried forward as last prepared.
    pub fn untrack(&mut self, root: &str) {
        self.roots.tracked.remove(root);
    }

    /// Stops following `root`, and leaves it out of the next commit.
    pub fn drop_root(&mut self, root: &str) {
        self.untrack(root);
        self.roots.materialized.get_mut().remove(root);
        let removals: Vec<_> = self.index.tree(root).keys().map(|path| (root.to_owned(), path.clone(), None)).collect();
        if root != PARTS && Arc::make_mut(&mut self.index).update(removals) {
            (self.pending.unwritten, self.pending.files) = (true, true);
        }
        // Even for an empty root: light parts that go with it should not linger either.
        self.pending.effort.scrub = true;
    }

    /// Whether the files may differ from the last commit's. It is never wrongly false, and costs one system call a
    /// root while nothing happens in the folders.
    pub fn files_changed(&self) -> bool {
        self.pending.files
            || self.roots.tracked.iter().any(|(root, tracked)| {
                let tracker = tracked.tracker.as_ref().ok().and_then(|tracker| tracker.try_lock());
                tracker.is_none_or(|mut tracker| tracker.changed(self.index.tree(root)))
            })
    }

    /// What `root` will hold once what is staged has been prepared. It costs what the staged change costs.
    pub fn totals(&self, root: &str) -> Totals {
        let (mut totals, tree) = (self.index.totals(root), self.index.tree(root));
        self.roots.staged(root).iter().for_each(|change| totals.replace(tree.get(&change.path), change.entry.as_ref()));
        totals
    }

    /// The components in the longest path that is staged to be added to `root`, or changed there.
    pub fn staged_depth(&self, root: &str) -> usize {
        let kept = self.roots.staged(root).iter().filter(|change| change.entry.is_some());
        kept.map(|change| change.path.split(|byte| *byte == b'/').count()).max().unwrap_or(0)
    }

    /// Counts as changed every file that is mapped for writing in `maps`, the joined `/proc/PID/maps` of some processes.
    ///
    /// The kernel reports such writes only once the mapping is gone. Call this before [`Self::files_changed`], for the
    /// running processes that may map tracked files.
    pub fn note_mapped_files(&self, maps: &str) {
        let inodes = mapped_inodes(maps);
        if !inodes.is_empty() {
            self.roots.trackers().for_each(|tracker| tracker.lock().doubt_inodes(&inodes));
        }
    }

    /// Copies what changed in the tracked folders aside: a little to memory, the rest to an unnamed file beside the
    /// folder. It is the only step that reads them, so freeze their writers for it.
    pub async fn stage(&mut self) -> Result<()> {
        let abandoned = CancellationToken::new();
        let _on_drop = abandoned.drop_guard_ref();
        self.roots.tracked.values_mut().for_each(|tracked| tracked.staged = None);
        let stages = self.roots.tracked.iter().map(|(root, tracked)| {
            let (root, tracker) = (root.clone(), tracked.tracker.clone());
            let (index, abandoned) = (self.index.clone(), abandoned.clone());
            blocking(move || {
                let tracker = tracker.map_err(|why| SnapshotError::Local(io::Error::other(why)))?;
                Ok(tracker.lock().stage(index.tree(&root), &abandoned)?)
            })
        });
        let staged = try_join_all(stages).await?;
        self.roots.tracked.values_mut().zip(staged).for_each(|(tracked, staged)| tracked.staged = staged);
        Ok(())
    }
}
