//! What reaches a real terminal, which `script` provides.

use std::fs;

use drover_testkit::Site;

use crate::Terminal;

impl Terminal {
    /// All that a line of commands draws.
    async fn draws(&self, line: &str) -> String {
        self.write("line.sh", format!("stty cols 120 rows 40; {line}"));
        let (status, process) = self.shell("TERM=xterm script -qec 'bash line.sh' /dev/null").finish().await;
        assert!(status.success(), "{}", process.logs());
        process.logs()
    }
}

#[tokio::test]
async fn only_a_terminal_gets_a_progress_bar_and_no_page_can_command_it() {
    let terminal = Terminal::open(&["--workers", "1"]).await;
    let page = r#"<body><script>
        evil = "EVIL\x1b]0;title\x07\x1b[2J\x9b2J\x7f";
        document.title = evil;
        document.body.appendChild(document.createElement("button")).textContent = evil;
        console.log(evil);
    </script>"#;
    let site = Site::pages(&[("/", page)]).await;
    terminal
        .prints(&["session", "create", "default", "--shell", "--with", r#"userMetadata={"\u009b": "\u001b"}"#])
        .await;

    let content = vec![7; 2 << 20];
    terminal.write("big.bin", &content);
    assert_eq!(terminal.exits(0, &["files", "put", "big.bin"]).await.1, "big.bin");
    assert_eq!(terminal.exits(0, &["files", "get", "big.bin", "piped.bin"]).await.1, "piped.bin");
    for transfer in ["put big.bin", "get big.bin drawn.bin"] {
        let drawn = terminal.draws(&format!("drover files {transfer}")).await;
        assert!(drawn.contains("/2.00 MiB"), "{drawn:?}");
    }
    assert_eq!(fs::read(terminal.folder.path().join("drawn.bin")).unwrap(), content);

    let commands = [
        &format!("run goto {} content format=text elements tabs evaluate evil", site.url("/")),
        "run evaluate 'throw new Error(evil)'",
        "run --json evaluate evil",
        r#"run --set 'userAgent="EVIL\u009b"' tabs"#,
        r"exec 'printf EVIL\\033c | tee f; touch $(cat f)'",
        "files get f -",
        "files list",
        "session events",
        "session get",
    ];
    let drawn = terminal.draws(&commands.map(|command| format!("drover {command}; echo ===")).join("\n")).await;
    assert!(!drawn.contains(|c: char| c.is_control() && !matches!(c, '\r' | '\n')), "{drawn:?}");
    for (command, drawn) in commands.iter().zip(drawn.split("===")) {
        assert!(
            drawn.contains("EVIL") || drawn.contains("userMetadata") || drawn.contains("userAgent"),
            "{command}: {drawn}"
        );
    }
    assert_eq!(terminal.prints(&["files", "get", "f", "-"]).await, "EVIL\u{1b}c");
}
