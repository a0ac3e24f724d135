//! The blob store and snapshots, against a directory, `s3s-fs` and, when `DROVER_TEST_GARAGE` names it, Garage.
#![cfg(test)]

mod backends;
mod blobs;
mod changes;
mod commits;
mod damage;
mod measure;
mod owners;
mod properties;
mod sample;
mod session;
mod trees;
