//! A client of the HTTP door.

use std::time::Duration;

use anyhow::Context;
use drover_schemas::{ErrorCode, ErrorReply, Secret};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;

use super::output;
use crate::dev;

/// Where the fleet is, and how to show its replies.
#[derive(clap::Args)]
#[command(next_help_heading = "Fleet")]
pub struct Connection {
    /// A dispatcher's URL [default: your running `drover dev`]
    #[arg(long, global = true)]
    url: Option<String>,
    /// The key for --url
    #[arg(long, global = true, value_parser = drover_store::secret)]
    api_key: Option<Secret>,
    /// Print the reply as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Connection {
    pub fn client(&self) -> anyhow::Result<Client> {
        let key = self.api_key.as_ref().map(Secret::expose);
        if let Some(url) = &self.url {
            return Client::new(url, key.context("--url needs an API key: set DROVER_API_KEY")?);
        }
        let access = dev::find()?.context("no fleet was found: start `drover dev`, or give --url and --api-key")?;
        Client::new(&access.http_url, key.unwrap_or(&access.api_key))
    }

    /// Prints `reply` as JSON if that was asked for, and otherwise as `for_people` has it.
    pub fn show(&self, reply: &Value, for_people: impl FnOnce(&Value) -> String) -> std::io::Result<()> {
        output::print(&if self.json { reply.to_string() } else { output::printable(&for_people(reply)) })
    }
}

/// The fleet's own error.
#[derive(Debug)]
pub struct Refusal(pub drover_schemas::Error);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", <&str>::from(self.0.code), self.0.message)
    }
}

impl std::error::Error for Refusal {}

pub fn is_refusal(error: &anyhow::Error, code: ErrorCode) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.0.code == code)
}

/// The path of `id` in a collection such as `sessions`.
pub fn path_of(collection: &str, id: &str) -> anyhow::Result<String> {
    // A URL cannot carry these as a segment, however they are spelled.
    anyhow::ensure!(!matches!(id, "" | "." | ".."), "`{id}` is no id or name");
    Ok(format!("/v1/{collection}/{}", utf8_percent_encode(id, NON_ALPHANUMERIC)))
}

pub struct Client {
    http: reqwest::Client,
    url: String,
    api_key: String,
}

impl Client {
    pub fn new(url: &str, api_key: &str) -> anyhow::Result<Self> {
        let parsed = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed = parsed.with_context(|| format!("`{url}` is no http:// or https:// URL"))?;
        // The fleet bounds every command's time. Keepalives notice a dispatcher that has gone without a word.
        let mut http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .tcp_keepalive(Duration::from_secs(15))
            .redirect(reqwest::redirect::Policy::none());
        if parsed.scheme() == "http" {
            // Reading the system's root certificates takes longer than most commands.
            http = http.no_proxy().tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, url: url.trim_end_matches('/').to_owned(), api_key: api_key.to_owned() })
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.json(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        self.json(self.request(Method::POST, path).json(body)).await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.api_key)
    }

    pub async fn json(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        self.send(request).await?.json().await.with_context(|| format!("the reply from {} is not JSON", self.url))
    }

    /// The response, if it is no error.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let response = request.send().await.map_err(reqwest::Error::without_url);
        let response = response.with_context(|| format!("no answer from {}", self.url))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let reply: ErrorReply = response.json().await.with_context(|| format!("{} answered {status}", self.url))?;
        Err(Refusal(reply.error).into())
    }
}
