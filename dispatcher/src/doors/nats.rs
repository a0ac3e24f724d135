//! The NATS door.

use std::{sync::Arc, time::Duration};

use async_nats::{Message, Subscriber};
use bytes::Bytes;
use drover_schemas::{Error, Namespace, Route, decode};
use drover_store::{
    StartError,
    bus::Call,
    outcome::Outcome,
    redis::{Debt, OwedEvent},
};
use futures::StreamExt;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use uuid::Uuid;

use super::too_large;
use crate::{
    Dispatcher,
    events::debts::Owed,
    handler::{Incoming, failure},
    watch::Watch,
};

const TENANTS: &str = "drover.v1.";
const OPERATORS: &str = "drover-admin.v1.";
const QUEUE_GROUP: &str = "drover-dispatchers";
const REF_TIME: Duration = Duration::from_hours(1);

/// What a subject names, with the text in the place of its route's `{id}`.
type Resolved<'a> = (Namespace, &'static Route, &'a str);

pub struct Door {
    dispatcher: Arc<Dispatcher>,
    subscriptions: Vec<Subscriber>,
}

impl Door {
    pub async fn open(dispatcher: Arc<Dispatcher>) -> Result<Self, StartError> {
        let bus = &dispatcher.fleet.bus;
        let mut subscriptions = Vec::new();
        for tree in [TENANTS, OPERATORS] {
            let subscribed = bus.client.queue_subscribe(format!("{tree}>"), QUEUE_GROUP.into()).await;
            subscriptions.push(subscribed.map_err(|error| StartError::new("--nats", error))?);
        }
        bus.round_trip().await.map_err(|error| StartError::new("--nats", error))?;
        Ok(Self { dispatcher, subscriptions })
    }

    /// After `stop`, leaves the queue group, and answers what NATS had already handed over.
    pub async fn serve(self, stop: CancellationToken) {
        let (dispatcher, tasks) = (&self.dispatcher, &TaskTracker::new());
        let take = |message| drop(tasks.spawn(answer(dispatcher.clone(), message)));
        let stop = &stop;
        futures::future::join_all(self.subscriptions.into_iter().map(async |mut subscription| {
            while let Some(Some(message)) = stop.run_until_cancelled(subscription.next()).await {
                take(message);
            }
            let drained = async {
                subscription.drain().await.ok()?;
                while let Some(message) = subscription.next().await {
                    take(message);
                }
                Some(())
            };
            let _ = tokio::time::timeout(Duration::from_secs(2), drained).await;
        }))
        .await;
        tasks.close();
        tasks.wait().await;
        dispatcher.fleet.bus.flush().await;
    }
}

async fn answer(dispatcher: Arc<Dispatcher>, message: Message) {
    let request = Uuid::now_v7();
    let resolved = resolve(&message.subject);
    let watch = Watch::nats(resolved.as_ref().ok().map(|(_, route, _)| *route), request, &message);
    let mut owed = None;
    let outcome = watch.over(async { command(&dispatcher, &message, resolved?, request, &mut owed).await }).await;
    let Some(subject) = reply_subject(&message).cloned() else {
        let told = dispatcher.tell_outcome(&message.subject, idempotency_key(&message), request, outcome).await;
        return dispatcher.pay(owed, told).await;
    };
    let fitted = match outcome {
        Ok(json) => dispatcher.fit(json, dispatcher.fleet.bus.largest_message(), REF_TIME).await,
        failed => failed,
    };
    let json = fitted.unwrap_or_else(|error| Bytes::from(failure(error, request)));
    if let Err(error) = dispatcher.fleet.bus.client.publish(subject, json).await {
        tracing::warn!(%request, %error, "a reply was not sent");
    }
}

async fn command(
    dispatcher: &Dispatcher,
    message: &Message,
    (namespace, route, id): Resolved<'_>,
    request: Uuid,
    owed: &mut Option<Owed>,
) -> Outcome {
    let limits = &dispatcher.fleet.limits;
    if message.payload.len() > limits.max_request_bytes {
        return Err(too_large(limits));
    }
    let body = decode::json(&message.payload, limits.max_nesting.into())?;
    let idempotency_key = idempotency_key(message).map(str::as_bytes);
    let incoming = Incoming { request, namespace, route, id, body, idempotency_key };
    if reply_subject(message).is_none() {
        *owed = Some(dispatcher.owe(&debt(message, &incoming)?).await?);
    }
    // An outcome that nobody waits for may be published, where a signed URL has no place.
    if reply_subject(message).is_some() {
        dispatcher.handle_and_sign(incoming).await
    } else {
        dispatcher.handle_for(incoming, true).await
    }
}

fn debt(message: &Message, incoming: &Incoming) -> Result<Debt, Error> {
    // The replies of the others are made by the dispatcher, from what is stored.
    let stores_reply = match incoming.route.subject.strip_prefix("session.{id}.") {
        Some(name) => name != "computer" && !name.contains('.'),
        None => incoming.route.subject == "session.create",
    };
    let (subject, idempotency_key) = (message.subject.to_string(), idempotency_key(message).map(str::to_owned));
    let call = Call { namespace: incoming.namespace.clone(), op: incoming.op()? };
    Ok(Debt { call, event: OwedEvent::Command { subject, idempotency_key, stores_reply } })
}

fn reply_subject(message: &Message) -> Option<&async_nats::Subject> {
    message.reply.as_ref().filter(|subject| may_reply_to(subject))
}

fn idempotency_key(message: &Message) -> Option<&str> {
    drover_store::bus::header(message, "idempotency-key")
}

fn resolve(subject: &str) -> Result<Resolved<'_>, Error> {
    let (namespace, rest, operator) = match subject.strip_prefix(OPERATORS) {
        Some(rest) => ("default", rest, true),
        None => {
            let rest = subject.strip_prefix(TENANTS).unwrap_or_default();
            let (namespace, rest) = rest.split_once('.').unwrap_or((rest, ""));
            (namespace, rest, false)
        }
    };
    let (route, id) = Route::by_subject(rest, operator)?;
    Ok((namespace.parse()?, route, id))
}

/// A dispatcher may publish where its caller may not: in Drover's own trees, and to the server's APIs.
fn may_reply_to(subject: &str) -> bool {
    let root = subject.split('.').next().unwrap_or_default();
    !(root.starts_with('$') || matches!(root, "drover" | "drover-admin" | "drover-int" | "*" | ">"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_go_only_to_subjects_that_are_not_drovers_or_the_servers() {
        for own in [
            "drover.v1.other.session.create",
            "drover.events.a.b",
            "drover-int.v1.worker.w",
            "drover-admin.x",
            "$JS.API.X",
        ] {
            assert!(!may_reply_to(own), "{own}");
        }
        assert!(may_reply_to("_INBOX.a.b") && may_reply_to("drovers.inbox"));
    }

    #[test]
    fn a_tenants_subject_cannot_name_an_operators_command() {
        assert!(resolve("drover.v1.shop.worker.list").is_err());
        assert!(resolve("drover-admin.v1.worker.list").unwrap().1.operator);
    }
}
