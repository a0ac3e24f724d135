//! `drover doctor`, on a sound machine and fleet, and with each part broken.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use drover_testkit::{Fleet, Plan, Port, Program, S3Server, Server, drover_binary};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Report(Value);

impl Report {
    async fn of(doctor: Program) -> Self {
        let (status, process) = doctor.args(["--json"]).finish().await;
        let report: Value =
            serde_json::from_str(&process.stdout().concat()).unwrap_or_else(|_| panic!("{}", process.logs()));
        assert_eq!(status.code(), Some(i32::from(report["ok"] != true)), "{report}");
        assert!(!process.logs().contains(Server::SECRET), "{report}");
        Self(report)
    }

    /// Asserts that `check` has this status, with `text` in its detail or its fix.
    #[track_caller]
    fn has(&self, check: &str, status: &str, text: &str) -> &Self {
        let mut all = self.0["checks"].as_array().expect("a list").iter();
        let found = all.find(|it| it["check"] == check && it["status"] == status && it.to_string().contains(text));
        let found = found.unwrap_or_else(|| panic!("{check} is not {status} with `{text}`: {:#}", self.0));
        assert_eq!(found["fix"].is_string(), matches!(status, "failed" | "warning"));
        assert!(status != "failed" || self.0["ok"] == false);
        self
    }
}

fn script(path: &Path, text: &str) {
    // Written by a child, so that no other test's fork can hold it open when it is run.
    let written = std::process::Command::new("sh")
        .args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0""#])
        .arg(path)
        .arg(text)
        .status();
    assert!(written.expect("sh").success());
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).expect("our own file");
}

#[tokio::test]
async fn with_no_flags_it_checks_this_machine_and_the_running_dev_fleet() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let doctor = || Program::drover(&["doctor"]).env("XDG_STATE_HOME", fleet.state_home());
    let report = Report::of(doctor()).await;
    for check in
        "chrome jail nats-server redis-server folder dev nats jetstream redis encryption-key store workers".split(' ')
    {
        report.has(check, "ok", "");
    }
    fleet.process.terminate().await;
    let (status, process) = doctor().args(["--skip-browser"]).finish().await;
    assert!(status.success() && process.logs().contains("skipped  dev"), "{}", process.logs());
}

#[tokio::test]
async fn what_the_machine_lacks_is_named_with_its_fix() {
    let folder = TempDir::new().unwrap();
    let doctor = |flags: &[&str]| Program::drover(&["doctor"]).args(flags).env("XDG_STATE_HOME", folder.path());
    let with_only_folder = |flags: &[&str]| {
        let env =
            Program::new("doctor", "env").args(["-u", "DROVER_CHROME", &format!("PATH={}", folder.path().display())]);
        env.args([drover_binary()]).args(["doctor"]).args(flags).env("XDG_STATE_HOME", "/dev/null/state")
    };
    Report::of(with_only_folder(&[]))
        .await
        .has("chrome", "failed", "install chromium-headless-shell")
        .has("jail", "failed", "install bubblewrap")
        .has("redis-server", "failed", "install redis-server")
        .has("folder", "failed", "XDG_STATE_HOME");

    script(&folder.path().join("bwrap"), "echo 'bwrap: No permissions to create new namespace' >&2; exit 1");
    let refused = Report::of(with_only_folder(&["--chrome", "/bin/true"])).await;
    refused.has("jail", "failed", "No permissions").has("chrome", "skipped", "jail");

    Report::of(doctor(&["--chrome", "/bin/false"])).await.has("chrome", "failed", "--chrome").has("jail", "ok", "");
    let unjailed = Report::of(doctor(&["--isolation", "none", "--chrome", "/absent"])).await;
    unjailed.has("jail", "warning", "--isolation").has("chrome", "failed", "not an executable");
}

#[tokio::test]
async fn each_fault_of_a_server_is_named_with_its_fix() {
    let (closed, plain_port) = (Port::reserve(), Port::reserve());
    let (closed, plain) = (closed.address(), plain_port.address());
    let only = async |flag, url: &str| Report::of(Program::drover(&["doctor", "--skip-browser", flag, url])).await;

    let without_jetstream =
        Program::new("nats-server", "nats-server").args(["-a", "127.0.0.1", "-p", &plain.port().to_string()]);
    let _plain = without_jetstream.ready_on("Server is ready").start().await;
    let report = only("--nats", &format!("nats://{plain}")).await;
    report.has("nats", "ok", "").has("jetstream", "failed", "--jetstream").has("redis", "skipped", "--redis");
    only("--nats", &format!("nats://{closed}")).await.has("nats", "failed", "refused").has("jetstream", "skipped", "");
    let nats = Server::nats().await;
    only("--nats", &format!("nats://wrong@{}", nats.address())).await.has("nats", "failed", "authorization");

    only("--redis", &format!("redis://{closed}")).await.has("redis", "failed", "refused");
    let no_scripts = format!("--user default on >{} ~* +@all -@scripting", Server::SECRET);
    for (flags, status, text) in [
        ("--appendonly no", "failed", "would forget"),
        ("--maxmemory-policy allkeys-lru", "failed", "may evict"),
        ("--requirepass another", "failed", "WRONGPASS"),
        ("--maxmemory 1", "failed", "raise `maxmemory`"),
        (&format!("--replicaof 127.0.0.1 {}", closed.port()), "failed", "replica"),
        (&no_scripts, "failed", "run scripts"),
        ("--appendfsync everysec", "warning", "appendfsync always"),
    ] {
        let redis = Server::redis(&Vec::from_iter(flags.split(' '))).await;
        only("--redis", &redis.url()).await.has("redis", status, text);
    }
}

#[tokio::test]
async fn a_fleets_own_settings_are_checked_against_what_it_holds() {
    let s3 = S3Server::start().await;
    let cluster = Plan { workers: 1, ..Plan::default() }.on_s3(&s3).start().await;
    cluster.create(json!({"browser": false, "shell": true})).await;
    let doctor = || cluster.program(&["doctor", "--skip-browser"]);
    let sound = Report::of(doctor()).await;
    sound.has("store", "ok", "s3://").has("encryption-key", "ok", "tried: 1").has("workers", "ok", "1 of 16");
    for (variable, value, check, text) in [
        ("DROVER_ENCRYPTION_KEY", &*"ab".repeat(32), "encryption-key", "add the key"),
        ("DROVER_ENCRYPTION_KEY", "", "encryption-key", "openssl rand"),
        ("DROVER_STORE", "s3://no-such-bucket", "store", "create the bucket"),
        ("DROVER_STORE", "/dev/null/store", "store", "can write to"),
        ("AWS_SECRET_ACCESS_KEY", "wrong", "store", "403"),
    ] {
        Report::of(doctor().env(variable, value)).await.has(check, "failed", text);
    }
    cluster.workers[0].terminate().await;
    Report::of(doctor()).await.has("workers", "warning", "drover worker");
}
