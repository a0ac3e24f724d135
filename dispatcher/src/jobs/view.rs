//! A job as clients see it, and the screenshots of failed ones.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{RawQuery, State},
    http::header,
    response::{IntoResponse, Response},
};
use chrono::TimeDelta;
use drover_schemas::{Endpoint, Error, Job, JobChange, JobError, JobFile, JobStatus, WebhookState, WebhookStatus};
use drover_store::{
    events::{Stowed, raw},
    job::JobRecord,
    record::now,
};
use uuid::Uuid;

use crate::{
    Dispatcher,
    doors::{http::respond, segment::Segment},
};

pub const SCREENSHOT_PATH: &str = Endpoint::Screenshot.path();

impl Dispatcher {
    /// With its results in full.
    pub async fn show_job(&self, mut job: JobRecord) -> Result<Job, Error> {
        if let Some(stowed @ Stowed::Spilled { .. }) = &job.progress.results {
            job.progress.results = Some(Stowed::Inline(self.fleet.spills.unstow(stowed).await?));
        }
        Ok(self.outline_job(job))
    }

    /// With a reference in the place of results that Redis does not hold.
    pub fn outline_job(&self, job: JobRecord) -> Job {
        let (progress, session) = (&job.progress, job.target.or(job.own));
        let error = match job.status {
            JobStatus::Failed if job.expired => Some(expiry(&job)),
            JobStatus::Failed => progress.error.clone(),
            _ => None,
        };
        let mut history = vec![JobChange::to(JobStatus::Queued, job.created_at)];
        history.extend(progress.history.iter().cloned().chain(job.running(session)));
        history.extend(job.ended_at.map(|at| JobChange::to(job.status, at)));
        history.iter_mut().for_each(|change| change.error = change.error.take().map(|error| self.with_url(error)));

        let until = job.ended_at.unwrap_or_else(now) + TimeDelta::seconds(self.fleet.limits.ended_retention.into());
        let file = |(path, size): &(String, u64)| {
            let url = self.file_url(&job.namespace, progress.session?, path, until);
            Some(JobFile { path: path.clone(), size: *size, url })
        };
        let stalled = progress.stalled.as_ref().filter(|_| job.status == JobStatus::Queued);
        Job {
            id: job.id.clone(),
            status: job.status,
            attempts: job.attempts,
            session_id: session.or(progress.session),
            results: match &progress.results {
                None => raw(&[(); 0]),
                Some(Stowed::Inline(results)) => results.clone(),
                Some(Stowed::Spilled { name, size }) => raw(&self.reference(name, *size)),
            },
            error: error.map(|error| self.with_url(error)),
            files: progress.files.iter().filter_map(file).collect(),
            history,
            webhook: job.about.webhook.as_ref().map(|_| match job.receiver() {
                Some(_) => job.delivery.clone(),
                None => WebhookState { status: WebhookStatus::Skipped, ..job.delivery.clone() },
            }),
            user_metadata: job.about.user_metadata.clone(),
            waiting_for: stalled.map(|(why, _)| why.clone()),
            created_at: job.created_at,
            ended_at: job.ended_at,
            expires_at: job.expires_at,
        }
    }

    fn with_url(&self, error: JobError) -> JobError {
        JobError { screenshot: error.screenshot.map(|name| self.spill_url(SCREENSHOT_PATH, &name)), ..error }
    }

    /// How long the objects of an attempt are kept: as long as its job, with a day for further attempts.
    pub(super) fn job_life(&self) -> Duration {
        Duration::from_secs(u64::from(self.fleet.limits.ended_retention) + 24 * 60 * 60)
    }
}

fn expiry(job: &JobRecord) -> JobError {
    let attempt = if job.attempts == 0 { "an attempt" } else { "another attempt" };
    let obstacle = job.progress.stalled.as_ref().map(|(why, _)| format!(": {why}")).unwrap_or_default();
    let message = format!("its expiresAt passed before {attempt} could start{obstacle}");
    JobError { code: "expired".into(), message, ..JobError::default() }
}

pub async fn screenshot(
    State(dispatcher): State<Arc<Dispatcher>>,
    Segment(name): Segment,
    RawQuery(query): RawQuery,
) -> Response {
    match dispatcher.signed_spill(SCREENSHOT_PATH, &name, query.as_deref()).await {
        Ok(png) => ([(header::CONTENT_TYPE, "image/png")], png).into_response(),
        Err(error) => respond(Err(error), Uuid::now_v7()),
    }
}
