//! Turns inotify's events into doubts. The process has one instance, since a user gets only 128 by default.

use std::{
    collections::{BTreeMap, HashMap},
    mem::MaybeUninit,
    os::fd::OwnedFd,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use cap_std::fs::Dir;
use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags},
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};

use super::{Doubt, Doubts, below, cursor::handle_path, join};

/// `CLOSE_WRITE` is the only sign of a write through a mapping.
const EVENTS: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::EXCL_UNLINK);
const REPLACED: ReadFlags =
    ReadFlags::CREATE.union(ReadFlags::DELETE).union(ReadFlags::MOVED_FROM).union(ReadFlags::MOVED_TO);
/// With more paths than this in doubt, the whole tree is.
const MAX_DOUBTS: usize = 4096;
/// Lets the kernel merge a burst of equal events between two reads in the background.
const BREATHER: Duration = Duration::from_millis(5);

struct Hub {
    inotify: OwnedFd,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The trees and paths under which each watch descriptor is known.
    folders: HashMap<i32, Vec<(u64, Bytes)>>,
    trees: HashMap<u64, Doubts>,
    last_tree: u64,
}

impl Hub {
    /// Lives as long as the process, with a thread that keeps one busy tree from overflowing everybody's queue.
    fn shared() -> Option<Arc<Self>> {
        static HUB: Mutex<Option<Arc<Hub>>> = Mutex::new(None);
        let mut shared = HUB.lock();
        if shared.is_none() {
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
            let inotify =
                inotify.inspect_err(|error| tracing::warn!(%error, "no inotify: commits walk the files")).ok()?;
            let hub = Arc::new(Self { inotify, state: Mutex::default() });
            *shared = Some(hub.clone());
            let reader = std::thread::Builder::new().name("inotify".into()).spawn(move || hub.read_for_ever());
            reader.inspect_err(|error| tracing::warn!(%error, "inotify is read only at commits")).ok();
        }
        shared.clone()
    }

    fn read_for_ever(&self) {
        loop {
            rustix::event::poll(&mut [PollFd::new(&self.inotify, PollFlags::IN)], None).ok();
            self.drain(&mut self.state.lock());
            std::thread::sleep(BREATHER);
        }
    }

    /// Files every event that was queued before the call. Reading under the lock means that none is ever in between.
    fn drain(&self, state: &mut State) {
        // Counted first, so that a writer that never pauses cannot keep this going.
        let mut queued = match rustix::io::ioctl_fionread(&self.inotify) {
            Ok(bytes) => bytes as usize,
            Err(_) => return state.doubt_everything(),
        };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while queued > 0 || !events.is_buffer_empty() {
            match events.next() {
                Ok(event) => {
                    let name = event.file_name().map_or(&[][..], |name| name.to_bytes());
                    // An event takes at least this much, so the count never runs out early.
                    queued = queued.saturating_sub(16 + name.len());
                    state.file(event.wd(), event.events(), name);
                }
                Err(Errno::AGAIN) => return,
                Err(Errno::INTR) => {}
                Err(_) => return state.doubt_everything(),
            }
        }
    }
}

impl State {
    fn file(&mut self, descriptor: i32, flags: ReadFlags, name: &[u8]) {
        if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
            return self.doubt_everything();
        }
        // What happens to a folder itself is also reported by its parent.
        if name.is_empty() {
            return;
        }
        let doubt = Doubt {
            deep: flags.intersects(REPLACED),
            written: flags.intersects(ReadFlags::MODIFY | ReadFlags::CLOSE_WRITE),
            touched: flags.intersects(ReadFlags::MODIFY | ReadFlags::ATTRIB),
        };
        for (tree, folder) in self.folders.get(&descriptor).into_iter().flatten() {
            let Some(doubts) = self.trees.get_mut(tree) else { continue };
            if doubts.0.len() >= MAX_DOUBTS {
                doubts.add(Bytes::new(), Doubt::DEEP);
                continue;
            }
            doubts.add(join(folder, name), doubt);
            if doubt.deep && !folder.is_empty() {
                doubts.add(folder.clone(), Doubt::SHALLOW);
            }
        }
    }

    fn doubt_everything(&mut self) {
        self.trees.values_mut().for_each(|doubts| doubts.add(Bytes::new(), Doubt::DEEP));
    }
}

/// One tree's watches.
pub(super) struct Watch {
    hub: Option<Arc<Hub>>,
    tree: u64,
    /// Each folder's descriptor, and the scan that last saw it.
    folders: BTreeMap<Bytes, (i32, u64)>,
    scan: u64,
    /// Some folder has no watch.
    blind: bool,
}

impl Watch {
    pub fn new(inotify: bool) -> Self {
        let hub = inotify.then(Hub::shared).flatten();
        let tree = hub.as_ref().map_or(0, |hub| {
            let state = &mut *hub.state.lock();
            state.last_tree += 1;
            state.trees.insert(state.last_tree, Doubts::default());
            state.last_tree
        });
        Self { hub, tree, folders: BTreeMap::new(), scan: 0, blind: true }
    }

    /// What may have changed since the last call. The caller must scan all of it, which sets the missing watches.
    pub fn doubts(&mut self) -> Doubts {
        let mut doubts = self.hub.as_ref().map_or_else(Doubts::default, |hub| {
            let mut state = hub.state.lock();
            hub.drain(&mut state);
            state.trees.get_mut(&self.tree).map(std::mem::take).unwrap_or_default()
        });
        if std::mem::take(&mut self.blind) {
            doubts.add(Bytes::new(), Doubt::DEEP);
        }
        doubts
    }

    /// Call it before listing the folder, so that no change falls in between.
    pub fn add(&mut self, path: &Bytes, folder: &Dir) {
        let added = self.hub.as_ref().and_then(|hub| {
            let mut state = hub.state.lock();
            let descriptor = inotify::add_watch(&hub.inotify, handle_path(folder), EVENTS).ok()?;
            let (users, user) = (state.folders.entry(descriptor).or_default(), (self.tree, path.clone()));
            if !users.contains(&user) {
                users.push(user);
            }
            Some(descriptor)
        });
        match added {
            None => self.blind = true,
            Some(descriptor) => match self.folders.insert(path.clone(), (descriptor, self.scan)) {
                Some((old, _)) if old != descriptor => self.release(path, old),
                _ => {}
            },
        }
    }

    pub fn begin_scan(&mut self) {
        self.scan += 1;
    }

    /// After a scan of all that is at and below `path`, drops the watches of folders that it did not find.
    pub fn prune(&mut self, path: &[u8]) {
        let watched = self.folders.get_key_value(path).into_iter().chain(below(&self.folders, path));
        let gone = watched.filter(|(_, (_, scan))| *scan != self.scan);
        for (path, descriptor) in gone.map(|(path, (descriptor, _))| (path.clone(), *descriptor)).collect::<Vec<_>>() {
            self.folders.remove(&path);
            self.release(&path, descriptor);
        }
    }

    fn release(&self, path: &Bytes, descriptor: i32) {
        let Some(hub) = &self.hub else { return };
        let mut state = hub.state.lock();
        let users = state.folders.entry(descriptor).or_default();
        users.retain(|(tree, known_as)| (*tree, known_as) != (self.tree, path));
        if users.is_empty() {
            state.folders.remove(&descriptor);
            // The kernel has dropped it already if the folder was deleted.
            inotify::remove_watch(&hub.inotify, descriptor).ok();
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.folders.iter().for_each(|(path, (descriptor, _))| self.release(path, *descriptor));
        if let Some(hub) = &self.hub {
            hub.state.lock().trees.remove(&self.tree);
        }
    }
}
