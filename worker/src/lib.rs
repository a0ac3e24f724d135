//! Drover's worker: one task per session, the warm pool and the egress proxy.

pub mod egress;
pub mod pool;
