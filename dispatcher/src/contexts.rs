//! The commands for contexts, and their expiry.

use std::time::Duration;

use drover_schemas::{
    Error, ErrorCode, SessionCommand, Skipped,
    context::{Context, ContextCommand, ContextId, ContextName, ContextRef, SaveContext, StorageState, UpdateContext},
    page_size,
};
use drover_store::{
    bus::Call,
    context::{self, Draft, Written},
    outcome::{self, Outcome, reply},
    snapshot::Parts,
};
use futures::future::join_all;

use crate::{Dispatcher, handler::patiently};

const TIDY_EVERY: Duration = Duration::from_millis(400);
const TIDY_AGAIN: Duration = Duration::from_secs(60);
const MOST_TIDYINGS: usize = 16;

impl Dispatcher {
    pub async fn context_command(&self, call: &Call, command: ContextCommand) -> Outcome {
        if call.op.has_key()
            && let Some(outcome) = self.earlier_outcome(call).await?
        {
            return outcome;
        }
        let (contexts, namespace) = (self.fleet.contexts(), &call.namespace);
        match command {
            ContextCommand::Create { name, state } => self.create_context(call, name, state).await,
            ContextCommand::FromSession { name, session, attach } => {
                let save = SaveContext { id: ContextId::generate(), name, attach };
                self.deliver(call, session, SessionCommand::SaveContext(save)).await
            }
            ContextCommand::List(query) => {
                let size = page_size(query.limit)?;
                reply(&patiently(|| contexts.list(namespace, query.after, size)).await?)
            }
            ContextCommand::Get(context) => reply(&patiently(|| contexts.get(namespace, &context)).await?),
            ContextCommand::Update(context, update) => self.update_context(call, &context, update).await,
            ContextCommand::Delete(context) => self.delete_context(call, &context).await,
            ContextCommand::Export(context) => {
                let reading = patiently(|| contexts.read(namespace, &context, None)).await?;
                let (state, skipped) = context::export(&reading.snapshot)?;
                reply(&Context { storage_state: Some(state), skipped: Some(skipped), ..reading.view })
            }
        }
    }

    async fn create_context(&self, call: &Call, name: Option<ContextName>, state: Option<StorageState>) -> Outcome {
        let imported = import(state).await?;
        let draft = self.fleet.contexts().create(&call.namespace, ContextId::generate(), name, None).await?;
        self.commit_context(call, draft, imported, None).await
    }

    async fn update_context(&self, call: &Call, context: &ContextRef, update: UpdateContext) -> Outcome {
        let (contexts, replaces) = (self.fleet.contexts(), update.storage_state.is_some());
        let imported = import(update.storage_state.flatten()).await?;
        let before = patiently(|| contexts.find(&call.namespace, context, replaces)).await?;
        let draft = contexts.edit(&call.namespace, &ContextRef::Id(before.id), replaces, None).await?;
        let mut draft = draft.ok_or_else(unsettled)?;
        if let Some(name) = update.name {
            draft.record.name = name;
        }
        self.commit_context(call, draft, imported, Some(before)).await
    }

    async fn commit_context(
        &self,
        call: &Call,
        mut draft: Draft,
        imported: Option<(Parts, Vec<Skipped>)>,
        before: Option<Context>,
    ) -> Outcome {
        let skipped = imported.map(|(parts, skipped)| {
            draft.parts = parts;
            skipped
        });
        let shown = reply(&Context { skipped, ..draft.prepare(before.and_then(|before| before.in_use_by)).await? });
        let stored = outcome::to_stored(&shown, &call.op, &self.fleet.spills).await;
        let written = draft.commit(Some((&call.op, &stored))).await?;
        self.outcome_of(call, written, shown).await
    }

    async fn delete_context(&self, call: &Call, context: &ContextRef) -> Outcome {
        let contexts = self.fleet.contexts();
        let found = match patiently(|| contexts.find(&call.namespace, context, true)).await {
            Ok(found) => found,
            // A duplicate of this request may have been quicker.
            Err(error) => return self.earlier_outcome(call).await?.unwrap_or(Err(error)),
        };
        let shown = reply(&found);
        let stored = outcome::to_stored(&shown, &call.op, &self.fleet.spills).await;
        let written = contexts.delete(&call.namespace, found.id, &call.op, &stored).await?;
        self.outcome_of(call, written, shown).await
    }

    async fn outcome_of(&self, call: &Call, written: Written, shown: Outcome) -> Outcome {
        match written {
            Written::Yes => shown,
            Written::Repeat => self.earlier_outcome(call).await?.ok_or_else(unsettled)?,
        }
    }
}

fn unsettled() -> Error {
    ErrorCode::Busy.because("another request for the same change is under way")
}

/// Off the runtime's threads, since a state can have many thousands of items.
async fn import(state: Option<StorageState>) -> Result<Option<(Parts, Vec<Skipped>)>, Error> {
    let Some(state) = state else { return Ok(None) };
    let imported = tokio::task::spawn_blocking(move || context::import(&state)).await;
    imported.map_err(|error| ErrorCode::Unavailable.because(error.to_string()))?.map(Some)
}

/// Expires contexts, and deletes the objects that they no longer need.
pub async fn tidy(dispatcher: &Dispatcher) {
    let contexts = dispatcher.fleet.contexts();
    loop {
        let due = contexts.due(MOST_TIDYINGS, TIDY_AGAIN).await.unwrap_or_default();
        for (id, tidied) in due.iter().zip(join_all(due.iter().map(|id| contexts.tidy(*id))).await) {
            if let Err(error) = tidied {
                tracing::warn!(context = %id, %error, "tidying failed, and will be tried again");
            }
        }
        if due.len() < MOST_TIDYINGS {
            drover_store::beat::next(TIDY_EVERY).await;
        }
    }
}
