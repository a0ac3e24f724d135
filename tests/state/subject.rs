//! A session to act on and to carry elsewhere: one of a real fleet, or a browser and its recorder in this process.

use drover_browser::jail::{Isolation, Launcher, LauncherOptions};
use drover_browser::state::Parts;
use drover_schemas::action::Step;
use drover_schemas::{Engine, Error, Limits, Settings};
use drover_store::address::AddressCheck;
use drover_testkit::{Client, PATIENCE, Session, Site, drover_binary};
use drover_worker::pool::{Instance, Pool, PoolOptions};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub trait Subject {
    /// Runs one batch, and gives its results.
    async fn batch(&mut self, actions: Value) -> Vec<Value>;

    /// Runs actions that must all succeed, and gives the last one's value.
    async fn run(&mut self, actions: Value) -> Value {
        let mut results = self.batch(actions).await;
        assert!(results.iter().all(|result| result["ok"] == true), "an action failed: {:#}", json!(results));
        results.pop().unwrap()["value"].take()
    }

    async fn evaluate(&mut self, expression: &str) -> Value {
        self.run(json!([evaluate(expression)])).await
    }

    /// Waits until `expression` is true in the current tab.
    async fn until(&mut self, expression: &str) {
        self.run(json!([{"action": "wait", "expression": expression}])).await;
    }

    async fn tabs(&mut self) -> Value {
        self.run(json!([{"action": "tabs"}])).await
    }
}

pub fn goto(url: impl AsRef<str>) -> Value {
    json!({"action": "goto", "url": url.as_ref()})
}

pub fn new_tab(url: impl AsRef<str>) -> Value {
    json!({"action": "newTab", "url": url.as_ref()})
}

pub fn switch_tab(index: usize) -> Value {
    json!({"action": "switchTab", "index": index})
}

pub fn evaluate(expression: impl AsRef<str>) -> Value {
    json!({"action": "evaluate", "expression": expression.as_ref()})
}

pub fn fill(selector: &str, value: &str) -> Value {
    json!({"action": "fill", "selector": selector, "value": value})
}

pub fn click(selector: &str) -> Value {
    json!({"action": "click", "selector": selector})
}

/// What reached the site since it was last asked, as sorted `METHOD /path`.
pub fn traffic(site: &Site) -> Vec<String> {
    let mut requests: Vec<_> =
        site.take_requests().iter().map(|sent| format!("{} {}", sent.method, sent.path)).collect();
    requests.sort();
    requests
}

pub fn kinds(skipped: &[Value]) -> Vec<&str> {
    let mut kinds: Vec<&str> = skipped.iter().map(|skip| skip["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    kinds
}

/// A browser that is captured after every batch, as a worker's is.
pub struct Local {
    pub parts: Parts,
    pub instance: Instance,
    settings: Settings,
    pool: Pool,
    _scratch: TempDir,
}

impl Local {
    pub async fn start() -> Self {
        Self::on(Engine::HeadlessShell).await
    }

    pub async fn on(engine: Engine) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let launcher = Launcher::new(LauncherOptions {
            isolation: Isolation::Jail,
            chrome: None,
            scratch: scratch.path().into(),
            init: drover_binary(),
            limits: Limits::default(),
        });
        let pool = Pool::new(
            launcher.await.unwrap(),
            AddressCheck::new(true),
            PoolOptions { warm: 0, most_warm: 0, launch_timeout: PATIENCE },
        );
        let settings = serde_json::from_value(confined(engine)).unwrap();
        let (instance, _) = launch(&pool, &settings, Parts::new()).await.unwrap();
        Self { parts: Parts::new(), instance, settings, pool, _scratch: scratch }
    }

    /// Puts `parts` into a new browser, which takes the place of this one. Gives what was skipped.
    pub async fn restore(&mut self, parts: Parts) -> Result<Vec<Value>, Error> {
        self.instance.process.kill();
        let (instance, skipped) = launch(&self.pool, &self.settings, parts).await?;
        self.instance = instance;
        self.capture().await;
        Ok(skipped)
    }

    /// Kills the browser, and goes on from the last batch's capture.
    pub async fn recover(&mut self) -> Vec<Value> {
        self.restore(self.parts.clone()).await.unwrap()
    }

    /// The same, where nothing may be lost.
    pub async fn recover_whole(&mut self) {
        assert_eq!(self.recover().await, [Value::Null; 0]);
    }

    /// Runs actions with no capture after them.
    pub async fn act(&self, actions: Value) -> Vec<Value> {
        let mut results = Vec::new();
        for step in serde_json::from_value::<Vec<Step>>(actions).unwrap() {
            let result = self.instance.browser.run(&step, None, &CancellationToken::new()).await;
            results.push(json!(result));
            if !result.ok {
                break;
            }
        }
        results
    }

    pub async fn capture(&mut self) {
        self.parts = self.instance.recorder.get_mut().capture().await.unwrap();
    }

    pub fn stores(&self, text: &str) -> bool {
        self.parts.iter().any(|(name, bytes)| name.contains(text) || String::from_utf8_lossy(bytes).contains(text))
    }
}

/// Full Chromium asks for Google's hosts by itself.
pub fn confined(engine: Engine) -> Value {
    let hosts: Vec<String> = (1..=9).map(|last| format!("127.0.0.{last}")).chain(["localhost".into()]).collect();
    let allowed = (engine == Engine::Chrome).then_some(hosts);
    json!({"engine": engine, "allowedDomains": allowed, "actionTimeoutMs": PATIENCE.as_secs() * 500})
}

async fn launch(pool: &Pool, settings: &Settings, parts: Parts) -> Result<(Instance, Vec<Value>), Error> {
    let mut instance = pool.take(&settings.launch()).await?;
    instance.egress.set_rules(settings);
    instance.egress.open_until(std::time::Instant::now() + PATIENCE * 5);
    instance.browser.apply(settings).await?;
    let skipped = instance.recorder.get_mut().restore(parts).await?;
    Ok((instance, skipped.iter().map(|skip| json!(skip)).collect()))
}

impl Subject for Local {
    async fn batch(&mut self, actions: Value) -> Vec<Value> {
        let results = self.act(actions).await;
        self.capture().await;
        results
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Way {
    Move,
    Pause,
    Fork,
}

pub struct Remote {
    client: Client,
    pub session: Session,
}

impl Remote {
    pub async fn create(client: &Client, engine: Engine) -> Self {
        let mut fields = confined(engine);
        fields["timeout"] = json!(3600);
        Self { client: client.clone(), session: client.create(fields).await }
    }

    /// Gives what was skipped.
    pub async fn carry(&mut self, way: Way) -> Vec<Value> {
        match way {
            Way::Move => drop(self.session.ok("move").await),
            Way::Pause => {
                self.session.ok("pause").await;
                self.session.ok("resume").await;
            }
            Way::Fork => {
                let fork = self.session.ok("fork").await;
                self.session.ok("release").await;
                self.session = self.client.session(fork["id"].as_str().unwrap());
                self.tabs().await;
            }
        }
        self.session.get().await["lastRestore"]["skipped"].as_array().unwrap().clone()
    }
}

impl Subject for Remote {
    async fn batch(&mut self, actions: Value) -> Vec<Value> {
        let reply = self.session.command("actions", json!({"actions": actions})).await.ok();
        reply["results"].as_array().unwrap().clone()
    }
}
