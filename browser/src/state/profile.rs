//! Which files of Chrome's profile a snapshot holds.
//!
//! Paths are relative to `Home::profile()`. Cookies and web storage are not among them: they reach the disk too
//! late, and are part of the light state instead.

use std::path::Path;

/// The folders that hold IndexedDB, OPFS, Cache Storage and service workers. Each appears when a page first uses it.
/// Copy them together, and only while Chrome is frozen.
pub const FOLDERS: [&str; 4] =
    ["Default/IndexedDB", "Default/WebStorage", "Default/File System", "Default/Service Worker"];

const REGISTRATIONS: &str = "Default/Service Worker/Database";

/// Whether a change to this file calls for a new copy. Chrome rewrites its bookkeeping even while pages only read.
/// Those files are copied with the rest all the same.
pub fn counts_as_change(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let bookkeeping =
        name.starts_with("QuotaManager") || matches!(name, "LOCK" | "LOG" | "LOG.old" | ".usage" | "the-real-index");
    FOLDERS.iter().any(|folder| path.starts_with(folder)) && !bookkeeping
}

/// Whether these files must be in place before Chrome starts. All others can go into a running, unused browser,
/// but Chrome reads its list of service workers once.
pub fn needs_cold_start(saved: impl IntoIterator<Item = impl AsRef<Path>>) -> bool {
    saved.into_iter().any(|path| path.as_ref().starts_with(REGISTRATIONS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_a_change_and_bookkeeping_is_not() {
        for (path, counts) in [
            ("Default/IndexedDB/https_a.test_0.indexeddb.leveldb/000003.log", true),
            ("Default/WebStorage/7/CacheStorage/index.txt", true),
            ("Default/File System/000/t/00/00000000", true),
            ("Default/IndexedDB/https_a.test_0.indexeddb.leveldb/LOG", false),
            ("Default/WebStorage/QuotaManager-journal", false),
            ("Default/Cookies", false),
        ] {
            assert_eq!(counts_as_change(Path::new(path)), counts, "{path}");
        }
    }

    #[test]
    fn only_a_service_worker_needs_a_cold_start() {
        let caches = "Default/Service Worker/CacheStorage/4d26/index.txt";
        assert!(!needs_cold_start([caches, "Default/WebStorage/QuotaManager"]));
        assert!(needs_cold_start([caches, "Default/Service Worker/Database/CURRENT"]));
    }
}
