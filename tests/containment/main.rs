//! What a session may reach and do, its headers and launch settings, and sessions that share an outside Chrome.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod allowlist;
mod headers;
mod launch;
mod outside;
mod policy;
mod rig;
#[path = "../cdp/socket.rs"]
mod socket;
