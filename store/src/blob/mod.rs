//! Objects in S3 or in a directory, behind one interface.

pub(crate) mod buffer;
mod directory;
mod marker;
mod s3;

use std::{ops::Range, sync::Arc};

use bytes::Bytes;

use self::directory::Directory;
pub(crate) use self::marker::Marker;
use self::s3::S3;
pub use self::s3::S3Login;
use crate::{Options, StartError, tls};

/// Why the store did not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum BlobError {
    #[error("the store has no object {0}")]
    NotFound(String),
    /// The store is away, or refuses. A write or a delete may still have happened.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The store's address or a key is malformed, or the store is another than the fleet's.
    #[error("{0}")]
    Invalid(String),
}

type Result<T> = std::result::Result<T, BlobError>;

/// One row of a listing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub key: String,
    pub size: u64,
}

#[derive(Debug)]
enum Backend {
    Directory(Directory),
    S3(S3),
}

/// Runs the same call on either back end.
macro_rules! on_backend {
    ($blobs:expr, $call:ident($($argument:expr),*)) => {{
        if let Some(marker) = $blobs.marker.as_ref().filter(|marker| !marker.is_proven()) {
            marker.prove().await.map_err(|error| match error {
                BlobError::Invalid(why) => BlobError::Unavailable(why),
                away => away,
            })?;
        }
        match &*$blobs.backend {
            Backend::Directory(directory) => directory.$call($($argument),*).await,
            Backend::S3(s3) => Box::pin(s3.$call($($argument),*)).await,
        }
    }};
}

/// A handle on the blob store.
///
/// A key is segments of letters, digits, `-`, `_` and `.`, joined by `/`. No segment starts with a dot, and no key
/// should be the folder of another. An object appears whole or not at all, and is durable once `put` has returned.
#[derive(Clone, Debug)]
pub struct Blobs {
    backend: Arc<Backend>,
    /// What has to be proven before the store is used.
    marker: Option<Arc<Marker>>,
}

impl Blobs {
    /// Opens the store that the flags name. An S3 that turns Drover down is an error; one that is away may come back.
    pub async fn open(options: &Options) -> std::result::Result<Self, StartError> {
        let endpoint = options.s3_endpoint.as_deref();
        let authorities = options.s3_ca.as_deref().map(|path| tls::authorities(("--s3-ca", path))).transpose()?;
        if authorities.is_some() && endpoint.is_some_and(|url| url.to_lowercase().starts_with("http:")) {
            return Err(StartError::new("--s3-ca", "it needs an https:// URL in --s3-endpoint"));
        }
        let failed = |error| StartError::new("--store", tls::with_advice(error, "--s3-ca"));
        let blobs = Self::at(&options.store, endpoint, None, authorities).await.map_err(failed)?;
        if let Backend::S3(s3) = &*blobs.backend {
            Box::pin(s3.greet()).await.map_err(failed)?;
        }
        Ok(blobs)
    }

    /// Opens `s3://bucket/prefix` with the AWS chain's credentials, or a directory, which is created if need be.
    /// S3 is not contacted: [`Self::check`] does that.
    pub async fn connect(store: &str, s3_endpoint: Option<&str>) -> Result<Self> {
        Self::connect_as(store, s3_endpoint, None).await
    }

    /// Like [`Self::connect`]. With a `login`, the AWS chain is not consulted at all.
    pub async fn connect_as(store: &str, s3_endpoint: Option<&str>, login: Option<S3Login>) -> Result<Self> {
        Self::at(store, s3_endpoint, login, None).await
    }

    async fn at(
        store: &str,
        endpoint: Option<&str>,
        login: Option<S3Login>,
        authorities: Option<String>,
    ) -> Result<Self> {
        let backend = match store.split_once("://") {
            Some(("s3", location)) => Backend::S3(Box::pin(S3::connect(location, endpoint, login, authorities)).await?),
            None if !store.is_empty() => Backend::Directory(Directory::create(store.into()).await?),
            _ => return Err(BlobError::Invalid("the store must be s3://bucket/prefix or a directory's path".into())),
        };
        Ok(Self { backend: Arc::new(backend), marker: None })
    }

    /// Writes an object, replacing any of the same key.
    pub async fn put(&self, key: &str, data: Bytes) -> Result<()> {
        on_backend!(self, put(checked(key)?, data))
    }

    /// Reads a whole object.
    pub async fn get(&self, key: &str) -> Result<Bytes> {
        on_backend!(self, get(checked(key)?, None))
    }

    /// Reads part of an object: less than `range` if the object ends sooner.
    pub async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        on_backend!(self, get(checked(key)?, Some(range)))
    }

    /// The objects whose keys start with `prefix`, in the order of their keys.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Object>> {
        if let Some((folder, _)) = prefix.rsplit_once('/') {
            checked(folder)?;
        }
        let mut objects = on_backend!(self, list(prefix))?;
        objects.retain(|object| object.key.starts_with(prefix) && is_key(&object.key));
        objects.sort_unstable();
        Ok(objects)
    }

    /// Deletes an object. It is no error if there is none.
    pub async fn delete(&self, key: &str) -> Result<()> {
        on_backend!(self, delete(checked(key)?))
    }

    /// Copies an object inside the store.
    pub async fn copy(&self, from: &str, to: &str) -> Result<()> {
        on_backend!(self, copy(checked(from)?, checked(to)?))
    }

    /// Proves that objects can be written, read, listed and deleted.
    pub async fn check(&self) -> Result<()> {
        let key = format!("checks/{}", uuid::Uuid::new_v4());
        self.put(&key, key.clone().into()).await?;
        let seen = futures::try_join!(self.get(&key), self.list(&key));
        self.delete(&key).await?;
        match seen? {
            (data, listed) if data == key && listed.len() == 1 => Ok(()),
            _ => Err(BlobError::Unavailable("it does not give back what was just written".into())),
        }
    }
}

fn is_key(key: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    key.split('/').all(|part| (1..=255).contains(&part.len()) && !part.starts_with('.') && part.bytes().all(allowed))
}

pub(crate) fn checked(key: &str) -> Result<&str> {
    if is_key(key) { Ok(key) } else { Err(BlobError::Invalid(format!("{key:?} is not a valid object key"))) }
}
