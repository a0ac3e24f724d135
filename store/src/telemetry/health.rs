//! Whether the fleet's servers answer this process.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use drover_schemas::{Error, ErrorCode};

use super::Latest;
use crate::Fleet;

/// S3 charges for each request.
const STORE_ASKED_EVERY: Duration = Duration::from_secs(5);
const STORE_PATIENCE: Duration = Duration::from_secs(2);

static REDIS: Latest<bool> = Latest::new(Duration::ZERO);
static STORE: Latest<bool> = Latest::new(STORE_ASKED_EVERY);
static STORE_HAS_ANSWERED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug)]
pub struct Health {
    pub nats: bool,
    pub redis: bool,
    pub store: bool,
}

impl Health {
    /// Counts a store that has ever answered as there: its settings are right, and it is only away.
    pub fn excusing_store_outage(self) -> Self {
        Self { store: STORE_HAS_ANSWERED.load(Ordering::Relaxed), ..self }
    }

    /// The error is for callers with no key, so it names no address. The log has the cause.
    pub fn ready(self) -> Result<(), Error> {
        let servers = [("NATS", self.nats), ("Redis", self.redis), ("the store", self.store)];
        let away = Vec::from_iter(servers.iter().filter(|(_, up)| !up).map(|(name, _)| *name));
        if away.is_empty() {
            return Ok(());
        }
        Err(ErrorCode::Unavailable.because(format!("no answer from {}", away.join(" and "))))
    }
}

impl Fleet {
    pub async fn health(&self) -> Health {
        let redis = async { answered(self.redis.ping().await) };
        let store = async {
            let listed = tokio::time::timeout(STORE_PATIENCE, self.blobs.list("checks/")).await;
            let up = answered(listed.unwrap_or_else(|late| Err(crate::blob::BlobError::Unavailable(late.to_string()))));
            STORE_HAS_ANSWERED.fetch_or(up, Ordering::Relaxed);
            up
        };
        let (redis, store) = tokio::join!(REDIS.get(redis), STORE.get(store));
        Health { nats: self.bus.is_connected(), redis, store }
    }
}

fn answered<T>(answer: Result<T, impl std::fmt::Display>) -> bool {
    answer.inspect_err(|error| tracing::warn!(%error, "a probe failed")).is_ok()
}
