//! Finds the files that processes can write to through memory.

use std::collections::HashSet;

/// The inodes of the processes' shared, writable mappings. Devices are left out: overlay file systems report others
/// there than `stat` does, and a chance match only costs reading a file.
pub(in crate::snapshot) fn mapped_inodes(maps: &str) -> HashSet<u64> {
    maps.lines().filter_map(written_inode).collect()
}

/// A line is `addresses permissions offset device inode path`.
fn written_inode(line: &str) -> Option<u64> {
    let mut fields = line.split_ascii_whitespace();
    let (permissions, inode) = (fields.nth(1)?, fields.nth(2)?);
    let wanted = permissions.contains('w') && permissions.ends_with('s') && !line.ends_with(" (deleted)");
    wanted.then(|| inode.parse().ok())?
}
