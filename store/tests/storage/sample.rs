//! Opens a snapshot that was stored in format 1. Never write it again: a new format gets a sample of its own, from
//! `DROVER_WRITE_SAMPLE=folder cargo test --workspace --test storage write_a_sample -- --ignored`.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{FileExt, PermissionsExt, symlink},
    path::Path,
    time::{Duration, SystemTime},
};

use drover_store::{
    blob::Blobs,
    snapshot::{Head, Newest, Parts},
};

use crate::{
    backends::directory_blobs,
    session::{OWNER, ROOT, Session, parts, snapshots},
};

const FOLDERS: usize = 1100;

fn written() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 123_456_789)
}

fn report() -> String {
    "a line that is stored in a pack\n".repeat(20_000)
}

fn last_parts() -> Parts {
    parts(&[("cookies", b"from the journal"), ("tab", b"from the manifest")])
}

#[tokio::test]
async fn the_stored_sample_opens() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/format-1");
    let (blobs, _folder) = directory_blobs().await;
    for entry in fs::read_dir(sample.join("snapshots").join(OWNER)).unwrap().map(Result::unwrap) {
        let key = format!("snapshots/{OWNER}/{}", entry.file_name().display());
        blobs.put(&key, fs::read(entry.path()).unwrap().into()).await.unwrap();
    }
    let head = Head::from_bytes(&fs::read(sample.join("head")).unwrap()).unwrap();
    let mut session = Session::restore(snapshots(&blobs), OWNER, 2, &head).await.unwrap();

    assert_eq!((session.snapshot.parts(), session.snapshot.about()), (&last_parts(), &b"about"[..]));
    assert_eq!(session.snapshot.paths(ROOT).count(), FOLDERS + 4);
    assert!(fs::read_to_string(session.path("report")).unwrap() == report());
    let metadata = session.path("report").metadata().unwrap();
    assert_eq!((metadata.permissions().mode() & 0o777, metadata.modified().unwrap()), (0o640, written()));
    assert_eq!(fs::read(session.path("sparse")).unwrap(), [&[0; 65_536][..], b"inline"].concat());
    assert_eq!(session.path("link").read_link().unwrap(), Path::new("report"));
    assert!(!session.path("removed").exists());
    assert!(matches!(session.store.newest(OWNER).await.unwrap(), Newest::Saved { token: 1, .. }));

    session.write("new", "on top of the sample");
    session.assert_change_is_saved("a change to the sample").await;
}

#[tokio::test]
#[ignore = "a tool, not a test"]
async fn write_a_sample() {
    let sample = std::env::var("DROVER_WRITE_SAMPLE").expect("DROVER_WRITE_SAMPLE names a new folder");
    let mut session = Session::new(snapshots(&Blobs::connect(&sample, None).await.unwrap())).await;
    (0..FOLDERS).for_each(|n| fs::create_dir_all(session.path(format!("folders/{n}"))).unwrap());
    session.write("removed", "only in the segment");
    session.write("report", report());
    let file = File::open(session.path("report")).unwrap();
    file.set_permissions(Permissions::from_mode(0o640)).unwrap();
    file.set_modified(written()).unwrap();
    session.commit().await;

    fs::remove_file(session.path("removed")).unwrap();
    symlink("report", session.path("link")).unwrap();
    File::create(session.path("sparse")).unwrap().write_all_at(b"inline", 65_536).unwrap();
    session.commit_with(Some(parts(&[("gone", b"soon"), ("tab", b"from the manifest")])), true).await;
    let head = session.commit_with(Some(last_parts()), false).await;
    fs::write(Path::new(&sample).join("head"), head.to_bytes()).unwrap();
    fs::remove_dir(Path::new(&sample).join(".incoming")).unwrap();
}
