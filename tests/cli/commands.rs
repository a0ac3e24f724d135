//! The commands beyond a session's everyday life, and where their flags come from.

use drover_testkit::Program;
use serde_json::{Value, json};

use crate::Terminal;

#[tokio::test]
async fn a_session_is_watched_handed_over_and_released_with_others() {
    let terminal = Terminal::open(&["--workers", "1"]).await;
    terminal.prints(&["run", "-s", "a", "evaluate", "console.log('first')"]).await;
    let follower = terminal.shell("exec drover session events a --follow --types console --json").start().await;
    follower.wait_for_log("first").await;
    terminal.prints(&["run", "-s", "a", "evaluate", "console.log('second')"]).await;
    follower.wait_for_log("second").await;
    assert!(terminal.prints(&["session", "events", "a"]).await.contains("console     second"));

    assert!(terminal.prints(&["session", "handover", "a", "--reason", "Sign in"]).await.starts_with("http://"));
    assert!(terminal.prints(&["session", "get", "-s", "a"]).await.contains("Sign in"));
    assert_eq!(terminal.json(0, &["session", "handback", "a"]).await["attention"], Value::Null);
    let urls = terminal.json(0, &["session", "live", "a"]).await;
    assert_ne!(terminal.json(0, &["session", "rotate-urls", "a"]).await["connectUrl"], urls["connectUrl"]);
    assert_eq!(terminal.prints(&["session", "export-cookies", "a"]).await, "cookies.txt");
    let screen = terminal.prints(&["session", "computer", "-s", "a", r#"{"action": "screenshot"}"#]).await;
    assert!(screen.starts_with("./screenshot-1.") && terminal.folder.path().join(screen).is_file());
    let saved =
        terminal.json(0, &["run", "-s", "a", "--out", "shots", "screenshot"]).await["results"][0]["value"].take();
    assert_eq!((&saved["path"], &saved["data"]), (&json!("shots/screenshot-1.png"), &Value::Null));

    let hold = ["run", "-s", "a", "--set", r#"confirmActions=["evaluate"]"#, "evaluate", "6 * 7"];
    let (_, held) = terminal.exits(1, &hold).await;
    let fix = held.split("fix: `drover ").nth(1).and_then(|fix| fix.split('`').next()).expect(&held);
    assert_eq!(terminal.prints(&Vec::from_iter(fix.split(' '))).await, "42");

    terminal.prints(&["session", "create", "b", "--with", "browser=false", "--shell"]).await;
    let released = terminal.json(1, &["session", "release", "a", "absent", "b"]).await;
    assert_eq!(Vec::from_iter(released["results"].as_array().unwrap().iter().map(|it| &it["ok"])), [true, false, true]);
    assert!(follower.exited().await.success());
    assert_eq!(follower.stdout().len(), 2);
}

#[tokio::test]
async fn a_job_is_waited_for_and_a_keyed_command_runs_once() {
    let terminal = Terminal::open(&["--workers", "1"]).await;
    terminal.write("good.json", r#"{"id": "good", "actions": [{"action": "evaluate", "expression": "6 * 7"}]}"#);
    terminal.write("bad.json", r#"[{"action": "evaluate", "expression": "absent"}]"#);
    assert_eq!(terminal.prints(&["job", "submit", "good.json", "--wait"]).await, "42");
    assert!(terminal.prints(&["job", "get", "good"]).await.contains("\nACTION    OK"));
    let bad = terminal.prints(&["job", "submit", "bad.json"]).await;
    assert!(terminal.exits(1, &["job", "wait", &bad]).await.1.contains("evaluation_failed"));
    assert_eq!(terminal.json(1, &["job", "wait", &bad]).await["status"], "FAILED");

    for (key, count) in [("one", "1"), ("one", "1"), ("two", "2")] {
        let counted = ["run", "--idempotency-key", key, "evaluate", "window.n = (window.n ?? 0) + 1"];
        assert_eq!(terminal.prints(&counted).await, count);
    }
}

#[tokio::test]
async fn variables_a_file_and_standard_input_reach_every_command() {
    let terminal = Terminal::open(&["--workers", "1"]).await;
    terminal.write("c.toml", "session = 'mine'\ntimeout-ms = 90000\nallowed-domains = []\n");
    assert_eq!(terminal.prints(&["exec", "--config", "c.toml", "echo", "only", "this"]).await, "only this");
    assert_eq!(terminal.json(0, &["session", "get", "--config", "c.toml"]).await["name"], "mine");
    let updated = terminal.json(0, &["session", "--config", "c.toml", "update"]).await.to_string();
    assert!(updated.contains(r#""allowedDomains":[]"#), "{updated}");

    let line = r#"export DROVER_SESSION=mine WHO=ada
        echo piped | drover files put - in/p.txt && drover files put c.toml in/ &&
        drover exec --cwd in -e WHO -e N=1 'echo $WHO $N $(cat p.txt) *' &&
        DROVER_ALLOWED_DOMAINS=a.test drover session update --json &&
        echo '{"action": "evaluate", "expression": "6 * 7"}' | drover run"#;
    let (status, process) = terminal.shell(line).finish().await;
    let lines = process.stdout();
    assert!(status.success() && lines[3].contains(r#""allowedDomains":["a.test"]"#), "{}", process.logs());
    assert_eq!([&lines[..3], &lines[4..]].concat(), ["in/p.txt", "in/c.toml", "ada 1 piped c.toml p.txt", "42"]);
}

#[tokio::test]
async fn bash_completes_commands_and_flags() {
    let complete = r#"source <("$0" completions bash)
        COMP_WORDS=(drover session rot) COMP_CWORD=2; _drover drover rot session; echo $COMPREPLY
        COMP_WORDS=(drover worker --capa) COMP_CWORD=2; _drover drover --capa worker; echo $COMPREPLY"#;
    let bash = Program::new("bash", "bash").args(["-c", complete]).args([drover_testkit::drover_binary()]);
    assert_eq!(bash.finish().await.1.stdout(), ["rotate-urls", "--capacity"]);
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let (status, process) = Program::drover(&["completions", shell]).finish().await;
        assert!(status.success() && process.logs().contains("rotate-urls"), "{shell}");
    }
}
