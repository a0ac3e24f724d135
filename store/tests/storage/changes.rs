//! Which changes to a tracked folder are noticed.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{FileExt, PermissionsExt, symlink},
    path::Path,
    process::Stdio,
    time::SystemTime,
};

use drover_store::snapshot::{SnapshotError, Verdict};
use drover_testkit::{eventually, within};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{
    backends::directory_blobs,
    session::{ROOT, Session, snapshots},
};

async fn make_every_kind_of_change(session: &mut Session) {
    session.write("a/b/file", "one");
    session.assert_change_is_saved("a file in new folders").await;
    let file = File::options().write(true).open(session.path("a/b/file")).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    for content in ["two", "six", "ten"] {
        file.write_all_at(content.as_bytes(), 0).unwrap();
        file.set_modified(modified).unwrap();
        session.assert_change_is_saved("a rewrite of the same size and time").await;
    }
    fs::rename(session.path("a"), session.path("z")).unwrap();
    file.write_all_at(b"new", 0).unwrap();
    session.assert_change_is_saved("a write in a folder that was just renamed").await;
    file.write_all_at(b"old", 0).unwrap();
    session.assert_change_is_saved("a later write there").await;
    fs::set_permissions(session.path("z/b/file"), Permissions::from_mode(0o751)).unwrap();
    session.assert_change_is_saved("a mode").await;
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    session.assert_change_is_saved("a time").await;

    fs::hard_link(session.path("z/b/file"), session.path("twin")).unwrap();
    session.assert_change_is_saved("a hard link").await;
    session.write("twin", "through the other link");
    session.assert_change_is_saved("a write through it").await;

    let outside = tempfile::tempdir().unwrap();
    fs::rename(session.path("z/b"), outside.path().join("b")).unwrap();
    symlink(outside.path().join("b"), session.path("z/b")).unwrap();
    session.assert_change_is_saved("a link in a folder's place").await;
    fs::remove_dir_all(session.path("z")).unwrap();
    session.write("z", "a file now");
    session.assert_change_is_saved("a file in a folder's place").await;
    fs::rename(outside.path().join("b"), session.path("back")).unwrap();
    session.assert_change_is_saved("a folder that moves in").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn inotify_notices_every_kind_of_change() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    assert!(!session.snapshot.files_changed());
    make_every_kind_of_change(&mut session).await;
    let head = session.head.clone();
    assert_eq!(session.commit().await, head, "closing a file changes nothing");
    fs::read(session.path("back/file")).unwrap();
    session.write("back/temporary", "comes and goes");
    fs::remove_file(session.path("back/temporary")).unwrap();
    assert!(!session.snapshot.files_changed());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_walk_notices_every_kind_of_change() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs).without_inotify()).await;
    make_every_kind_of_change(&mut session).await;
    // A file is in doubt until it has been read after the clock has moved on.
    let (head, session) = (session.head.clone(), tokio::sync::Mutex::new(session));
    eventually("the files to settle", async || {
        let mut session = session.lock().await;
        assert_eq!(session.commit().await, head);
        (!session.snapshot.files_changed()).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn more_events_than_are_kept_lose_nothing() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    session.write("file", "one");
    session.commit().await;
    for n in 0..4200 {
        session.write(n.to_string(), "");
        fs::remove_file(session.path(n.to_string())).unwrap();
    }
    session.write("file", "two");
    session.assert_change_is_saved("a write after a flood").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn many_sessions_share_one_inotify_instance() {
    let (blobs, _folder) = directory_blobs().await;
    let mut sessions = Vec::new();
    for _ in 0..150 {
        sessions.push(Session::new(snapshots(&blobs)).await);
    }
    let targets = fs::read_dir("/proc/self/fd").unwrap().filter_map(|fd| fd.ok()?.path().read_link().ok());
    assert_eq!(targets.filter(|target| target == Path::new("anon_inode:inotify")).count(), 1);
    sessions[77].write("file", "");
    assert!((0..150).filter(|n| sessions[*n].snapshot.files_changed()).eq([77]));
}

#[tokio::test(flavor = "multi_thread")]
async fn restored_files_are_no_change() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    session.write("a/file", "content");
    File::open(session.path("a/file")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    session.commit().await;
    assert!(!session.moved().await.snapshot.files_changed());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_ignores_some_paths_and_keeps_others_quietly() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    session.snapshot.track(ROOT, session.folder.path(), |path| match path.to_str().unwrap() {
        "cache" => Verdict::Ignore,
        "db" | "db/quota" | "db/stale" => Verdict::Quiet,
        _ => Verdict::Keep,
    });
    let saved = |session: &Session| -> Vec<_> {
        session.snapshot.paths(ROOT).map(|saved| format!("{} {}", saved.path.display(), saved.size)).collect()
    };

    for path in ["cache/file", "db/quota", "db/stale"] {
        session.write(path, "1");
    }
    assert!(!session.snapshot.files_changed());
    session.write("db/data", "1");
    let head = session.commit().await;
    assert_eq!(saved(&session), ["db 0", "db/data 1", "db/quota 1", "db/stale 1"]);

    session.write("db/quota", "22");
    fs::remove_file(session.path("db/stale")).unwrap();
    assert!(!session.snapshot.files_changed());
    session.snapshot.stage().await.unwrap();
    assert_eq!(session.commit().await, head);
    session.write("other", "1");
    session.commit().await;
    assert_eq!(saved(&session), ["db 0", "db/data 1", "db/quota 2", "other 1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_through_a_mapping_are_saved() {
    const WRITER: &str = "import mmap, sys\n\
        with open(sys.argv[1], 'r+b') as file: memory = mmap.mmap(file.fileno(), 0)\n\
        for line in sys.stdin.buffer: memory[:3] = line[:3]; print(flush=True)";
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    session.write("mapped", "---");
    session.commit().await;

    let mut python = tokio::process::Command::new("python3");
    python.args(["-c", WRITER]).arg(session.path("mapped")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut writer = python.kill_on_drop(true).spawn().expect("python3 is installed");
    let (mut input, mut done) = (writer.stdin.take().unwrap(), BufReader::new(writer.stdout.take().unwrap()).lines());
    for line in ["one\n", "two\n"] {
        input.write_all(line.as_bytes()).await.unwrap();
        within("the write", done.next_line()).await.unwrap().unwrap();
        session
            .snapshot
            .note_mapped_files(&fs::read_to_string(format!("/proc/{}/maps", writer.id().unwrap())).unwrap());
        session.assert_change_is_saved("a write through a live mapping").await;
    }
    input.write_all(b"end\n").await.unwrap();
    drop(input);
    assert!(within("the writer's end", writer.wait()).await.unwrap().success());
    session.assert_change_is_saved("a write through a mapping that is gone").await;
}

#[tokio::test]
async fn a_folder_that_is_missing_is_not_saved_as_empty() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    session.write("file", "content");
    let head = session.commit().await;
    fs::remove_dir_all(session.folder.path()).unwrap();
    assert!(matches!(session.prepare(None, false).await, Err(SnapshotError::Local(_))));
    session.snapshot.track(ROOT, session.folder.path(), crate::session::keep_all);
    assert!(matches!(session.prepare(None, false).await, Err(SnapshotError::Local(_))));
    session.snapshot.untrack(ROOT);
    assert_eq!(session.commit().await, head);
}
