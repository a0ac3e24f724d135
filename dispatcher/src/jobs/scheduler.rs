//! Claiming the jobs whose turn it is, and keeping the claims while they run. Redis decides whose turn it is.

use std::{collections::HashMap, sync::Arc, time::Duration};

use drover_store::{
    beat,
    bus::Signal,
    redis::{Claim, ClaimState},
};
use tokio::{
    task::{AbortHandle, Id, JoinError, JoinSet},
    time::Instant,
};
use tracing::Instrument;

use super::attempt;
use crate::Dispatcher;

/// How soon the jobs of a dispatcher that died go on.
const CLAIM_TTL: Duration = Duration::from_secs(3);
const RENEW: Duration = Duration::from_millis(750);
/// For what no command here tells of: room that came free, a retry's time, another dispatcher's death.
const TICK: Duration = Duration::from_millis(100);
const MOST_RUNNING: usize = 2048;
const CLAIMED_AT_ONCE: usize = 64;

struct Scheduler {
    dispatcher: Arc<Dispatcher>,
    tasks: JoinSet<()>,
    running: HashMap<Id, (Arc<Claim>, AbortHandle)>,
}

pub async fn run(dispatcher: Arc<Dispatcher>) {
    let mut scheduler = Scheduler { dispatcher: dispatcher.clone(), tasks: JoinSet::new(), running: HashMap::new() };
    let (background, mut renewed) = (&dispatcher.background, Instant::now());
    while !background.stop.is_cancelled() {
        while let Some(ended) = scheduler.tasks.try_join_next_with_id() {
            scheduler.forget(ended);
        }
        if renewed.elapsed() >= RENEW {
            renewed = Instant::now();
            scheduler.renew(CLAIM_TTL).await;
        }
        if scheduler.claim().await {
            continue;
        }
        let period = if scheduler.tasks.is_empty() { 2 * TICK } else { TICK };
        tokio::select! {
            Some(ended) = scheduler.tasks.join_next_with_id() => scheduler.forget(ended),
            () = background.jobs_due.notified() => {}
            () = background.stop.cancelled() => {}
            () = beat::next(period) => {}
        }
    }
    // Their batches go on in the workers, and another dispatcher collects the outcomes.
    scheduler.tasks.shutdown().await;
    scheduler.renew(Duration::ZERO).await;
}

impl Scheduler {
    /// True if there may be more.
    async fn claim(&mut self) -> bool {
        let (fleet, headroom) = (&self.dispatcher.fleet, self.dispatcher.background.job_headroom);
        // A dispatcher that cannot reach workers leaves the jobs to those that can.
        let room = if fleet.bus.is_connected() { MOST_RUNNING.saturating_sub(self.tasks.len()) } else { 0 };
        let claimed = fleet.redis.claim_jobs(room.min(CLAIMED_AT_ONCE), CLAIM_TTL, headroom, &fleet.limits).await;
        let Ok((claims, more)) = claimed.inspect_err(|error| tracing::debug!(%error, "no jobs were claimed")) else {
            return false;
        };
        let more = more || claims.len() == CLAIMED_AT_ONCE;
        for claim in claims.into_iter().map(Arc::new) {
            let (job, namespace) = (&claim.job.id, &claim.job.namespace);
            let span = tracing::error_span!("job", %job, %namespace, trace = tracing::field::Empty);
            claim.job.about.trace.adopt(&span);
            let task = self.tasks.spawn(attempt::run(self.dispatcher.clone(), claim.clone()).instrument(span));
            self.running.insert(task.id(), (claim, task));
        }
        more
    }

    async fn renew(&self, ttl: Duration) {
        let (claims, tasks): (Vec<&Claim>, Vec<_>) =
            self.running.values().map(|(claim, task)| (&**claim, task)).unzip();
        if claims.is_empty() {
            return;
        }
        let fleet = &self.dispatcher.fleet;
        let states = fleet.redis.renew_claims(&claims, ttl).await.unwrap_or_default();
        for ((claim, task), state) in claims.iter().zip(tasks).zip(states) {
            match state {
                ClaimState::Held if !fleet.bus.is_connected() => task.abort(),
                ClaimState::Held => {}
                ClaimState::Cancelled => fleet.bus.signal(Signal::Cancel(&claim.run)),
                ClaimState::Lost => task.abort(),
            }
        }
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.running.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        self.dispatcher.fleet.bus.signal(Signal::Outbox);
    }
}
