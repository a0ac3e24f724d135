//! Bounds on the transfers that run side by side.

use std::{io, sync::Arc};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::{JoinError, JoinSet},
};

use super::{Result, SnapshotError};

/// The bytes of file data that all transfers hold at once. Each byte may be there twice, plain and sealed.
const BUDGET: u32 = 40 << 20;
/// A transfer this small never queues behind another session's large one.
const FREE: u64 = 512 << 10;
/// Requests in flight for one call.
pub(super) const WIDTH: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Budget(Arc<Semaphore>);

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(BUDGET as usize)))
    }
}

impl Budget {
    /// Hand the permit to a spawned job, which makes progress whatever its caller waits for next.
    pub async fn take(&self, bytes: u64) -> Option<OwnedSemaphorePermit> {
        if bytes <= FREE {
            return None;
        }
        self.0.clone().acquire_many_owned(bytes.min(BUDGET.into()) as u32).await.ok()
    }
}

/// Tasks that all have to succeed. Dropping this aborts them.
pub(super) struct Jobs<T> {
    running: JoinSet<Result<T>>,
    done: Vec<T>,
}

impl<T: Send + 'static> Jobs<T> {
    pub fn new() -> Self {
        Self { running: JoinSet::new(), done: Vec::new() }
    }

    /// Starts a job, and returns once there is room for another. Fails as soon as an earlier one has.
    pub async fn start(&mut self, job: impl Future<Output = Result<T>> + Send + 'static) -> Result<()> {
        self.running.spawn(job);
        while let Some(result) = self.running.try_join_next() {
            self.done.push(result.map_err(lost)??);
        }
        self.wait_for_at_most(WIDTH - 1).await
    }

    /// The results, in no order.
    pub async fn finish(mut self) -> Result<Vec<T>> {
        self.wait_for_at_most(0).await?;
        Ok(self.done)
    }

    async fn wait_for_at_most(&mut self, running: usize) -> Result<()> {
        while self.running.len() > running
            && let Some(result) = self.running.join_next().await
        {
            self.done.push(result.map_err(lost)??);
        }
        Ok(())
    }
}

/// Runs file or CPU work off the runtime's threads.
pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(lost)?
}

fn lost(error: JoinError) -> SnapshotError {
    io::Error::other(error).into()
}
