//! `Idempotency-Key` for the commands whose reply no single commit stores.

use drover_schemas::Error;
use drover_store::{
    bus::Call,
    outcome::{self, Outcome},
};

use crate::{Dispatcher, delivery::settled, handler::patiently};

impl Dispatcher {
    /// Keeps the reply of `work` under the call's key, and gives it to a retry in place of running `work` again.
    ///
    /// Duplicates that overlap may each run `work`, so each of its steps needs an identity of its own, or must be
    /// harmless to repeat.
    pub async fn remembered(&self, call: &Call, work: impl Future<Output = Outcome>) -> Outcome {
        if !call.op.has_key() {
            return work.await;
        }
        if let Some(outcome) = self.earlier_outcome(call).await? {
            return outcome;
        }
        let outcome = Ok(work.await?);
        let stored = outcome::to_stored(&outcome, &call.op, &self.fleet.spills).await;
        if let Err(error) = self.fleet.redis.conclude(&call.op, &stored).await {
            tracing::warn!(%error, "a reply was not kept for a retry");
        }
        outcome
    }

    /// How the command came out, if it has finished before.
    pub async fn earlier_outcome(&self, call: &Call) -> Result<Option<Outcome>, Error> {
        let routed = patiently(|| self.fleet.redis.route(&call.namespace, None, Some(&call.op))).await?;
        Ok(settled(self, routed.op).await)
    }
}
