//! `session.bulk`: each session's command is delivered as if it had come alone.

use drover_schemas::{
    SessionCommand,
    bulk::{Bulk, BulkReply, BulkResult},
};
use drover_store::{
    bus::Call,
    outcome::{self, Outcome, reply},
};
use futures::{StreamExt, stream};

use crate::{Dispatcher, delivery::settled, handler::patiently};

const AT_ONCE: usize = 16;

impl Dispatcher {
    pub async fn bulk(&self, call: &Call, Bulk { action, ids }: Bulk) -> Outcome {
        if let Some(outcome) = self.stored_reply(call).await {
            return outcome;
        }
        let one = |(place, id): (usize, String)| async move {
            // If this dispatcher dies halfway, a retry finds each part that was done under its own key.
            let part = Call { op: call.op.then(&place.to_string()), ..call.clone() };
            let outcome = match (id.parse(), SessionCommand::from(action)) {
                (Ok(session), SessionCommand::Release) => self.release(&part, session).await,
                (Ok(session), command) => self.deliver(&part, session, command).await,
                (Err(error), _) => Err(error),
            };
            let (code, error) = outcome.err().map(|error| (error.code, error.message)).unzip();
            BulkResult { id, ok: code.is_none(), error, code }
        };
        let results = stream::iter(ids.into_iter().enumerate()).map(one).buffered(AT_ONCE).collect().await;
        let outcome = reply(&BulkReply { results });
        if call.op.has_key() {
            let stored = outcome::to_stored(&outcome, &call.op, &self.fleet.spills).await;
            let _ = self.fleet.redis.conclude(&call.op, &stored).await;
        }
        outcome
    }

    async fn stored_reply(&self, call: &Call) -> Option<Outcome> {
        if !call.op.has_key() {
            return None;
        }
        match patiently(|| self.fleet.redis.route(&call.namespace, None, Some(&call.op))).await {
            Ok(routed) => settled(self, routed.op).await,
            Err(error) => Some(Err(error)),
        }
    }
}
