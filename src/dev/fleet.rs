//! Starts a development fleet's processes in order, and stops them in the reverse.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use futures::future::{join_all, try_join_all};
use rustix::process::Signal;
use serde::Serialize;
use serde_json::Value;
use toml::Table;
use url::Url;

use super::Options;
use super::folder::Folder;
use super::servers::{self, Reserved};
use super::service::{Program, Service, Stream};
use crate::client::Client;

const NAMESPACE: &str = "default";
const LISTING_DEADLINE: Duration = Duration::from_secs(60);

/// All that a client needs to reach the fleet.
#[derive(Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub http_url: String,
    pub api_key: String,
    pub nats_url: String,
    pub nats_token: String,
    pub redis_url: String,
    pub namespace: String,
}

/// Dropping it kills every process; [`Fleet::stop`] pauses the sessions first.
pub struct Fleet {
    pub access: Access,
    workers: Vec<Service>,
    dispatcher: Service,
    servers: [Service; 2],
    _addresses: [Reserved; 3],
    folder: Folder,
}

impl Fleet {
    /// Returns once the dispatcher lists every worker.
    pub async fn start(dir: &Path, options: &Options) -> anyhow::Result<Self> {
        let folder = Folder::open(dir)?;
        let credentials = folder.credentials()?;
        let loopback = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let http = Reserved::new(options.listen, "--listen")?;
        let nats = Reserved::new(loopback(options.nats_port), "--nats-port")?;
        let redis = Reserved::new(loopback(options.redis_port), "--redis-port")?;
        let (nats_server, redis_server) = tokio::try_join!(
            Service::start(servers::nats(&folder, nats.address, &credentials.nats_token)?),
            Service::start(servers::redis(&folder, redis.address, &credentials.redis_password)?),
        )?;

        let reachable = if http.address.ip().is_unspecified() { loopback(http.address.port()) } else { http.address };
        let access = Access {
            http_url: format!("http://{reachable}"),
            api_key: credentials.api_key,
            nats_url: format!("nats://{}", nats.address),
            redis_url: with_login(&format!("redis://{}", redis.address), "", Some(&credentials.redis_password))?,
            nats_token: credentials.nats_token,
            namespace: NAMESPACE.into(),
        };
        let common = [
            ("nats", with_login(&access.nats_url, &access.nats_token, None)?),
            ("redis", access.redis_url.clone()),
            ("store", text(&folder.subfolder("store")?)?),
            ("encryption-key", credentials.encryption_key),
        ];
        let start = async |role, name: String, passed: &Table, own: [(&str, String); 2]| {
            let mut config: Table =
                common.iter().chain(&own).map(|(flag, value)| (flag.to_string(), value.as_str().into())).collect();
            config.extend(passed.clone());
            Service::start(role_program(&folder, role, name, &config)?).await
        };
        let own =
            [("listen", http.address.to_string()), ("api-keys", format!("{}:{NAMESPACE}:operator", access.api_key))];
        let dispatcher = start("dispatcher", "dispatcher".into(), &options.passed.dispatcher, own);
        let workers = (1..=options.workers).map(async |number| {
            let name = format!("worker-{number}");
            let own = [("listen", loopback(0).to_string()), ("scratch", text(&folder.subfolder(&name)?)?)];
            start("worker", name, &options.passed.worker, own).await
        });
        let (dispatcher, workers) = tokio::try_join!(dispatcher, try_join_all(workers))?;

        let servers = [nats_server, redis_server];
        let fleet = Self { access, workers, dispatcher, servers, _addresses: [http, nats, redis], folder };
        let listed = tokio::time::timeout(LISTING_DEADLINE, fleet.all_workers_listed()).await;
        listed.context("the dispatcher does not list every worker")??;
        Ok(fleet)
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn worker_pids(&self) -> impl Iterator<Item = u32> {
        self.workers.iter().map(Service::pid)
    }

    pub async fn stop(self) {
        join_all(self.workers.into_iter().map(Service::stop)).await;
        self.dispatcher.stop().await;
        join_all(self.servers.map(Service::stop)).await;
    }

    /// Goes by process id, since a killed fleet's workers stay listed for a while.
    async fn all_workers_listed(&self) -> anyhow::Result<()> {
        let client = Client::new(&self.access.http_url, &self.access.api_key)?;
        loop {
            let listing = client.get("/v1/workers").await?;
            let listed = listing["data"].as_array().map(Vec::as_slice).unwrap_or_default();
            if self.worker_pids().all(|pid| listed.iter().any(|worker: &Value| worker["pid"] == pid)) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

/// Settings reach a role in an owner-only file, because any user can read a command line.
fn role_program(folder: &Folder, role: &str, name: String, config: &Table) -> anyhow::Result<Program> {
    let file = folder.write_config(&format!("{name}.toml"), &config.to_string())?;
    Ok(Program {
        name,
        path: std::env::current_exe().context("cannot find the drover binary")?,
        args: vec![role.into(), "--config".into(), file.into()],
        dir: None,
        reports_on: Stream::Stdout,
        ready: "\"url\"",
        // On SIGINT a worker pauses its sessions. On SIGTERM it would move them to others that are stopping too.
        stop_with: Signal::INT,
    })
}

fn with_login(url: &str, user: &str, password: Option<&str>) -> anyhow::Result<String> {
    let mut url = Url::parse(url)?;
    url.set_username(user).and(url.set_password(password)).ok().context("the URL has no host")?;
    Ok(url.into())
}

fn text(path: &Path) -> anyhow::Result<String> {
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?.to_owned())
}
