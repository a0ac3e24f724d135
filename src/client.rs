//! A client of the HTTP door.

use std::time::Duration;

use anyhow::{Context, bail};
use reqwest::RequestBuilder;
use serde_json::Value;

const DEADLINE: Duration = Duration::from_secs(120);

pub struct Client {
    http: reqwest::Client,
    url: String,
    api_key: String,
}

impl Client {
    /// For a fleet on this machine: it uses no proxy, and needs no root certificates.
    pub fn new(url: &str, api_key: &str) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE).build()?;
        Ok(Self { http, url: url.to_owned(), api_key: api_key.to_owned() })
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.send(self.http.get(format!("{}{path}", self.url))).await.with_context(|| format!("GET {path}"))
    }

    pub async fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        let request = self.http.post(format!("{}{path}", self.url)).json(body);
        self.send(request).await.with_context(|| format!("POST {path}"))
    }

    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        let response = request.bearer_auth(&self.api_key).send().await?;
        let status = response.status();
        let reply: Value = response.json().await.with_context(|| format!("the reply ({status}) is not JSON"))?;
        if !status.is_success() {
            let field = |name| reply["error"][name].as_str().unwrap_or_default();
            bail!("{}: {}", field("code"), field("message"));
        }
        Ok(reply)
    }
}
