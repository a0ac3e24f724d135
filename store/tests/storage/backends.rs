//! Runs one test against every back end.

use drover_store::blob::{Blobs, S3Login};
use drover_testkit::S3Server;

pub async fn s3_blobs(store: &str, endpoint: &str) -> Blobs {
    let login = S3Login { access_key: S3Server::ACCESS_KEY.into(), secret_key: S3Server::SECRET_KEY.into() };
    Blobs::connect_as(store, Some(endpoint), Some(login)).await.unwrap()
}

/// A directory store, which lasts as long as the folder.
pub async fn directory_blobs() -> (Blobs, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Blobs::connect(folder.path().to_str().unwrap(), None).await.unwrap(), folder)
}

pub async fn on_every_backend(test: impl AsyncFn(Blobs)) {
    let (blobs, _folder) = directory_blobs().await;
    println!("directory");
    test(blobs).await;
    for (name, server) in [("s3s-fs", Some(S3Server::start().await)), ("Garage", S3Server::garage().await)] {
        if let Some(server) = server {
            println!("{name}");
            test(s3_blobs(&server.store(), &server.endpoint()).await).await;
        }
    }
}
