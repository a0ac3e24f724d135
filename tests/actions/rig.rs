//! One session and its site.

use std::path::PathBuf;

use drover_testkit::{Fleet, PATIENCE, Session, Site};
use serde_json::{Value, json};

use crate::site::{self, Pages};

pub struct Rig {
    pub site: Site,
    pub session: Session,
    pub fleet: Fleet,
    pages: Pages,
}

impl Rig {
    pub async fn with(settings: Value) -> Self {
        Self::on(Fleet::start(&["--workers", "1"]).await, settings).await
    }

    pub async fn on(fleet: Fleet, mut settings: Value) -> Self {
        settings["actionTimeoutMs"] = (PATIENCE.as_millis() as u64 / 8).into();
        settings["timeout"] = 3600.into();
        let (session, pages) = (fleet.create(settings).await, Pages::default());
        Self { site: site::serve(pages.clone()).await, session, fleet, pages }
    }

    pub async fn set(&self, settings: Value) {
        self.fleet.patch(&format!("/v1/sessions/{}", self.session.id), settings).await.ok();
    }

    /// The action's result, good or bad.
    pub async fn attempt(&self, action: Value) -> Value {
        let result = self.session.command("actions", json!({"actions": [action]})).await.ok()["results"][0].take();
        eprintln!("{:.150} -> {:.300}", action.to_string(), result.to_string());
        result
    }

    /// The session's workspace, on the worker's disk.
    pub fn workspace(&self) -> PathBuf {
        let inside = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        let mut homes = inside(self.fleet.dir()).flat_map(inside).flat_map(inside);
        homes.find_map(|home| Some(home.join("workspace")).filter(|it| it.is_dir())).expect("a running session")
    }

    pub fn read_file(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.workspace().join(path)).ok()
    }

    pub async fn start() -> Self {
        Self::with(json!({})).await
    }

    /// Leaves one blank tab.
    pub async fn reset(&self) {
        let tabs = self.value(json!({"action": "newTab"})).await;
        for _ in 0..tabs["current"].as_u64().unwrap() {
            self.ok(json!({"action": "closeTab", "index": 0})).await;
        }
    }

    /// Puts a page on the site. In it, `CROSS` stands for the same server as another site.
    pub fn put(&self, path: &str, html: &str) {
        self.pages.lock().insert(path.into(), html.replace("CROSS", &self.site.cross_url("")));
    }

    /// Opens a page, whose scripts may push to `log`.
    pub async fn show(&self, html: &str) {
        self.put("/", &format!("<script>var log = []</script>{html}"));
        self.goto("/").await;
    }

    pub async fn goto(&self, path: &str) -> Value {
        self.value(json!({"action": "goto", "url": self.site.url(path)})).await
    }

    /// The result of an action that must succeed.
    pub async fn ok(&self, action: Value) -> Value {
        let result = self.attempt(action.clone()).await;
        assert!(result["ok"] == true, "{action} gave {result:#}");
        result
    }

    pub async fn value(&self, action: Value) -> Value {
        self.ok(action).await["value"].take()
    }

    /// The error of an action that must fail with `code` without being given a timeout.
    pub async fn refused(&self, action: Value, code: &str) -> String {
        let result = self.attempt(action.clone()).await;
        assert!(result["ok"] == false && result["code"] == code, "{action} gave {result:#}, and not {code}");
        result["error"].as_str().unwrap().into()
    }

    /// The error of an action that must keep trying, and end with `code`. On a busy machine it gets longer to find out.
    pub async fn gives_up(&self, mut action: Value, code: &str) -> String {
        for ms in [250, 1000, 4000, 16_000] {
            action["timeoutMs"] = ms.into();
            let result = self.attempt(action.clone()).await;
            assert!(result["ok"] == false, "{action} gave {result:#}, and not {code}");
            if result["code"] == code && !result["error"].as_str().unwrap().contains("did not answer") {
                return result["error"].as_str().unwrap().into();
            }
            assert!(result["code"] == "timeout", "{action} gave {result:#}, and not {code}");
        }
        panic!("{action} only timed out");
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.value(json!({"action": "evaluate", "expression": expression})).await
    }

    /// Empties the page's `log`.
    pub async fn log(&self) -> Value {
        self.evaluate("log.splice(0)").await
    }

    /// Gives the click's effects.
    pub async fn click(&self, selector: &str) -> Value {
        self.ok(click(selector)).await["effects"].take()
    }

    pub async fn fill(&self, selector: &str, value: &str) {
        self.ok(fill(selector, value)).await;
    }

    pub async fn content(&self, format: &str) -> String {
        self.value(json!({"action": "content", "format": format})).await["content"].as_str().unwrap().into()
    }

    pub async fn elements(&self) -> String {
        self.value(json!({"action": "elements"})).await["elements"].as_str().unwrap().into()
    }

    /// The ref of the first listed element whose line has `text`.
    pub async fn ref_of(&self, text: &str) -> String {
        let elements = self.elements().await;
        let line = elements.lines().find(|line| line.contains(text));
        line.unwrap_or_else(|| panic!("no {text} in\n{elements}")).split(' ').next().unwrap().into()
    }
}

pub fn click(selector: &str) -> Value {
    json!({"action": "click", "selector": selector})
}

pub fn fill(selector: &str, value: &str) -> Value {
    json!({"action": "fill", "selector": selector, "value": value})
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in {:?}", text.as_ref());
}
