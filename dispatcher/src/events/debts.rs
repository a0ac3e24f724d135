//! Seeing to it that a command's event is told, even if the dispatcher that took the command dies.

use std::{sync::Arc, time::Duration};

use drover_schemas::{Error, ErrorCode};
use drover_store::{
    beat,
    redis::{Debt, OpState, OwedEvent},
};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::{Dispatcher, delivery::settled, handler::patiently};

const TICK: Duration = Duration::from_secs(1);
const TAKEN_AT_ONCE: usize = 128;

/// A debt that this dispatcher means to pay. Once this is dropped, any dispatcher does.
pub struct Owed {
    id: String,
    _keeping: AbortOnDropHandle<()>,
}

impl Dispatcher {
    /// To be called before the command begins.
    pub async fn owe(&self, debt: &Debt) -> Result<Owed, Error> {
        let (id, redis) = (Uuid::new_v4().to_string(), self.fleet.redis.clone());
        patiently(|| async { Ok(redis.keep_debt(&id, Some(debt)).await?) }).await?;
        let kept = id.clone();
        let keeping = async move {
            loop {
                tokio::time::sleep(TICK).await;
                let _ = redis.keep_debt(&kept, None).await;
            }
        };
        Ok(Owed { id, _keeping: AbortOnDropHandle::new(tokio::spawn(keeping)) })
    }

    /// Clears the debt, if its event was `told`. If this fails, the event is told again.
    pub async fn pay(&self, owed: Option<Owed>, told: Result<(), Error>) {
        match (owed, told) {
            (Some(owed), Ok(())) => drop(self.fleet.redis.clear_debt(&owed.id).await),
            (_, Err(error)) => tracing::warn!(%error, "an event could not be stored"),
            (None, Ok(())) => {}
        }
    }

    /// Tells what Redis knows of an abandoned command. False while it still runs.
    async fn collect(&self, Debt { call, event }: Debt) -> Result<bool, Error> {
        let state = self.fleet.redis.route(&call.namespace, None, Some(&call.op)).await?.op;
        if matches!(state, OpState::Running) {
            return Ok(false);
        }
        let unknown = || {
            let why = "its dispatcher died or lost its caller. It may have run, or may yet, and is not sent again";
            Err(ErrorCode::OutcomeUnknown.because(format!("the command's outcome is not known: {why}")))
        };
        let outcome = settled(self, state).await;
        match event {
            OwedEvent::Command { subject, idempotency_key, stores_reply } => {
                let outcome = outcome.filter(|_| stores_reply).unwrap_or_else(unknown);
                self.tell_outcome(&subject, idempotency_key.as_deref(), call.op.request, outcome).await?;
            }
            OwedEvent::Batch { session, webhook } => {
                if let Err(error) = outcome.unwrap_or_else(unknown) {
                    self.tell_batch_failure(&call, &session.parse()?, webhook, error).await?;
                }
            }
        }
        Ok(true)
    }

    async fn collect_debts(&self) -> Result<usize, Error> {
        let debts = self.fleet.redis.take_debts(TAKEN_AT_ONCE).await?;
        let count = debts.len();
        for (id, debt) in debts {
            match async { self.collect(debt?).await }.await {
                Ok(true) => {}
                Ok(false) => continue,
                Err(error) if error.retryable => continue,
                Err(error) => tracing::error!(%error, "an event is dropped"),
            }
            self.fleet.redis.clear_debt(&id).await?;
        }
        Ok(count)
    }
}

pub async fn run(dispatcher: Arc<Dispatcher>) {
    let collecting = async {
        loop {
            if dispatcher.collect_debts().await.unwrap_or_default() < TAKEN_AT_ONCE {
                beat::next(TICK).await;
            }
        }
    };
    dispatcher.background.stop.run_until_cancelled(collecting).await;
}
