//! Hints that something in Redis is worth a look. One may be lost, so whoever listens also looks by the clock.

use std::time::Duration;

use async_nats::Subscriber;
use drover_schemas::{RunId, SessionId};
use futures::{FutureExt, StreamExt};

use super::Bus;

#[derive(Clone, Copy)]
pub enum Signal<'a> {
    /// The outbox has events. One dispatcher hears it.
    Outbox,
    /// A session's event log has grown.
    Log(SessionId),
    /// A job was cancelled during this attempt.
    Cancel(&'a RunId),
}

impl Signal<'_> {
    fn subject(self) -> String {
        match self {
            Self::Outbox => "drover-int.v1.signal.outbox".into(),
            Self::Log(session) => format!("drover-int.v1.signal.log.{session}"),
            Self::Cancel(run) => format!("drover-int.v1.signal.cancel.{}", run.0),
        }
    }
}

pub struct Listener(Option<Subscriber>);

impl Bus {
    /// Never waits: if NATS is too far behind, the signal is dropped.
    pub fn signal(&self, signal: Signal<'_>) {
        let _ = tokio::task::unconstrained(self.client.publish(signal.subject(), "".into())).now_or_never();
    }

    pub async fn listen(&self, signal: Signal<'_>) -> Listener {
        let subscribed = match signal {
            Signal::Outbox => self.client.queue_subscribe(signal.subject(), "drover-dispatchers".into()).await,
            _ => self.client.subscribe(signal.subject()).await,
        };
        Listener(subscribed.ok())
    }
}

impl Listener {
    /// Waits for a signal, and takes any others that have come with it.
    pub async fn heard(&mut self) {
        if let Some(subscriber) = &mut self.0
            && subscriber.next().await.is_some()
        {
            while let Some(Some(_)) = subscriber.next().now_or_never() {}
        } else {
            std::future::pending().await
        }
    }

    pub async fn heard_or_after(&mut self, time: Duration) {
        let _ = tokio::time::timeout(time, self.heard()).await;
    }
}
