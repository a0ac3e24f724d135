//! Passes messages between a client and a worker. Each direction holds one message, so a slow end slows the other.

use std::time::Duration;

use axum::extract::ws::{self, CloseFrame, WebSocket};
use bytes::Bytes;
use drover_schemas::stream::Closing;
use futures::{Sink, SinkExt, Stream, StreamExt};
use tokio::time::{sleep, timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message},
};
use tokio_util::sync::CancellationToken;

pub type Upstream = WebSocketStream<reqwest::Upgraded>;

/// A worker pings every few seconds, so one that is silent for this long has stopped.
const SILENCE: Duration = Duration::from_secs(20);
/// How long the last messages of a connection may take.
const FAREWELL: Duration = Duration::from_secs(30);

enum End {
    /// The client has closed its socket in good order.
    Left,
    /// Its connection broke.
    Dropped,
    Close(CloseFrame),
}

fn frame(closing: Closing, reason: Option<&str>) -> CloseFrame {
    let reason = reason.unwrap_or(closing.reason());
    CloseFrame { code: closing as u16, reason: reason[..reason.floor_char_boundary(123)].into() }
}

fn because(closing: Closing) -> End {
    End::Close(frame(closing, None))
}

pub async fn refuse(client: WebSocket, closing: Closing, reason: Option<&str>) {
    close(client, frame(closing, reason)).await;
}

/// Reads on until the client agrees: a socket that is dropped with unread data is reset, and the code is lost.
async fn close(mut client: WebSocket, frame: CloseFrame) {
    let _ = timeout(FAREWELL, async {
        client.send(ws::Message::Close(Some(frame))).await?;
        while client.next().await.transpose()?.is_some() {}
        Ok::<_, axum::Error>(())
    })
    .await;
}

/// `expires` is how much longer the client's URL lasts.
pub async fn run(mut client: WebSocket, mut worker: Upstream, stop: CancellationToken, expires: Option<Duration>) {
    let end = {
        let ((to_client, from_client), (to_worker, from_worker)) = ((&mut client).split(), (&mut worker).split());
        tokio::select! {
            end = up(from_client, to_worker) => end,
            end = down(from_worker, to_client) => end,
            () = stop.cancelled() => because(Closing::Restarting),
            () = sleep(expires.unwrap_or_default()), if expires.is_some() => because(Closing::Revoked),
        }
    };
    match end {
        // Only a close frame tells the worker that the client chose to leave.
        End::Dropped => {}
        End::Close(frame) => {
            drop(worker);
            close(client, frame).await;
        }
        // The worker saves before it agrees, and so the client's close returns only once its changes are committed.
        End::Left => {
            let _ = timeout(FAREWELL, async {
                let _ = worker.close(None).await;
                while let Some(Ok(_)) = worker.next().await {}
                client.flush().await
            })
            .await;
        }
    }
}

async fn up(
    mut client: impl Stream<Item = Result<ws::Message, axum::Error>> + Unpin,
    mut worker: impl Sink<Message> + Unpin,
) -> End {
    loop {
        let message = match client.next().await {
            Some(Ok(ws::Message::Text(text))) => Message::Binary(text.into()),
            Some(Ok(ws::Message::Binary(bytes))) => Message::Binary(bytes),
            // The worker gets pongs from this process too, so a sign that the client lives goes as a ping.
            Some(Ok(ws::Message::Pong(_))) => Message::Ping(Bytes::new()),
            Some(Ok(ws::Message::Ping(_))) => continue,
            Some(Ok(ws::Message::Close(_))) => return End::Left,
            Some(Err(error)) if is_too_large(&error) => return because(Closing::TooLarge),
            Some(Err(_)) | None => return End::Dropped,
        };
        if worker.send(message).await.is_err() {
            // The other direction has yet to read why.
            return std::future::pending().await;
        }
    }
}

fn is_too_large(error: &axum::Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(tungstenite::Error::Capacity(_)))
}

async fn down(
    mut worker: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
    mut client: impl Sink<ws::Message> + Unpin,
) -> End {
    loop {
        let message = match timeout(SILENCE, worker.next()).await {
            Ok(Some(Ok(Message::Text(text)))) => match Bytes::from(text).try_into() {
                Ok(text) => ws::Message::Text(text),
                Err(_) => continue,
            },
            Ok(Some(Ok(Message::Binary(bytes)))) => ws::Message::Binary(bytes),
            Ok(Some(Ok(Message::Ping(payload)))) => ws::Message::Ping(payload),
            Ok(Some(Ok(Message::Pong(_) | Message::Frame(_)))) => continue,
            Ok(Some(Ok(Message::Close(Some(frame))))) => {
                return End::Close(CloseFrame { code: frame.code.into(), reason: frame.reason.as_str().into() });
            }
            _ => return because(Closing::Lost),
        };
        if client.send(message).await.is_err() {
            // The other direction may have a close frame yet to read.
            sleep(Duration::from_secs(1)).await;
            return End::Dropped;
        }
    }
}
