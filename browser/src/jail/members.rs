//! The processes of one jail, as `/proc` shows them.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use rustix::process::{Pid, Signal};

const PF_FORKNOEXEC: u32 = 0x40;

pub(super) struct Members {
    proc: OwnedFd,
    /// With no jail, `proc` is the machine's, and the members are this process group.
    group: Option<Pid>,
}

/// One process. A signal through its open `/proc` folder cannot reach another that was given the same number.
pub(super) struct Member {
    folder: OwnedFd,
    /// In the jail.
    pub pid: i32,
    pub stat: Stat,
}

#[derive(Debug, PartialEq)]
pub(super) struct Stat {
    state: char,
    pub parent: i32,
    pub group: i32,
    /// It has started no program since it was forked.
    is_bare_fork: bool,
    /// In clock ticks since the machine booted.
    pub started: u64,
    pub threads: u64,
    /// CPU time and page faults, those of reaped children included.
    pub ticks: u64,
    pub faults: u64,
}

impl Members {
    pub fn new(proc: OwnedFd, group: Option<Pid>) -> Self {
        Self { proc, group }
    }

    pub fn iter(&self) -> impl Iterator<Item = Member> {
        let members = numbered(&self.proc).filter_map(|pid| {
            let folder = open(&self.proc, &pid)?;
            Some(Member { stat: Stat::parse(&read(&folder, "stat")?)?, pid: pid.parse().ok()?, folder })
        });
        members.filter(|member| self.group.is_none_or(|group| group.as_raw_pid() == member.stat.group))
    }

    /// The jail's `/proc`, as the worker reaches it.
    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.proc.as_raw_fd()).into()
    }

    pub fn kill(&self) {
        // These fail only if there is nothing left to kill.
        let _ = match self.group {
            Some(group) => rustix::process::kill_process_group(group, Signal::KILL),
            None => {
                open(&self.proc, "1").map_or(Ok(()), |first| rustix::process::pidfd_send_signal(first, Signal::KILL))
            }
        };
    }

    pub fn signal(&self, signal: Signal) {
        self.iter().for_each(|member| member.signal(signal));
    }

    /// Stops whatever still runs, and says whether nothing did.
    pub fn stop(&self) -> bool {
        let running: Vec<_> = self.iter().filter(|member| !member.is_still()).map(Member::stop).collect();
        // After `vfork`, a parent waits in the kernel, where it cannot stop, until its child has started a program.
        let waiting: Vec<_> = running.iter().filter_map(|(pid, waits)| waits.then_some(*pid)).collect();
        if !waiting.is_empty() {
            let children = self.iter().filter(|child| child.stat.is_bare_fork && waiting.contains(&child.stat.parent));
            children.for_each(|child| child.signal(Signal::CONT));
        }
        running.is_empty()
    }
}

impl Member {
    /// The sizes, in bytes, that the process's `status` gives under these names.
    pub fn sizes<const N: usize>(&self, names: [&str; N]) -> [u64; N] {
        let status = read(&self.folder, "status").unwrap_or_default();
        names.map(|name| size_in(&status, name))
    }

    pub fn open_files(&self) -> Vec<rustix::fs::Stat> {
        let Some(fds) = open(&self.folder, "fd") else { return Vec::new() };
        numbered(&fds).flat_map(|fd| rustix::fs::statat(&fds, fd, AtFlags::empty())).collect()
    }

    fn signal(&self, signal: Signal) {
        let _ = rustix::process::pidfd_send_signal(&self.folder, signal);
    }

    /// Gives its number, and whether one of its threads waits in the kernel.
    fn stop(self) -> (i32, bool) {
        self.signal(Signal::STOP);
        (self.pid, self.any_thread(|thread| thread.state == 'D'))
    }

    fn is_still(&self) -> bool {
        self.stat.is_still() && !self.any_thread(|thread| !thread.is_still())
    }

    fn any_thread(&self, is_so: impl Fn(Stat) -> bool) -> bool {
        open(&self.folder, "task").is_some_and(|tasks| {
            numbered(&tasks).filter_map(|id| Stat::parse(&read(&tasks, &format!("{id}/stat"))?)).any(is_so)
        })
    }
}

impl Stat {
    fn parse(line: &str) -> Option<Self> {
        // The name before the last parenthesis is the process's own choice, and may hold anything.
        let fields: Vec<&str> = line.rsplit_once(") ")?.1.splitn(21, ' ').collect();
        let sum = |range: std::ops::Range<usize>| {
            Some(fields.get(range)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum())
        };
        Some(Self {
            state: fields.first()?.chars().next()?,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            is_bare_fork: fields.get(6)?.parse::<u32>().ok()? & PF_FORKNOEXEC != 0,
            started: fields.get(19)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            ticks: sum(11..15)?,
            faults: sum(7..11)?,
        })
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.state, 'Z' | 'X')
    }

    fn is_still(&self) -> bool {
        self.is_dead() || matches!(self.state, 'T' | 't')
    }
}

/// The bytes that a line such as `RssAnon: 12 kB` gives.
pub(super) fn size_in(text: &str, name: &str) -> u64 {
    let kilobytes = text.lines().find_map(|line| line.strip_circumfix(name, "kB")?.trim().parse().ok());
    kilobytes.unwrap_or(0u64) * 1024
}

fn numbered<F: AsFd>(folder: F) -> impl Iterator<Item = String> + use<F> {
    let entries = Dir::read_from(folder).into_iter().flatten().map_while(Result::ok);
    entries.filter_map(|entry| Some(entry.file_name().to_str().ok()?.parse::<u32>().ok()?.to_string()))
}

fn open(folder: impl AsFd, name: &str) -> Option<OwnedFd> {
    rustix::fs::openat(folder, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
}

fn read(folder: impl AsFd, name: &str) -> Option<String> {
    let mut bytes = [0; 4096];
    let length = File::from(open(folder, name)?).read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_cannot_pose_as_stopped_by_its_name() {
        let line = "7 (x) T 1 1) R 1 5 5 0 -1 4194304 90 0 0 0 1 2 3 4 20 0 9 0 100 2000 30";
        let stat = Stat {
            state: 'R',
            parent: 1,
            group: 5,
            is_bare_fork: false,
            started: 100,
            threads: 9,
            ticks: 10,
            faults: 90,
        };
        assert_eq!(Stat::parse(line), Some(stat));
    }
}
