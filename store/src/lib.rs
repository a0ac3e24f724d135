//! Drover's Redis records and leases, blob store, snapshot format and NATS connection.

pub mod address;
pub mod blob;
pub mod keyring;
pub mod snapshot;
