//! Draining the outbox. An entry leaves it only once NATS has stored its event, and its webhooks are scheduled.

use std::{sync::Arc, time::Duration};

use async_nats::jetstream::{Context, context::PublishAckFuture, message::PublishMessage, stream::Config};
use bytes::Bytes;
use drover_schemas::{Error, ErrorCode, Event, Namespace, Webhook};
use drover_store::{
    beat,
    bus::Signal,
    events::{EVENT_LIFE, raw},
    fault, parse,
    redis::{OutboxEntry, Outgoing, Post},
};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::Dispatcher;

/// Room for what an event has beside its `data`.
pub const ENVELOPE: usize = 256;
/// A webhook's body is no larger, whatever NATS allows.
const LARGEST_EVENT: usize = 1 << 20;
const TAKEN_AT_ONCE: usize = 128;
/// How long entries are kept from other dispatchers.
const TURN: Duration = Duration::from_secs(3);
/// For entries whose signal was lost, or that have none.
const TICK: Duration = Duration::from_millis(200);

pub fn stream() -> Config {
    Config {
        name: "DROVER_EVENTS".into(),
        subjects: vec!["drover.events.>".into()],
        max_age: Duration::from_hours(24),
        ..Config::default()
    }
}

struct Drain {
    dispatcher: Arc<Dispatcher>,
    jetstream: Context,
    taker: Uuid,
}

pub async fn run(dispatcher: Arc<Dispatcher>, jetstream: Context) {
    let mut signals = dispatcher.fleet.bus.listen(Signal::Outbox).await;
    let drain = Drain { dispatcher: dispatcher.clone(), jetstream, taker: Uuid::new_v4() };
    let draining = async {
        loop {
            match drain.step().await {
                Ok(0) => tokio::select! {
                    () = signals.heard() => {}
                    () = beat::next(TICK) => {}
                },
                Ok(_) => {}
                Err(error) => {
                    tracing::info!(%error, "events wait in the outbox");
                    tokio::time::sleep(TICK).await;
                }
            }
        }
    };
    dispatcher.background.stop.run_until_cancelled(draining).await;
    let _ = tokio::time::timeout(TICK, dispatcher.fleet.redis.clear_outbox(drain.taker, &[])).await;
}

fn unavailable(error: impl std::fmt::Display) -> Error {
    ErrorCode::Unavailable.because(format!("NATS did not store an event: {error}"))
}

impl Drain {
    /// How many entries it has dealt with.
    async fn step(&self) -> Result<usize, Error> {
        let fleet = &self.dispatcher.fleet;
        if !fleet.bus.is_connected() {
            return Ok(0);
        }
        let entries = fleet.redis.take_outbox(self.taker, TAKEN_AT_ONCE, TURN).await?;
        if entries.is_empty() {
            return Ok(0);
        }
        let (mut sent, mut done, mut obstacle) = (Vec::new(), Vec::new(), None);
        for entry in &entries {
            match self.send(entry).await {
                Ok((posts, stored)) => sent.push((entry, posts, stored)),
                Err(error) if error.retryable => obstacle = Some(error),
                Err(error) => {
                    tracing::error!(%error, "an event is dropped");
                    done.push((entry, Vec::new()));
                }
            }
        }
        let confirmed = sent.into_iter().map(|(entry, posts, stored)| async move {
            if let Some(stored) = stored {
                stored.await?;
            }
            Ok::<_, async_nats::Error>((entry, posts))
        });
        let (confirmed, mut refused) = (Vec::from_iter(confirmed), false);
        for outcome in futures::future::join_all(confirmed).await {
            match outcome {
                Ok(entry) => done.push(entry),
                Err(error) => (obstacle, refused) = (Some(unavailable(error)), true),
            }
        }
        fault::step("event.published");
        fleet.redis.clear_outbox(self.taker, &done).await?;
        if done.iter().any(|(_, posts)| !posts.is_empty()) {
            self.dispatcher.background.hooks_due.notify_one();
        }
        if refused {
            // NATS may have come back without its data.
            self.jetstream.get_or_create_stream(stream()).await.map_err(unavailable)?;
        }
        obstacle.filter(|_| done.is_empty()).map_or(Ok(done.len()), Err)
    }

    /// Gives the entry's posts, and the wait for NATS to have stored its event.
    async fn send(&self, entry: &OutboxEntry) -> Result<(Vec<Post>, Option<PublishAckFuture>), Error> {
        let (dispatcher, fleet) = (&self.dispatcher, &self.dispatcher.fleet);
        match entry.content.as_ref().map_err(Clone::clone)? {
            Outgoing::Notice(notice) => {
                let event = notice.event.with(fleet.spills.unstow(&notice.event.data).await?);
                let event = dispatcher.with_live_url(&notice.namespace, event);
                self.send_event(&notice.namespace, event, &notice.webhooks, true).await
            }
            Outgoing::Job { key, again } => {
                let ended = fleet.redis.job_at(key).await?.and_then(|job| Some((job.event()?, job)));
                let (event, job) = ended.ok_or_else(|| ErrorCode::NotFound.because("its job is no longer kept"))?;
                let (namespace, webhooks) = (job.namespace.clone(), Vec::from_iter(job.receiver().cloned()));
                self.send_event(&namespace, event.with(raw(&dispatcher.show_job(job).await?)), &webhooks, !again).await
            }
        }
    }

    async fn send_event(
        &self,
        namespace: &Namespace,
        mut event: Event,
        webhooks: &[Webhook],
        publish: bool,
    ) -> Result<(Vec<Post>, Option<PublishAckFuture>), Error> {
        let fleet = &self.dispatcher.fleet;
        let room = fleet.bus.largest_message().min(LARGEST_EVENT).saturating_sub(ENVELOPE);
        if event.data.get().len() > room {
            let fitted = self.dispatcher.fit(bytes_of(event.data), room, EVENT_LIFE).await;
            event.data = parse("an event", &fitted.map_err(|error| Error { retryable: true, ..error })?)?;
        }
        let (json, mut posts) = (raw(&event), Vec::new());
        for webhook in webhooks {
            let body = fleet.spills.stow(json.clone(), EVENT_LIFE).await?;
            posts.push(Post { namespace: namespace.clone(), event: event.id, webhook: webhook.clone(), body });
        }
        if !publish {
            return Ok((posts, None));
        }
        let message = PublishMessage::build().message_id(event.id.to_string()).payload(bytes_of(json));
        let subject = format!("drover.events.{namespace}.{}", event.kind.name());
        Ok((posts, Some(self.jetstream.send_publish(subject, message).await.map_err(unavailable)?)))
    }
}

pub fn bytes_of(json: Box<RawValue>) -> Bytes {
    String::from(Box::<str>::from(json)).into()
}
