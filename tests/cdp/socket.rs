//! A bare CDP client.

use drover_testkit::{Session, within};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

pub struct Socket {
    pub stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    /// Every event so far.
    pub events: Vec<Value>,
    /// Where [`Socket::call`] sends its commands.
    pub session: Value,
    last_id: u64,
}

pub async fn connect_url(session: &Session) -> String {
    session.get().await["connectUrl"].as_str().expect("a connectUrl").to_owned()
}

/// The status and the error code with which a handshake is refused.
pub async fn refusal(url: &str) -> (u16, String) {
    let Err(tungstenite::Error::Http(response)) = tokio_tungstenite::connect_async(url).await else {
        panic!("{url} was not refused");
    };
    let body: Value = serde_json::from_slice(response.body().as_deref().unwrap_or_default()).unwrap_or_default();
    (response.status().as_u16(), body["error"]["code"].as_str().unwrap_or_default().to_owned())
}

impl Socket {
    pub async fn open(url: &str) -> Self {
        let config = WebSocketConfig::default().max_frame_size(None);
        let connecting = tokio_tungstenite::connect_async_with_config(url, Some(config), true);
        let (stream, _) = within("a CDP connection", connecting).await.expect("the handshake succeeds");
        Self { stream, events: Vec::new(), session: Value::Null, last_id: 0 }
    }

    pub async fn send_text(&mut self, text: impl Into<String>) {
        self.stream.send(Message::text(text.into())).await.expect("the socket is open");
    }

    pub async fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let command = json!({"id": self.last_id, "method": method, "params": params, "sessionId": self.session});
        self.send_text(command.to_string()).await;
        self.last_id
    }

    /// The next message, or the code with which the socket was closed.
    pub async fn next(&mut self) -> Result<Value, u16> {
        within("a CDP message", async {
            loop {
                match self.stream.next().await {
                    Some(Ok(Message::Text(text))) => return Ok(serde_json::from_str(&text).expect("JSON")),
                    Some(Ok(Message::Close(frame))) => return Err(frame.map_or(1005, |frame| frame.code.into())),
                    Some(Ok(_)) => {}
                    Some(Err(_)) | None => return Err(1006),
                }
            }
        })
        .await
    }

    /// The next message that is no event.
    pub async fn answer(&mut self) -> Value {
        loop {
            match self.next().await.expect("the socket stays open") {
                event if event.get("method").is_some() => self.events.push(event),
                answer => return answer,
            }
        }
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        let answer = self.answer().await;
        assert_eq!((&answer["id"], &answer["sessionId"]), (&json!(id), &self.session), "{answer}");
        answer
    }

    pub async fn ok(&mut self, method: &str, params: Value) -> Value {
        let mut answer = self.call(method, params).await;
        assert!(answer.get("error").is_none(), "{method}: {answer}");
        answer["result"].take()
    }

    pub async fn close_code(&mut self) -> u16 {
        loop {
            if let Err(code) = self.next().await {
                return code;
            }
        }
    }

    /// Leaves in good order, and waits until the other end has agreed.
    pub async fn leave(mut self) {
        self.stream.close(None).await.expect("the socket is open");
        assert_eq!(self.close_code().await, 1005);
    }
}
