//! `drover dev`: a whole fleet on this machine.

mod discovery;
mod fleet;
mod folder;
mod passed;
mod servers;
mod service;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;
pub use discovery::{Announcement, find, find_config};
pub use fleet::{Access, Fleet};
pub use folder::{create_private, state_home};
pub use passed::Passed;
pub use servers::find as find_server;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// Where sessions and credentials are kept across restarts [default: ~/.local/state/drover/dev]
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// The HTTP address; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7070")]
    pub listen: SocketAddr,
    /// Worker processes
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub workers: u16,
    /// The NATS server's port; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 0)]
    pub nats_port: u16,
    /// The Redis server's port; 0 picks a free one
    #[arg(long, value_name = "PORT", default_value_t = 0)]
    pub redis_port: u16,
    /// When ready, print the addresses and credentials as one line of JSON
    #[arg(long)]
    pub json: bool,
    #[arg(skip)]
    pub passed: Passed,
}

impl Options {
    pub fn folder(&self) -> anyhow::Result<PathBuf> {
        match &self.dir {
            Some(dir) => Ok(dir.clone()),
            None => Ok(folder::state_home().context("give --dir")?.join("dev")),
        }
    }
}

pub async fn run(options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    let dir = options.folder()?;
    let Some(fleet) = stop.run_until_cancelled(Fleet::start(&dir, &options)).await.transpose()? else {
        return Ok(());
    };
    let announcement = Announcement::publish(&fleet.access, fleet.dir())
        .inspect_err(|cause| warn!("client commands will not find this fleet by themselves: {cause:#}"));
    let greeting = if options.json { serde_json::to_string(&fleet.access)? } else { greeting(&fleet) };
    let greeted = writeln!(std::io::stdout(), "{greeting}").context("cannot write to stdout");
    if greeted.is_ok() {
        stop.cancelled().await;
    }
    drop(announcement);
    info!("pausing the running sessions, then stopping");
    fleet.stop().await;
    greeted
}

fn greeting(fleet: &Fleet) -> String {
    let Access { http_url, api_key, nats_url, nats_token, namespace, .. } = &fleet.access;
    let (workers, dir) = (fleet.worker_pids().count(), fleet.dir().display());
    format!(
        "Drover is ready. Ctrl-C pauses its sessions and stops it.

  console     {http_url}/#key={api_key}
  HTTP        {http_url}
  API key     {api_key}
  NATS        {nats_url}
  NATS token  {nats_token}
  namespace   {namespace}
  workers     {workers}
  data        {dir}

Start a session, and read a page:

  curl -H 'x-api-key: {api_key}' {http_url}/v1/sessions -d '{{\"name\": \"first\"}}'
  curl -H 'x-api-key: {api_key}' {http_url}/v1/sessions/first/actions \\
    -d '{{\"actions\": [{{\"action\": \"goto\", \"url\": \"https://example.com\"}}, {{\"action\": \"content\"}}]}}'
"
    )
}
