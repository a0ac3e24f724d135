//! Fleets, servers and sites for the tests. Everything here panics on failure, and every wait has a deadline.

mod port;
mod site;
mod wait;

pub use axum;
pub use port::Port;
pub use site::{Request, Site};
pub use wait::{PATIENCE, eventually, within};
