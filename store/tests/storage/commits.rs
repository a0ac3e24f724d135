//! What a commit writes, and what it costs.

use std::{assert_matches, fs, path::Path};

use drover_store::snapshot::{Head, SnapshotError};
use drover_testkit::S3Server;
use futures::FutureExt;

use crate::{
    backends::{directory_blobs, on_every_backend, s3_blobs},
    session::{OWNER, ROOT, Session, noise, objects, parts, snapshots},
};

#[tokio::test(flavor = "multi_thread")]
async fn everything_survives_ten_moves_and_leaves_no_garbage() {
    on_every_backend(async |blobs| {
        let mut session = Session::new(snapshots(&blobs)).await;
        session.write("big", noise(0, 300_000));
        for round in 0..10 {
            session.write(format!("notes/{round}"), format!("note {round}"));
            session.write("log", noise(round, 20_000));
            let state = parts(&[("cookies", format!("round {round}").as_bytes()), ("storage", &noise(99, 70_000))]);
            session.commit_with(Some(state), round % 2 == 0).await;
            session = session.moved().await;
            assert_eq!(session.snapshot.about(), b"about");
        }
        assert_eq!(session.store.sweep(OWNER, session.token, &session.head).await.unwrap(), 0);
        assert_eq!(objects(&blobs).await.values().sum::<u64>(), session.snapshot.stored_bytes());
    })
    .await;
}

#[tokio::test]
async fn small_light_changes_and_idle_commits_never_touch_the_store() {
    let (blobs, folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    assert_eq!(session.commit().await, Head::default());
    session.write("file", "content");
    let big = noise(1, 200_000);
    let saved = parts(&[("cookies", b"a=1"), ("gone", b"soon"), ("storage", &big)]);
    let folded = session.commit_with(Some(saved.clone()), true).await;

    let away = folder.path().with_extension("away");
    fs::rename(folder.path(), &away).unwrap();
    assert_eq!(session.commit_with(Some(saved), true).await, folded);
    assert_eq!(session.snapshot.prepare(None, b"another time", false).await.unwrap(), folded);
    let journaled =
        session.commit_with(Some(parts(&[("cookies", b"a=2"), ("empty", b""), ("storage", &big)])), false).await;
    assert!(!journaled.is_folded() && journaled.to_bytes().len() < 200);
    assert_eq!(session.commit().await, journaled);
    fs::rename(&away, folder.path()).unwrap();

    let mut session = session.moved().await;
    assert_eq!(session.commit().await, journaled);
    assert!(session.commit_with(None, true).await.is_folded());
    session.moved().await;
}

#[tokio::test]
async fn a_journal_is_folded_when_it_outgrows_its_limit() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    for (size, folded) in [(60_000, false), (66_000, true), (1_000_000, true), (10, false)] {
        let head = session.commit_with(Some(parts(&[("storage", &noise(size as u64, size))])), false).await;
        assert_eq!(head.is_folded(), folded, "{size} bytes");
        session.moved().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_costs_what_its_change_costs() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    let mut big = noise(0, 12 << 20);
    session.write("data/big", &big);
    (0..1500).for_each(|n| session.write(format!("src/{}/{n}", n % 30), noise(n + 1, 200)));
    assert!(session.commit_cost(&blobs).await.0 <= 4);

    session.write("src/7/7", "edited");
    let (count, bytes) = session.commit_cost(&blobs).await;
    assert!(count == 1 && bytes < 1000, "an edit: {count} objects, {bytes} bytes");
    fs::rename(session.path("data"), session.path("renamed")).unwrap();
    fs::copy(session.path("renamed/big"), session.path("copy")).unwrap();
    assert!(session.commit_cost(&blobs).await.1 < 10_000);
    big.insert(1000, 0);
    session.write("copy", &big);
    assert!(session.commit_cost(&blobs).await.1 < 1 << 20);
    session.moved().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn churn_keeps_the_objects_few_and_mostly_live() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    for round in 0..60 {
        // Each pack keeps one live file, and each round brings a segment.
        session.write(format!("kept/{round}"), noise(round, if round < 30 { 5_000 } else { 150_000 }));
        session.write("scratch", noise(round + 100, if round < 30 { 400_000 } else { 10 }));
        (0..60).for_each(|n| session.write(format!("small/{n}"), format!("{round} {n}")));
        session.commit().await;
        let live = session.snapshot.paths(ROOT).map(|saved| saved.size).sum::<u64>();
        let stored = objects(&blobs).await;
        assert!(stored.len() < 24 && stored.values().sum::<u64>() < 2 * live + (3 << 19), "round {round}: {stored:?}");
    }
    session.moved().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_index_is_logged_in_segments_and_rewritten_when_stale() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    let segments = async || objects(&blobs).await.keys().filter(|key| key.ends_with(".segment")).count();
    let mut counts = Vec::new();
    for round in 0..8 {
        (0..600).for_each(|n| session.write(format!("files/{n}"), format!("{round} {n}")));
        fs::remove_file(session.path(format!("files/{round}"))).unwrap();
        session.commit().await;
        counts.push(segments().await);
        session = if round % 4 == 2 { session.moved().await } else { session };
    }
    assert!(counts[2] == 3 && counts[7] < 5, "{counts:?}");
    session.snapshot.drop_root(ROOT);
    session.commit().await;
    assert_eq!(objects(&blobs).await.len(), 1);
    assert_eq!(session.store.open(OWNER, 9, &session.head).await.unwrap().paths(ROOT).count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_failed_while_s3_was_away_is_in_the_next_commit() {
    let mut server = S3Server::start().await;
    let mut session = Session::new(snapshots(&s3_blobs(&server.store(), &server.endpoint()).await)).await;
    session.write("doomed", "here");
    let before = session.commit().await;

    server.stop().await;
    fs::remove_file(session.path("doomed")).unwrap();
    // The first fails at its manifest, and the second at its pack.
    for size in [10, 200_000] {
        session.write(format!("new-{size}"), noise(1, size));
        let error = session.prepare(Some(parts(&[("cookies", b"a=1")])), false).await.unwrap_err();
        assert_matches!(error, SnapshotError::Unavailable(_));
        assert!(session.snapshot.files_changed());
    }
    assert!(matches!(session.store.open(OWNER, 1, &before).await, Err(SnapshotError::Unavailable(_))));

    server.resume().await;
    session.commit().await;
    assert_eq!(session.moved().await.snapshot.parts()["cookies"], "a=1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_is_dropped_at_any_point_loses_nothing() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    for wakes in 0.. {
        session.write("rewritten", noise(wakes, 200_000));
        session.write(format!("new/{wakes}"), "content");
        let state = parts(&[("storage", &noise(wakes + 100, 200_000))]);
        let finished = {
            let (mut commit, mut left) = (Box::pin(session.prepare(Some(state), false)), wakes);
            let cut_short = std::future::poll_fn(|context| {
                let poll = commit.poll_unpin(context);
                let Some(fewer) = left.checked_sub(1) else { return poll.is_ready().into() };
                left = fewer;
                poll.map(|_| true)
            });
            cut_short.await
        };
        // No `committed` followed, so the old head must still be whole, and a sweep must spare the new uploads.
        session.snapshot.collect().await.unwrap();
        session.store.sweep(OWNER, session.token, &session.head).await.unwrap();
        assert!(session.snapshot.files_changed());
        session.commit().await;
        session.moved().await;
        if finished {
            break;
        }
    }
}

#[tokio::test]
async fn a_root_that_is_not_tracked_is_carried_forward() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    session.write("file", noise(0, 200_000));
    let head = session.commit().await;

    let mut snapshot = session.store.open(OWNER, 2, &head).await.unwrap();
    session.head = snapshot.prepare(Some(parts(&[("cookies", b"a=1")])), b"new", true).await.unwrap();
    snapshot.committed();
    snapshot.collect().await.unwrap();
    let restored = Session::restore(session.store.clone(), OWNER, 3, &session.head).await.unwrap();
    assert_eq!(fs::read(restored.path("file")).unwrap(), noise(0, 200_000));
    assert_eq!(restored.snapshot.path(ROOT, Path::new("file")).unwrap().size, 200_000);
}

#[tokio::test]
async fn a_dropped_root_does_not_linger_in_a_shared_pack() {
    let (blobs, _folder) = directory_blobs().await;
    let (mut session, profile) = (Session::new(snapshots(&blobs)).await, tempfile::tempdir().unwrap());
    session.snapshot.track("profile", profile.path(), crate::session::keep_all);
    fs::write(profile.path().join("database"), noise(1, 100_000)).unwrap();
    session.write("download", noise(2, 300_000));
    session.commit().await;
    session.snapshot.drop_root("profile");
    session.commit().await;
    assert!(objects(&blobs).await.values().sum::<u64>() < 310_000);
    assert_eq!(session.moved().await.snapshot.paths("profile").count(), 0);
}
