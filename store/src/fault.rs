//! Faults that tests inject. Without the `faults` feature, which only `cargo test` turns on, none of this does anything.
//!
//! `TEST_FAULTS` names a folder, and a file in it arms a fault.

use std::{path::PathBuf, sync::LazyLock};

fn armed(name: &str) -> Option<PathBuf> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os("TEST_FAULTS").map(PathBuf::from));
    cfg!(feature = "faults").then(|| FOLDER.as_ref().map(|folder| folder.join(name))).flatten()
}

/// A step at which the first process to come by can be killed.
pub fn step(name: &str) {
    if armed(name).is_some_and(|file| std::fs::remove_file(file).is_ok()) {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}

/// Whether a safeguard is to be left out.
pub fn without(safeguard: &str) -> bool {
    armed(safeguard).is_some_and(|file| file.exists())
}
