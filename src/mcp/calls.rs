//! What each tool asks of the HTTP door.

use std::time::Duration;

use anyhow::{Context, bail};
use drover_schemas::{ErrorCode, decode};
use reqwest::{Method, RequestBuilder, Response};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    render::{self, LARGEST_FILE},
    tools::{DEFAULT_SESSION, Name, Patience, WriteFile},
};
use crate::client::{Client, is_refusal, path_of};

const ASK_EVERY: Duration = Duration::from_millis(300);
/// How long a cancelled call goes on trying to stop its command.
pub const STOPPING: Duration = Duration::from_secs(30);

struct Session<'a> {
    client: &'a Client,
    path: String,
    /// It is created if it does not exist.
    is_default: bool,
    cancel: &'a CancellationToken,
}

/// After `cancel`, a batch or a shell command is interrupted.
pub async fn call(
    client: &Client,
    name: Name,
    mut arguments: Map<String, Value>,
    cancel: &CancellationToken,
) -> anyhow::Result<CallToolResult> {
    let given = arguments.remove("session").unwrap_or(DEFAULT_SESSION.into());
    let given = given.as_str().context("invalid_request: `session` must be a string")?;
    let is_default = given == DEFAULT_SESSION && !matches!(name, Name::ReleaseSession | Name::WaitForHandback);
    let session = Session { client, path: path_of("sessions", given)?, is_default, cancel };
    let mut arguments = Value::Object(arguments);
    let text = match name {
        Name::Actions => return session.batch(arguments).await,
        Name::Elements => return session.batch(json!({"actions": [{"action": "elements"}]})).await,
        Name::Screenshot => {
            arguments["action"] = "screenshot".into();
            return session.batch(json!({"actions": [arguments]})).await;
        }
        Name::Exec => return Ok(render::exec(&session.post_until_cancelled("/exec", arguments).await?)),
        Name::ReadFile => return session.read_file(&arguments).await,
        Name::ListFiles => {
            let list = session.send(Method::GET, "/files", |it| it.query(&arguments).query(&[("list", 1)])).await?;
            list.text().await?
        }
        Name::WriteFile => {
            let (path, bytes) = match decode::from_value(arguments)? {
                WriteFile { path, text: Some(text), data: None } => (path, text.into_bytes()),
                WriteFile { path, text: None, data: Some(data) } => (path, data.0),
                _ => bail!("invalid_request: give either `text` or `data`"),
            };
            let put = |request: RequestBuilder| request.query(&[("path", &path)]).body(bytes.clone());
            session.send(Method::PUT, "/files", put).await?.text().await?
        }
        Name::Handover => render::attention(&session.post("/handover", &arguments).await?).context("it has ended")?,
        Name::WaitForHandback => session.wait_for_handback(decode::from_value(arguments)?).await?,
        Name::CreateSession => render::session(&client.post("/v1/sessions", &arguments).await?).to_string(),
        Name::ReleaseSession => render::session(&session.post("/release", &arguments).await?).to_string(),
        Name::ListSessions => {
            let mut page = client.json(client.request(Method::GET, "/v1/sessions").query(&arguments)).await?;
            page["data"] = page["data"].as_array().into_iter().flatten().map(render::session).collect();
            page.to_string()
        }
    };
    Ok(CallToolResult::success(vec![render::text(&text)]))
}

impl Session<'_> {
    async fn send(
        &self,
        method: Method,
        rest: &str,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> anyhow::Result<Response> {
        let send = || self.client.send(complete(self.client.request(method.clone(), &format!("{}{rest}", self.path))));
        let is_missing =
            |error: &_| is_refusal(error, ErrorCode::NotFound) || is_refusal(error, ErrorCode::SessionEnded);
        match send().await {
            Err(error) if self.is_default && is_missing(&error) => {
                // A fleet without a jail has no shell.
                if self.client.post("/v1/sessions", &json!({"name": DEFAULT_SESSION, "shell": true})).await.is_err() {
                    self.client.post("/v1/sessions", &json!({"name": DEFAULT_SESSION})).await?;
                }
                send().await
            }
            answer => answer,
        }
    }

    async fn post(&self, rest: &str, body: &Value) -> anyhow::Result<Value> {
        Ok(self.send(Method::POST, rest, |request| request.json(body)).await?.json().await?)
    }

    /// An `interrupt` may overtake its command, so it is repeated until that has been answered.
    async fn post_until_cancelled(&self, rest: &str, mut body: Value) -> anyhow::Result<Value> {
        let tag = json!(format!("mcp-{:032x}", rand::random::<u128>()));
        body["tag"] = tag.clone();
        let interrupting = async {
            self.cancel.cancelled().await;
            loop {
                let _ = self.client.post(&format!("{}/interrupt", self.path), &json!({"tag": tag})).await;
                tokio::time::sleep(ASK_EVERY).await;
            }
        };
        tokio::select! {
            reply = self.post(rest, &body) => reply,
            never = interrupting => never,
        }
    }

    async fn batch(&self, body: Value) -> anyhow::Result<CallToolResult> {
        let mut result = render::batch(&self.post_until_cancelled("/actions", body).await?);
        // The actions have run, so their results must get through even if this fails.
        let record = self.client.get(&self.path).await.unwrap_or_default();
        result.content.extend(render::attention(&record).map(ContentBlock::text));
        Ok(result)
    }

    async fn read_file(&self, query: &Value) -> anyhow::Result<CallToolResult> {
        let (mut response, mut bytes) = (self.send(Method::GET, "/files", |it| it.query(query)).await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            bytes.extend(chunk);
            if bytes.len() > LARGEST_FILE {
                bail!("payload_too_large: the file has more than {LARGEST_FILE} bytes. Read a part of it with `exec`");
            }
        }
        Ok(CallToolResult::success(vec![render::file(bytes)?]))
    }

    /// `waitForHuman` would begin another handover if Done has been pressed already.
    async fn wait_for_handback(&self, Patience { seconds }: Patience) -> anyhow::Result<String> {
        let deadline = Instant::now() + Duration::from_secs(seconds.unwrap_or(50).into());
        loop {
            let record = self.client.get(&self.path).await?;
            match render::attention(&record) {
                None if record["endedAt"].is_string() => bail!("session_ended: the session has ended"),
                None => return Ok("The session is yours again. Call `elements` to see where it is.".into()),
                Some(waiting) if deadline <= Instant::now() || self.cancel.is_cancelled() => {
                    return Ok(format!("Not yet. {waiting}"));
                }
                Some(_) => tokio::time::sleep(ASK_EVERY).await,
            }
        }
    }
}
