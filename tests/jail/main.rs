//! The jail, its limits, the egress proxy and the warm pool.

mod launcher;
mod rig;
