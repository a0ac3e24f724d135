//! Streams from a client through a dispatcher to a worker, for what does not fit NATS.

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

/// Why a CDP or live socket is closed. The values are its close codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Closing {
    Normal = 1000,
    TooLarge = 1009,
    Restarting = 1012,
    TryLater = 1013,
    Moved = 4001,
    Paused = 4002,
    Ended = 4003,
    Relaunched = 4004,
    Lost = 4005,
    Revoked = 4006,
    Stalled = 4007,
}

impl Closing {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Normal => "",
            Self::TooLarge => "the message is too large",
            Self::Restarting => "the dispatcher is stopping; connect again",
            Self::TryLater => "the session cannot be reached now",
            Self::Moved => "the session moved; connect again",
            Self::Paused => "the session was paused",
            Self::Ended => "the session has ended",
            Self::Relaunched => "the browser was relaunched; connect again",
            Self::Lost => "the session's browser or worker was lost; connect again",
            Self::Revoked => "the URL has expired, or was rotated",
            Self::Stalled => "the client stalled",
        }
    }
}

impl Purpose {
    /// Where a worker serves the sockets of this purpose.
    pub fn socket_path(self) -> &'static str {
        if self == Self::Live { "/live" } else { "/cdp" }
    }

    /// The largest message that a client may send on such a socket.
    pub fn largest_message(self) -> usize {
        if self == Self::Live { 4 << 20 } else { 96 << 20 }
    }
}

/// The query of a request for a socket.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SocketQuery {
    /// The session's `urlRotations` when the client's URL was signed.
    pub rotations: u32,
}
