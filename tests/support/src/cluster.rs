//! A fleet put together from separate processes, as in production, for tests that break its parts.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::PathBuf;

use futures::future::join_all;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Client, Link, Port, Process, Program, S3Server, Server, Session, drover_binary, eventually};

/// What a [`Cluster`] is made of.
#[derive(Clone)]
pub struct Plan {
    pub dispatchers: usize,
    pub workers: usize,
    /// Whether each dispatcher and worker reaches each server through a [`Link`] of its own.
    pub links: bool,
    /// Set by [`Plan::on_s3`]. Without it, snapshots go to a folder.
    pub s3: Option<SocketAddr>,
    /// For both roles, such as `("DROVER_LEASE_TTL", "2")`: a role passes over a flag that it lacks. These override the
    /// kit's own choices, among them `DROVER_WARM=0`, `DROVER_API_KEYS` and `DROVER_ENCRYPTION_KEY`.
    pub env: Vec<(String, String)>,
}

/// Dereferences to a [`Client`] of its first dispatcher. Nothing is restarted unless the test does it.
pub struct Cluster {
    client: Client,
    pub workers: Vec<Node>,
    pub dispatchers: Vec<Node>,
    pub nats: Server,
    pub redis: Server,
    plan: Plan,
    dir: TempDir,
}

/// A dispatcher or a worker. Dereferences to its [`Process`]; started again, it has the same port and links.
pub struct Node {
    process: Process,
    port: Port,
    links: [Option<Link>; 3],
    /// A worker's `--scratch`.
    pub scratch: PathBuf,
}

impl Default for Plan {
    fn default() -> Self {
        Self { dispatchers: 1, workers: 2, links: false, s3: None, env: Vec::new() }
    }
}

impl Plan {
    /// Sets a flag, such as `lease-ttl`, for every role that has it.
    pub fn flag(mut self, flag: &str, value: &str) -> Self {
        self.env.push((format!("DROVER_{}", flag.to_uppercase().replace('-', "_")), value.into()));
        self
    }

    /// Keeps snapshots in `s3`, which must outlive the cluster.
    pub fn on_s3(mut self, s3: &S3Server) -> Self {
        self.env.extend(s3.env().map(|(name, value)| (name.into(), value.into())));
        Self { s3: Some(s3.address()), ..self }.flag("store", &s3.store())
    }

    /// Returns once every worker is listed.
    pub async fn start(self) -> Cluster {
        let dir = tempfile::Builder::new().prefix("drover-cluster-").tempdir().expect("a temporary folder");
        std::fs::create_dir(dir.path().join("store")).expect("a folder");
        let (nats, redis) = tokio::join!(Server::nats(), Server::redis(&[]));
        let client = Client::connect("", Cluster::API_KEY, &format!("nats://{}", nats.address()), Server::SECRET).await;
        let mut cluster =
            Cluster { client, workers: Vec::new(), dispatchers: Vec::new(), nats, redis, plan: self, dir };

        let nodes = |role, count| join_all((0..count).map(|index| cluster.node(role, index)).collect::<Vec<_>>());
        (cluster.dispatchers, cluster.workers) =
            tokio::join!(nodes("dispatcher", cluster.plan.dispatchers), nodes("worker", cluster.plan.workers));
        if let Some(first) = cluster.dispatchers.first() {
            cluster.client.http_url = first.url();
            join_all(cluster.workers.iter().map(|worker| cluster.listed(worker))).await;
        }
        cluster
    }
}

impl Cluster {
    /// An operator's, of the namespace `default`.
    pub const API_KEY: &str = "an-operator-key-for-tests-only";
    pub const ENCRYPTION_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

    /// A client of another dispatcher's HTTP door.
    pub fn client(&self, dispatcher: usize) -> Client {
        Client { http_url: self.dispatchers[dispatcher].url(), ..self.client.clone() }
    }

    /// Sets a flag for the processes that are added from now on.
    pub fn set_flag(&mut self, flag: &str, value: &str) {
        self.plan = self.plan.clone().flag(flag, value);
    }

    pub async fn add_worker(&mut self) -> &Node {
        let worker = self.node("worker", self.workers.len()).await;
        self.workers.push(worker);
        &self.workers[self.workers.len() - 1]
    }

    pub async fn add_dispatcher(&mut self) -> &Node {
        let dispatcher = self.node("dispatcher", self.dispatchers.len()).await;
        self.dispatchers.push(dispatcher);
        &self.dispatchers[self.dispatchers.len() - 1]
    }

    /// Waits until `GET /v1/workers` lists the worker, and gives its entry.
    pub async fn listed(&self, worker: &Node) -> Value {
        let entry = || async { self.list_workers().await.into_iter().find(|entry| entry["id"] == worker.id()) };
        eventually("a worker to be listed", entry).await
    }

    /// The worker that runs `session`.
    pub async fn owner(&self, session: &Session) -> &Node {
        let id = session.get().await["workerId"].take();
        self.workers.iter().find(|worker| id == worker.id()).unwrap_or_else(|| panic!("no worker is {id}"))
    }

    /// The folder of snapshots, unless the plan is on S3.
    pub fn store_dir(&self) -> PathBuf {
        self.dir.path().join("store")
    }

    /// Of every dispatcher and worker.
    pub fn logs(&self) -> String {
        self.dispatchers.iter().chain(&self.workers).map(|node| node.logs() + "\n").collect()
    }

    pub async fn connect_redis(&self) -> redis::aio::MultiplexedConnection {
        crate::servers::connect_redis(&self.redis.url()).await
    }

    /// A `drover` command, such as `rebuild`, that is told where this fleet's servers are.
    pub fn program(&self, args: &[&str]) -> Program {
        self.configure(Program::drover(args), self.addresses())
    }

    fn addresses(&self) -> [Option<SocketAddr>; 3] {
        [Some(self.nats.address()), Some(self.redis.address()), self.plan.s3]
    }

    fn configure(&self, program: Program, [nats, redis, s3]: [Option<SocketAddr>; 3]) -> Program {
        let program = program
            .env("DROVER_NATS", self.nats.url_through(nats.expect("there is always NATS")))
            .env("DROVER_REDIS", self.redis.url_through(redis.expect("there is always Redis")))
            .env("DROVER_ENCRYPTION_KEY", Self::ENCRYPTION_KEY)
            .env("DROVER_API_KEYS", format!("{}:default:operator", Self::API_KEY))
            .env("DROVER_ALLOW_PRIVATE_NETWORK", "true")
            .env("DROVER_WARM", "0");
        let program = match s3 {
            Some(s3) => program.env("DROVER_S3_ENDPOINT", format!("http://{s3}")),
            None => program.env("DROVER_STORE", self.store_dir()),
        };
        self.plan.env.iter().fold(program, |program, (name, value)| program.env(name, value))
    }

    async fn node(&self, role: &str, index: usize) -> Node {
        let (mut addresses, mut links) = (self.addresses(), [None, None, None]);
        for (address, link) in addresses.iter_mut().zip(&mut links).filter(|_| self.plan.links) {
            if let Some(address) = address {
                *address = link.insert(Link::to(*address).await).address();
            }
        }
        let (name, port) = (format!("{role}-{index}"), Port::reserve());
        let scratch = self.dir.path().join(&name);
        let program = Program::new(&name, drover_binary()).args([role, "--listen", &port.address().to_string()]);
        let program = self.configure(program.env("DROVER_SCRATCH", &scratch), addresses);
        Node { process: program.ready_on("\"url\":").start().await, port, links, scratch }
    }
}

impl Deref for Cluster {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Node {
    pub fn url(&self) -> String {
        format!("http://{}", self.port.address())
    }

    /// The id that its latest run printed.
    pub fn id(&self) -> String {
        let line: Value = serde_json::from_str(self.stdout().last().expect("a line")).expect("a line of JSON");
        line["id"].as_str().expect("an id").to_owned()
    }

    pub fn nats_link(&self) -> &Link {
        self.links[0].as_ref().expect("the plan has links")
    }

    pub fn redis_link(&self) -> &Link {
        self.links[1].as_ref().expect("the plan has links")
    }

    pub fn s3_link(&self) -> &Link {
        self.links[2].as_ref().expect("the plan has links and S3")
    }

    /// Every link that it has.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().flatten()
    }
}

impl Deref for Node {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
