//! How many sessions, jobs, events and webhooks the whole fleet has.

use std::{collections::HashMap, time::Duration};

use drover_schemas::Status;
use serde_json::json;

use super::{Redis, RedisError, script};

#[derive(Clone, Debug)]
pub struct Census {
    pub sessions: [(Status, u32); Status::ALL.len()],
    /// Sessions whose worker has gone silent, and that no other has taken over yet.
    pub leases_expired: u32,
    pub jobs_queued: u32,
    /// Since it was submitted, or since its last attempt ended.
    pub oldest_job: Duration,
    pub jobs_running: u32,
    pub events_pending: u32,
    pub oldest_event: Duration,
    pub webhooks_pending: u32,
}

impl Redis {
    pub async fn census(&self) -> Result<Census, RedisError> {
        let counts: HashMap<String, u64> = self.run(script!("census"), &json!({}), &[]).await?;
        let number = |name: &str| counts.get(name).copied().unwrap_or_default();
        let count = |name: &str| number(name).try_into().unwrap_or(u32::MAX);
        Ok(Census {
            sessions: Status::ALL.map(|status| (status, count(status.into()))),
            leases_expired: count("leasesExpired"),
            jobs_queued: count("jobsQueued"),
            oldest_job: Duration::from_millis(number("jobsOldestMs")),
            jobs_running: count("jobsRunning"),
            events_pending: count("eventsPending"),
            oldest_event: Duration::from_millis(number("eventsOldestMs")),
            webhooks_pending: count("hooks"),
        })
    }
}
