//! Batches of actions, and their replies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Error, ErrorCode, Limits, SettingChange, SettingsPatch, Skipped,
    action::{ActionResult, Step},
};

/// Actions that run in order. A single action as the body is a batch of one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    pub actions: Vec<Step>,
    /// For the whole batch, its wait in the queue included.
    pub timeout_ms: Option<u64>,
    /// Go on after an action that failed.
    pub continue_on_error: Option<bool>,
    /// Applied before the first action, and kept afterwards.
    pub settings: Option<SettingsPatch>,
    /// Relaunch the browser first, even if no launch setting changed.
    pub relaunch: Option<bool>,
    /// Gets the batch's outcome as a `batch.completed` event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<crate::Webhook>,
    /// A name of your choice, by which `interrupt` finds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Drover's own: nobody waits for the reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub unattended: bool,
    /// Drover's own: it is this attempt of a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub run: Option<crate::RunId>,
}

impl Batch {
    pub(crate) fn prepare(fields: &mut Map<String, Value>, limits: &Limits) -> Result<(), Error> {
        if fields.contains_key("action") {
            let action = Value::Object(std::mem::take(fields));
            fields.insert("actions".into(), vec![action].into());
        }
        if let Some(relaunch) =
            fields.get_mut("settings").and_then(|settings| settings.as_object_mut()?.remove("relaunch"))
        {
            fields.insert("relaunch".into(), relaunch);
        }
        match fields.get("actions").and_then(Value::as_array).map_or(0, Vec::len) {
            count if count > limits.max_actions => Err(ErrorCode::PayloadTooLarge
                .because(format!("the batch has {count} actions, and the limit is {}", limits.max_actions))),
            _ => Ok(()),
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        match self.timeout_ms {
            None | Some(1..=31_536_000_000) => Ok(()),
            Some(_) => Err(Error::invalid("timeoutMs: must be from 1 to 31536000000")),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BatchReply {
    /// One entry for each action that was tried.
    pub results: Vec<ActionResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
    /// Drover's own, for a job's attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub report: Option<crate::RunReport>,
}

/// What happened to the session, beside what the command asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lifecycle {
    /// In the first batch reply after a restore. Pages were loaded again, and older refs are stale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<Restored>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<SettingChanges>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restored {
    pub reason: RestoreReason,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RestoreReason {
    Resume,
    Move,
    /// Its worker or its browser died.
    Recovery,
    Relaunch,
    Fork,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SettingChanges {
    pub changes: Vec<SettingChange>,
}
