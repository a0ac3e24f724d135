//! Batches that wait for a confirmation.

use std::time::Duration;

use chrono::{DateTime, Utc};
use drover_schemas::{Batch, Error, ErrorCode, decode::clip};
use serde::{Deserialize, Serialize};

use crate::{record::now, spill::Spills};

const KEPT: Duration = Duration::from_hours(24);
/// Past this many, the oldest is discarded.
const MOST: usize = 32;

/// A session's held batches, oldest first. Their actions are sealed in the blob store, so the record stays small.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holds(Vec<Held>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Held {
    id: String,
    /// The name of the action that waits.
    pub action: String,
    object: String,
    expires_at: DateTime<Utc>,
}

impl Holds {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a batch whose first action waits.
    pub async fn add(&mut self, id: String, rest: &Batch, spills: &Spills) -> Result<(), Error> {
        let action = rest.actions.first().map(|step| step.name().to_owned()).unwrap_or_default();
        let expires_at = now() + KEPT;
        let object = spills.put(crate::json(rest).into(), KEPT).await?;
        self.0.retain(|held| held.expires_at > now());
        self.0.drain(..self.0.len().saturating_sub(MOST - 1));
        self.0.push(Held { id, action, object, expires_at });
        Ok(())
    }

    pub fn take(&mut self, id: &str) -> Result<Held, Error> {
        match self.0.iter().position(|held| held.id == id && held.expires_at > now()) {
            Some(index) => Ok(self.0.remove(index)),
            None => Err(ErrorCode::NotFound.because(format!(
                "no action waits for the confirmation `{}`: it may have been answered, or have expired",
                clip(id)
            ))),
        }
    }
}

impl Held {
    pub async fn rest(&self, spills: &Spills) -> Result<Batch, Error> {
        crate::parse("the held batch", &spills.get(&self.object).await?)
    }
}
