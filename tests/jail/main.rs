//! The jail, its limits, the egress proxy and the warm pool.
#![allow(clippy::unwrap_used)]

mod containment;
mod egress;
mod fleet;
mod launcher;
mod limits;
mod pool;
mod proxies;
mod rig;
