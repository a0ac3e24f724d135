//! `session.bulk`: each session's command is delivered as if it had come alone.

use drover_schemas::{
    SessionCommand,
    bulk::{Bulk, BulkReply, BulkResult},
};
use drover_store::{
    bus::Call,
    outcome::{Outcome, reply},
};
use futures::{StreamExt, stream};

use crate::Dispatcher;

const AT_ONCE: usize = 16;

impl Dispatcher {
    pub async fn bulk(&self, call: &Call, Bulk { action, ids }: Bulk) -> Outcome {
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
        reply(&BulkReply { results })
    }
}
