//! What commands have to do with events: the outcome of one that nobody waits for, and the webhooks that one names.

use drover_schemas::{
    BatchData, Command, CommandData, Error, ErrorCode, Event, EventType, JobCommand, Namespace, SessionCommand, Webhook,
};
use drover_store::{
    bus::{Call, Signal},
    events::{EVENT_LIFE, Notice, raw},
    outcome::Outcome,
    parse,
};

use uuid::Uuid;

use super::{outbox::ENVELOPE, poster::refuse_literal};
use crate::{Dispatcher, handler::patiently};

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
        let (command, idempotency_key) = (command.to_owned(), key.map(str::to_owned));
        let data = raw(&CommandData { request_id, command, idempotency_key, reply, error });
        self.tell(namespace, Event::new(kind, data), None).await;
    }

    /// Runs a client's command. A batch's worker announces its reply, but cannot announce that it has none.
    pub async fn execute_and_tell(&self, call: &Call, mut command: Command, unattended: bool) -> Outcome {
        self.screen_webhooks(&command).await?;
        let mut awaited = None;
        if let Command::Session(session, SessionCommand::Actions(batch)) = &mut command {
            batch.unattended = unattended;
            awaited = (unattended || batch.webhook.is_some()).then(|| (session.clone(), batch.webhook.clone()));
        }
        let outcome = self.execute(call, command).await;
        // A caller who hears that nothing ran needs no event.
        if let (Some((session, webhook)), Err(error)) = (awaited, &outcome)
            && (unattended || error.code == ErrorCode::OutcomeUnknown)
        {
            let session_id = self.record(&call.namespace, &session).await.ok().map(|record| record.id);
            let data =
                raw(&BatchData { session_id, request_id: call.op.request, reply: None, error: Some(error.clone()) });
            self.tell(call.namespace.clone(), Event::new(EventType::BatchCompleted, data), webhook).await;
        }
        outcome
    }

    async fn tell(&self, namespace: Namespace, event: Event, webhook: Option<Webhook>) {
        let webhooks = Vec::from_iter(webhook.filter(|webhook| webhook.wants(event.kind)));
        let told = async {
            let event = event.with(self.fleet.spills.stow(event.data.clone(), EVENT_LIFE).await?);
            let notice = &Notice { namespace, event, webhooks };
            patiently(|| async { Ok(self.fleet.redis.add_to_outbox(notice).await?) }).await
        };
        match told.await {
            Ok(()) => self.fleet.bus.signal(Signal::Outbox),
            Err(error) => tracing::warn!(event = event.kind.name(), %error, "an event was not published"),
        }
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
