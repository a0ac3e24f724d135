//! `drover rekey`: rewrites sessions and saved logins under the first encryption key.

use anyhow::{Context, ensure};
use drover_store::{Options, Rekeyed};
use tokio_util::sync::CancellationToken;

pub async fn run(options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    let rekeyed = stop.run_until_cancelled(drover_store::rekey(&options)).await;
    let Rekeyed { sessions, contexts, old_jobs, left } =
        rekeyed.context("stopped early; it is safe to run again")??;
    println!("Sessions rewritten: {sessions}. Saved logins rewritten: {contexts}.");
    println!("Jobs that need an older key for as long as they are kept: {old_jobs}.");
    ensure!(left.is_empty(), "these were not rewritten:\n  {}", left.join("\n  "));
    Ok(())
}
