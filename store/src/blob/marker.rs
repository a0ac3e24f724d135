//! The proof that all of a fleet's processes have one store: an object in the store, whose name Redis knows.
//!
//! A marker is written before Redis is told of it, and is never deleted. So a process that does not find the one that
//! Redis names has another store, however many start at once. A Redis that has lost its data is told of a marker again.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;

use super::{BlobError, Blobs, Result};
use crate::redis::{Redis, RedisError};

const PREFIX: &str = "markers/";
/// Holds the marker's name, a space, and the `--store` of the process that set it.
const KEY: &str = "drover:store";

pub(crate) struct Marker {
    /// Unguarded.
    blobs: Blobs,
    redis: Redis,
    address: String,
    /// The value of [`KEY`], once the store is known to match it.
    proven: OnceLock<String>,
}

impl std::fmt::Debug for Marker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Marker").field(&self.proven).finish()
    }
}

fn away(error: RedisError) -> BlobError {
    BlobError::Unavailable(format!("it is not known to be the fleet's yet: {error}"))
}

impl Marker {
    pub const FIX: &str = "give every process the same --store, and see that it is mounted. If the fleet is meant to \
                           change to this store, stop the fleet and run `DEL drover:store` in Redis";

    pub fn new(blobs: Blobs, redis: Redis, address: &str) -> Arc<Self> {
        Arc::new(Self { blobs, redis, address: address.into(), proven: OnceLock::new() })
    }

    /// The store, which counts as away until it is proven to be the fleet's.
    pub fn guarded(self: &Arc<Self>) -> Blobs {
        Blobs { marker: Some(self.clone()), ..self.blobs.clone() }
    }

    pub fn is_proven(&self) -> bool {
        self.proven.get().is_some()
    }

    /// Marks the store of a fleet that has none yet. Another store than the fleet's is [`BlobError::Invalid`].
    pub fn prove(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let claim = match self.claim().await? {
                Some(claim) => claim,
                None => self.offer(&format!("{} {}", self.find_or_write().await?, self.address)).await?,
            };
            self.compare(&claim).await?;
            self.proven.get_or_init(|| claim);
            Ok(())
        })
    }

    /// Writes nothing. False if no fleet has ever used this Redis or this store.
    pub async fn inspect(&self) -> Result<bool> {
        match self.claim().await? {
            Some(claim) => self.compare(&claim).await.map(|()| true),
            None => Ok(self.find().await?.is_some()),
        }
    }

    /// Tells Redis again, in case it has lost its data.
    pub async fn remind(&self) {
        if let Some(claim) = self.proven.get() {
            let _ = self.offer(claim).await;
        }
    }

    async fn claim(&self) -> Result<Option<String>> {
        self.redis.query(redis::cmd("GET").arg(KEY)).await.map_err(away)
    }

    /// Gives the claim that holds, which is the first that was offered.
    async fn offer(&self, claim: &str) -> Result<String> {
        self.redis.query::<()>(redis::cmd("SETNX").arg(KEY).arg(claim)).await.map_err(away)?;
        Ok(self.claim().await?.unwrap_or_else(|| claim.into()))
    }

    async fn find(&self) -> Result<Option<String>> {
        Ok(self.blobs.list(PREFIX).await?.first().map(|object| object.key[PREFIX.len()..].to_owned()))
    }

    async fn find_or_write(&self) -> Result<String> {
        if let Some(name) = self.find().await? {
            return Ok(name);
        }
        let name = uuid::Uuid::now_v7().to_string();
        let text = "Drover's processes know their store by this object. Keep it, and copy it with the rest.\n";
        self.blobs.put(&format!("{PREFIX}{name}"), text.into()).await?;
        Ok(name)
    }

    async fn compare(&self, claim: &str) -> Result<()> {
        let (name, first) = claim.split_once(' ').unwrap_or((claim, ""));
        match self.blobs.get(&format!("{PREFIX}{name}")).await {
            Err(BlobError::NotFound(key)) => Err(BlobError::Invalid(format!(
                "{} is not the fleet's store: it lacks {key}, which the fleet found in {first}",
                self.address
            ))),
            found => found.map(drop),
        }
    }
}
