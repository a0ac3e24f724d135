//! Drover's Redis records and leases, blob store, snapshot format and NATS connection.

pub mod address;
pub mod blob;
pub mod bus;
pub mod fault;
mod fleet;
pub mod keyring;
mod options;
pub mod outcome;
mod rebuild;
pub mod record;
pub mod redis;
pub mod snapshot;
pub mod spill;

pub use fleet::{Fleet, StartError};
pub use options::{Options, secret};
pub use rebuild::{Rebuilt, rebuild};

/// JSON of one of Drover's own types, none of which can fail to serialise.
pub fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a type with only string keys")
}
