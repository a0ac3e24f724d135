//! A scripted endpoint for chat completions, and a fleet that uses it.

use std::{collections::VecDeque, sync::Arc};

use drover_testkit::axum::{
    Json, Router,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use drover_testkit::{Fleet, Site};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub const KEY: &str = "sk-the-operators-key";

pub enum Line {
    /// An action. Its `selector` is a part of an element's line, and is replaced by that element's ref.
    Does(Value),
    Says(String),
    Sends(u16, Value),
    Hangs,
    /// Says the text that the test sends.
    Awaits(tokio::sync::oneshot::Receiver<String>),
}

pub struct Model {
    pub site: Site,
    script: Arc<Mutex<VecDeque<Line>>>,
}

/// The page that a request shows.
pub fn page_in(request: &Value) -> Value {
    let prompt = request["messages"][1]["content"].as_str().unwrap();
    serde_json::from_str(prompt.lines().next().unwrap().strip_prefix("Page: ").unwrap()).unwrap()
}

async fn answer(line: Option<Line>, request: Value) -> Response {
    let content = match line.expect("the script has a line for this request") {
        Line::Awaits(text) => text.await.unwrap(),
        Line::Says(text) => text,
        Line::Sends(status, body) => return (StatusCode::from_u16(status).unwrap(), Json(body)).into_response(),
        Line::Hangs => std::future::pending().await,
        Line::Does(mut action) => {
            if let Some(part) = action["selector"].as_str() {
                let page = page_in(&request);
                let line = page["elements"].as_str().unwrap().lines().find(|line| line.contains(part));
                action["selector"] = line.unwrap_or_else(|| panic!("no {part} in {page}")).split(' ').next().into();
            }
            json!({"next": action}).to_string()
        }
    };
    let choice = json!({"message": {"role": "assistant", "content": content}, "finish_reason": "stop"});
    Json(json!({"choices": [choice], "usage": {"prompt_tokens": 70, "completion_tokens": 7}})).into_response()
}

impl Model {
    pub async fn with_fleet(workers: &str) -> (Self, Fleet) {
        let script = Arc::<Mutex<VecDeque<Line>>>::default();
        let lines = script.clone();
        let complete = move |Json(request): Json<Value>| answer(lines.lock().pop_front(), request);
        let site = Site::serve(Router::new().route("/v1/chat/completions", post(complete))).await;
        let url = site.url("/v1");
        let flags = ["--workers", workers, "--model-url", &url, "--model", "scripted", "--model-key", KEY];
        (Self { site, script }, Fleet::start(&flags).await)
    }

    pub fn then(&self, line: Line) -> &Self {
        self.script.lock().push_back(line);
        self
    }

    pub fn does(&self, action: Value) -> &Self {
        self.then(Line::Does(action))
    }

    pub fn clicks(&self, element: &str) -> &Self {
        self.does(json!({"action": "click", "selector": element}))
    }

    pub fn fills(&self, element: &str, value: &str) -> &Self {
        self.does(json!({"action": "fill", "selector": element, "value": value}))
    }

    pub fn says(&self, answer: Value) -> &Self {
        self.then(Line::Says(answer.to_string()))
    }

    pub fn requests(&self) -> Vec<Value> {
        self.site.requests().iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
    }
}
