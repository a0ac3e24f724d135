//! `job.submit`, `job.list`, `job.get`, `job.cancel` and `job.redeliver`.

use std::time::Duration;

use drover_schemas::{Error, Job, JobCommand, JobId, ListJobs, Namespace, Page, SubmitJob, page_size};
use drover_store::{
    bus::{Call, Signal},
    events::raw,
    job::{About, JobRecord},
    outcome::{Outcome, reply},
    redis::{Filing, NewJob, Op},
    telemetry::trace::Parent,
};
use tokio::time::Instant;

use crate::{Dispatcher, delivery::Pace, handler::patiently};

/// How long the actions of a job that is too large for Redis are kept.
const LARGE_SPEC: Duration = Duration::from_hours(2160);
/// How long `cancel` waits for a running job to end, before it answers with the job as it is.
const CANCELLING: Duration = Duration::from_secs(8);

impl Dispatcher {
    pub async fn job_command(&self, call: &Call, command: JobCommand) -> Outcome {
        let (redis, namespace, op) = (&self.fleet.redis, &call.namespace, Some(&call.op).filter(|op| op.has_key()));
        let job = match command {
            JobCommand::List(query) => return reply(&self.list_jobs(namespace, &query).await?),
            JobCommand::Get(id) => patiently(|| redis.job(namespace, &id)).await?,
            JobCommand::Submit(job) => {
                let (_, filing) =
                    self.prepare_job(namespace, JobId::of(call.op.request), *job, Parent::current()).await?;
                let filed = patiently(|| redis.file_job(&filing, op)).await?;
                self.background.jobs_due.notify_one();
                filed
            }
            JobCommand::Cancel(id) => self.cancel_job(namespace, &id, op).await?,
            JobCommand::Redeliver(id) => {
                if patiently(|| redis.job(namespace, &id)).await?.receiver().is_none() {
                    return Err(Error::invalid(format!("job `{id}` has no webhook that takes its event")));
                }
                let job = patiently(|| redis.redeliver_job(namespace, &id, op)).await?;
                self.fleet.bus.signal(Signal::Outbox);
                job
            }
        };
        reply(&self.show_job(job).await?)
    }

    /// `id` is for a job that brings none.
    pub(super) async fn prepare_job(
        &self,
        namespace: &Namespace,
        id: JobId,
        mut job: SubmitJob,
        trace: Parent,
    ) -> Result<(NewJob, Filing), Error> {
        let user_metadata = job.user_metadata.take().map(|metadata| metadata.0).unwrap_or_default();
        let about = About { user_metadata, webhook: job.batch.webhook.take(), trace };
        let new = NewJob { namespace: namespace.clone(), id: job.id.take().unwrap_or(id), about };
        let spec = self.fleet.spills.stow(raw(&job), LARGE_SPEC).await?;
        let filing = self.fleet.redis.filing(&new, &job, &spec, self.fleet.limits.max_queued_jobs)?;
        Ok((new, filing))
    }

    async fn cancel_job(&self, namespace: &Namespace, id: &JobId, op: Option<&Op>) -> Result<JobRecord, Error> {
        let (redis, asked, mut pace) = (&self.fleet.redis, Instant::now(), Pace::EAGER);
        let mut job = patiently(|| redis.cancel_job(namespace, id, op)).await?;
        while let Some((run, _)) = job.run.as_ref().filter(|_| asked.elapsed() < CANCELLING) {
            self.fleet.bus.signal(Signal::Cancel(run));
            pace.wait().await;
            job = patiently(|| redis.job(namespace, id)).await?;
        }
        self.fleet.bus.signal(Signal::Outbox);
        self.background.jobs_due.notify_one();
        Ok(job)
    }

    async fn list_jobs(&self, namespace: &Namespace, query: &ListJobs) -> Result<Page<Job>, Error> {
        let (statuses, size, after) = (query.statuses()?, page_size(query.limit)?, query.after.map(|after| after.0));
        let (total, mut found) =
            patiently(|| self.fleet.redis.list_jobs(namespace, &statuses, after, size + 1)).await?;
        let more = found.len() > size;
        found.truncate(size);
        let next = found.last().filter(|_| more).map(|(seq, _)| seq.to_string());
        // One job that cannot be read must not hide the others. `get` says what is wrong with it.
        let data = found.into_iter().filter_map(|(_, job)| Some(self.outline_job(job.ok()?))).collect();
        Ok(Page { data, next, total: Some(total) })
    }
}
