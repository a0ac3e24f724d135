//! Shorthands for one session's commands.

use serde_json::{Value, json};

use crate::{Client, Reply};

/// Speaks HTTP, unless made with [`Session::over_nats`].
#[derive(Clone)]
pub struct Session {
    pub id: String,
    pub(crate) client: Client,
    over_nats: bool,
}

impl Session {
    pub(crate) fn new(client: Client, id: &str) -> Self {
        Self { id: id.into(), client, over_nats: false }
    }

    pub fn over_nats(&self) -> Self {
        Self { over_nats: true, ..self.clone() }
    }

    /// Any command that HTTP posts: `actions`, `pause`, `resume`, `move`, `fork`, `extend`, `release`.
    pub async fn command(&self, command: &str, body: Value) -> Reply {
        if self.over_nats {
            self.client.command(&format!("session.{}.{command}", self.id), body).await
        } else {
            self.client.post(&format!("/v1/sessions/{}/{command}", self.id), body).await
        }
    }

    /// A command with no body, which must succeed.
    pub async fn ok(&self, command: &str) -> Value {
        self.command(command, json!({})).await.ok()
    }

    /// Its record.
    pub async fn get(&self) -> Value {
        if self.over_nats {
            self.ok("get").await
        } else {
            self.client.get(&format!("/v1/sessions/{}", self.id)).await.ok()
        }
    }

    /// Runs a list of actions, which must all succeed, and gives their results.
    pub async fn run(&self, actions: Value) -> Vec<Value> {
        self.command("actions", json!({"actions": actions})).await.results()
    }

    /// Runs one action, which must succeed, and gives its value.
    pub async fn value(&self, action: Value) -> Value {
        self.run(json!([action])).await[0]["value"].take()
    }

    /// Runs one action, which must fail with `code`, and gives its result.
    pub async fn fails(&self, action: Value, code: &str) -> Value {
        let result = self.command("actions", json!({"actions": [action]})).await.ok()["results"][0].take();
        assert!(result["ok"] == false && result["code"] == code, "expected {code}: {result:#}");
        result
    }

    pub async fn goto(&self, url: &str) -> Value {
        self.value(json!({"action": "goto", "url": url})).await
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.value(json!({"action": "evaluate", "expression": expression})).await
    }

    /// The entry in `GET /v1/workers` of the worker that runs it.
    pub async fn worker(&self) -> Value {
        let id = self.get().await["workerId"].take();
        let mut workers = self.client.list_workers().await.into_iter();
        workers.find(|worker| worker["id"] == id).unwrap_or_else(|| panic!("its worker, {id}, is not listed"))
    }

    /// The process id of the worker that runs it.
    pub async fn worker_pid(&self) -> u32 {
        serde_json::from_value(self.worker().await["pid"].take()).expect("a worker has a process id")
    }
}
