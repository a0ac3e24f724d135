//! A worker's metrics. They need no key, so they name no tenant, session or address.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{extract::State, http::header, response::IntoResponse};
use drover_schemas::{RestoreReason, action::ActionResult};
use drover_store::telemetry::{
    metrics::{CONTENT_TYPE, Count, Counts, Page, Time, Times, time, times},
    trace,
};
use tracing::Span;

use crate::Worker;

pub struct Metrics {
    actions: Times<1>,
    action_errors: Counts<1>,
    restores: Times<1>,
    pub commits: Time,
    pub failed_saves: Count,
    pub takeovers: Count,
    pub lost_leases: Count,
    pub browser_exits: Count,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    actions: times(),
    action_errors: Counts::default(),
    restores: times(),
    commits: time(),
    failed_saves: Count::default(),
    takeovers: Count::default(),
    lost_leases: Count::default(),
    browser_exits: Count::default(),
});

impl Metrics {
    /// Also ends the action's span.
    pub fn note_action(&self, action: &'static str, span: Span, result: &ActionResult, took: Duration) {
        self.actions.get_or_create(&[("action", action)]).observe(took.as_secs_f64());
        if let Some(code) = result.code.filter(|_| !result.ok) {
            self.action_errors.get_or_create(&[("code", code.into())]).inc();
            trace::fail(&span, code.into());
        }
    }

    pub fn note_restore(&self, reason: RestoreReason, took: Duration) {
        let reason = match reason {
            RestoreReason::Resume => "resume",
            RestoreReason::Move => "move",
            RestoreReason::Recovery => "recovery",
            RestoreReason::Relaunch => "relaunch",
            RestoreReason::Fork => "fork",
        };
        self.restores.get_or_create(&[("reason", reason)]).observe(took.as_secs_f64());
    }
}

pub async fn scrape(State(worker): State<Arc<Worker>>) -> impl IntoResponse {
    let mut page = Page::new("worker", worker.fleet.health().await);
    let (capacity, used) = (worker.options.capacity, *worker.slots.used().borrow());
    let free = worker.takes_sessions().map_or(0, |()| capacity - used);
    page.gauge("worker_slots", "This worker's capacity", capacity);
    page.gauge("worker_slots_free", "Room for more sessions: none while draining or unhealthy", free);
    page.gauge("worker_sessions", "Sessions that run or start here", used);
    page.gauge("worker_draining", "Whether this worker drains", worker.drain.borrow().is_some());
    page.gauge("worker_healthy", "Whether its browsers start", worker.pool.healthy());
    page.add("action_duration_seconds", "The time that an action took", &METRICS.actions);
    page.add("action_errors", "Actions that failed", &METRICS.action_errors);
    page.add("commit_duration_seconds", "From the start of a capture until Redis has it", &METRICS.commits);
    page.add("commit_failures", "Saves whose files or state did not reach the store", &METRICS.failed_saves);
    page.add("restore_duration_seconds", "Starting a browser from a snapshot", &METRICS.restores);
    page.add("takeovers", "Running sessions that were taken over from a lost worker", &METRICS.takeovers);
    page.add("leases_lost", "Sessions that were killed here because their lease was lost", &METRICS.lost_leases);
    page.add("browser_exits", "Sessions' browsers that crashed or passed a limit", &METRICS.browser_exits);
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], page.text())
}
