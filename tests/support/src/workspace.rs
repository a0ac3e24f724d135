//! Shorthands for a session's files and its shell, over HTTP.

use reqwest::{Body, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::{Reply, Session};

impl Session {
    /// A request about one path, to add to.
    pub fn file(&self, method: Method, path: &str) -> RequestBuilder {
        self.request(method, "files").query(&[("path", path)])
    }

    /// A request to a route below the session's own.
    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.request(method, &format!("/v1/sessions/{}/{route}", self.id))
    }

    pub async fn write(&self, path: &str, content: impl Into<Body>) -> Reply {
        Reply::of(self.file(Method::PUT, path).body(content)).await
    }

    pub async fn read(&self, path: &str) -> Reply {
        Reply::of(self.file(Method::GET, path)).await
    }

    /// The text of a file, which must exist.
    pub async fn text(&self, path: &str) -> String {
        let reply = self.read(path).await;
        let text = String::from_utf8_lossy(&reply.bytes).into_owned();
        assert_eq!(reply.status, Some(200), "{path}: {text}");
        text
    }

    pub async fn list(&self, path: &str) -> Reply {
        Reply::of(self.file(Method::GET, path).query(&[("list", 1)])).await
    }

    /// The names in a folder, which must exist.
    pub async fn names(&self, path: &str) -> Value {
        let listed = self.list(path).await.ok();
        listed["entries"].as_array().expect("entries").iter().map(|entry| entry["name"].clone()).collect()
    }

    pub async fn wait_for_file(&self, pattern: &str, timeout_ms: u64) -> Reply {
        let query = [("pattern", pattern), ("timeoutMs", &timeout_ms.to_string())];
        Reply::of(self.request(Method::GET, "files/wait").query(&query)).await
    }

    /// Runs a command, whatever its exit code, and gives the reply.
    pub async fn exec(&self, command: &str) -> Value {
        self.command("exec", json!({"command": command})).await.ok()
    }

    /// Runs a command, which must exit with 0, and gives its trimmed output.
    pub async fn sh(&self, command: &str) -> String {
        let result = self.exec(command).await;
        assert_eq!(result["exitCode"], 0, "{command}: {result:#}");
        result["stdout"].as_str().expect("stdout").trim().into()
    }
}
