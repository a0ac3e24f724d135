//! Renewing leases, and knowing for how long each can be trusted.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use drover_schemas::SessionId;
use drover_store::redis::{Holder, Lease, Redis, Renewal};
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// Keyed by tenure and not by lease: a lease that comes back from a failed move must not hear that it was lost meanwhile.
type Leases = Mutex<HashMap<Uuid, Signals>>;

/// Renews all of the worker's leases in one call, on a thread and a connection that nothing else can hold up.
pub struct Renewer {
    leases: Arc<Leases>,
    ttl: Duration,
}

struct Signals {
    lease: (SessionId, u64),
    trust: watch::Sender<Span>,
    lost: CancellationToken,
    unreachable: CancellationToken,
}

/// Keeps one lease renewed until it is dropped.
pub struct Tenure {
    leases: Arc<Leases>,
    key: Uuid,
    pub trust: Trust,
    /// Dispatchers get no answer from this worker.
    pub unreachable: CancellationToken,
}

/// Until when nobody else can hold the lease, by this machine's monotonic clock.
#[derive(Clone)]
pub struct Trust(watch::Receiver<Span>, Option<SessionId>);

#[derive(Clone, Copy)]
struct Span {
    /// When trust last came back after running out.
    since: Option<Instant>,
    until: Instant,
}

impl Trust {
    /// For a session that has no record yet, which nobody else can run.
    pub fn fixed(until: Instant) -> Self {
        Self(watch::channel(Span { since: None, until }).1, None)
    }

    pub fn session(&self) -> Option<SessionId> {
        self.1
    }

    pub fn until(&mut self) -> Instant {
        self.0.borrow_and_update().until
    }

    /// Whether trust has not run out at any time from `start` to now.
    pub fn unbroken_since(&self, start: Instant) -> bool {
        let Span { since, until } = *self.0.borrow();
        since.is_none_or(|since| since <= start) && Instant::now() < until
    }

    /// Waits for a renewal after the one that [`Self::until`] told of. None comes once the tenure is over.
    pub async fn renewed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Returns as soon as the lease can be trusted.
    pub async fn assured(&mut self) {
        while self.until() <= Instant::now() {
            self.renewed().await;
        }
    }
}

/// Redis counts the TTL from when it ran the script, which is no earlier than `sent`. The margin covers clocks that
/// run at different rates, and the time that freezing takes.
fn trusted_until(sent: Instant, ttl: Duration) -> Instant {
    sent + ttl - ttl / 5
}

impl Renewer {
    pub fn start(redis: Redis, holder: Holder) -> std::io::Result<Self> {
        let renewer = Self { leases: Arc::default(), ttl: holder.ttl };
        let leases = Arc::downgrade(&renewer.leases);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new()
            .name("leases".into())
            .spawn(move || runtime.block_on(renew(redis, holder, leases)))?;
        Ok(renewer)
    }

    /// `sent` is a time before the lease was asked for. `lost` is cancelled when another holder has it.
    pub fn keep(&self, lease: &Lease, sent: Instant, lost: CancellationToken) -> Tenure {
        let (key, lease) = (Uuid::new_v4(), (lease.session(), lease.token()));
        let (trust, trusting) = watch::channel(Span { since: None, until: trusted_until(sent, self.ttl) });
        let unreachable = CancellationToken::new();
        self.leases.lock().insert(key, Signals { lease, trust, lost, unreachable: unreachable.clone() });
        Tenure { leases: self.leases.clone(), key, trust: Trust(trusting, Some(lease.0)), unreachable }
    }
}

impl Tenure {
    /// Stops renewing. That the lease passes to another holder is then no longer reported as a loss.
    pub fn end(&self) {
        self.leases.lock().remove(&self.key);
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        self.end();
    }
}

async fn renew(redis: Redis, holder: Holder, leases: Weak<Leases>) {
    while let Some(leases) = leases.upgrade() {
        let sent = Instant::now();
        let (keys, held): (Vec<_>, Vec<_>) = leases.lock().iter().map(|(key, signals)| (*key, signals.lease)).unzip();
        let renewals = if keys.is_empty() { Ok(Vec::new()) } else { redis.renew(&holder, &held).await };
        let period = holder.ttl / if renewals.is_ok() { 6 } else { 50 };
        for (key, renewal) in keys.iter().zip(renewals.unwrap_or_default()) {
            match (leases.lock().get(key), renewal) {
                (None, _) => {}
                (Some(signals), Renewal::Lost) => signals.lost.cancel(),
                (Some(signals), renewal) => {
                    signals.trust.send_modify(|span| {
                        let now = Instant::now();
                        span.since = (span.until <= now).then_some(now).or(span.since);
                        span.until = trusted_until(sent, holder.ttl);
                    });
                    if renewal == Renewal::Unreachable {
                        signals.unreachable.cancel();
                    }
                }
            }
        }
        tokio::time::sleep_until(sent + period).await;
    }
}
