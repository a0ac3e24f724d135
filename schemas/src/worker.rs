//! Workers, as an operator sees them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::WorkerId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    pub id: WorkerId,
    pub host: String,
    pub pid: u32,
    pub version: String,
    /// Where dispatchers reach it for streams.
    pub url: String,
    pub capacity: u32,
    /// How many sessions it runs.
    pub sessions: u32,
    pub draining: bool,
    /// False while its browsers fail to start, or it has no link to NATS. It then gets no placements.
    pub healthy: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Workers {
    pub data: Vec<Worker>,
}
