//! The threads that stop a jail at its limits, with no need for cgroups.
//!
//! A jail that uses CPU is looked at often. An idle one can eat nothing, and is looked at seldom, unless the machine as
//! a whole loses memory or disk or gains tasks: noticing that costs the same however many jails there are.
//! Folders have a thread of their own, so that counting a large workspace delays no look at memory.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use parking_lot::Mutex;

use super::Exceeded;
use super::members::size_in;
use super::process::Jail;
use super::usage::{self, Census};

const PROCESS_TICK: Duration = Duration::from_millis(100);
const FOLDER_TICK: Duration = Duration::from_millis(250);
const BUSY_INTERVAL: Duration = Duration::from_millis(250);
const IDLE_INTERVAL: Duration = Duration::from_secs(16);
/// Measuring a jail's folders takes at most one part in this many of the time, or of [`PRESSED_WALK_SHARE`].
const WALK_SHARE: u32 = 200;
const PRESSED_WALK_SHARE: u32 = 10;

#[derive(Clone, Default)]
pub(super) struct Watchdog(Arc<Mutex<Vec<Weak<Watched>>>>);

/// A jail is watched for as long as this is kept.
pub(super) struct Watched {
    jail: Arc<Jail>,
    last_look: Mutex<Look>,
    last_walk: Mutex<Walk>,
    /// Whether the jail may have written since its folders were last measured.
    has_run: AtomicBool,
}

struct Look {
    at: Instant,
    next_after: Duration,
    found: Census,
}

struct Walk {
    at: Instant,
    took: Duration,
    deleted: u64,
}

impl Watchdog {
    pub fn start(scratch: PathBuf) -> io::Result<Self> {
        let watchdog = Self::default();
        let memory = Room::new([128 << 20, 256], memory_and_tasks_left);
        watchdog.patrol("watch-processes", PROCESS_TICK, memory, Watched::look)?;
        let disk = Room::new([64 << 20, 5000], move || {
            rustix::fs::statvfs(&scratch).map_or([0, 0], |disk| [disk.f_bavail * disk.f_frsize, disk.f_favail])
        });
        watchdog.patrol("watch-folders", FOLDER_TICK, disk, Watched::walk)?;
        Ok(watchdog)
    }

    pub fn watch(&self, jail: Arc<Jail>) -> Arc<Watched> {
        let at = Instant::now();
        let watched = Arc::new(Watched {
            jail,
            last_look: Mutex::new(Look { at, next_after: BUSY_INTERVAL, found: Census::default() }),
            last_walk: Mutex::new(Walk { at, took: Duration::ZERO, deleted: 0 }),
            has_run: false.into(),
        });
        self.0.lock().push(Arc::downgrade(&watched));
        watched
    }

    /// Starts a thread that offers every jail to `check` once a tick, until the watchdog is dropped.
    fn patrol(
        &self,
        name: &str,
        tick: Duration,
        mut room: Room<impl FnMut() -> [u64; 2] + Send + 'static>,
        check: fn(&Watched, bool) -> Result<(), Exceeded>,
    ) -> io::Result<()> {
        let list = Arc::downgrade(&self.0);
        let rounds = move || {
            while let Some(list) = list.upgrade() {
                let pressed = room.has_shrunk();
                let jails = {
                    let mut list = list.lock();
                    list.retain(|watched| watched.strong_count() > 0);
                    list.clone()
                };
                for watched in jails.iter().filter_map(Weak::upgrade) {
                    if let Err(limit) = check(&watched, pressed) {
                        watched.jail.stop_at(limit);
                    }
                }
                thread::sleep(tick);
            }
        };
        thread::Builder::new().name(name.into()).spawn(rounds).map(drop)
    }
}

impl Watched {
    fn look(&self, pressed: bool) -> Result<(), Exceeded> {
        let mut last = self.last_look.lock();
        let waited = last.at.elapsed();
        if waited < last.next_after && !pressed {
            return Ok(());
        }
        let found = Census::of(self.jail.members.iter(), &self.jail.limits)?;
        if found != last.found {
            self.has_run.store(true, Ordering::Relaxed);
            let memory = usage::memory(self.jail.members.iter(), &self.jail.in_memory);
            self.jail.share.check(&found, memory, &self.jail.limits)?;
        }
        // A tick is 10 ms, so this is 5% of a core.
        let spent = found.ticks.abs_diff(last.found.ticks);
        let busy = spent > 1 && u128::from(spent) * 200 > waited.as_millis();
        let next_after = if busy { BUSY_INTERVAL } else { (waited * 2).max(last.next_after).min(IDLE_INTERVAL) };
        *last = Look { at: Instant::now(), next_after, found };
        Ok(())
    }

    fn walk(&self, pressed: bool) -> Result<(), Exceeded> {
        let mut last = self.last_walk.lock();
        let has_run = self.has_run.load(Ordering::Relaxed);
        let share = if has_run && pressed { PRESSED_WALK_SHARE } else { WALK_SHARE };
        if (has_run || pressed) && last.at.elapsed() >= last.took * share {
            self.has_run.store(false, Ordering::Relaxed);
            let before = thread_time();
            // Going through its open files is most of the work. A browser that has long been idle can have filled a
            // deleted one only by taking from the disk, which presses.
            let dormant = !self.jail.share.is_shell && self.last_look.lock().next_after >= IDLE_INTERVAL;
            let deleted = if dormant && !pressed { last.deleted } else { self.jail.deleted_bytes() };
            self.jail.check_disk(deleted)?;
            *last = Walk { at: Instant::now(), took: thread_time().saturating_sub(before), deleted };
        }
        Ok(())
    }
}

fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn memory_and_tasks_left() -> [u64; 2] {
    let memory = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    [size_in(&memory, "MemAvailable:"), (u16::MAX - rustix::system::sysinfo().procs).into()]
}

/// What the machine has left of two things.
struct Room<F> {
    steps: [u64; 2],
    measure: F,
    most: [u64; 2],
}

impl<F: FnMut() -> [u64; 2]> Room<F> {
    fn new(steps: [u64; 2], measure: F) -> Self {
        Self { steps, measure, most: [0, 0] }
    }

    /// Whether either is a step below the most there was since this last said so.
    fn has_shrunk(&mut self) -> bool {
        let now = (self.measure)();
        let shrunk = (0..2).any(|i| self.most[i].saturating_sub(now[i]) >= self.steps[i]);
        self.most = std::array::from_fn(|i| if shrunk { now[i] } else { self.most[i].max(now[i]) });
        shrunk
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_loss_is_noticed_once_for_each_step() {
        let mut left = [1000, 900, 2000, 1900, 1800, 1700, 1600, 1400].into_iter();
        let mut room = Room::new([1, 256], || [7, left.next().unwrap()]);
        assert_eq!([(); 8].map(|()| room.has_shrunk()), [false, false, false, false, false, true, false, true]);
    }
}
