//! The allocator, and giving its free memory back.

use std::cell::Cell;
use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TRIM_EVERY: Duration = Duration::from_secs(10);

/// For a thread that is about to sleep. By itself, mimalloc frees a thread's empty pages only while that thread goes on
/// allocating, so a process that has come to rest would keep much of its peak.
pub fn trim() {
    thread_local!(static TRIMMED: Cell<Instant> = Cell::new(Instant::now()));
    if TRIMMED.get().elapsed() >= TRIM_EVERY {
        mimalloc::collect(true);
        TRIMMED.set(Instant::now());
    }
}
