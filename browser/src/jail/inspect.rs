//! What a jail's processes are doing, but for its first.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use drover_schemas::shell::StoppedProcess;
use rustix::time::ClockId;

use super::Process;
use super::members::Member;

impl Process {
    /// Their `/proc/PID/maps`, joined.
    pub fn maps(&self) -> String {
        let maps = self.others().flat_map(|member| std::fs::read(self.folder_of(&member).join("maps")));
        String::from_utf8_lossy_owned(maps.collect::<Vec<_>>().concat())
    }

    /// The device and the inode of each file that one of them has open for writing.
    pub fn files_being_written(&self) -> HashSet<(u64, u64)> {
        // One may pass a file to a new child and end, between the listing and its turn. The second listing has the child.
        let members = self.others().chain(self.others());
        let open = members.flat_map(|member| self.folder_of(&member).join("fd").read_dir()).flatten().flatten();
        // The mode of the link itself says how the file was opened.
        let writable = open.filter(|link| link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0));
        writable.flat_map(|link| link.path().metadata()).map(|file| (file.dev(), file.ino())).collect()
    }

    /// The oldest hundred.
    pub fn programs(&self) -> Vec<StoppedProcess> {
        let now = rustix::time::clock_gettime(ClockId::Boottime).tv_sec.unsigned_abs();
        let describe = |member: Member| {
            let name = std::fs::read(self.folder_of(&member).join("comm")).ok()?;
            let seconds = now.saturating_sub(member.stat.started / rustix::param::clock_ticks_per_second());
            let command = String::from_utf8_lossy(name.trim_ascii_end()).into_owned();
            Some(StoppedProcess { pid: member.pid.unsigned_abs(), command, seconds })
        };
        self.others().filter_map(describe).take(100).collect()
    }

    fn others(&self) -> impl Iterator<Item = Member> {
        self.members().iter().filter(|member| member.pid != 1 && !member.stat.is_dead())
    }

    fn folder_of(&self, member: &Member) -> PathBuf {
        self.members().path().join(member.pid.to_string())
    }
}
