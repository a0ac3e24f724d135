//! How a command came out, and the form in which Redis keeps that.

use bytes::Bytes;
use drover_schemas::{Error, ErrorCode};
use serde::Serialize;

use crate::{redis::Op, spill::Spills};

/// A reply's JSON, or a failure.
pub type Outcome = Result<Bytes, Error>;

const LARGEST_IN_REDIS: usize = 64 << 10;

const REPLY: u8 = b'R';
const FAILURE: u8 = b'F';
const SPILLED: u8 = b'S';
const NOT_KEPT: u8 = b'N';

pub fn reply(value: &impl Serialize) -> Outcome {
    Ok(crate::json(value).into())
}

/// The bytes to commit as `op`'s outcome.
///
/// A large reply goes to the blob store if a client can ask for it again. Without an idempotency key that would slow
/// every screenshot, for the sake of the moment between a commit and its reply.
pub async fn to_stored(outcome: &Outcome, op: &Op, spills: &Spills) -> Vec<u8> {
    let tagged = |tag: u8, bytes: &[u8]| [&[tag], bytes].concat();
    match outcome {
        Err(error) => tagged(FAILURE, &crate::json(error)),
        Ok(json) if json.len() <= LARGEST_IN_REDIS => tagged(REPLY, json),
        Ok(json) if op.has_key() => match spills.put(json.clone(), Op::KEPT_WITH_KEY).await {
            Ok(name) => tagged(SPILLED, name.as_bytes()),
            Err(_) => vec![NOT_KEPT],
        },
        Ok(_) => vec![NOT_KEPT],
    }
}

/// `None` if the command finished, but its reply was not kept.
pub async fn from_stored(stored: Vec<u8>, spills: &Spills) -> Option<Outcome> {
    let stored = Bytes::from(stored);
    match stored.split_first()? {
        (&REPLY, _) => Some(Ok(stored.slice(1..))),
        (&FAILURE, json) => serde_json::from_slice(json).ok().map(Err),
        (&SPILLED, name) => Some(spills.get(std::str::from_utf8(name).ok()?).await.map_err(|error| {
            ErrorCode::OutcomeUnknown
                .because(format!("the command finished, but its stored reply is out of reach: {error}"))
        })),
        _ => None,
    }
}
