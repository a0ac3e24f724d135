//! Logs, which go to stderr so that stdout is left to results.

use std::io::{IsTerminal, stderr};

use anyhow::Context;
use tracing_subscriber::EnvFilter;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Logs")]
pub struct Logging {
    /// A level (error, warn, info, debug), or a list such as warn,drover_worker=debug
    #[arg(long, value_name = "FILTER", default_value = "warn,drover=info")]
    log: String,
    /// How each line is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    pub fn install(&self) -> anyhow::Result<()> {
        let filter = EnvFilter::try_new(&self.log).with_context(|| format!("--log `{}` is no filter", self.log))?;
        let subscriber =
            tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).log_internal_errors(false);
        match self.log_format {
            Format::Text => subscriber.with_ansi(stderr().is_terminal()).init(),
            Format::Json => subscriber.json().flatten_event(true).init(),
        }
        Ok(())
    }
}
