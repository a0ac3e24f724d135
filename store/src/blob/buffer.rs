//! Buffers for objects, whose memory goes back to the system when they are dropped.

/// glibc maps allocations of this size by themselves. Smaller ones stay with the arena of the thread that made them,
/// so a large transfer would leave megabytes behind in each thread that it passed through.
const MAPPED: usize = 32 << 20;
const LARGE: usize = 1 << 20;

/// The capacity that is never written to takes no memory.
fn capacity(len: usize) -> usize {
    if len < LARGE { len } else { len.max(MAPPED) }
}

pub(crate) fn with_room_for(len: usize) -> Vec<u8> {
    Vec::with_capacity(capacity(len))
}

pub(crate) fn zeroed(len: usize) -> Vec<u8> {
    let mut buffer = vec![0; capacity(len)];
    buffer.truncate(len);
    buffer
}
