//! Events that a dispatcher will owe once a command has ended. If it dies first, another finds them here.

use std::time::Duration;

use drover_schemas::{Error, Webhook};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Redis, RedisError, script};
use crate::bus::Call;

const SEALED_AS: &str = "debt";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Debt {
    pub call: Call,
    pub event: OwedEvent,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum OwedEvent {
    /// `command.completed` or `command.failed`. With `stores_reply`, the op's outcome is the command's own.
    Command { subject: String, idempotency_key: Option<String>, stores_reply: bool },
    /// `batch.completed`, if it has an error.
    Batch { session: String, webhook: Option<Webhook> },
}

impl Debt {
    /// How long one is left to a dispatcher that has stopped keeping it.
    pub const TTL: Duration = Duration::from_secs(5);
}

impl Redis {
    /// Stores a debt or, with none, keeps the one that has this id for longer.
    pub async fn keep_debt(&self, id: &str, debt: Option<&Debt>) -> Result<(), RedisError> {
        let sealed = debt.map(|debt| self.seal(SEALED_AS, debt));
        let args = json!({"id": id, "ttl": Debt::TTL.as_millis() as u64});
        self.run(script!("debts/keep"), &args, &Vec::from_iter(sealed.as_deref())).await
    }

    pub async fn clear_debt(&self, id: &str) -> Result<(), RedisError> {
        self.run(script!("debts/clear"), &json!({"id": id}), &[]).await
    }

    /// Abandoned debts and their ids. One that is not cleared comes up again.
    pub async fn take_debts(&self, most: usize) -> Result<Vec<(String, Result<Debt, Error>)>, RedisError> {
        let args = json!({"most": most, "ttl": Debt::TTL.as_millis() as u64});
        let taken: Vec<(String, Vec<u8>)> = self.run(script!("debts/take"), &args, &[]).await?;
        Ok(taken.into_iter().map(|(id, sealed)| (id, self.open("an owed event", SEALED_AS, &sealed))).collect())
    }
}
