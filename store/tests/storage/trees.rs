//! Unusual files, and where they are restored to.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, MetadataExt, PermissionsExt, symlink},
        net::UnixListener,
    },
    path::Path,
    time::{Duration, SystemTime},
};

use drover_store::snapshot::{SavedKind, SnapshotError, Verdict};
use futures::TryStreamExt;
use rustix::{
    fs::{CWD, FileType, Mode, OFlags},
    thread::{CapabilitySet, capabilities, set_capabilities},
};

use crate::{
    backends::{directory_blobs, on_every_backend},
    session::{ROOT, Session, noise, snapshots},
};

#[tokio::test(flavor = "multi_thread")]
async fn modes_times_links_empty_folders_and_odd_names_are_kept() {
    on_every_backend(async |blobs| {
        let (mut session, outside) = (Session::new(snapshots(&blobs)).await, tempfile::tempdir().unwrap());
        fs::write(outside.path().join("secret"), "not the session's").unwrap();
        session.write(OsStr::from_bytes(b"latin-\xe9/new\nline \xff"), "odd");
        session.write("empty", "");
        session.write("script", "#!/bin/sh");
        fs::set_permissions(session.path("script"), Permissions::from_mode(0o555)).unwrap();
        fs::create_dir(session.path("hollow")).unwrap();
        for (link, target) in
            [("out", outside.path()), ("dangling", Path::new("../nowhere")), ("loop", Path::new("loop"))]
        {
            symlink(target, session.path(link)).unwrap();
        }
        rustix::fs::mknodat(CWD, session.path("fifo"), FileType::Fifo, Mode::RWXU, 0).unwrap();
        let _socket = UnixListener::bind(session.path("socket")).unwrap();
        session.commit().await;
        let long_ago = SystemTime::UNIX_EPOCH - Duration::new(86_400, 250);
        File::open(session.path("hollow")).unwrap().set_modified(long_ago).unwrap();
        session.commit().await;

        let restored = session.moved().await;
        assert_eq!(restored.path("hollow").metadata().unwrap().modified().unwrap(), long_ago);
        assert_eq!(restored.snapshot.path(ROOT, Path::new("hollow")).unwrap().modified, long_ago);
        assert_eq!(restored.snapshot.path(ROOT, Path::new("out")).unwrap().kind, SavedKind::Link(outside.path()));
        assert_eq!(restored.snapshot.paths(ROOT).count(), 8);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_huge_sparse_file_costs_only_its_data() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    let file = File::create(session.path("sparse")).unwrap();
    file.set_len(1 << 40).unwrap();
    file.write_all_at(b"middle", 1 << 39).unwrap();
    assert!(session.commit_cost(&blobs).await.1 < 10_000);

    let restored = Session::restore(session.store.clone(), crate::session::OWNER, 2, &session.head).await.unwrap();
    let (file, mut read) = (File::open(restored.path("sparse")).unwrap(), [1; 8]);
    file.read_exact_at(&mut read, (1 << 39) - 1).unwrap();
    assert_eq!(&read, b"\0middle\0");
    assert!(file.metadata().is_ok_and(|file| file.len() == 1 << 40 && file.blocks() < 1000));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_saved_file_is_read_as_a_stream() {
    on_every_backend(async |blobs| {
        let mut session = Session::new(snapshots(&blobs)).await;
        let file = File::create(session.path("holes")).unwrap();
        file.write_all_at(&noise(0, 200_000), 100_000).unwrap();
        file.write_all_at(&[7; 40 << 19], 500_000).unwrap();
        file.set_len(21 << 20).unwrap();
        session.write("folder/empty", "");
        session.commit().await;
        for path in ["holes", "folder/empty"] {
            let pieces: Vec<_> = session.snapshot.read(ROOT, Path::new(path)).unwrap().try_collect().await.unwrap();
            assert!(pieces.concat() == fs::read(session.path(path)).unwrap(), "{path}");
        }
        assert!(["folder", "absent"].iter().all(|path| session.snapshot.read(ROOT, Path::new(path)).is_none()));
    })
    .await;
}

/// On one thread, whose blocking threads inherit that it cannot override modes, even as root.
#[tokio::test]
async fn modes_that_forbid_reading_are_saved_and_left_as_they_were() {
    let all = capabilities(None).unwrap();
    set_capabilities(None, rustix::thread::CapabilitySets { effective: CapabilitySet::empty(), ..all }).unwrap();
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    let modes = [("locked/inner/file", 0), ("locked/inner", 0o400), ("locked", 0), ("file", 0o200)];
    session.write("locked/inner/file", noise(0, 600_000));
    session.write("file", "content");
    for (path, mode) in modes {
        fs::set_permissions(session.path(path), Permissions::from_mode(mode)).unwrap();
    }
    assert!(fs::read(session.path("file")).is_err());
    let head = session.commit().await;
    assert_eq!(session.commit().await, head);

    let mut restored = Session::restore(session.store.clone(), crate::session::OWNER, 2, &head).await.unwrap();
    assert_eq!(restored.commit().await, head);
    for session in [&session, &restored] {
        for (path, mode) in modes.into_iter().rev() {
            assert_eq!(session.path(path).metadata().unwrap().mode() & 0o777, mode, "{path}");
            fs::set_permissions(session.path(path), Permissions::from_mode(0o700)).unwrap();
        }
    }
    crate::session::assert_same_tree(restored.folder.path(), session.folder.path());
}

#[tokio::test(flavor = "multi_thread")]
async fn restoring_replaces_what_is_in_the_way_and_follows_no_link() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    for path in ["linked/file", "file", "was-folder", "shared/file", "skipped/file"] {
        session.write(path, "saved");
    }
    session.commit().await;

    let (target, outside) = (Session::new(snapshots(&blobs)).await, tempfile::tempdir().unwrap());
    symlink(outside.path(), target.path("linked")).unwrap();
    symlink(outside.path().join("file"), target.path("file")).unwrap();
    for path in ["was-folder/old", "shared/file", "shared/extra"] {
        target.write(path, "there before");
    }
    let filter = |path: &Path| if path == "skipped" { Verdict::Ignore } else { Verdict::Keep };
    session.snapshot.materialize(ROOT, target.folder.path(), filter).await.unwrap();

    for path in ["linked/file", "file", "was-folder", "shared/file"] {
        assert_eq!(fs::read_to_string(target.path(path)).unwrap(), "saved");
    }
    assert!(target.path("shared/extra").exists() && !target.path("skipped").exists());
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_path_past_the_limit_is_refused_by_name() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    let (name, mut folder) = ("n".repeat(200), File::open(session.folder.path()).unwrap());
    for _ in 0..21 {
        rustix::fs::mkdirat(&folder, &name, Mode::RWXU).unwrap();
        folder = rustix::fs::openat(&folder, &name, OFlags::CLOEXEC, Mode::empty()).unwrap().into();
    }
    let error = session.prepare(None, false).await.unwrap_err();
    assert!(matches!(error, SnapshotError::Local(_)) && error.to_string().contains("4096 bytes"), "{error}");
    fs::remove_dir_all(session.path(name)).unwrap();
    session.write("file", "content");
    session.assert_change_is_saved("a change once the path is gone").await;
}
