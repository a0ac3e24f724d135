//! What the shell can see, reach and use.

use drover_testkit::{Fleet, Site, eventually};
use serde_json::json;

use crate::shell;

#[tokio::test]
async fn the_shell_sees_neither_its_worker_nor_another_session() {
    let fleet = Fleet::start_with(|dev| dev.args(["--workers", "1"]).env("WORKERS_OWN", "hidden-value")).await;
    let (session, other) = (shell(&fleet, json!({})).await, shell(&fleet, json!({"env": {"A": "hidden-value"}})).await);
    other.sh("echo >theirs; echo >/tmp/theirs; sleep 1000 &").await;
    assert_eq!(
        session.sh("find /workspace /tmp -mindepth 1; grep -als hidden-valu[e] /proc/*/environ; true").await,
        ""
    );
    for command in [&format!("ls {}", fleet.dir().display()), "ls /profile", "touch /usr/x", "head -c1 /proc/1/exe"] {
        assert_ne!(session.exec(command).await["exitCode"], 0, "{command}");
    }
    assert_eq!(session.sh("kill -9 1; kill -9 -1; echo on").await, "on");
    other.sh("grep -qx sleep /proc/*/comm").await;
}

#[tokio::test]
async fn its_only_way_out_is_the_sessions_proxy_also_after_a_move() {
    let pages = || Site::html(&[("/", "here")]);
    let (fleet, a, b) = tokio::join!(Fleet::start(&[]), Site::serve(pages()), Site::serve_on([127, 0, 0, 2], pages()));
    let session = shell(&fleet, json!({"allowedDomains": ["127.0.0.1"]})).await;
    for _ in 0..2 {
        assert_eq!(session.sh(&format!("curl -fsS {}", a.url("/"))).await, "here");
        let reached = a.connections();
        for target in [
            b.url("/"),
            format!("--proxytunnel {}", b.url("/")),
            format!("--noproxy '*' {}", a.url("/")),
            format!("{}/healthz", fleet.http_url),
        ] {
            assert_ne!(session.exec(&format!("curl -fsS {target}")).await["exitCode"], 0, "{target}");
        }
        assert_eq!((a.connections(), b.connections()), (reached, 0));
        session.ok("move").await;
    }
}

#[tokio::test]
async fn past_the_limit_on_memory_or_processes_only_the_shells_processes_are_killed() {
    let fleet = Fleet::start(&["--max-memory-bytes", "60000000", "--max-processes", "20"]).await;
    let session = shell(&fleet, json!({})).await;
    session.sh("export KEPT=yes").await;
    for (command, flag) in [
        ("echo >a; head -c 80000000 /dev/zero >/tmp/full; sleep 100", "--max-memory-bytes"),
        ("echo >b; for _ in {1..30}; do sleep 100 & done; wait", "--max-processes"),
    ] {
        let result = session.exec(command).await;
        assert!(result["exitCode"] == 137 && result["stderr"].as_str().unwrap().contains(flag), "{result}");
    }
    assert_eq!(session.sh("echo $KEPT *").await, "yes a b");
}

#[tokio::test]
async fn a_command_that_overfills_the_workspace_is_not_committed() {
    let fleet = Fleet::start(&["--max-workspace-bytes", "100000"]).await;
    let session = shell(&fleet, json!({})).await;
    session.sh("echo >kept").await;
    for rest in ["true", "sleep 100"] {
        let flood = json!({"command": format!("head -c 200000 /dev/zero >full; {rest}")});
        assert!(session.command("exec", flood).await.error("outcome_unknown").contains("--max-workspace-bytes"));
        eventually("the pause", async || (session.get().await["status"] == "PAUSED").then_some(())).await;
        assert_eq!(session.sh("ls").await, "kept");
    }
}

#[tokio::test]
async fn a_worker_with_no_jail_has_no_shell() {
    let fleet = Fleet::start(&["--isolation", "none", "--workers", "1"]).await;
    let refusal = fleet.post("/v1/sessions", json!({"shell": true})).await.error("not_supported");
    assert!(refusal.contains("--isolation none"), "{refusal}");
}
