//! The client commands, against a `drover dev` that they find by themselves.

mod commands;
mod failures;
mod terminal;

use std::fs;

use drover_testkit::{Fleet, Program, Site, drover_binary};
use serde_json::Value;
use tempfile::TempDir;

struct Terminal {
    fleet: Fleet,
    folder: TempDir,
}

impl Terminal {
    async fn open(flags: &[&str]) -> Self {
        Self { fleet: Fleet::start(flags).await, folder: TempDir::new().expect("a folder") }
    }

    /// Asserts the exit code, and gives stdout, and both streams together.
    async fn exits(&self, code: i32, args: &[&str]) -> (String, String) {
        let program = Program::drover(args).env("XDG_STATE_HOME", self.fleet.state_home()).dir(self.folder.path());
        let (status, process) = program.finish().await;
        assert_eq!(status.code(), Some(code), "{args:?}: {}", process.logs());
        (process.stdout().join("\n"), process.logs())
    }

    async fn prints(&self, args: &[&str]) -> String {
        self.exits(0, args).await.0
    }

    async fn json(&self, code: i32, args: &[&str]) -> Value {
        serde_json::from_str(&self.exits(code, &[args, &["--json"]].concat()).await.0).expect("one JSON value")
    }

    /// Runs a line of bash, in which `drover` is this build's.
    fn shell(&self, line: &str) -> Program {
        let line = format!("PATH={}:$PATH; {line}", drover_binary().parent().expect("a folder").display());
        let program = Program::new("bash", "bash").args(["-c", &line]).env("XDG_STATE_HOME", self.fleet.state_home());
        program.dir(self.folder.path())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), content).expect("a file");
    }
}

#[tokio::test]
async fn a_name_is_all_that_a_session_needs() {
    let (terminal, site) = (Terminal::open(&[]).await, Site::pages(&[("/", "<h1>Wool</h1><input id=q>")]).await);
    assert_eq!(
        terminal
            .prints(&["run", "-s", "café", "goto", &site.url("/"), "fill", "#q", "007", "content"])
            .await
            .lines()
            .next(),
        Some("# Wool")
    );
    assert!(terminal.prints(&["session", "move", "café"]).await.starts_with("moved to w-"));
    assert!(terminal.prints(&["session", "pause", "café"]).await.contains("PAUSED"));

    let (value, all) = terminal.exits(0, &["run", "-s", "café", "--set", "timeout=600", "evaluate", "q.value"]).await;
    assert!(value == "007" && all.contains("timeout: 300 -> 600 (live)"), "{all}");
    assert_eq!(
        terminal.prints(&["run", "-s", "café", "screenshot", "screenshot"]).await,
        "./screenshot-1.png\n./screenshot-2.png"
    );
    assert!(fs::read(terminal.folder.path().join("screenshot-2.png")).unwrap().starts_with(b"\x89PNG"));

    let list: Value = serde_json::from_str(&terminal.prints(&["session", "list", "--json"]).await).unwrap();
    assert_eq!((list["total"].as_u64(), list["data"][0]["moves"].as_u64()), (Some(1), Some(1)));
    assert_eq!(terminal.prints(&["workers"]).await.lines().count(), 3);
}

#[tokio::test]
async fn a_file_of_actions_is_read_however_it_was_saved() {
    let terminal = Terminal::open(&["--workers", "1"]).await;
    let action = r#"{"action": "evaluate", "expression": "'é'"}"#;
    for text in [action.into(), format!("\u{feff}[\r\n\t{action}\r\n]\r\n"), format!(r#"{{"actions": [{action}]}}"#)] {
        fs::write(terminal.folder.path().join("batch.json"), text).unwrap();
        assert_eq!(terminal.prints(&["run", "--file", "batch.json"]).await, "é");
    }
    fs::write(terminal.folder.path().join("batch.json"), b"\xff\xfe[\0]\0").unwrap();
    assert!(terminal.exits(2, &["run", "--file", "batch.json"]).await.1.contains("batch.json: it is not UTF-8"));
}

#[tokio::test]
async fn the_exit_code_tells_a_failure_from_what_is_worth_another_try() {
    let terminal = Terminal::open(&["--workers", "1", "--capacity", "1"]).await;
    assert!(terminal.exits(1, &["run", "click", "#absent", "timeoutMs=50"]).await.1.contains("element_not_found"));
    let full = terminal.exits(75, &["run", "-s", "second", "tabs"]).await.1;
    assert!(full.contains("no_capacity") && full.contains("if none runs, start one"), "{full}");
    for (args, hint) in [
        ("session get nope", "session list"),
        ("files get nope", "files list"),
        ("job wait nope", "job list"),
        ("context get nope", "context list"),
        ("workers drain nope", "workers"),
        ("session move --to nope", "workers"),
    ] {
        let said = terminal.exits(66, &Vec::from_iter(args.split(' '))).await.1;
        assert!(said.contains(&format!("fix: `drover {hint}`")), "{args}: {said}");
    }
    terminal.prints(&["session", "release"]).await;
    terminal.write("job.json", r##"[{"action": "click", "selector": "#absent", "timeoutMs": 50}]"##);
    let job = terminal.exits(1, &["job", "submit", "--wait", "job.json"]).await.1;
    assert!(job.contains("click failed") && !job.contains("run -s"), "{job}");
    let (_, piped) = terminal.shell("drover completions bash | true").finish().await;
    assert_eq!(piped.logs(), "");
    assert!(terminal.exits(2, &["run", "clik", "a"]).await.1.contains("`click`"));
    assert!(terminal.exits(77, &["session", "list", "--api-key", "wrong"]).await.1.contains("unauthorized"));
    terminal.fleet.process.terminate().await;
    assert!(terminal.exits(69, &["session", "list"]).await.1.contains("start `drover dev`"));
}

#[tokio::test]
async fn files_go_in_through_the_shell_and_out() {
    let terminal = Terminal::open(&["--workers", "1"]).await;
    assert_eq!(terminal.exits(3, &["exec", "echo out; exit 3"]).await.0, "out");
    fs::write(terminal.folder.path().join("in.bin"), b"\0\xffbytes").unwrap();
    terminal.prints(&["files", "put", "in.bin"]).await;
    terminal.prints(&["exec", "cp", "in.bin", "a b; c.bin"]).await;
    assert_eq!(terminal.prints(&["files", "wait", "a b*"]).await, "a b; c.bin");
    terminal.prints(&["files", "get", "a b; c.bin"]).await;
    assert_eq!(fs::read(terminal.folder.path().join("a b; c.bin")).unwrap(), b"\0\xffbytes");
    terminal.write("a b; c.bin", "mine");
    assert!(terminal.exits(2, &["files", "get", "a b; c.bin"]).await.1.contains("exists"));
    assert_eq!(fs::read(terminal.folder.path().join("a b; c.bin")).unwrap(), b"mine");
    terminal.prints(&["files", "get", "in.bin", "a b; c.bin"]).await;
    terminal.prints(&["files", "delete", "in.bin"]).await;
    assert!(!terminal.prints(&["files", "list"]).await.contains("in.bin"));
    terminal.exits(66, &["files", "get", "absent", "kept.txt"]).await;
    assert!(!terminal.folder.path().join("kept.txt").exists());
}

#[tokio::test]
async fn a_run_never_acts_under_another_login_than_it_names() {
    let terminal = Terminal::open(&["--workers", "1"]).await;
    for _again in 0..2 {
        assert_eq!(terminal.prints(&["run", "--restore", "carol", "evaluate", "1"]).await, "1");
    }
    assert!(terminal.exits(1, &["run", "--restore", "bob", "evaluate", "1"]).await.1.contains("conflict"));
}
