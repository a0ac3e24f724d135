//! The operator's language model, behind an endpoint that speaks OpenAI's chat completions.

pub mod data;
pub mod plan;
pub mod veil;

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use drover_schemas::{Secret, action::ActionCode, decode::clip};
use drover_store::StartError;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

const LARGEST_REPLY: usize = 4 << 20;
const RETRIES: usize = 2;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// An OpenAI-compatible endpoint for `step` and `extract`, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    pub model_url: Option<Url>,
    /// The model to ask there
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// The endpoint's API key
    #[arg(long, value_name = "KEY", value_parser = drover_store::secret)]
    pub model_key: Option<Secret>,
    /// Seconds that the model has for an answer, unless the action has a `timeoutMs`
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub model_timeout: u32,
}

/// Why a model's action came to nothing: a code, and words for the caller.
pub type Failure = (ActionCode, String);

pub fn wrong_answer(why: impl std::fmt::Display) -> Failure {
    (ActionCode::InvalidModelAnswer, format!("The model's answer {why}. Nothing was done."))
}

pub struct Model {
    http: reqwest::Client,
    url: Url,
    key: Option<Secret>,
    pub name: String,
    pub timeout: Duration,
}

/// What a model is asked.
pub struct Question {
    pub rules: &'static str,
    /// What the page shows. It is sent as JSON, so no text in it can pass for the end of the page.
    pub page: Value,
    pub task: String,
    pub schema: Value,
    /// The schema keeps to what OpenAI's strict mode allows.
    pub strict: bool,
}

pub struct Answer {
    pub json: Value,
    pub usage: Value,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
    refusal: Option<String>,
}

/// A request that got no completion.
struct Trouble {
    what: String,
    passing: bool,
}

impl Model {
    pub fn configured(options: &ModelOptions) -> Result<Option<Self>, StartError> {
        let (mut url, name) = match (options.model_url.clone(), options.model.clone()) {
            (Some(url), Some(name)) => (url, name),
            (None, None) if options.model_key.is_none() => return Ok(None),
            (None, _) => return Err(StartError::new("--model-url", "is needed with --model and --model-key")),
            (_, None) => return Err(StartError::new("--model", "is needed with --model-url")),
        };
        let http = reqwest::Client::builder().connect_timeout(Duration::from_secs(10));
        let http = match url.scheme() {
            "https" => http,
            "http" => http.no_proxy().tls_certs_only([]),
            _ => return Err(StartError::new("--model-url", "must be an http:// or https:// URL")),
        };
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let http = http.redirect(reqwest::redirect::Policy::none()).build();
        let http = http.map_err(|error| StartError::new("--model-url", error))?;
        let timeout = Duration::from_secs(options.model_timeout.into());
        Ok(Some(Self { http, url, key: options.model_key.clone(), name, timeout }))
    }

    /// The caller sets the deadline.
    pub async fn ask(&self, question: &Question) -> Result<Answer, Failure> {
        // Some servers hold a model to the schema without showing it, so the rules show it too.
        let rules = [question.rules, include_str!("placeholders.txt")].concat();
        let request = json!({
            "model": self.name,
            "messages": [
                {"role": "system", "content": format!("{rules}\nThe JSON Schema of your answer: {}", question.schema)},
                {"role": "user", "content": format!("Page: {}\n\n{}", question.page, question.task)},
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": question.strict, "schema": question.schema},
            },
        });
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(RETRIES);
        let sent = (|| self.post(&request)).retry(backoff.with_jitter()).when(|trouble| trouble.passing).await;
        let failed = |what: &str| (ActionCode::ModelError, format!("The model's endpoint {what}. Nothing was done."));
        let completion = serde_json::from_slice::<Completion>(&sent.map_err(|trouble| failed(&trouble.what))?).ok();
        let (Choice { message, finish_reason }, usage) = completion
            .and_then(|it| Some((it.choices.into_iter().next()?, it.usage)))
            .ok_or_else(|| failed("sent something that is no chat completion"))?;
        if let Some(refusal) = message.refusal.filter(|refusal| !refusal.is_empty()) {
            return Err((ActionCode::ModelRefused, format!("The model refused: {}", clip(&refusal))));
        }
        if finish_reason.as_deref() == Some("length") {
            return Err(wrong_answer("was cut off at the model's limit"));
        }
        let json = serde_json::from_str(&message.content.unwrap_or_default());
        let tokens = |name| usage[name].as_u64().unwrap_or_default();
        Ok(Answer {
            json: json.map_err(|error| wrong_answer(format_args!("is not JSON ({error})")))?,
            usage: json!({"inputTokens": tokens("prompt_tokens"), "outputTokens": tokens("completion_tokens")}),
        })
    }

    async fn post(&self, body: &Value) -> Result<Vec<u8>, Trouble> {
        let unreachable = |error: reqwest::Error| {
            let passing = !error.is_builder();
            tracing::warn!(error = ?error.without_url(), "the model's endpoint did not answer");
            Trouble { what: "could not be reached; the worker's log says why".into(), passing }
        };
        let mut request = self.http.post(self.url.clone()).json(body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.expose());
        }
        let mut response = request.send().await.map_err(unreachable)?;
        let (status, mut reply) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            reply.extend(chunk);
            if reply.len() > LARGEST_REPLY {
                return Err(Trouble { what: format!("sent more than {LARGEST_REPLY} bytes"), passing: false });
            }
        }
        if status.is_success() {
            return Ok(reply);
        }
        // Only a complaint about the request is the caller's business. Others may name the operator's key or account.
        let said = serde_json::from_slice::<Value>(&reply).ok().filter(|_| matches!(status.as_u16(), 400 | 413 | 422));
        let said = said.and_then(|reply| {
            let message = reply["error"]["message"].as_str()?;
            let message =
                self.key.iter().fold(message.to_owned(), |it, key| it.replace(key.expose(), Secret::REDACTED));
            Some(format!(": {}", message.chars().take(300).collect::<String>().trim_end_matches('.')))
        });
        let passing = status.is_server_error() || status.as_u16() == 429;
        Err(Trouble { what: format!("answered {status}{}", said.unwrap_or_default()), passing })
    }
}
