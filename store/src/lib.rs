//! Drover's Redis records and leases, blob store, snapshot format and NATS connection.

pub mod address;
pub mod beat;
pub mod blob;
pub mod bus;
pub mod checkup;
pub mod context;
pub mod events;
pub mod fault;
mod fleet;
pub mod held;
pub mod job;
pub mod keyring;
pub mod masks;
mod options;
pub mod outcome;
mod rebuild;
pub mod record;
pub mod redis;
mod rekey;
pub mod shell;
pub mod snapshot;
pub mod spill;
pub mod telemetry;
mod tls;

pub use fleet::{Fleet, StartError};
pub use options::{Options, secret};
pub use rebuild::{Rebuilt, rebuild};
pub use rekey::{Rekeyed, rekey};

/// JSON of one of Drover's own types, none of which can fail to serialise.
pub fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a type with only string keys")
}

/// Reads JSON that Drover wrote. `what` names it in the error.
pub fn parse<T: serde::de::DeserializeOwned>(what: &str, json: &[u8]) -> Result<T, drover_schemas::Error> {
    serde_json::from_slice(json).map_err(|error| unreadable(what, error))
}

fn unreadable(what: &str, error: impl std::fmt::Display) -> drover_schemas::Error {
    drover_schemas::ErrorCode::SnapshotUnreadable.because(format!("{what} cannot be read: {error}"))
}
