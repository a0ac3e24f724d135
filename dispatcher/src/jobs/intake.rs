//! Moving the jobs that are published to JetStream into their queues in Redis.
//!
//! A work queue admits one consumer at a time, so one dispatcher does this, and the others stand by. A consumer starts at
//! the oldest message and is given up at the first gap. So jobs are filed in the stream's order, and a message that comes
//! twice finds its job filed already.

use std::{sync::Arc, time::Duration};

use async_nats::jetstream::{
    Context, Message,
    consumer::{AckPolicy, PullConsumer, pull},
    stream::{Config, RetentionPolicy},
};
use drover_schemas::{Command, Error, JobCommand, JobId, Namespace, Route, UserMetadata, decode};
use drover_store::{
    bus::Signal,
    fault,
    job::About,
    redis::{Filing, NewJob},
    telemetry::trace::Parent,
};
use futures::StreamExt;
use ring::digest::{SHA256, digest};
use serde::de::DeserializeOwned;
use serde_json::Value;
use uuid::Uuid;

use crate::Dispatcher;

const STREAM: &str = "DROVER_JOBS";
const FILED_AT_ONCE: usize = 128;
const PULL: Duration = Duration::from_secs(2);
/// How long the consumer of a dispatcher that died keeps the others out.
const ABANDONED: Duration = Duration::from_secs(3);
const STAND_BY: Duration = Duration::from_millis(500);

type Failure = async_nats::Error;

pub fn stream() -> Config {
    Config {
        name: STREAM.into(),
        subjects: vec!["drover.jobs.*.submit".into()],
        retention: RetentionPolicy::WorkQueue,
        // The least that NATS allows. Its own check spans all namespaces, so one's `Nats-Msg-Id` could drop another's job.
        duplicate_window: Duration::from_millis(100),
        ..Config::default()
    }
}

pub async fn run(dispatcher: Arc<Dispatcher>, jetstream: Context) {
    let stop = &dispatcher.background.stop;
    while !stop.is_cancelled() {
        let name = format!("intake-{}", Uuid::new_v4().simple());
        match stop.run_until_cancelled(take_over(&jetstream, &name)).await {
            Some(Ok(Some(consumer))) => {
                if let Some(Err(error)) = stop.run_until_cancelled(consume(&dispatcher, consumer)).await {
                    tracing::info!(%error, "the intake of jobs starts again");
                }
                let _ = tokio::time::timeout(STAND_BY, jetstream.delete_consumer_from_stream(&name, STREAM)).await;
            }
            Some(Err(error)) => tracing::debug!(%error, "the intake of jobs was not taken over"),
            _ => {}
        }
        stop.run_until_cancelled(tokio::time::sleep(STAND_BY)).await;
    }
}

/// `None` if another dispatcher has the intake.
async fn take_over(jetstream: &Context, name: &str) -> Result<Option<PullConsumer>, Failure> {
    let stream = jetstream.get_or_create_stream(stream()).await?;
    if stream.cached_info().state.consumer_count > 0 {
        return Ok(None);
    }
    let config = pull::Config {
        name: Some(name.into()),
        ack_policy: AckPolicy::Explicit,
        ack_wait: Duration::from_secs(10),
        max_ack_pending: 8 * FILED_AT_ONCE as i64,
        inactive_threshold: ABANDONED,
        ..pull::Config::default()
    };
    Ok(Some(stream.create_consumer(config).await?))
}

async fn consume(dispatcher: &Dispatcher, consumer: PullConsumer) -> Result<(), Failure> {
    let pulling = consumer.stream().max_messages_per_batch(2 * FILED_AT_ONCE).expires(PULL).heartbeat(PULL / 2);
    let mut chunks = pulling.messages().await?.ready_chunks(FILED_AT_ONCE);
    let mut delivered = 0;
    while let Some(chunk) = chunks.next().await {
        let messages = chunk.into_iter().collect::<Result<Vec<_>, _>>()?;
        for message in &messages {
            delivered += 1;
            if message.info()?.consumer_sequence != delivered {
                return Err("a message was lost on its way from NATS".into());
            }
        }
        file(dispatcher, &messages).await?;
        fault::step("job.filed");
        dispatcher.background.jobs_due.notify_one();
        for message in &messages {
            message.ack().await?;
        }
    }
    Err("the consumer ended".into())
}

async fn file(dispatcher: &Dispatcher, messages: &[Message]) -> Result<(), Failure> {
    let redis = &dispatcher.fleet.redis;
    let (mut jobs, mut filings) = (Vec::new(), Vec::new());
    for message in messages {
        match message.subject.split('.').nth(2).unwrap_or_default().parse() {
            Ok(namespace) => {
                let (job, filing) = read(dispatcher, namespace, message).await?;
                jobs.push(job);
                filings.push(filing);
            }
            Err(error) => tracing::warn!(%error, "a published job is dropped: nobody could ask for it"),
        }
    }
    let refusals = jobs.iter().zip(redis.file_jobs(&filings).await);
    let failed = Vec::from_iter(refusals.filter_map(|(job, refusal)| Some(redis.failed_filing(job, refusal?))));
    if !failed.is_empty() {
        redis.file_jobs(&failed).await;
        dispatcher.fleet.bus.signal(Signal::Outbox);
    }
    Ok(())
}

/// Fails only if a server is away. A message that is no job becomes a job that has failed.
async fn read(dispatcher: &Dispatcher, namespace: Namespace, message: &Message) -> Result<(NewJob, Filing), Failure> {
    let (limits, id) = (&dispatcher.fleet.limits, derived_id(&namespace, message)?);
    let trace = Parent::of_message(message);
    let decoded = match message.payload.len() > limits.max_request_bytes {
        true => Err(crate::doors::too_large(limits)),
        false => decode::json(&message.payload, limits.max_nesting.into())
            .and_then(|body| Route::by_subject("job.submit", false)?.0.decode("", body, limits)),
    };
    let error = match decoded {
        Ok(Command::Job(JobCommand::Submit(job))) => {
            return Ok(dispatcher.prepare_job(&namespace, id, *job, trace).await?);
        }
        Ok(_) => Error::invalid("this is no job"),
        Err(error) => error,
    };
    // Whatever in it is sound still lets its sender hear of the failure.
    let body = decode::json(&message.payload, decode::DEEPEST).unwrap_or_default();
    let user_metadata = salvage::<UserMetadata>(&body, "userMetadata").map(|metadata| metadata.0).unwrap_or_default();
    let about = About { user_metadata, webhook: salvage(&body, "webhook"), trace };
    let job = NewJob { namespace, id: salvage(&body, "id").unwrap_or(id), about };
    let filing = dispatcher.fleet.redis.failed_filing(&job, error);
    Ok((job, filing))
}

fn salvage<T: DeserializeOwned>(body: &Value, field: &str) -> Option<T> {
    T::deserialize(body.get(field)?).ok()
}

/// The id of a job that brings none: the same for each delivery of its message, and for each with its `Nats-Msg-Id`.
fn derived_id(namespace: &Namespace, message: &Message) -> Result<JobId, Failure> {
    let given = message.headers.as_ref().and_then(|headers| headers.get(async_nats::header::NATS_MESSAGE_ID));
    let info = message.info()?;
    let origin = match given {
        Some(id) => format!("{namespace} id {id}"),
        None => format!("{namespace} at {} {}", info.stream_sequence, info.published),
    };
    let bytes = digest(&SHA256, origin.as_bytes()).as_ref()[..16].try_into()?;
    Ok(JobId::of(uuid::Builder::from_random_bytes(bytes).into_uuid()))
}
