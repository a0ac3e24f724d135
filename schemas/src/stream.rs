//! Streams from a dispatcher to a worker, for what does not fit NATS. Clients never see these types.

use serde::{Deserialize, Serialize};

/// What a stream is for. A ticket opens streams of one purpose only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    Cdp,
    Live,
    Files,
    Exec,
}

/// Leave to open a stream to the worker that runs a session, for a short while and under one lease.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    /// The worker's, without a slash at its end.
    pub url: String,
    pub token: String,
}

impl Ticket {
    pub const HEADER: &str = "x-drover-ticket";
}
