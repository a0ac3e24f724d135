//! Which workers there are, and which has room.

use std::{net::SocketAddr, time::Duration};

use drover_schemas::{Worker, WorkerId};
use serde_json::json;

use super::{Redis, RedisError, script};

impl Redis {
    /// Lists a worker for `ttl`.
    pub async fn announce(&self, worker: &Worker, ttl: Duration) -> Result<(), RedisError> {
        let open = worker.healthy && !worker.draining;
        let free = if open { i64::from(worker.capacity.saturating_sub(worker.sessions)) } else { -1 };
        let info = json!(worker).to_string();
        let args = json!({"worker": worker.id, "info": info, "free": free, "ttl": ttl.as_millis() as u64});
        self.run(script!("announce"), &args, &[]).await
    }

    pub async fn withdraw(&self, worker: &WorkerId) -> Result<(), RedisError> {
        self.run(script!("announce"), &json!({"worker": worker}), &[]).await
    }

    /// The few workers that are worth asking, best first. The cost does not grow with the fleet.
    ///
    /// With `reserve`, the first is counted as a little fuller until it next announces itself.
    pub async fn place(&self, except: Option<&WorkerId>, reserve: bool) -> Result<Vec<WorkerId>, RedisError> {
        self.choose(json!({"except": Vec::from_iter(except), "reserve": reserve})).await
    }

    /// The same once some have declined: only others that show room, and the first is reserved.
    pub async fn place_again(&self, declined: &[WorkerId]) -> Result<Vec<WorkerId>, RedisError> {
        self.choose(json!({"except": declined, "reserve": true, "least": 1})).await
    }

    async fn choose(&self, mut args: serde_json::Value) -> Result<Vec<WorkerId>, RedisError> {
        args["count"] = 8.into();
        let workers: Vec<String> = self.run(script!("place"), &args, &[]).await?;
        Ok(workers.iter().filter_map(|id| id.parse().ok()).collect())
    }

    /// The live workers, or just the one given.
    pub async fn workers(&self, only: Option<&WorkerId>) -> Result<Vec<Worker>, RedisError> {
        let entries: Vec<String> = self.run(script!("workers"), &json!({"worker": only}), &[]).await?;
        let mut workers: Vec<Worker> = entries.iter().filter_map(|entry| serde_json::from_str(entry).ok()).collect();
        workers.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(workers)
    }

    /// Lists `own` for `ttl`, and gives the addresses at which any dispatcher or worker listens.
    pub(crate) async fn servers(&self, own: &[SocketAddr], ttl: Duration) -> Result<Vec<SocketAddr>, RedisError> {
        let args = json!({"addresses": own, "ttl": ttl.as_millis() as u64});
        let addresses: Vec<String> = self.run(script!("servers"), &args, &[]).await?;
        Ok(addresses.iter().filter_map(|address| address.parse().ok()).collect())
    }
}
