//! `drover context`, and its imports from files and from a user's own Chrome.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::Path};

use drover_testkit::{Cluster, Plan, Process, Program, Site, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::shop::{self, held, items, user};

struct Terminal {
    cluster: Cluster,
    folder: TempDir,
}

impl Terminal {
    async fn open(workers: usize) -> Self {
        Self { cluster: Plan { workers, ..Plan::default() }.start().await, folder: TempDir::new().unwrap() }
    }

    /// Runs `drover` with these words, asserts its exit code, and gives all that it printed.
    async fn exits(&self, code: i32, words: &str) -> String {
        let program = Program::drover(&words.split(' ').collect::<Vec<_>>())
            .env("DROVER_URL", &self.cluster.http_url)
            .env("DROVER_API_KEY", Cluster::API_KEY)
            .env("XDG_CONFIG_HOME", self.folder.path());
        let (status, process) = program.dir(self.folder.path()).finish().await;
        assert_eq!(status.code(), Some(code), "{words}: {}", process.logs());
        process.logs()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }
}

#[tokio::test]
async fn a_state_file_is_imported_however_it_was_saved_and_a_damaged_one_changes_nothing() {
    let (terminal, site) = (Terminal::open(0).await, shop::site().await);
    let mut state = shop::state(&site, "ada");
    let foreign = json!({"name": "other", "value": "1", "domain": ".b.test", "size": 6, "session": true});
    state["cookies"].as_array_mut().unwrap().push(foreign);
    state["origins"][0]["sessionStorage"] = json!([{"name": "draft", "value": "x"}]);
    terminal.write("state.json", format!("\u{feff}{state:#}\n").replace('\n', "\r\n"));
    let printed = terminal.exits(0, "context import state.json --name shop --domains 127.0.0.1").await;
    assert!(printed.contains(&format!("not imported: sessionStorage {}", site.origin())), "{printed}");

    terminal.write("cut.json", &state.to_string()[..60]);
    for (code, words, cause) in [
        (2, "cut.json --replace", "cut.json: it is not valid JSON"),
        (2, "absent.json --replace", "absent.json"),
        (2, "state.json --replace --domains https://b.test", "--domains"),
        (1, "state.json --replace --domains c.test", "no cookie or storage of c.test"),
        (1, "--replace --profile Nobody", "no Chrome profile"),
        (1, "state.json", "add --replace"),
    ] {
        let printed = terminal.exits(code, &format!("context import --name shop {words}")).await;
        assert!(printed.contains(cause), "{printed}");
    }
    terminal.exits(0, "context rename shop store").await;
    terminal.exits(0, "context export store out.json").await;
    let out = terminal.folder.path().join("out.json");
    assert_eq!(serde_json::from_slice::<Value>(&fs::read(&out).unwrap()).unwrap(), shop::state(&site, "ada"));
    assert_eq!(fs::metadata(out).unwrap().permissions().mode() & 0o777, 0o600);

    terminal.exits(0, "context import state.json --name store --replace --domains b.test").await;
    assert_eq!(held(&terminal.cluster, "store").await, items(&[("other", "1")]));
    assert!(terminal.exits(0, "context show store").await.contains("b.test"));
    terminal.exits(0, "context delete store").await;
    assert_eq!(terminal.exits(0, "context list --limit 5").await.trim().lines().count(), 1);
}

/// A user's own Chrome, which reaches nothing but the site.
async fn chrome(data: &Path, url: &str) -> (Process, String) {
    let flags = ["--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--remote-debugging-port=0"];
    let program = Program::new("chromium", "chromium")
        .args(flags)
        .args([
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--password-store=basic",
        ])
        .args([format!("--user-data-dir={}", data.display()), url.to_owned()]);
    let process = program.ready_on("DevTools listening").start().await;
    let port = async || Some(fs::read_to_string(data.join("DevToolsActivePort")).ok()?.split_once('\n')?.0.to_owned());
    (process, eventually("Chrome's port", port).await)
}

fn files(folder: &Path) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let inside = |path: std::path::PathBuf| match path.is_dir() {
        true => files(&path),
        false => BTreeMap::from([(path.clone(), fs::read(path).unwrap_or_default())]),
    };
    paths.flat_map(inside).collect()
}

#[tokio::test]
async fn a_login_is_imported_from_a_running_chrome_and_from_its_profile() {
    let page = r"<script>
        document.cookie = 'user=ada';
        document.cookie = 'lasting=1; max-age=9999';
        Object.assign(localStorage, {latin: 'café', wide: '東京', half: '\ud800', gone: 1});
        delete localStorage.gone;
        indexedDB.open('auth').onsuccess = () => fetch('/done');
    </script>";
    let (terminal, site) = (Terminal::open(1).await, Site::pages(&[("/", "Shop"), ("/in", page), ("/done", "")]).await);
    let data = terminal.folder.path().join("chromium");
    let (browser, port) = chrome(&data, &site.url("/in")).await;
    site.wait_for("/done").await;
    let requests = site.requests().len();
    let running = terminal.exits(0, &format!("context import --name running --cdp {port}")).await;
    assert_eq!(site.requests().len(), requests);

    let socket = fs::read_to_string(data.join("DevToolsActivePort")).unwrap().replace('\n', "");
    let mut socket = tokio_tungstenite::connect_async(format!("ws://127.0.0.1:{socket}")).await.unwrap().0;
    futures::SinkExt::send(&mut socket, r#"{"id": 1, "method": "Browser.close"}"#.into()).await.unwrap();
    browser.exited().await;
    let before = files(&data.join("Default"));
    let closed = terminal.exits(0, "context import --name closed --profile default").await;
    assert!(files(&data.join("Default")) == before);
    assert!(terminal.exits(1, "context import --profile Defualt").await.contains("`Default`"));
    terminal.exits(0, "context export closed out.json").await;
    terminal.exits(0, "context import out.json --name again").await;

    for printed in [running, closed] {
        assert!(printed.contains(&format!("not imported: file {}", site.origin())), "{printed}");
    }
    for name in ["running", "closed", "again"] {
        terminal.exits(0, &format!("session create {name} --context {name}")).await;
        let session = terminal.cluster.session(name);
        assert_eq!(user(&session, &site).await.as_deref(), Some("ada"), "{name}");
        let read = "[localStorage.length, localStorage.latin, localStorage.wide, escape(localStorage.half)]";
        assert_eq!(session.evaluate(read).await, json!([3, "café", "東京", "%uD800"]), "{name}");
        session.ok("release").await;
    }
    let check = format!("--restore again --restore-check-url {} --restore-check-text Shop", site.url("/missing"));
    assert!(terminal.exits(1, &format!("session create {check}")).await.contains("login_expired"));
}
