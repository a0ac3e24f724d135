//! Fleets, servers and sites for the tests. Everything here panics on failure, and every wait has a deadline.
//!
//! A black-box test starts a [`Site`], and a [`Fleet`] (`drover dev`) or, to break its parts, a [`Plan`]'s [`Cluster`].
//! `DROVER_LOG=debug` reaches their processes.

mod client;
mod cluster;
mod fleet;
mod link;
mod node;
mod port;
mod process;
pub mod procfs;
mod s3;
mod servers;
mod session;
mod site;
mod wait;
mod workspace;

pub use client::{Client, Reply};
pub use cluster::{Cluster, Node, Plan};
pub use fleet::Fleet;
pub use link::Link;
pub use port::Port;
pub use process::{Process, Program, drover_binary};
pub use reqwest::Method;
pub use rustix::process::Signal;
pub use s3::S3Server;
pub use servers::Server;
pub use session::Session;
pub use site::{Request, Site};
pub use wait::{PATIENCE, eventually, within};
pub use {async_nats, axum};
