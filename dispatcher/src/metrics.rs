//! A dispatcher's probes and metrics. They need no key, so they name no tenant, session or address.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
    routing::get,
};
use drover_schemas::{Endpoint, ErrorCode, Worker};
use drover_store::{
    redis::Census,
    telemetry::{
        Latest,
        metrics::{CONTENT_TYPE, Counts, Page, Times, times},
    },
};
use uuid::Uuid;

use crate::{Dispatcher, doors::http::respond};

pub struct Metrics {
    pub commands: Times<2>,
    pub errors: Counts<1>,
    pub attempts: Counts<1>,
    pub webhook_tries: Counts<1>,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    commands: times(),
    errors: Counts::default(),
    attempts: Counts::default(),
    webhook_tries: Counts::default(),
});

type Reading = Arc<(Census, Vec<Worker>)>;

/// `None` while Redis is away: a missing series is better than a wrong one.
static FLEET: Latest<Option<Reading>> = Latest::new(Duration::ZERO);

pub fn routes() -> Router<Arc<Dispatcher>> {
    Router::new()
        .route(Endpoint::Health.path(), get(async || Json(serde_json::json!({"ok": true}))))
        .route(Endpoint::Ready.path(), get(ready))
        .route(Endpoint::Metrics.path(), get(scrape))
}

/// Running sessions go on without the store, so its outage must not take every dispatcher out of service.
async fn ready(State(dispatcher): State<Arc<Dispatcher>>) -> Response {
    let ready = match dispatcher.background.stop.is_cancelled() {
        true => Err(ErrorCode::Unavailable.because("the dispatcher is stopping")),
        false => dispatcher.fleet.health().await.excusing_store_outage().ready(),
    };
    ready.map_or_else(|error| respond(Err(error), Uuid::now_v7()), |()| "ok\n".into_response())
}

async fn scrape(State(dispatcher): State<Arc<Dispatcher>>) -> impl IntoResponse {
    let redis = &dispatcher.fleet.redis;
    let read = async { tokio::try_join!(redis.census(), redis.workers(None)).ok().map(Arc::new) };
    let (health, fleet) = tokio::join!(dispatcher.fleet.health(), FLEET.get(read));
    let mut page = Page::new("dispatcher", health);
    if let Some((census, workers)) = fleet.as_deref() {
        show_workers(&mut page, workers);
        show_census(&mut page, census);
    }
    let in_flight = dispatcher.max_in_flight - dispatcher.in_flight.available_permits();
    page.gauge("commands_in_flight", "Commands that this dispatcher works on", in_flight as f64);
    page.add("command_duration_seconds", "From a command's arrival to its outcome", &METRICS.commands);
    page.add("command_errors", "Commands that failed", &METRICS.errors);
    page.add("job_attempts", "Attempts that ended here, by the job's status after them", &METRICS.attempts);
    page.add("webhook_tries", "Webhooks that were posted from here", &METRICS.webhook_tries);
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], page.text())
}

fn show_workers(page: &mut Page, workers: &[Worker]) {
    let state = |worker: &Worker| match (worker.draining, worker.healthy) {
        (true, _) => "draining",
        (false, true) => "ready",
        (false, false) => "unhealthy",
    };
    let those = |wanted| workers.iter().filter(move |worker| state(worker) == wanted);
    let counts = ["ready", "draining", "unhealthy"].map(|state| ([("state", state)], those(state).count() as i64));
    page.gauges("workers", "The fleet's workers", counts);
    let sum = |each: fn(&Worker) -> u32| those("ready").map(|worker| f64::from(each(worker))).fold(0., |a, b| a + b);
    page.gauge("slots", "The capacity of the workers that take sessions", sum(|worker| worker.capacity));
    page.gauge("slots_free", "Room for more sessions", sum(|worker| worker.capacity.saturating_sub(worker.sessions)));
}

fn show_census(page: &mut Page, census: &Census) {
    let sessions = census.sessions.map(|(status, count)| ([("status", status.into())], count.into()));
    page.gauges("sessions", "The fleet's sessions", sessions);
    page.gauge("leases_expired", "Sessions that wait for a takeover", census.leases_expired);
    page.gauge("jobs_queued", "Jobs that wait", census.jobs_queued);
    page.gauge("jobs_oldest_queued_age_seconds", "The longest that a job has waited", census.oldest_job.as_secs_f64());
    page.gauge("jobs_running", "Jobs that run", census.jobs_running);
    page.gauge("events_pending", "Entries of the outbox that wait to be published", census.events_pending);
    page.gauge("events_oldest_pending_age_seconds", "The age of the oldest", census.oldest_event.as_secs_f64());
    page.gauge("webhooks_pending", "Webhooks that are not yet delivered or given up", census.webhooks_pending);
}
