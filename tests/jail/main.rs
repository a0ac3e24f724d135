//! The jail, its limits, the egress proxy and the warm pool.
#![allow(clippy::unwrap_used)]

mod launcher;
mod rig;
