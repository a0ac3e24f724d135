//! What a worker can be asked, and what it answers.

use bytes::Bytes;
use drover_schemas::{CreateSession, Error, ErrorCode, MoveTimings, Namespace, SessionCommand, SessionId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{outcome::Outcome, redis::Op};

/// Whose command this is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub namespace: Namespace,
    pub op: Op,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    Create {
        call: Call,
        id: SessionId,
        body: Box<CreateSession>,
    },
    /// Take the lease of a session that nobody holds. With `slot`, only if there is room to run it.
    Adopt {
        session: SessionId,
        slot: bool,
    },
    /// Addressed to one lease, so that a copy that arrives late, under a later one, does nothing.
    Run {
        call: Call,
        session: SessionId,
        token: u64,
        waited_ms: u64,
        command: Box<SessionCommand>,
    },
    /// Keep a place, for a short while, for a session that is about to move here.
    Reserve {
        offer: Uuid,
    },
    /// That move is off.
    Unreserve {
        offer: Uuid,
    },
    /// Take the session for which a place was reserved.
    Receive(Handover),
    Drain(bool),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handover {
    pub session: SessionId,
    pub offer: Uuid,
    /// The command that asked for the move, whose outcome the target commits. A drain has none.
    pub call: Option<Call>,
    pub timings: MoveTimings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    /// The command's outcome.
    Done(Outcome),
    /// The same request is waiting or running already.
    Pending,
    /// This worker did nothing more for the request. What Redis says now decides what comes next.
    Reroute,
    /// This worker cannot run the session, and did nothing. Another may.
    Declined(Error),
    Adopted {
        token: u64,
    },
    Reserved,
}

/// Marks a reply that follows as it is, so that it need not be parsed on its way to the client.
const REPLY: u8 = b'R';

impl Answer {
    pub(super) fn to_bytes(&self) -> Bytes {
        match self {
            Self::Done(Ok(json)) => [&[REPLY], &json[..]].concat().into(),
            other => crate::json(other).into(),
        }
    }

    pub(super) fn from_bytes(bytes: Bytes) -> Result<Self, Error> {
        match bytes.first() {
            Some(&REPLY) => Ok(Self::Done(Ok(bytes.slice(1..)))),
            _ => serde_json::from_slice(&bytes).map_err(|error| {
                ErrorCode::Unavailable.because(format!("the worker's answer cannot be read: {error}"))
            }),
        }
    }
}
