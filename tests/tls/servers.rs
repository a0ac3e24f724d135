//! A fleet whose three servers take only TLS from a private authority, and whose secrets are all in files.

use drover_testkit::{Cluster, Port, Process, Program, S3Server};
use serde_json::Value;

use crate::{
    SECRET, assert_refused,
    authority::{Authority, Front},
};

/// The rules that docs/operations.md gives.
const REDIS_RULES: &str = "~drover:* +@all -@dangerous +info";

struct Servers {
    authority: Authority,
    nats: Port,
    redis: Port,
    s3: Front,
    _running: (Process, Process, S3Server),
}

impl Servers {
    async fn start() -> Self {
        let (authority, nats, redis) = (Authority::new("Ours"), Port::reserve(), Port::reserve());
        let dir = authority.dir.path();
        let nats_config = format!(
            "tls {{ cert_file: server.pem, key_file: server.key, ca_file: ca.pem, verify: true, timeout: 60 }}\n\
             authorization {{ user: drover, password: \"{SECRET}@:/\", timeout: 60 }}"
        );
        let redis_config = format!(
            "bind 127.0.0.1\nport 0\ntls-port {}\nappendonly yes\nrequirepass unused\n\
             tls-cert-file server.pem\ntls-key-file server.key\ntls-ca-cert-file ca.pem\n\
             user drover on >{SECRET}@:/ {REDIS_RULES}\n",
            redis.number()
        );
        let redis_server = Program::new("redis", "redis-server").args([authority.write("redis.conf", &redis_config)]);
        let redis_server = redis_server.dir(dir).ready_on("Ready to accept connections").start();
        let running = tokio::join!(crate::nats(dir, &nats, &nats_config), redis_server, S3Server::start());
        Self { s3: authority.front(running.2.address()).await, authority, nats, redis, _running: running }
    }

    fn url(scheme: &str, password: &str, port: &Port) -> String {
        format!("{scheme}://drover:{password}%40%3A%2F@{}", port.address())
    }

    fn aws_file(&self, name: &str, secret: &str) -> std::path::PathBuf {
        let text = format!("[default]\naws_access_key_id={}\naws_secret_access_key={secret}\n", S3Server::ACCESS_KEY);
        self.authority.write(name, &text)
    }

    /// Writes the secrets' files, and gives the role that reads them.
    fn role(&self, role: &str) -> Program {
        let files = &self.authority;
        let secret = |name, text: &str| format!("file:{}", files.write(name, &format!("{text}\r\n")).display());
        let program = Program::drover(&[role, "--listen", "127.0.0.1:0", "--store", "s3://drover/fleet"])
            .env("DROVER_NATS", secret("nats", &Self::url("tls", SECRET, &self.nats)))
            .env("DROVER_REDIS", secret("redis", &Self::url("rediss", SECRET, &self.redis)))
            .env("DROVER_ENCRYPTION_KEY", secret("key", Cluster::ENCRYPTION_KEY))
            .env("DROVER_API_KEYS", secret("api-keys", &format!("other:shop\n{SECRET}")))
            .env("DROVER_S3_ENDPOINT", &self.s3.url)
            .env("AWS_SHARED_CREDENTIALS_FILE", self.aws_file("aws", S3Server::SECRET_KEY))
            .env("DROVER_S3_CA", files.path("ca.pem"))
            .env("DROVER_SCRATCH", files.path("scratch"))
            .env("DROVER_WARM", "0");
        ["NATS", "REDIS"].iter().fold(program, |program, server| {
            [("CA", "ca.pem"), ("CERT", "client.pem"), ("KEY", "client.key")]
                .iter()
                .fold(program, |program, (part, file)| {
                    program.env(&format!("DROVER_{server}_{part}"), files.path(file))
                })
        })
    }
}

#[tokio::test]
async fn a_session_is_saved_and_restored_through_all_three() {
    let servers = Servers::start().await;
    let [dispatcher, worker] = ["dispatcher", "worker"].map(|role| servers.role(role).ready_on("\"url\":"));
    let (dispatcher, worker) = tokio::join!(dispatcher.start(), worker.start());
    let ready: Value = serde_json::from_str(&dispatcher.stdout()[0]).unwrap();
    let key = format!("file:{}", servers.authority.write("api-key", SECRET).display());
    let client = async |args: &[&str]| {
        let program = Program::drover(args).env("DROVER_URL", ready["url"].as_str().unwrap());
        let (status, client) = program.env("DROVER_API_KEY", &key).finish().await;
        assert!(status.success(), "{args:?}");
        client.stdout().concat()
    };
    client(&["exec", "-s", "safe", "echo kept > note.txt"]).await;
    client(&["session", "pause", "safe"]).await;
    assert_eq!(client(&["exec", "-s", "safe", "cat note.txt"]).await, "kept");
    let logs = dispatcher.logs() + &worker.logs();
    assert!(!logs.contains(SECRET) && !logs.contains("NOPERM"), "{logs}");
}

#[tokio::test]
async fn a_wrong_authority_certificate_or_password_stops_the_start_and_names_its_flag() {
    let (servers, stranger) = (Servers::start().await, Authority::new("Theirs"));
    let dispatcher = servers.role("dispatcher");
    let with = |name, value: &dyn AsRef<std::ffi::OsStr>| dispatcher.clone().env(name, value.as_ref());
    let (their_ca, wrong) = (stranger.path("ca.pem"), format!("not-{SECRET}"));
    let cases: [(Program, &[&str]); _] = [
        (with("DROVER_NATS_CA", &their_ca), &["--nats: ", "UnknownIssuer", "--nats-ca"]),
        (with("DROVER_REDIS_CA", &their_ca), &["--redis: ", "UnknownIssuer", "--redis-ca"]),
        (with("DROVER_S3_CA", &their_ca), &["--store: ", "UnknownIssuer", "--s3-ca"]),
        (with("DROVER_NATS", &Servers::url("tls", &wrong, &servers.nats)), &["--nats: ", "authorization"]),
        (with("DROVER_REDIS", &Servers::url("rediss", &wrong, &servers.redis)), &["--redis: ", "WRONGPASS"]),
        (with("AWS_SHARED_CREDENTIALS_FILE", &servers.aws_file("wrong", &wrong)), &["--store: ", "403"]),
        (with("DROVER_NATS_CERT", &"").env("DROVER_NATS_KEY", ""), &["--nats: "]),
        (with("DROVER_REDIS_CERT", &"").env("DROVER_REDIS_KEY", ""), &["--redis: "]),
        (with("DROVER_REDIS", &Servers::url("redis", SECRET, &servers.redis)), &["--redis: ", "rediss://"]),
        (with("DROVER_S3_ENDPOINT", &servers.s3.url.replace("https", "http")), &["--s3-ca: ", "https://"]),
        (with("DROVER_NATS", &format!("tls://drover:{SECRET}/@127.0.0.1:1")), &["--nats: ", "percent-encoded"]),
        (with("DROVER_REDIS", &format!("rediss://drover:{SECRET}/@127.0.0.1:1")), &["--redis: ", "percent-encoded"]),
        (with("DROVER_S3_CA", &stranger.path("client.key")), &["--s3-ca: ", "no certificate"]),
        (with("DROVER_NATS_KEY", &stranger.path("client.key")), &["--nats-key: ", "--nats-cert"]),
        (with("DROVER_REDIS_KEY", &stranger.path("missing")), &["--redis-key: ", "No such file"]),
        (
            with("DROVER_API_KEYS", &format!("file:{}", stranger.path("gone").display())),
            &["--api-keys", "No such file"],
        ),
    ];
    for (dispatcher, expected) in cases {
        assert_refused(dispatcher, expected).await;
    }
}
