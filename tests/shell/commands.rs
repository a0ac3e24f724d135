//! What a command gets, gives and leaves.

use drover_testkit::{Fleet, procfs};
use serde_json::json;

use crate::shell;

#[tokio::test]
async fn a_command_gives_its_output_and_its_exit_code_however_it_ends() {
    let fleet = Fleet::start(&["--max-output-bytes", "1000"]).await;
    let session = shell(&fleet, json!({})).await.over_nats();
    let long = format!("wc -c <<'END'\n{}\nEND", "x".repeat(300_000));
    for (command, stdout, stderr, code) in [
        ("echo out; echo err >&2; exit 3", "out\n", "err\n", 3),
        ("", "", "", 0),
        ("cat; printf '\\xff東'; echo $# $0", "\u{fffd}東0 bash\n", "", 0),
        ("\nnone", "", "bash: line 2: none: command not found\n", 127),
        ("set -euo pipefail; false | true; echo on", "", "", 1),
        ("set -x; true", "", "++ true\n", 0),
        ("trap 'echo bye' EXIT; (exit 4)", "bye\n", "", 4),
        ("exec echo replaced", "replaced\n", "", 0),
        ("kill -9 $$", "", "", 137),
        ("whoami; echo ~", "drover\n/workspace\n", "", 0),
        (&long, "300001\n", "", 0),
    ] {
        let result = session.exec(command).await;
        let got = json!([result["stdout"], result["stderr"], result["exitCode"], result["truncated"]]);
        assert_eq!(got, json!([stdout, stderr, code, false]), "{command:.80}");
    }
    assert_eq!(session.exec("echo 'open").await["exitCode"], 2);
    let flood = session.exec("yes | head -c 5000000; touch finished").await;
    assert_eq!((flood["stdout"].as_str().unwrap().len(), &flood["truncated"]), (1000, &json!(true)));
    session.sh("test -e finished").await;

    session.command("actions", json!({"action": "tabs"})).await.error("browser_disabled");
    let programs = procfs::descendants(fleet.process.pid()).into_iter().map(procfs::command_line);
    assert_eq!(programs.filter(|line| line.contains("--remote-debugging-pipe")).count(), 0);
}

#[tokio::test]
async fn the_folder_and_exported_variables_are_kept_but_not_those_of_one_command() {
    let fleet = Fleet::start(&[]).await;
    let session = shell(&fleet, json!({"env": {"GIVEN": "a $b\n'c'", "COUNT": 3, "DROPPED": true}})).await;
    assert_eq!(session.get().await["env"], json!(["COUNT", "DROPPED", "GIVEN"]));
    assert!(!session.get().await.to_string().contains("$b"));
    session.exec("mkdir $'d\\xff'; cd d*; export RAW=$'\\xfe=\\n'; unset DROPPED; plain=1; exit 1").await;
    session.sh("trap true EXIT; set -a; COUNT=4").await;

    let once = json!({"command": "echo $PWD $COUNT $NEW; cd /; export MORE=1", "cwd": "/tmp", "env": {"COUNT": 9, "NEW": "n"}});
    assert_eq!(session.command("exec", once).await.ok()["stdout"], "/tmp 9 n\n");
    let fresh = json!({"command": "echo $PWD $COUNT; export COUNT=0", "shell": false});
    assert_eq!(session.command("exec", fresh).await.ok()["stdout"], "/workspace 3\n");

    let show =
        r#"printf '%q ' "$PWD" "$RAW" "$GIVEN" "$COUNT$MORE$NEW$DROPPED$plain$SHLVL"; env | grep -c drover_; true"#;
    let expected = r"$'/workspace/d\377' $'\376=\n' $'a $b\n\'c\'' 411 0";
    assert_eq!(session.sh(show).await, expected);
    session.sh("sleep 1000 & until [ $(</proc/$!/comm) = sleep ]; do :; done").await;
    assert_eq!(session.ok("move").await["shell"]["stoppedProcesses"][0]["command"], "sleep");
    assert_eq!(session.sh(show).await, expected);
    session.ok("pause").await;
    assert_eq!(fleet.session(session.ok("fork").await["id"].as_str().unwrap()).sh(show).await, expected);

    let large = session.exec("export LARGE=$(printf %0200000d 0)").await;
    assert!(large["stderr"].as_str().unwrap().contains("are not kept"), "{large}");
    session.sh("rmdir \"$PWD\"").await;
    assert!(session.command("exec", json!({"command": "touch x"})).await.error("invalid_path").contains("is gone"));
    assert_eq!(session.sh("echo $PWD $COUNT $LARGE; ls").await, "/workspace 4");
}

#[tokio::test]
async fn a_timeout_kills_the_commands_processes_and_spares_earlier_ones() {
    let fleet = Fleet::start(&[]).await;
    let session = shell(&fleet, json!({})).await;
    session.sh("mkfifo /tmp/ask; while read </tmp/ask; do echo noise; echo >answer; done &").await;
    let slow = json!({"command": "echo begun; sleep 1000 & timeout 1000 sleep 1000", "timeoutMs": 1500});
    let result = session.command("exec", slow).await.ok();
    assert_eq!(json!([result["stdout"], result["exitCode"], result["timedOut"]]), json!(["begun\n", null, true]));
    assert_eq!(session.sh("while grep -qsx sleep /proc/*/comm; do :; done; echo >/tmp/ask").await, "");
    session.wait_for_file("answer", 100_000).await.ok();
}

#[tokio::test]
async fn setup_runs_once_before_the_first_command_and_says_why_it_failed() {
    let fleet = Fleet::start(&[]).await;
    let fields = json!({"name": "kept", "env": {"A": "a"}, "setup": ["echo $A >>log", "export B=b"]});
    let session = shell(&fleet, fields.clone()).await;
    assert_eq!(session.sh("cat log; echo $B").await, "a\nb");
    session.ok("move").await;
    assert_eq!(shell(&fleet, fields).await.sh("cat log; echo $B").await, "a\nb");
    assert_eq!(session.get().await["setupStatus"], "done");

    let failing = shell(&fleet, json!({"setup": ["true", "echo why >&2; exit 2", "touch late"]})).await;
    assert_eq!(failing.sh("ls").await, "");
    let shown = failing.get().await;
    assert_eq!([&shown["setupStatus"], &shown["setupError"]], ["failed", "command 2 exited with 2: why"]);

    for (fields, words) in [
        (json!({"name": "kept", "shell": false}), "shell"),
        (json!({"name": "kept", "shell": true, "env": {"A": "b"}}), "env"),
        (json!({"env": {"A": "a"}}), "needs `shell: true`"),
        (json!({"shell": true, "env": {"A=B": "a"}}), "`A=B` is no name"),
        (json!({"shell": true, "env": {"A": "\0"}}), "zero byte"),
        (json!({"shell": true, "setup": "ls"}), "setup"),
    ] {
        let message = fleet.post("/v1/sessions", fields).await.error("invalid_request");
        assert!(message.contains(words), "{message}");
    }
    for (fields, code) in [
        (json!({}), "invalid_request"),
        (json!({"command": "a\0"}), "invalid_request"),
        (json!({"command": "true", "timeoutMs": 0}), "invalid_request"),
        (json!({"command": "true", "cwd": "none"}), "invalid_path"),
        (json!({"command": "true", "stream": true}), "not_supported"),
    ] {
        session.over_nats().command("exec", fields).await.error(code);
    }
}
