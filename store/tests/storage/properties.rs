//! Any history of changes, commits, failed commits, sweeps and moves ends in the state that was last committed.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use drover_store::snapshot::Parts;
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
    test_runner::RngSeed,
};

use crate::{
    backends::directory_blobs,
    session::{OWNER, ROOT, Session, describe, noise, objects, snapshots},
};

#[derive(Clone, Debug)]
enum Step {
    Write { path: PathBuf, at: u64, seed: u64, len: usize },
    Truncate(PathBuf, u64),
    Folder(PathBuf),
    Link(PathBuf),
    Mode(PathBuf, u32),
    Rename(PathBuf, PathBuf),
    Remove(PathBuf),
    Look,
    Stage,
    PrepareOnly,
    Sweep,
    Commit { parts: Option<Vec<(String, u64, usize)>>, fold: bool, then_move: bool },
}

/// Few names, so that steps collide; and names that sort on either side of a slash.
fn path() -> impl Strategy<Value = PathBuf> {
    let name = select(vec![&b"a"[..], b"a.b", b"a0", b"\xff"]);
    vec(name, 1..4).prop_map(|names| names.into_iter().map(OsStr::from_bytes).collect())
}

fn step() -> impl Strategy<Value = Step> {
    let len = || select(&[0, 1, 500, 40_000, 150_000][..]);
    let parts = btree_map("[a/é\0]{0,2}", (0..3u64, len()), 0..4);
    let parts = parts.prop_map(|parts| parts.into_iter().map(|(name, (seed, len))| (name, seed, len)).collect());
    prop_oneof![
        8 => (path(), select(&[0, 0, 3, 70_000][..]), 0..3u64, len())
            .prop_map(|(path, at, seed, len)| Step::Write { path, at, seed, len }),
        1 => (path(), 0..90_000u64).prop_map(|(path, len)| Step::Truncate(path, len)),
        1 => path().prop_map(Step::Folder),
        1 => path().prop_map(Step::Link),
        1 => (path(), 0o700..0o1000u32).prop_map(|(path, mode)| Step::Mode(path, mode)),
        6 => (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        3 => path().prop_map(Step::Remove),
        4 => select(vec![Step::Look, Step::Stage, Step::PrepareOnly, Step::Sweep]),
        4 => (prop::option::of(parts), any::<bool>(), any::<bool>())
            .prop_map(|(parts, fold, then_move)| Step::Commit { parts, fold, then_move }),
    ]
}

/// A step that makes no sense in the tree as it is fails, like a user's.
fn change(root: &Path, step: &Step) -> io::Result<()> {
    let in_folder = |path: &Path| {
        fs::create_dir_all(root.join(path.parent().unwrap()))?;
        io::Result::Ok(root.join(path))
    };
    let open = |path| File::options().write(true).create(true).truncate(false).open(in_folder(path)?);
    match step {
        Step::Write { path, at, seed, len } => open(path)?.write_all_at(&noise(*seed, *len), *at),
        Step::Truncate(path, len) => open(path)?.set_len(*len),
        Step::Folder(path) => fs::create_dir_all(root.join(path)),
        Step::Link(path) => symlink("a", in_folder(path)?),
        Step::Mode(path, mode) => fs::set_permissions(root.join(path), Permissions::from_mode(*mode)),
        Step::Rename(from, to) => fs::rename(root.join(from), in_folder(to)?),
        Step::Remove(path) => fs::remove_file(root.join(path)).or_else(|_| fs::remove_dir_all(root.join(path))),
        _ => unreachable!("not a change to the files"),
    }
}

async fn play(steps: Vec<Step>, inotify: bool) {
    let (blobs, _folder) = directory_blobs().await;
    let store = if inotify { snapshots(&blobs) } else { snapshots(&blobs).without_inotify() };
    let mut session = Session::new(store).await;
    for step in steps.into_iter().chain([Step::Commit { parts: None, fold: true, then_move: true }]) {
        match step {
            Step::Look => drop(session.snapshot.files_changed()),
            Step::Stage => {
                session.snapshot.stage().await.unwrap();
                let (on_disk, totals) = (describe(session.folder.path()), session.snapshot.totals(ROOT));
                assert_eq!(totals.bytes, on_disk.values().map(|(.., content)| content.len() as u128).sum());
                assert_eq!(totals.files + totals.folders, on_disk.len() as u64);
            }
            Step::PrepareOnly => drop(session.prepare(None, true).await.unwrap()),
            Step::Sweep => drop(session.store.sweep(OWNER, session.token, &session.head).await.unwrap()),
            Step::Commit { parts, fold, then_move } => {
                let part = |(name, seed, len)| (name, noise(seed, len).into());
                let parts: Option<Parts> = parts.map(|parts| parts.into_iter().map(part).collect());
                session.commit_with(parts.clone(), fold).await;
                let moved = session.moved().await;
                assert!(parts.is_none_or(|parts| parts == *moved.snapshot.parts()));
                session = if then_move { moved } else { session };
            }
            step => drop(change(session.folder.path(), &step)),
        }
    }
    assert_eq!(objects(&blobs).await.values().sum::<u64>(), session.snapshot.stored_bytes(), "garbage is left");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_history_round_trips(steps in vec(step(), 1..60), inotify in prop::bool::weighted(0.75)) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(play(steps, inotify));
    }
}
