//! What becomes of a job after an attempt.

use std::time::Duration;

use drover_schemas::{JobChange, JobError, JobStatus, SessionId, SubmitJob};
use drover_store::{
    events::Stowed,
    job::{JobRecord, Progress},
    record::now,
    redis::Settlement,
};

/// Failures that another attempt would only repeat, unless `retryOn` says otherwise.
const LASTING: [&str; 13] = [
    "invalid_request",
    "not_found",
    "session_ended",
    "not_supported",
    "browser_disabled",
    "snapshot_unreadable",
    "login_expired",
    "payload_too_large",
    "invalid_selector",
    "domain_not_allowed",
    "policy_denied",
    "confirmation_required",
    "model_not_configured",
];
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_mins(5);
const FIRST_STALL: Duration = Duration::from_millis(50);
const SLOWEST_STALL: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub struct Attempt {
    pub session: Option<SessionId>,
    /// Its batch did not begin.
    pub unbegun: bool,
    /// What kept it from starting, which may pass. Such an attempt does not count.
    pub obstacle: Option<String>,
    pub error: Option<JobError>,
    pub results: Option<Stowed>,
    pub files: Vec<(String, u64)>,
}

#[derive(Debug, Default)]
pub struct Retries {
    most_attempts: u32,
    on: Option<Vec<String>>,
}

impl Retries {
    pub fn of(job: &SubmitJob) -> Self {
        Self { most_attempts: job.max_attempts.unwrap_or(1), on: job.retry_on.clone() }
    }

    fn allow(&self, attempts: u32, error: &JobError) -> bool {
        let may_pass = !LASTING.contains(&&*error.code);
        attempts < self.most_attempts && self.on.as_ref().map_or(may_pass, |codes| codes.contains(&error.code))
    }
}

/// `first`, doubled for each earlier failure up to `slowest`, and then up to a fifth longer so that retries spread out.
pub fn backoff(first: Duration, slowest: Duration, earlier: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(earlier)).min(slowest).mul_f64(rand::random_range(1.0..1.2))
}

pub fn settlement(job: &JobRecord, retries: &Retries, attempt: Attempt) -> Settlement {
    let Attempt { session, unbegun, obstacle, error, results, files } = attempt;
    let settled =
        |status, delay, attempts, progress| Settlement { status, delay, attempts, progress, unbegun, released: None };
    if let Some(why) = obstacle {
        let earlier = job.progress.stalled.as_ref().map_or(0, |(_, count)| *count);
        let progress = Progress { stalled: Some((why, earlier.saturating_add(1))), ..job.progress.clone() };
        let delay = backoff(FIRST_STALL, SLOWEST_STALL, earlier);
        return settled(JobStatus::Queued, delay, job.attempts.saturating_sub(1), progress);
    }
    let mut history = job.progress.history.clone();
    history.extend(job.running(session));
    let status = match &error {
        None => JobStatus::Succeeded,
        Some(error) if retries.allow(job.attempts, error) => {
            history.push(JobChange { error: Some(error.clone()), ..JobChange::to(JobStatus::Queued, now()) });
            JobStatus::Queued
        }
        Some(_) => JobStatus::Failed,
    };
    let delay = backoff(FIRST_RETRY, SLOWEST_RETRY, job.attempts.saturating_sub(1));
    settled(status, delay, job.attempts, Progress { history, session, results, files, error, stalled: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_tried_again_only_as_it_asked() {
        let allows = |most_attempts, on: Option<&str>, attempts, code: &str| {
            let retries = Retries { most_attempts, on: on.map(|code| vec![code.into()]) };
            retries.allow(attempts, &JobError { code: code.into(), ..JobError::default() })
        };
        assert!(!allows(1, None, 1, "outcome_unknown"));
        assert!(allows(2, None, 1, "outcome_unknown") && !allows(2, None, 2, "outcome_unknown"));
        assert!(!allows(9, None, 1, "login_expired") && allows(9, Some("login_expired"), 1, "login_expired"));
        assert!(!allows(9, Some("timeout"), 1, "outcome_unknown"));
    }

    #[test]
    fn a_backoff_doubles_and_levels_off() {
        for (earlier, least) in [(0, 1.0), (3, 8.0), (9, 300.0), (u32::MAX, 300.0)] {
            let seconds = backoff(FIRST_RETRY, SLOWEST_RETRY, earlier).as_secs_f64();
            assert!((least..=least * 1.2).contains(&seconds), "{earlier}: {seconds}");
        }
    }
}
