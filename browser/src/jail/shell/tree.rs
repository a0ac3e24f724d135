//! Kills a command's processes, and spares those that earlier commands left running.

use std::collections::HashSet;
use std::fs::File;

use rustix::process::{Pid, Signal};

use crate::jail::members::Members;

/// Kills the process group of `leader`, and the groups that its descendants have made, as `timeout` and `setsid` do.
pub(super) fn kill(leader: Pid) {
    let signal = |group: i32, signal| Pid::from_raw(group).map(|id| rustix::process::kill_process_group(id, signal));
    signal(leader.as_raw_pid(), Signal::STOP);
    let members = File::open("/proc").map(|proc| Members::new(proc.into(), None));
    let mut others: Vec<_> = members.iter().flat_map(Members::iter).map(|member| (member.pid, member.stat)).collect();
    let (mut groups, mut doomed) = (HashSet::from([leader.as_raw_pid()]), HashSet::new());
    while let Some(at) = others.iter().position(|(_, it)| groups.contains(&it.group) || doomed.contains(&it.parent)) {
        let (pid, stat) = others.swap_remove(at);
        doomed.insert(pid);
        groups.insert(stat.group);
    }
    for group in groups.into_iter().filter(|group| *group > 1) {
        signal(group, Signal::KILL);
    }
}
