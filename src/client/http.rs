//! A client of the HTTP door.

use std::time::Duration;

use anyhow::Context;
use drover_schemas::{ErrorReply, Secret};
use futures::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, Lines};
use tokio_util::io::StreamReader;

use super::{
    failure::{Refusal, Trouble, mistake},
    output,
};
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
    /// Makes it safe to run the same command again, for 24 hours: the same reply, and nothing done twice
    #[arg(long, global = true, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// Print the reply, or the error, as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Connection {
    pub fn client(&self) -> anyhow::Result<Client> {
        let key = self.api_key.as_ref().map(Secret::expose);
        let client = match &self.url {
            Some(url) => Client::new(url, key.ok_or_else(|| mistake("--url needs an API key: set DROVER_API_KEY"))?)?,
            None => {
                let access = dev::find()?.ok_or_else(|| Trouble::NoFleet("no fleet was found".into()))?;
                Client::new(&access.http_url, key.unwrap_or(&access.api_key))?
            }
        };
        Ok(Client { idempotency_key: self.idempotency_key.clone(), ..client })
    }

    /// Prints `reply` as JSON if that was asked for, and otherwise as `for_people` has it.
    pub fn show(&self, reply: &Value, for_people: impl FnOnce(&Value) -> String) -> std::io::Result<()> {
        if self.json { output::print_json(reply) } else { output::print(&for_people(reply)) }
    }
}

/// A response's lines, as they come.
pub fn lines(response: Response) -> Lines<impl AsyncBufRead + Unpin> {
    StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)).lines()
}

/// The path of `id` in a collection such as `sessions`.
pub fn path_of(collection: &str, id: &str) -> anyhow::Result<String> {
    // A URL cannot carry these as a segment, however they are spelled.
    anyhow::ensure!(!matches!(id, "" | "." | ".."), mistake(format!("`{id}` is no id or name")));
    Ok(format!("/v1/{collection}/{}", utf8_percent_encode(id, NON_ALPHANUMERIC)))
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    api_key: String,
    idempotency_key: Option<String>,
}

impl Client {
    pub fn new(url: &str, api_key: &str) -> anyhow::Result<Self> {
        let parsed = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed = parsed.ok_or_else(|| mistake(format!("--url: `{url}` is no http:// or https:// URL")))?;
        // The fleet bounds every command's time. Keepalives notice a dispatcher that has gone without a word.
        let mut http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .tcp_keepalive(Duration::from_secs(15))
            .redirect(reqwest::redirect::Policy::none());
        if parsed.scheme() == "http" {
            // Reading the system's root certificates takes longer than most commands.
            http = http.no_proxy().tls_certs_only([]);
        }
        Ok(Self {
            http: http.build()?,
            url: url.trim_end_matches('/').to_owned(),
            api_key: api_key.to_owned(),
            idempotency_key: None,
        })
    }

    /// For a request that only prepares the user's command, and must not use up its key.
    pub fn unkeyed(&self) -> Self {
        Self { idempotency_key: None, ..self.clone() }
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.json(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        self.json(self.request(Method::POST, path).json(body)).await
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.api_key);
        self.idempotency_key.iter().fold(request, |request, key| request.header("idempotency-key", key))
    }

    pub async fn json(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        let (response, reads_only) = self.exchange(request).await?;
        let body = response.bytes().await.map_err(reqwest::Error::without_url);
        let body = body.with_context(|| trouble(reads_only, format!("the reply from {} was cut off", self.url)))?;
        serde_json::from_slice(&body)
            .with_context(|| Trouble::NoFleet(format!("the reply from {} is not JSON", self.url)))
    }

    /// The response, if it is no error.
    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        Ok(self.exchange(request).await?.0)
    }

    /// Also says whether the request only reads.
    async fn exchange(&self, request: RequestBuilder) -> anyhow::Result<(Response, bool)> {
        let request = request.build().map_err(|_| mistake("a key holds a line break, or another control character"))?;
        let reads_only = request.method() == Method::GET;
        let response = self.http.execute(request).await.map_err(|error| {
            let trouble = trouble(reads_only || error.is_connect(), format!("no answer from {}", self.url));
            anyhow::Error::new(error.without_url()).context(trouble)
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok((response, reads_only));
        }
        Err(match response.json::<ErrorReply>().await {
            Ok(reply) => Refusal(reply.error).into(),
            // A proxy may have passed the command on before it gave up.
            Err(_) => trouble(
                reads_only || !status.is_server_error(),
                format!("{} answered {status}, and not as Drover does", self.url),
            )
            .into(),
        })
    }
}

fn trouble(nothing_changed: bool, what: String) -> Trouble {
    if nothing_changed { Trouble::NoFleet(what) } else { Trouble::CutOff(what) }
}
