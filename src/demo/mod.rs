//! `drover demo`: one logged-in session through a move, a pause and its worker's death.

mod shop;
mod tour;

use std::net::Ipv4Addr;

use anyhow::Context;
use tokio_util::sync::CancellationToken;

use crate::dev::{self, Fleet, Passed};

pub async fn run(passed: Passed, stop: CancellationToken) -> anyhow::Result<()> {
    let dir = tempfile::TempDir::with_prefix("drover-demo-").context("cannot make a temporary folder")?;
    let listen = (Ipv4Addr::LOCALHOST, 0).into();
    let options = dev::Options { dir: None, listen, workers: 2, nats_port: 0, redis_port: 0, json: false, passed };
    let starting = Fleet::start(dir.path(), &options);
    let fleet = tour::timed("Start NATS, Redis, a dispatcher and two workers", starting).await?;
    let outcome = stop.run_until_cancelled(tour::run(&fleet)).await;
    fleet.stop().await;
    outcome.unwrap_or(Ok(()))
}
