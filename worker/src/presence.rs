//! What the fleet knows of this worker.

use std::sync::Arc;

use drover_schemas::{Error, ErrorCode};

use crate::{Worker, slots::Slot};

impl Worker {
    pub(crate) fn takes_sessions(&self) -> Result<(), Error> {
        if self.drain.borrow().is_some() {
            Err(ErrorCode::NoCapacity.because("the worker is draining"))
        } else if !self.pool.healthy() {
            Err(ErrorCode::Unavailable.because("the worker's browsers keep failing to start; its log says why"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn take_slot(&self) -> Result<Slot, Error> {
        self.takes_sessions()?;
        self.slots.take().ok_or_else(Error::no_capacity)
    }

    pub(crate) async fn announce(&self) -> Result<drover_schemas::Worker, Error> {
        let _in_order = self.announcing.lock().await;
        let entry = drover_schemas::Worker {
            id: self.holder.worker.clone(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            url: self.url.clone(),
            capacity: self.options.capacity,
            sessions: *self.slots.used().borrow(),
            draining: self.drain.borrow().is_some(),
            healthy: self.pool.healthy() && self.fleet.bus.is_connected(),
        };
        self.fleet.redis.announce(&entry, self.holder.ttl).await?;
        Ok(entry)
    }
}

/// Announces the worker whenever its load changes, and often enough for its entry to last.
pub async fn keep(worker: Arc<Worker>) {
    let (mut used, mut drain) = (worker.slots.used(), worker.drain.subscribe());
    loop {
        let period = worker.holder.ttl / if worker.announce().await.is_ok() { 5 } else { 25 };
        tokio::select! {
            _ = used.changed() => {}
            _ = drain.changed() => {}
            () = tokio::time::sleep(period) => {}
        }
    }
}
