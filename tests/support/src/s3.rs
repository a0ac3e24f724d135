//! S3 servers on loopback: `s3s-fs` in this process, or Garage as a child.

use std::{
    ffi::OsStr,
    net::SocketAddr,
    process::{Output, Stdio},
};

use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use s3s::{auth::SimpleAuth, service::S3ServiceBuilder};
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    task::JoinSet,
};

use crate::{Port, eventually};

const BUCKET: &str = "drover";

/// An S3 server with one empty bucket. It stops, and its data goes, when this is dropped.
#[derive(Debug)]
pub struct S3Server {
    serving: JoinSet<()>,
    _garage: Option<Child>,
    port: Port,
    folder: TempDir,
}

impl S3Server {
    /// In the shape that Garage insists on.
    pub const ACCESS_KEY: &str = "GK0123456789abcdef01234567";
    pub const SECRET_KEY: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

    /// Starts `s3s-fs` on the current runtime.
    pub async fn start() -> Self {
        let mut server = Self::idle();
        std::fs::create_dir(server.folder.path().join(BUCKET)).expect("the bucket's folder");
        server.resume().await;
        server
    }

    /// Starts the Garage whose binary `DROVER_TEST_GARAGE` names, if it names one.
    pub async fn garage() -> Option<Self> {
        let binary = std::env::var_os("DROVER_TEST_GARAGE").filter(|binary| !binary.is_empty())?;
        let mut server = Self::idle();
        server._garage = Some(server.start_garage(&binary).await);
        Some(server)
    }

    fn idle() -> Self {
        let folder = TempDir::with_prefix("drover-s3-").expect("a temporary folder");
        Self { serving: JoinSet::new(), _garage: None, port: Port::reserve(), folder }
    }

    /// The value for `--store`.
    pub fn store(&self) -> String {
        format!("s3://{BUCKET}/fleet")
    }

    /// The value for `--s3-endpoint`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address())
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// What a child process needs for the AWS chain to end at this server's credentials.
    pub fn env(&self) -> [(&'static str, &'static str); 4] {
        [
            ("AWS_ACCESS_KEY_ID", Self::ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET_KEY),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
    }

    /// Takes `s3s-fs` away: its connections close, and new ones are refused.
    pub async fn stop(&mut self) {
        assert!(!self.serving.is_empty(), "only a running s3s-fs can be stopped");
        self.serving.shutdown().await;
    }

    /// Brings `s3s-fs` back, at the same address and with the same objects.
    pub async fn resume(&mut self) {
        let mut service = S3ServiceBuilder::new(s3s_fs::FileSystem::new(self.folder.path()).expect("s3s-fs starts"));
        service.set_auth(SimpleAuth::from_single(Self::ACCESS_KEY, Self::SECRET_KEY));
        let (service, listener) = (service.build(), self.port.listen().await);
        self.serving.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).ok();
                let service = service.clone();
                connections.spawn(async move {
                    auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(socket), service).await.ok();
                });
                while connections.try_join_next().is_some() {}
            }
        });
    }

    async fn start_garage(&self, binary: &OsStr) -> Child {
        let (rpc, folder) = (Port::reserve(), self.folder.path());
        let config = format!(
            "metadata_dir = 'meta'\ndata_dir = 'data'\ndb_engine = 'sqlite'\nreplication_factor = 1\n\
             rpc_bind_addr = '{rpc}'\nrpc_public_addr = '{rpc}'\nrpc_secret = '{secret}'\n\
             [s3_api]\ns3_region = 'us-east-1'\napi_bind_addr = '{api}'\n",
            rpc = rpc.address(),
            secret = Self::SECRET_KEY,
            api = self.address(),
        );
        std::fs::write(folder.join("garage.toml"), config).expect("Garage's configuration");
        let garage = |arguments: &str| {
            let mut command = Command::new(binary);
            command.current_dir(folder).args(["-c", "garage.toml"]).args(arguments.split(' ')).kill_on_drop(true);
            command
        };
        let succeeded = |output: Output| output.status.success().then_some(output.stdout);

        let server = garage("server").stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("Garage starts");
        let run = async |arguments: &str| {
            let attempt = async || succeeded(garage(arguments).output().await.expect("Garage runs"));
            String::from_utf8_lossy(&eventually(&format!("garage {arguments}"), attempt).await).into_owned()
        };
        let node = run("node id -q").await;
        run(&format!("layout assign -z test -c 1G {}", node.split('@').next().unwrap_or_default())).await;
        run("layout apply --version 1").await;
        run(&format!("bucket create {BUCKET}")).await;
        run(&format!("key import --yes {} {}", Self::ACCESS_KEY, Self::SECRET_KEY)).await;
        run(&format!("bucket allow --read --write {BUCKET} --key {}", Self::ACCESS_KEY)).await;
        server
    }
}
