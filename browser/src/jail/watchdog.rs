//! The thread that stops a jail at its limits, with no need for cgroups.
//!
//! A jail that uses CPU is looked at often. An idle one can eat nothing, and is looked at seldom, unless the machine as
//! a whole loses memory or disk or gains tasks: that costs three system calls to notice, however many jails there are.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use drover_schemas::Limits;
use parking_lot::Mutex;

use super::process::Jail;
use super::usage::{self, Census};
use super::{Exceeded, Home};

const TICK: Duration = Duration::from_millis(100);
const BUSY_INTERVAL: Duration = Duration::from_millis(250);
const IDLE_INTERVAL: Duration = Duration::from_secs(8);
/// Measuring a jail's folders takes at most one part in this many of the time, or of [`PRESSED_WALK_SHARE`].
const WALK_SHARE: u32 = 200;
const PRESSED_WALK_SHARE: u32 = 10;

#[derive(Clone)]
pub(super) struct Watchdog(Arc<Mutex<Vec<Weak<Watched>>>>);

/// A jail is watched for as long as this is kept.
pub(super) struct Watched {
    jail: Arc<Jail>,
    workspace: PathBuf,
    profile: PathBuf,
    schedule: Mutex<Schedule>,
}

struct Schedule {
    looked: Instant,
    interval: Duration,
    /// The jail's CPU time at the last look, and at the last walk of its folders.
    ticks: Option<u64>,
    ticks_at_walk: Option<u64>,
    walked: Instant,
    walk_took: Duration,
}

impl Watchdog {
    pub fn start(limits: Limits, scratch: PathBuf) -> io::Result<Self> {
        let watchdog = Self(Arc::default());
        let list = Arc::downgrade(&watchdog.0);
        thread::Builder::new().name("jail-watchdog".into()).spawn(move || {
            let mut room = Room::measure(&scratch);
            while let Some(list) = list.upgrade() {
                let pressed = room.has_shrunk(Room::measure(&scratch));
                let jails = {
                    let mut list = list.lock();
                    list.retain(|watched| watched.strong_count() > 0);
                    list.clone()
                };
                for watched in jails.iter().filter_map(Weak::upgrade) {
                    if let Err(limit) = watched.look(&limits, pressed) {
                        watched.jail.stop_at(limit);
                    }
                }
                thread::sleep(TICK);
            }
        })?;
        Ok(watchdog)
    }

    pub fn watch(&self, jail: Arc<Jail>, home: &Home) -> Arc<Watched> {
        let now = Instant::now();
        let schedule = Schedule {
            looked: now,
            interval: BUSY_INTERVAL,
            ticks: None,
            ticks_at_walk: None,
            walked: now,
            walk_took: Duration::ZERO,
        };
        let (workspace, profile) = (home.workspace().into(), home.profile().into());
        let watched = Arc::new(Watched { jail, workspace, profile, schedule: Mutex::new(schedule) });
        self.0.lock().push(Arc::downgrade(&watched));
        watched
    }
}

impl Watched {
    fn look(&self, limits: &Limits, pressed: bool) -> Result<(), Exceeded> {
        let mut schedule = self.schedule.lock();
        let waited = schedule.looked.elapsed();
        if waited < schedule.interval && !pressed {
            return Ok(());
        }
        let ticks = Census::of(self.jail.members.iter(), limits)?.ticks;
        let spent = schedule.ticks.replace(ticks).map_or(u64::MAX, |before| ticks.abs_diff(before));
        schedule.looked = Instant::now();
        // A tick is 10 ms, so this is 5% of a core.
        let busy = spent > 1 && u128::from(spent) * 200 > waited.as_millis();
        schedule.interval = if busy { BUSY_INTERVAL } else { (waited * 2).max(schedule.interval).min(IDLE_INTERVAL) };
        if spent > 0 {
            usage::check_memory(self.jail.members.iter(), &self.jail.in_memory, limits)?;
        }
        let share = if pressed { PRESSED_WALK_SHARE } else { WALK_SHARE };
        if schedule.ticks_at_walk != Some(ticks) && schedule.walked.elapsed() >= schedule.walk_took * share {
            let before = thread_time();
            usage::check_disk(&self.workspace, &self.profile, limits)?;
            schedule.walk_took = thread_time().saturating_sub(before);
            (schedule.ticks_at_walk, schedule.walked) = (Some(ticks), Instant::now());
        }
        Ok(())
    }
}

fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// What the machine has left: bytes of memory, bytes of disk, inodes, and tasks.
#[derive(Clone, Copy)]
struct Room([u64; 4]);

impl Room {
    /// A loss of this much has every jail looked at.
    const STEP: Self = Self([128 << 20, 64 << 20, 5000, 256]);

    fn measure(scratch: &Path) -> Self {
        let memory = fs::read_to_string("/proc/meminfo").unwrap_or_default();
        let available = memory.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"));
        let kilobytes: u64 = available.and_then(|number| number.trim().parse().ok()).unwrap_or_default();
        let (disk, inodes) =
            rustix::fs::statvfs(scratch).map_or((0, 0), |disk| (disk.f_bavail * disk.f_frsize, disk.f_favail));
        Self([kilobytes * 1024, disk, inodes, (u16::MAX - rustix::system::sysinfo().procs).into()])
    }

    /// Whether `now` is a step below the most there was since this last said so.
    fn has_shrunk(&mut self, now: Self) -> bool {
        let shrunk = (0..self.0.len()).any(|i| self.0[i].saturating_sub(now.0[i]) >= Self::STEP.0[i]);
        self.0 = std::array::from_fn(|i| if shrunk { now.0[i] } else { self.0[i].max(now.0[i]) });
        shrunk
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_loss_is_noticed_once_for_each_step() {
        let tasks = |left| Room([0, 0, 0, left]);
        let mut room = tasks(1000);
        let noticed = [900, 2000, 1900, 1800, 1700, 1600, 1400].map(|left| room.has_shrunk(tasks(left)));
        assert_eq!(noticed, [false, false, false, false, true, false, true]);
    }
}
