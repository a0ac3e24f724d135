//! What commands have to do with events: the outcome of one that nobody waits for, and the webhooks that one names.

use drover_schemas::{Command, Error, Event, EventType, JobCommand, Namespace, SessionCommand};
use drover_store::{
    bus::Signal,
    events::{EVENT_LIFE, Notice, raw},
    outcome::Outcome,
    parse,
};
use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{outbox::ENVELOPE, poster::refuse_literal};
use crate::{Dispatcher, handler::patiently};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Told<'a> {
    request_id: Uuid,
    /// Its subject, after `drover.v1.<ns>.`.
    command: &'a str,
    idempotency_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

impl Dispatcher {
    /// Publishes the outcome of a command that came with no reply subject.
    pub async fn tell_outcome(&self, subject: &str, key: Option<&str>, request_id: Uuid, outcome: Outcome) {
        let named = subject.strip_prefix("drover.v1.").and_then(|rest| rest.split_once('.'));
        let Some((Ok(namespace), command)) = named.map(|(ns, command)| (ns.parse::<Namespace>(), command)) else {
            return;
        };
        let room = self.fleet.bus.largest_message().saturating_sub(ENVELOPE + subject.len() + 2048);
        let reply = async { parse("the reply", &self.fit(outcome?, room, EVENT_LIFE).await?) };
        let (kind, reply, error) = match reply.await {
            Ok(reply) => (EventType::CommandCompleted, Some(reply), None),
            Err(error) => {
                (EventType::CommandFailed, None, Some(Error { request_id: Some(request_id.to_string()), ..error }))
            }
        };
        let told = async {
            let data = raw(&Told { request_id, command, idempotency_key: key, reply, error });
            let event = Event::new(kind, self.fleet.spills.stow(data, EVENT_LIFE).await?);
            let notice = &Notice { namespace, event, webhooks: Vec::new() };
            patiently(|| async { Ok(self.fleet.redis.add_to_outbox(notice).await?) }).await
        };
        match told.await {
            Ok(()) => self.fleet.bus.signal(Signal::Outbox),
            Err(error) => tracing::warn!(request = %request_id, %error, "a command's outcome was not published"),
        }
    }

    /// Refuses a webhook whose URL alone shows that it may not be reached. A name is judged at each delivery.
    pub async fn screen_webhooks(&self, command: &Command) -> Result<(), Error> {
        let webhooks = match command {
            Command::CreateSession(create) => [create.webhook.as_ref(), None],
            Command::Session(_, SessionCommand::Update(update)) => [update.webhook.iter().flatten().next(), None],
            Command::Session(_, SessionCommand::Actions(batch)) => [batch.webhook.as_ref(), None],
            Command::Job(JobCommand::Submit(job)) => {
                [job.batch.webhook.as_ref(), job.session.as_ref().and_then(|session| session.webhook.as_ref())]
            }
            _ => return Ok(()),
        };
        for webhook in webhooks.into_iter().flatten() {
            let screened = refuse_literal(&self.fleet.addresses, &webhook.url.0).await;
            screened.map_err(|refusal| Error::invalid(format!("webhook.url: {refusal}")))?;
        }
        Ok(())
    }
}
