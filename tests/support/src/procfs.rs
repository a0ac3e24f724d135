//! Facts about processes that the test started, directly or not.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

/// Its state letter and its parent.
fn stat(pid: u32) -> Option<(char, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

/// A zombie is not.
pub fn is_alive(pid: u32) -> bool {
    stat(pid).is_some_and(|(state, _)| !matches!(state, 'Z' | 'X'))
}

pub fn is_stopped(pid: u32) -> bool {
    stat(pid).is_some_and(|(state, _)| state == 'T')
}

/// Its children, theirs, and so on, zombies included.
pub fn descendants(root: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: Vec<(u32, u32)> = pids.filter_map(|pid| Some((pid, stat(pid)?.1))).collect();
    let (mut found, mut next) = (vec![root], 0);
    while let Some(&parent) = found.get(next) {
        found.extend(parents.iter().filter(|(_, of)| *of == parent).map(|(pid, _)| pid));
        next += 1;
    }
    found.split_off(1)
}

/// Its words, with spaces between them. Empty once it has ended.
pub fn command_line(pid: u32) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default()).replace('\0', " ")
}

/// Signals a descendant of this test, and refuses any other process.
pub fn signal(pid: u32, signal: Signal) {
    let mut line = std::iter::successors(stat(pid), |(_, parent)| stat(*parent)).peekable();
    if line.peek().is_none() {
        return;
    }
    assert!(line.any(|(_, parent)| parent == std::process::id()), "process {pid} is not this test's");
    let _ = kill_process(Pid::from_raw(pid.cast_signed()).expect("a process id"), signal);
}
