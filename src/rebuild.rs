//! `drover rebuild`: makes sessions' records again from their snapshots, after Redis has lost them.

use anyhow::{Context, ensure};
use drover_store::{Options, Rebuilt};
use tokio_util::sync::CancellationToken;

pub async fn run(options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    let rebuilt = stop.run_until_cancelled(drover_store::rebuild(&options)).await;
    let Rebuilt { restored, known, contexts, skipped } =
        rebuilt.context("stopped early; it is safe to run again")??;
    println!("Sessions brought back, as paused: {restored}. Sessions that Redis still had: {known}.");
    println!("Saved logins brought back: {contexts}.");
    ensure!(skipped.is_empty(), "these could not be brought back:\n  {}", skipped.join("\n  "));
    Ok(())
}
