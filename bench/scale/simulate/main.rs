//! Gives a fleet more workers and sessions than one machine has browsers for.

mod records;
mod worker;

use std::time::Duration;

use clap::Parser;
use drover_store::{Fleet, Options};
use tokio::io::{AsyncReadExt, stdin};

/// Prints a line once all is in place. Its workers serve until standard input ends.
#[derive(Parser)]
struct Flags {
    #[arg(long, default_value_t = 0)]
    workers: u32,
    #[arg(long, default_value_t = 16)]
    capacity: u32,
    #[arg(long, default_value_t = 5)]
    lease_ttl: u64,
    /// Paused sessions to store
    #[arg(long, default_value_t = 0)]
    paused: usize,
    /// Ended sessions to store, whose retention is over
    #[arg(long, default_value_t = 0)]
    overdue: usize,
    #[command(flatten)]
    fleet: Options,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    let _ = rustls::crypto::ring::default_provider().install_default();
    let fleet = Fleet::connect(&flags.fleet, "simulator").await?;
    records::store(&fleet, flags.paused, false).await?;
    records::store(&fleet, flags.overdue, true).await?;
    for _ in 0..flags.workers {
        let name = format!("sim-{:016x}", rand::random::<u64>());
        worker::Worker::start(&flags.fleet, &name, flags.capacity, Duration::from_secs(flags.lease_ttl)).await?;
    }
    println!("ready");
    stdin().read_to_end(&mut Vec::new()).await?;
    Ok(())
}
