//! The services of `compose.yaml` as plain processes: their own commands, variables and files, on loopback.

use std::{collections::HashMap, path::PathBuf};

use drover_testkit::{Client, PATIENCE, Port, Process, Program, async_nats, drover_binary};
use serde_json::Value;
use tempfile::TempDir;

use crate::{checkout, output, yaml};

pub struct Stack {
    services: Value,
    pub secrets: HashMap<String, String>,
    /// By the number that it stands in for.
    ports: HashMap<u16, Port>,
    /// Stands in for the containers' `/`.
    root: TempDir,
}

impl Stack {
    pub async fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("etc")).unwrap();
        let folders = ["compose", "garage", "nats", "redis"].map(|name| checkout(&format!("deploy/{name}")));
        output(Program::new("cp", "cp").args(["-r"]).args(folders).args([root.path().join("etc")])).await;
        let ports = HashMap::from([3900, 3901, 4222, 6379, 7070, 8222].map(|number| (number, Port::reserve())));
        let services = yaml("deploy/compose/compose.yaml").await["services"].take();
        let mut stack = Self { services, secrets: HashMap::new(), ports, root };

        // The checkout may have secrets of its own.
        std::fs::remove_file(stack.etc("compose/.env")).ok();
        stack.secrets = stack.make_secrets().await;
        for file in ["nats/nats.conf", "garage/garage.toml"] {
            stack.edit(file, |text| stack.localise(text));
        }
        if output(Program::new("nats", "nats-server").args(["--version"])).await.contains("v2.9.") {
            // Debian 12's server is older than this setting.
            stack.edit("nats/nats.conf", |text| text.replace("sync_interval: always", ""));
        }
        stack
    }

    pub async fn make_secrets(&self) -> HashMap<String, String> {
        output(Program::new("make-secrets", "sh").args([self.etc("compose/make-secrets")])).await;
        let text = std::fs::read_to_string(self.etc("compose/.env")).unwrap();
        text.lines()
            .map(|line| line.split_once('=').unwrap())
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    pub fn etc(&self, file: &str) -> PathBuf {
        self.root.path().join("etc").join(file)
    }

    pub fn edit(&self, file: &str, change: impl FnOnce(&str) -> String) {
        std::fs::write(self.etc(file), change(&std::fs::read_to_string(self.etc(file)).unwrap())).unwrap();
    }

    /// A service's command and environment. `binary` takes the place of its image's program.
    pub fn service(&self, name: &str, binary: Option<PathBuf>) -> Program {
        let (service, expand) = (&self.services[name], |text: &Value| self.expand(text.as_str().unwrap()));
        let mut words = service["command"].as_array().unwrap().iter().map(expand);
        let program = match name {
            "dispatcher" | "worker" => drover_binary(),
            _ => binary.unwrap_or(words.next().unwrap().into()),
        };
        let program = Program::new(name, program).args(words).dir(self.root.path());
        let variables = service["environment"].as_object().unwrap().iter();
        variables.fold(program, |program, (name, value)| program.env(name, expand(value)))
    }

    pub fn nats(&self) -> Program {
        self.service("nats", None).ready_on("Server is ready")
    }

    pub async fn start_redis(&self) -> Process {
        let place = ["--bind", "127.0.0.1", "--port", &self.ports[&6379].number().to_string()];
        self.service("redis", None).args(place).ready_on("Ready to accept connections").start().await
    }

    /// Starts a dispatcher and a worker. With `on_garage` off, snapshots go to a folder.
    pub async fn start_roles(&self, on_garage: bool) -> (Process, Process) {
        let role = |name, listen: &str| {
            let role = self.service(name, None).env("DROVER_LISTEN", listen).env("DROVER_WARM", "0");
            let role = role.env("DROVER_SCRATCH", self.root.path().join("scratch")).ready_on("\"url\":");
            if on_garage { role } else { role.env("DROVER_STORE", self.root.path().join("store")) }
        };
        tokio::join!(role("dispatcher", &self.address(7070)).start(), role("worker", "127.0.0.1:0").start())
    }

    /// Speaks HTTP with the generated key, and NATS as the tenant `default`.
    pub async fn client(&self) -> Client {
        #[allow(deprecated, reason = "ring is the one TLS provider in the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Client {
            http_url: format!("http://{}", self.address(7070)),
            api_key: self.secrets["API_KEY"].clone(),
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap(),
            nats: self.connect("default").await,
        }
    }

    pub async fn connect(&self, user: &str) -> async_nats::Client {
        let password = self.secrets[&format!("NATS_{}_PASSWORD", user.to_uppercase())].clone();
        let options = async_nats::ConnectOptions::with_user_and_password(user.into(), password);
        options.connection_timeout(PATIENCE).request_timeout(Some(PATIENCE)).connect(self.address(4222)).await.unwrap()
    }

    pub fn address(&self, port: u16) -> String {
        self.ports[&port].address().to_string()
    }

    /// Fills in `${NAME:?error}` and `${NAME:-default}`.
    fn expand(&self, text: &str) -> String {
        let Some((before, rest)) = text.split_once("${") else { return self.localise(text) };
        let (inside, after) = rest.split_once('}').unwrap();
        let (name, otherwise) = inside.split_once(':').unwrap();
        let value = self.secrets.get(name).map(String::as_str).or(otherwise.strip_prefix('-'));
        self.expand(&format!("{before}{}{after}", value.unwrap_or_else(|| panic!("make-secrets gives no {name}"))))
    }

    fn localise(&self, text: &str) -> String {
        // By way of a marker, since a stand-in such as 39012 begins like another port.
        let mut text = text.to_owned();
        for number in self.ports.keys() {
            for host in ["0.0.0.0", "127.0.0.1", "nats", "redis", "garage"] {
                text = text.replace(&format!("{host}:{number}"), &format!("<{number}>"));
            }
        }
        let text = self.ports.keys().fold(text, |text, port| text.replace(&format!("<{port}>"), &self.address(*port)));
        let root = self.root.path().display();
        text.replace("/etc/", &format!("{root}/etc/")).replace("/var/lib/", &format!("{root}/lib/"))
    }
}
