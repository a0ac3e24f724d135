//! Finds the fleet for each call, and starts one if there is none.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use drover_schemas::Secret;
use tokio::sync::Mutex;
use tracing::warn;

use crate::{client::Client, dev};

#[derive(Clone, clap::Args)]
#[group(id = "mcp")]
pub struct Options {
    /// A dispatcher's URL [default: your running `drover dev`, or else a fleet that runs as long as this does]
    #[arg(long)]
    url: Option<String>,
    /// The key for --url
    #[arg(long, value_parser = drover_store::secret)]
    api_key: Option<Secret>,
    /// Where a fleet that this starts keeps its sessions [default: ~/.local/state/drover/dev]
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub struct Finder {
    options: Options,
    passed: dev::Passed,
    given: Option<Arc<Client>>,
    own: Mutex<Option<(Option<dev::Announcement>, dev::Fleet)>>,
}

impl Finder {
    pub fn new(options: Options, passed: dev::Passed) -> anyhow::Result<Self> {
        let key = || options.api_key.as_ref().context("--url needs an API key: set DROVER_API_KEY");
        let given = options.url.as_ref().map(|url| Client::new(url, key()?.expose())).transpose()?;
        Ok(Self { given: given.map(Arc::new), options, passed, own: Mutex::default() })
    }

    /// It looks every time, because a `drover dev` may stop, or start again on another port.
    pub async fn client(&self) -> anyhow::Result<Arc<Client>> {
        if let Some(client) = &self.given {
            return Ok(client.clone());
        }
        let connect = |access: &dev::Access| Client::new(&access.http_url, &access.api_key).map(Arc::new);
        let mut own = self.own.lock().await;
        if let Some((_, fleet)) = &*own {
            return connect(&fleet.access);
        }
        if let Some(access) = dev::find()? {
            return connect(&access);
        }
        let options = dev::Options {
            dir: self.options.dir.clone(),
            listen: ([127, 0, 0, 1], 0).into(),
            workers: 1,
            nats_port: 0,
            redis_port: 0,
            json: false,
            passed: self.passed.clone(),
        };
        let fleet = dev::Fleet::start(&options.folder()?, &options).await.context("cannot start a fleet")?;
        let announcement = dev::Announcement::publish(&fleet.access, fleet.dir())
            .inspect_err(|cause| warn!("other clients will not find this fleet: {cause:#}"));
        connect(&own.insert((announcement.ok(), fleet)).1.access)
    }

    /// Pauses the sessions of a fleet that this started, and stops it.
    pub async fn stop(&self) {
        if let Some((announcement, fleet)) = self.own.lock().await.take() {
            drop(announcement);
            fleet.stop().await;
        }
    }
}
