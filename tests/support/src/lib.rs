//! Fleets, servers and sites for the tests. Everything here panics on failure, and every wait has a deadline.

mod port;
mod s3;
mod site;
mod wait;

pub use axum;
pub use port::Port;
pub use s3::S3Server;
pub use site::{Request, Site};
pub use wait::{PATIENCE, eventually, within};
