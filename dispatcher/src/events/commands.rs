//! What commands have to do with events: the outcome of one that nobody waits for, and the webhooks that one names.

use drover_schemas::{
    BatchData, Command, CommandData, Error, ErrorCode, Event, EventType, JobCommand, Namespace, SessionCommand,
    SessionRef, Webhook,
};
use drover_store::{
    bus::{Call, Signal},
    events::{EVENT_LIFE, Notice, raw},
    outcome::Outcome,
    parse,
    redis::{Debt, OwedEvent},
};

use uuid::Uuid;

use super::{outbox::ENVELOPE, poster::refuse_literal};
use crate::{Dispatcher, handler::patiently};

/// Its id follows from the request, so that it is the same whichever dispatcher tells it.
fn event_of(request: Uuid, kind: EventType, data: Box<serde_json::value::RawValue>) -> Event {
    Event { id: Uuid::from_u128(request.as_u128() ^ (kind as u128) << 48), ..Event::new(kind, data) }
}

impl Dispatcher {
    /// Publishes the outcome of a command that came with no reply subject.
    pub async fn tell_outcome(
        &self,
        subject: &str,
        key: Option<&str>,
        request_id: Uuid,
        outcome: Outcome,
    ) -> Result<(), Error> {
        let named = subject.strip_prefix("drover.v1.").and_then(|rest| rest.split_once('.'));
        let Some((Ok(namespace), command)) = named.map(|(ns, command)| (ns.parse::<Namespace>(), command)) else {
            return Ok(());
        };
        let room = self.fleet.bus.largest_message().saturating_sub(ENVELOPE + subject.len() + 2048);
        let reply = async { parse("the reply", &self.fit(outcome?, room, EVENT_LIFE).await?) };
        let (kind, reply, error) = match reply.await {
            Ok(reply) => (EventType::CommandCompleted, Some(reply), None),
            Err(error) => {
                (EventType::CommandFailed, None, Some(Error { request_id: Some(request_id.to_string()), ..error }))
            }
        };
        let (command, idempotency_key) = (command.to_owned(), key.map(str::to_owned));
        let data = raw(&CommandData { request_id, command, idempotency_key, reply, error });
        self.tell(namespace, event_of(request_id, kind, data), None).await
    }

    /// Runs a client's command. A batch's worker announces its reply, but cannot announce that it has none.
    pub async fn execute_and_tell(&self, call: &Call, mut command: Command, unattended: bool) -> Outcome {
        self.screen_webhooks(&command).await?;
        let mut awaited = None;

        if let Command::Session(session, SessionCommand::Actions(batch)) = &mut command {
            batch.unattended = unattended;
            awaited = (unattended || batch.webhook.is_some()).then(|| (session.clone(), batch.webhook.clone()));
        }
        let Some((session, webhook)) = awaited else { return self.execute(call, command).await };
        let event = OwedEvent::Batch { session: session.to_string(), webhook: webhook.clone() };
        let owed = self.owe(&Debt { call: call.clone(), event }).await?;
        let outcome = self.execute(call, command).await;
        let told = match &outcome {
            // A caller who hears that nothing ran needs no event.
            Err(error) if unattended || error.code == ErrorCode::OutcomeUnknown => {
                self.tell_batch_failure(call, &session, webhook, error.clone()).await
            }
            _ => Ok(()),
        };
        self.pay(Some(owed), told).await;
        outcome
    }

    pub(super) async fn tell_batch_failure(
        &self,
        call: &Call,
        session: &SessionRef,
        webhook: Option<Webhook>,
        error: Error,
    ) -> Result<(), Error> {
        let session_id = self.record(&call.namespace, session).await.ok().map(|record| record.id);
        let data = raw(&BatchData { session_id, request_id: call.op.request, reply: None, error: Some(error) });
        self.tell(call.namespace.clone(), event_of(call.op.request, EventType::BatchCompleted, data), webhook).await
    }

    async fn tell(&self, namespace: Namespace, event: Event, webhook: Option<Webhook>) -> Result<(), Error> {
        let webhooks = Vec::from_iter(webhook.filter(|webhook| webhook.wants(event.kind)));
        let event = event.with(self.fleet.spills.stow(event.data.clone(), EVENT_LIFE).await?);
        let notice = &Notice { namespace, event, webhooks };
        patiently(|| async { Ok(self.fleet.redis.add_to_outbox(notice).await?) }).await?;
        self.fleet.bus.signal(Signal::Outbox);
        Ok(())
    }

    /// Refuses a webhook whose URL alone shows that it may not be reached. A name is judged at each delivery.
    async fn screen_webhooks(&self, command: &Command) -> Result<(), Error> {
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
