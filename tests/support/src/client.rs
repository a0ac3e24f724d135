//! Both doors of a fleet, through stock HTTP and NATS clients.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::{PATIENCE, Session, within};

/// Its methods speak as the namespace `default`, and panic if no reply comes. For anything else, and for tests in
/// which no reply may come, use [`Client::request`] and the `nats` field.
#[derive(Clone)]
pub struct Client {
    pub http_url: String,
    pub api_key: String,
    pub http: reqwest::Client,
    pub nats: async_nats::Client,
}

/// What a door answered.
#[derive(Clone, Debug)]
pub struct Reply {
    /// Only HTTP has one.
    pub status: Option<u16>,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub bytes: Bytes,
    /// Null if the bytes are not JSON.
    pub body: Value,
}

impl Client {
    pub async fn connect(http_url: &str, api_key: &str, nats_url: &str, nats_token: &str) -> Self {
        #[allow(deprecated, reason = "ring is the one TLS provider in the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().expect("an HTTP client");
        let nats = async_nats::ConnectOptions::with_token(nats_token.into())
            .connection_timeout(PATIENCE)
            .request_timeout(Some(PATIENCE))
            .reconnect_delay_callback(|attempts| Duration::from_millis(if attempts > 1 { 50 } else { 0 }));
        let nats = within("a connection to NATS", nats.connect(nats_url)).await.expect("NATS accepts the token");
        Self { http_url: http_url.into(), api_key: api_key.into(), http, nats }
    }

    /// An HTTP request with the API key, to add to and to give to [`Reply::of`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.http_url)).header("x-api-key", &self.api_key)
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::DELETE, path)).await
    }

    /// A command over NATS, such as `session.create`.
    pub async fn command(&self, command: &str, body: Value) -> Reply {
        self.nats_request(&format!("drover.v1.default.{command}"), &[], body.to_string()).await
    }

    /// Any bytes to any subject.
    pub async fn nats_request(&self, subject: &str, headers: &[(&str, &str)], payload: impl Into<Bytes>) -> Reply {
        let reply = self.try_nats_request(subject, headers, payload).await;
        reply.unwrap_or_else(|error| panic!("no reply on {subject}: {error}"))
    }

    pub async fn try_nats_request(
        &self,
        subject: &str,
        headers: &[(&str, &str)],
        payload: impl Into<Bytes>,
    ) -> Result<Reply, async_nats::RequestError> {
        let mut map = async_nats::HeaderMap::new();
        headers.iter().for_each(|(name, value)| map.append(*name, *value));
        let message = self.nats.request_with_headers(subject.to_owned(), map, payload.into()).await?;
        let headers = message.headers.iter().flat_map(|headers| headers.iter());
        let headers =
            headers.filter_map(|(name, values)| Some((name.to_string().to_lowercase(), values.first()?.to_string())));
        Ok(Reply::new(None, headers.collect(), message.payload.clone()))
    }

    /// Creates a session, which must succeed.
    pub async fn create(&self, fields: Value) -> Session {
        let created = self.post("/v1/sessions", fields).await.ok();
        self.session(created["id"].as_str().expect("a session has an id"))
    }

    /// A handle on a session that exists, by id or name.
    pub fn session(&self, id: &str) -> Session {
        Session::new(self.clone(), id)
    }

    /// The list of `GET /v1/workers`.
    pub async fn list_workers(&self) -> Vec<Value> {
        self.get("/v1/workers").await.ok()["data"].as_array().expect("a list of workers").clone()
    }
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        Self::try_of(request).await.unwrap_or_else(|error| panic!("no reply: {error:?}"))
    }

    pub async fn try_of(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let headers = response.headers().iter();
        let headers =
            headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        Ok(Self::new(Some(response.status().as_u16()), headers.collect(), response.bytes().await?))
    }

    fn new(status: Option<u16>, headers: HashMap<String, String>, bytes: Bytes) -> Self {
        Self { status, headers, body: serde_json::from_slice(&bytes).unwrap_or_default(), bytes }
    }

    /// The error's code, if the command failed.
    pub fn code(&self) -> Option<&str> {
        self.body["error"]["code"].as_str()
    }

    /// Asserts that the command succeeded, and gives the body.
    #[track_caller]
    pub fn ok(self) -> Value {
        let succeeded = self.code().is_none() && self.status.is_none_or(|status| (200..300).contains(&status));
        assert!(succeeded, "the command failed ({:?}): {}", self.status, String::from_utf8_lossy(&self.bytes));
        self.body
    }

    /// Asserts that the command failed with `code`, in the shape that every error has, and gives the message.
    #[track_caller]
    pub fn error(self, code: &str) -> String {
        assert_eq!(self.code(), Some(code), "{:?}: {}", self.status, String::from_utf8_lossy(&self.bytes));
        let error = &self.body["error"];
        assert!(error["retryable"].is_boolean() && error["requestId"].is_string(), "{error}");
        assert!(self.status.is_none_or(|status| status >= 400), "an error with status {:?}", self.status);
        error["message"].as_str().expect("an error has a message").to_owned()
    }

    /// Asserts that every action of the batch succeeded, and gives their results.
    #[track_caller]
    pub fn results(self) -> Vec<Value> {
        let results = self.ok()["results"].as_array().expect("a batch has results").clone();
        assert!(results.iter().all(|result| result["ok"] == true), "an action failed: {:#}", json!(results));
        results
    }
}
