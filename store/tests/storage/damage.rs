//! Damage, keys, and what the store gives away.

use std::assert_matches;
use std::path::Path;

use drover_store::snapshot::{Head, SnapshotError, Snapshots};
use futures::StreamExt;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use ring::digest::{SHA256, digest};

use crate::{
    backends::{directory_blobs, on_every_backend},
    session::{OWNER, ROOT, Session, keep_all, keyring, noise, objects, parts, snapshots},
};

const SECRET: &str = "correct-horse-battery";

/// A session with a pack, a segment, a manifest and a journal, every byte of which is in use.
async fn with_every_kind_of_object(store: Snapshots) -> Session {
    let mut session = Session::new(store).await;
    session.write("big", noise(0, 150_000));
    session.write(SECRET, SECRET);
    (0..1100).for_each(|n| std::fs::create_dir(session.path(n.to_string())).unwrap());
    session.commit_with(Some(parts(&[(SECRET, SECRET.as_bytes())])), true).await;
    session.commit_with(Some(parts(&[(SECRET, SECRET.as_bytes()), ("later", SECRET.as_bytes())])), false).await;
    session
}

/// Reads all of a snapshot but its folders.
async fn read_back(store: &Snapshots, head: &Head) -> Result<(), SnapshotError> {
    let files = |path: &Path| match path.to_str() {
        Some("big" | SECRET) => keep_all(path),
        _ => drover_store::snapshot::Verdict::Ignore,
    };
    store.open(OWNER, 2, head).await?.materialize(ROOT, tempfile::tempdir()?.path(), files).await
}

fn assert_unreadable<T: std::fmt::Debug>(result: Result<T, SnapshotError>, what: &str) {
    assert_matches!(result, Err(SnapshotError::Unreadable(_)), "{what}");
}

#[tokio::test(flavor = "multi_thread")]
async fn any_truncation_flipped_bit_or_loss_of_an_object_is_detected() {
    on_every_backend(async |blobs| {
        let Session { store, head, .. } = with_every_kind_of_object(snapshots(&blobs)).await;
        let (keys, mut random) = (objects(&blobs).await, SmallRng::seed_from_u64(1));
        assert_eq!(keys.len(), 3);
        for key in keys.keys() {
            let sound = blobs.get(key).await.unwrap();
            let mut places = vec![0, 1, 5, sound.len() - 1];
            places.extend((0..3).map(|_| random.random_range(0..sound.len())));
            for at in places {
                let mut flipped = sound.to_vec();
                flipped[at] ^= 1u8 << random.random_range(0..8u8);
                for damaged in [sound.slice(..at), flipped.into()] {
                    blobs.put(key, damaged).await.unwrap();
                    assert_unreadable(read_back(&store, &head).await, &format!("{key} at {at}"));
                }
            }
            blobs.delete(key).await.unwrap();
            assert_unreadable(read_back(&store, &head).await, key);
            assert_unreadable(store.sweep(OWNER, 2, &head).await, key);
            blobs.put(key, sound).await.unwrap();
        }
        read_back(&store, &head).await.unwrap();
        assert_eq!(objects(&blobs).await, keys);
    })
    .await;
}

#[tokio::test]
async fn any_damage_to_a_head_is_detected() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    let head = session.commit_with(Some(parts(&[("cookies", b"a=1")])), false).await;
    assert_unreadable(session.store.open("sessions/other", 1, &head).await, "another owner's head");
    let sound = head.to_bytes();
    for bit in 0..sound.len() * 8 {
        let mut flipped = sound.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_unreadable(Head::from_bytes(&flipped), "a flipped bit");
    }
    (1..sound.len()).for_each(|len| assert_unreadable(Head::from_bytes(&sound[..len]), "a cut"));
}

#[tokio::test]
async fn a_failed_restore_is_never_saved_or_streamed_as_if_whole() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    session.write("big", noise(0, 200_000));
    let head = session.commit().await;
    blobs.delete(objects(&blobs).await.keys().find(|key| key.ends_with(".pack")).unwrap()).await.unwrap();

    let (mut snapshot, folder) = (session.store.open(OWNER, 2, &head).await.unwrap(), tempfile::tempdir().unwrap());
    let pieces: Vec<_> = snapshot.read(ROOT, Path::new("big")).unwrap().collect().await;
    assert_matches!(pieces[..], [Err(SnapshotError::Unreadable(_))]);
    assert_unreadable(snapshot.materialize(ROOT, folder.path(), keep_all).await, "a missing pack");
    snapshot.track(ROOT, folder.path(), keep_all);
    assert!(snapshot.files_changed() && snapshot.stage().await.is_err());
    assert_eq!(snapshot.prepare(None, b"about", true).await.unwrap(), head);
}

#[tokio::test]
async fn a_newer_format_is_refused_and_never_passed_over() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    session.prepare(Some(parts(&[("cookies", b"older")])), true).await.unwrap();
    let head = session.prepare(Some(parts(&[("cookies", b"newer")])), true).await.unwrap();
    let key = objects(&blobs).await.into_keys().next_back().unwrap();
    blobs.put(&key, keyring("a").seal(&key, [2]).into()).await.unwrap();
    assert!(session.store.open(OWNER, 2, &head).await.unwrap_err().to_string().contains("format 2"));
    assert_unreadable(session.store.newest(OWNER).await, "a newer format");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fold_retires_the_old_key() {
    on_every_backend(async |blobs| {
        let with_keys = |digits| Snapshots::new(blobs.clone(), keyring(digits));
        let mut session = with_every_kind_of_object(with_keys("a")).await;
        assert_unreadable(with_keys("b").open(OWNER, 2, &session.head).await, "a wrong key");
        assert_unreadable(with_keys("b").sweep(OWNER, 2, &session.head).await, "a wrong key");

        session.store = with_keys("ba");
        let mut session = session.moved().await;
        session.write("new", "under the new key");
        session.commit().await;
        assert!(session.snapshot.uses_old_key());
        assert_unreadable(with_keys("b").open(OWNER, 3, &session.head).await, "a pack under the old key");
        session.commit_with(None, true).await;
        assert!(!session.snapshot.uses_old_key());

        for key in objects(&blobs).await.keys() {
            let sealed_with = drover_store::keyring::Keyring::sealed_with(&blobs.get(key).await.unwrap());
            assert_eq!(sealed_with, Some(keyring("b").current()), "{key}");
        }
        session.store = with_keys("b");
        session.moved().await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_store_shows_no_content_name_or_hash() {
    let (blobs, _folder) = directory_blobs().await;
    let session = with_every_kind_of_object(snapshots(&blobs)).await;
    let mut stored = session.head.to_bytes();
    for key in objects(&blobs).await.keys() {
        stored.extend([key.as_bytes(), &blobs.get(key).await.unwrap()].concat());
    }
    let hash = digest(&SHA256, SECRET.as_bytes()).as_ref()[..8].to_vec();
    for telltale in [SECRET.as_bytes(), ROOT.as_bytes(), &noise(0, 16), &hash, hex::encode(&hash).as_bytes()] {
        assert!(!stored.windows(telltale.len()).any(|window| window == telltale), "{telltale:?}");
    }
}
