//! `drover dev` in a temporary folder.

use std::ops::Deref;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Client, Process, Program};

/// Dereferences to its [`Client`]. Dropping it leaves no process and no file; if the test is failing, it prints the log.
pub struct Fleet {
    client: Client,
    /// The line that `drover dev --json` printed.
    pub access: Value,
    /// `drover dev` itself. Its log holds the dispatcher's and the workers'.
    pub process: Process,
    home: TempDir,
}

impl Fleet {
    /// Two workers, unless `flags` say otherwise. To spare the machine, neither keeps a warm browser without `--warm`.
    pub async fn start(flags: &[&str]) -> Self {
        Self::start_with(|dev| dev.args(flags)).await
    }

    /// Lets `adjust` add flags and environment variables.
    pub async fn start_with(adjust: impl FnOnce(Program) -> Program) -> Self {
        let home = tempfile::Builder::new().prefix("drover-fleet-").tempdir().expect("a temporary folder");
        let dev = Program::drover(&["dev", "--json"])
            .env("XDG_STATE_HOME", home.path())
            .env("DROVER_DIR", home.path().join("dev"))
            .env("DROVER_LISTEN", "127.0.0.1:0")
            .env("DROVER_WARM", "0");
        let process = adjust(dev).ready_on("\"httpUrl\"").start().await;
        let (access, client) = connect(&process).await;
        Self { client, access, process, home }
    }

    /// Starts it again in the same folder, once `process` has ended. Its ports are new, so make new [`crate::Session`]s.
    pub async fn start_again(&mut self) {
        self.process.start().await;
        (self.access, self.client) = connect(&self.process).await;
    }

    /// Its `--dir`. Snapshots are in `store/`, Redis's files in `redis/`, and running sessions in `worker-N/`.
    pub fn dir(&self) -> PathBuf {
        self.home.path().join("dev")
    }

    /// Its `XDG_STATE_HOME`.
    pub fn state_home(&self) -> &std::path::Path {
        self.home.path()
    }

    pub fn logs(&self) -> String {
        self.process.logs()
    }

    pub async fn connect_redis(&self) -> redis::aio::MultiplexedConnection {
        crate::servers::connect_redis(field(&self.access, "redisUrl")).await
    }
}

impl Deref for Fleet {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

async fn connect(dev: &Process) -> (Value, Client) {
    let access = serde_json::from_str(dev.stdout().last().expect("a line")).expect("a line of JSON");
    let field = |name| field(&access, name);
    let client = Client::connect(field("httpUrl"), field("apiKey"), field("natsUrl"), field("natsToken")).await;
    (access, client)
}

fn field<'a>(access: &'a Value, name: &str) -> &'a str {
    access[name].as_str().unwrap_or_else(|| panic!("no {name} in {access}"))
}
