//! A launcher in a folder of its own, and the least that speaks CDP.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use drover_browser::jail::{Chrome, Home, Isolation, Launcher, LauncherOptions, Process};
use drover_schemas::action::Step;
use drover_schemas::{LaunchSettings, Limits};
use drover_store::address::AddressCheck;
use drover_testkit::{PATIENCE, eventually, within};
use drover_worker::pool::{Instance, Pool, PoolOptions};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

pub struct Rig {
    pub launcher: Launcher,
    pub scratch: TempDir,
}

pub fn options(scratch: &Path) -> LauncherOptions {
    LauncherOptions {
        isolation: Isolation::Jail,
        chrome: None,
        scratch: scratch.into(),
        init: env!("CARGO_BIN_EXE_drover").into(),
        limits: Limits::default(),
    }
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(change: impl FnOnce(&mut LauncherOptions)) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut options = options(scratch.path());
        change(&mut options);
        Self { launcher: Launcher::new(options).await.unwrap(), scratch }
    }

    /// With a shell script in Chrome's place.
    pub async fn with_script(script: &str, change: impl FnOnce(&mut LauncherOptions)) -> Self {
        Self::with(|options| {
            options.chrome = Some(write_script(&options.scratch, script));
            change(options);
        })
        .await
    }

    /// A pool that keeps `warm` browsers.
    pub fn pool(&self, warm: usize, addresses: AddressCheck) -> Pool {
        Pool::new(self.launcher.clone(), addresses, PoolOptions { warm, most_warm: warm, launch_timeout: PATIENCE })
    }

    pub async fn tab(&self, settings: &LaunchSettings) -> Tab {
        self.tab_in(self.launcher.home().unwrap(), settings).await
    }

    pub async fn tab_in(&self, home: Home, settings: &LaunchSettings) -> Tab {
        let Chrome { commands, messages, process, .. } = self.launcher.start_chrome(&home, settings).await.unwrap();
        let mut tab = Tab { commands, messages: BufReader::new(messages), session: None, sent: 0, process, home };
        let target = tab.call("Target.createTarget", json!({"url": "about:blank"})).await;
        let attached =
            tab.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true})).await;
        tab.session = Some(attached["sessionId"].clone());
        tab
    }

    /// The folders of the sessions of every worker in the scratch folder.
    pub fn homes(&self) -> Vec<PathBuf> {
        entries(self.scratch.path()).iter().flat_map(|worker| entries(worker)).collect()
    }
}

/// Writes, or rewrites in place, a script that stands in for the headless shell.
pub fn write_script(folder: &Path, script: &str) -> PathBuf {
    let path = folder.join("headless-script");
    std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// Runs one action, and gives its result as a client would see it.
pub async fn act(instance: &Instance, action: Value) -> Value {
    let mut step: Step = serde_json::from_value(action).unwrap();
    step.timeout_ms = PATIENCE.as_millis().try_into().ok();
    serde_json::to_value(instance.browser.run(&step, None, &CancellationToken::new()).await).unwrap()
}

pub async fn until(what: &str, holds: impl Fn() -> bool) {
    eventually(what, || std::future::ready(holds().then_some(()))).await;
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// The states (`R`, `S`, `T`…) of the live processes that have `marker` in their mounts or arguments.
pub fn processes_using(marker: &Path) -> Vec<char> {
    let marker = marker.to_str().unwrap();
    let read =
        |process: &Path, file| String::from_utf8_lossy_owned(std::fs::read(process.join(file)).unwrap_or_default());
    let mut processes = entries(Path::new("/proc"));
    processes.retain(|process| ["cmdline", "mountinfo"].into_iter().any(|file| read(process, file).contains(marker)));
    processes.iter().filter_map(|process| read(process, "stat").rsplit_once(") ")?.1.chars().next()).collect()
}

pub struct Tab {
    commands: pipe::Sender,
    messages: BufReader<pipe::Receiver>,
    session: Option<Value>,
    sent: u64,
    pub process: Process,
    pub home: Home,
}

impl Tab {
    pub async fn send(&mut self, method: &str, params: Value) {
        self.sent += 1;
        let mut message = json!({"id": self.sent, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.commands.write_all(format!("{message}\0").as_bytes()).await.unwrap();
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).await;
        loop {
            let mut bytes = Vec::new();
            within(method, self.messages.read_until(0, &mut bytes)).await.unwrap();
            assert_eq!(bytes.pop(), Some(0), "{}", self.process.exited().await.explained());
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            if reply["id"] == self.sent {
                assert_eq!(reply["error"], Value::Null);
                return reply["result"].take();
            }
        }
    }

    pub async fn evaluate(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        self.call("Runtime.evaluate", params).await["result"]["value"].take()
    }

    /// Opens a URL, and gives Chrome's error if it fails.
    pub async fn open(&mut self, url: &str) -> Option<String> {
        self.call("Page.navigate", json!({"url": url})).await["errorText"].as_str().map(Into::into)
    }
}
