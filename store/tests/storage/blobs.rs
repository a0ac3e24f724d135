use bytes::Bytes;
use std::assert_matches;

use drover_store::blob::{BlobError, Blobs, Object};
use drover_testkit::{Port, S3Server};
use futures::{StreamExt, TryStreamExt, stream};

use crate::backends::{directory_blobs, on_every_backend, s3_blobs};

#[tokio::test]
async fn objects_are_written_read_copied_and_deleted() {
    on_every_backend(async |blobs| {
        blobs.check().await.unwrap();
        blobs.put("a/b/one", "first".into()).await.unwrap();
        blobs.put("a/b/one", "0123456789".into()).await.unwrap();
        blobs.put("a/empty", Bytes::new()).await.unwrap();
        blobs.copy("a/b/one", "ab/two").await.unwrap();

        assert_eq!(blobs.get("a/empty").await.unwrap(), "");
        assert_eq!(blobs.get_range("a/b/one", 2..5).await.unwrap(), "234");
        assert_eq!(blobs.get_range("a/b/one", 8..50).await.unwrap(), "89");
        assert_eq!(blobs.get_range("a/b/one", 20..50).await.unwrap(), "");
        let object = |key: &str, size| Object { key: key.into(), size };
        assert_eq!(blobs.list("a/").await.unwrap(), [object("a/b/one", 10), object("a/empty", 0)]);
        assert_eq!(blobs.list("a/e").await.unwrap(), [object("a/empty", 0)]);
        assert_eq!(blobs.list("nothing/").await.unwrap(), []);

        for key in ["a/b/one", "a/b/one", "a/empty"] {
            blobs.delete(key).await.unwrap();
        }
        assert_matches!(blobs.get("a/b/one").await, Err(BlobError::NotFound(_)));
        assert_matches!(blobs.copy("a/b/one", "c").await, Err(BlobError::NotFound(_)));
        assert_eq!(blobs.get("ab/two").await.unwrap(), "0123456789");
        assert_eq!(blobs.list("").await.unwrap(), [object("ab/two", 10)]);
    })
    .await;
}

#[tokio::test]
async fn a_listing_goes_past_the_first_page() {
    on_every_backend(async |blobs| {
        let keys: Vec<_> = (0..1003).map(|n| format!("many/{n:04}")).collect();
        let puts = stream::iter(&keys).map(|key| blobs.put(key, "x".into())).buffer_unordered(8);
        puts.try_collect::<()>().await.unwrap();
        assert!(blobs.list("many/").await.unwrap().iter().map(|object| &object.key).eq(&keys));
    })
    .await;
}

#[tokio::test]
async fn no_key_leads_out_of_the_store() {
    let (blobs, _folder) = directory_blobs().await;
    for key in ["", "/abs", "../up", "a/../b", "a//b", "a/", ".incoming/x", "a b", "a\0"] {
        assert_matches!(blobs.put(key, "x".into()).await, Err(BlobError::Invalid(_)), "{key:?}");
    }
    assert_matches!(blobs.list("../").await, Err(BlobError::Invalid(_)));
}

#[tokio::test]
async fn a_malformed_address_is_refused() {
    for (store, endpoint) in [("", None), ("gs://bucket", None), ("s3://", None), ("s3://b", Some("localhost:9000"))] {
        assert!(matches!(Blobs::connect(store, endpoint).await, Err(BlobError::Invalid(_))), "{store}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_succeed_while_deletes_prune_their_folder() {
    let (blobs, _folder) = directory_blobs().await;
    let churn = async |key| {
        for _ in 0..50 {
            blobs.put(key, "x".into()).await.unwrap();
            assert!(blobs.list("a/").await.unwrap().iter().any(|object| object.key == key));
            blobs.delete(key).await.unwrap();
        }
    };
    tokio::join!(churn("a/b/one"), churn("a/b/two"), churn("a/c/three"));
}

#[tokio::test]
async fn a_store_that_is_away_is_not_mistaken_for_an_empty_one() {
    let (unmounted, folder) = directory_blobs().await;
    drop(folder);
    let mut server = S3Server::start().await;
    let stopped = s3_blobs(&server.store(), &server.endpoint()).await;
    stopped.put("key", "kept".into()).await.unwrap();
    server.stop().await;

    for blobs in [&unmounted, &stopped] {
        let (get, put, list) = tokio::join!(blobs.get("key"), blobs.put("key", "lost".into()), blobs.list(""));
        for error in [get.unwrap_err(), put.unwrap_err(), list.unwrap_err()] {
            assert_matches!(error, BlobError::Unavailable(_));
        }
    }
    server.resume().await;
    assert_eq!(stopped.get("key").await.unwrap(), "kept");
    let error = s3_blobs("s3://absent", &server.endpoint()).await.list("").await.unwrap_err();
    assert_matches!(error, BlobError::Unavailable(_));
}

#[tokio::test]
async fn a_silent_server_is_given_up_on() {
    let port = Port::reserve();
    let _never_accepts = port.listen().await;
    let blobs = s3_blobs("s3://drover", &format!("http://{}", port.address())).await;
    let error = blobs.get("key").await.unwrap_err();
    assert_matches!(&error, BlobError::Unavailable(why) if why.contains("no answer"));
}
