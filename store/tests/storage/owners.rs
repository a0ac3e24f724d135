//! Fork, sweep, bury and rebuild.

use std::assert_matches;

use drover_store::snapshot::{Newest, SnapshotError};

use crate::{
    backends::{directory_blobs, on_every_backend},
    session::{OWNER, Session, assert_same_tree, noise, objects, parts, snapshots},
};

#[tokio::test(flavor = "multi_thread")]
async fn a_fork_outlives_its_source() {
    on_every_backend(async |blobs| {
        let mut source = Session::new(snapshots(&blobs)).await;
        source.write("big", noise(0, 200_000));
        (0..600).for_each(|n| source.write(format!("small/{n}"), n.to_string()));
        source.commit_with(Some(parts(&[("cookies", b"old"), ("tab", b"gone")])), true).await;
        source.commit_with(Some(parts(&[("cookies", b"new")])), false).await;

        let store = source.store.clone();
        let head = store.fork(&source.snapshot, "contexts/fork", 0, b"the fork").await.unwrap();
        source.moved().await;
        store.bury(OWNER, source.token).await.unwrap();
        assert_eq!(store.sweep("contexts/fork", 5, &head).await.unwrap(), 0);

        let fork = Session::restore(store.clone(), "contexts/fork", 5, &head).await.unwrap();
        assert_same_tree(fork.folder.path(), source.folder.path());
        assert_eq!((fork.snapshot.parts(), fork.snapshot.about()), (source.snapshot.parts(), &b"the fork"[..]));
        assert_eq!(store.owners().await.unwrap(), ["contexts/fork", OWNER]);
        assert_eq!(store.newest("contexts/fork").await.unwrap(), Newest::Saved { head, token: 0 });
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fenced_out_writer_harms_nothing_and_is_swept_up() {
    on_every_backend(async |blobs| {
        let mut old = Session::new(snapshots(&blobs)).await;
        old.write("shared", noise(0, 150_000));
        old.commit().await;
        let mut new = old.moved().await;
        new.write("new", noise(1, 150_000));
        new.commit().await;
        let needed = objects(&blobs).await;

        old.write("late", noise(2, 150_000));
        old.prepare(None, false).await.unwrap();
        assert_eq!(new.store.newest(OWNER).await.unwrap(), Newest::Saved { head: new.head.clone(), token: 2 });
        assert_matches!(old.store.sweep(OWNER, old.token, &old.head).await, Err(SnapshotError::Unreadable(_)));

        assert_eq!(new.store.sweep(OWNER, new.token, &new.head).await.unwrap(), 2);
        assert_eq!(objects(&blobs).await, needed);
        new.moved().await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sweep_spares_higher_tokens_and_commits_of_unknown_outcome() {
    let (blobs, _folder) = directory_blobs().await;
    let mut old = Session::new(snapshots(&blobs)).await;
    old.write("file", "first");
    let known = old.commit().await;
    // Redis stores this head, but its answer is lost.
    old.write("file", noise(0, 150_000));
    old.head = old.prepare(None, false).await.unwrap();
    assert_matches!(old.snapshot.set_token(7), Err(SnapshotError::Invalid(_)));
    let mut new = old.moved().await;
    new.write("more", noise(1, 150_000));
    new.head = new.prepare(None, false).await.unwrap();
    blobs.put(&format!("snapshots/{OWNER}/notes.txt"), "somebody else's".into()).await.unwrap();

    assert_eq!(old.store.sweep(OWNER, old.token, &known).await.unwrap(), 0);
    assert_eq!(new.store.sweep(OWNER, new.token, &new.head).await.unwrap(), 2);
    new.moved().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebuild_takes_the_newest_manifest_that_is_whole() {
    let (blobs, _folder) = directory_blobs().await;
    let mut session = Session::new(snapshots(&blobs)).await;
    assert_eq!(session.store.newest(OWNER).await.unwrap(), Newest::Nothing);
    session.write("file", "first");
    let whole = session.commit().await;
    session.snapshot.set_token(4).unwrap();
    session.write("file", noise(0, 150_000));
    let head = session.prepare(None, false).await.unwrap();
    assert_eq!(session.store.newest(OWNER).await.unwrap(), Newest::Saved { head, token: 4 });

    let keys: Vec<_> = objects(&blobs).await.into_keys().collect();
    blobs.delete(&keys[1]).await.unwrap();
    assert_eq!(session.store.newest(OWNER).await.unwrap(), Newest::Saved { head: whole, token: 4 });
    blobs.delete(&keys[0]).await.unwrap();
    assert!(matches!(session.store.newest(OWNER).await, Err(SnapshotError::Unreadable(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_buried_stay_buried_until_they_are_forgotten() {
    on_every_backend(async |blobs| {
        let mut session = Session::new(snapshots(&blobs)).await;
        let store = session.store.clone();
        session.write("file", noise(0, 150_000));
        session.commit().await;
        store.forget(OWNER).await.unwrap();
        session.moved().await;

        for _repeated in 0..2 {
            store.bury(OWNER, session.token).await.unwrap();
            assert_eq!(objects(&blobs).await.into_values().collect::<Vec<_>>(), [1]);
        }
        session.write("file", "late");
        session.prepare(None, false).await.unwrap();
        assert_eq!(store.newest(OWNER).await.unwrap(), Newest::Buried);
        store.forget(OWNER).await.unwrap();
        assert_eq!(store.owners().await.unwrap(), [""; 0]);
    })
    .await;
}
