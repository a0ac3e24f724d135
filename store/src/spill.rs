//! Short-lived objects in the blob store, for what is too large for NATS or Redis.

use std::time::Duration;

use bytes::Bytes;
use drover_schemas::{Error, ErrorCode};
use uuid::Uuid;

use crate::{
    blob::{BlobError, Blobs},
    keyring::{Keyring, OpenError},
    unreadable,
};

const PREFIX: &str = "spill/";

#[derive(Clone)]
pub struct Spills {
    pub(crate) blobs: Blobs,
    pub(crate) keyring: Keyring,
}

fn unavailable(error: impl std::fmt::Display) -> Error {
    ErrorCode::Unavailable.because(error.to_string())
}

/// A name begins with the time at which its object may go.
fn expired(name: &str) -> bool {
    let expiry = name.split_once('-').and_then(|(expiry, _)| expiry.parse::<i64>().ok());
    expiry.is_some_and(|expiry| expiry < chrono::Utc::now().timestamp())
}

impl Spills {
    /// Stores `bytes`, encrypted, for at least `keep`, and gives the name to ask for them by.
    pub async fn put(&self, bytes: Bytes, keep: Duration) -> Result<String, Error> {
        let name = format!("{}-{}", (chrono::Utc::now() + keep).timestamp() + 1, Uuid::new_v4().simple());
        let (key, keyring) = (format!("{PREFIX}{name}"), self.keyring.clone());
        let aad = key.clone();
        let sealed =
            tokio::task::spawn_blocking(move || keyring.seal(aad.as_bytes(), &bytes)).await.map_err(unavailable)?;
        self.blobs.put(&key, sealed.into()).await.map_err(unavailable)?;
        Ok(name)
    }

    /// One that is missing or damaged stays so, and the error is not retryable: whoever waits for it must give up.
    pub async fn get(&self, name: &str) -> Result<Bytes, Error> {
        if expired(name) {
            return Err(ErrorCode::NotFound.because("this value was kept for a limited time, which is over"));
        }
        let (key, keyring) = (format!("{PREFIX}{name}"), self.keyring.clone());
        let sealed = self.blobs.get(&key).await.map_err(|error| match error {
            BlobError::NotFound(_) => unreadable("a stored value", error),
            _ => unavailable(error),
        })?;
        let opened =
            tokio::task::spawn_blocking(move || keyring.open(key.as_bytes(), &sealed)).await.map_err(unavailable)?;
        opened.map(Bytes::from).map_err(|error| match error {
            OpenError::Damaged => unreadable("a stored value", error),
            // Another process may have the key, or be of a later release.
            OpenError::UnknownKey(_) | OpenError::UnknownFormat(_) => unavailable(error),
        })
    }

    /// Deletes those whose time is over.
    pub async fn sweep(&self) -> Result<(), Error> {
        for object in self.blobs.list(PREFIX).await.map_err(unavailable)? {
            if object.key.strip_prefix(PREFIX).is_some_and(expired) {
                self.blobs.delete(&object.key).await.map_err(unavailable)?;
            }
        }
        Ok(())
    }
}
