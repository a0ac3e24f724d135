//! Stopping one batch or `exec`, and nothing else that the session is doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Command, Route, SessionCommand};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Interrupt {
    /// The `tag` that the batch or `exec` was sent with.
    pub tag: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Interrupted {
    /// How many running or waiting commands had the tag. One that is still on its way is not among them.
    pub interrupted: usize,
}

pub(crate) fn routes() -> Vec<Route> {
    vec![Route::new::<Interrupt, Interrupted>(
        "session.{id}.interrupt",
        "POST /v1/sessions/{id}/interrupt",
        "Stop the batch or exec that has a tag",
        |id, body| Ok(Command::Session(id.parse()?, SessionCommand::Interrupt(body))),
    )]
}
