//! A CDP client's socket.

use std::sync::atomic::Ordering;

use axum::extract::ws::{Message, WebSocket};
use bytes::Bytes;
use drover_browser::{
    Browser,
    relay::{Client, Outbox, Parting},
};
use drover_schemas::stream::Closing;
use futures::{Sink, SinkExt, Stream, StreamExt};

use super::{End, FAREWELL, heartbeat};
use crate::session::access::Access;

pub async fn serve(socket: &mut WebSocket, access: &Access, browser: &Browser) -> End {
    let Ok(Ok((client, mut outbox))) = tokio::time::timeout(FAREWELL, browser.admit()).await else {
        return End::Close(Closing::Lost);
    };
    let (mut sink, stream) = socket.split();
    tokio::select! {
        biased;
        end = follow_handovers(&client, access) => end,
        end = receive(stream, &client, access) => end,
        parting = client.parting() => match parting {
            Parting::Stalled => End::Close(Closing::Stalled),
            Parting::Asked => {
                // The answer to `Browser.close` says that the client's changes are safe.
                let _ = tokio::time::timeout(FAREWELL, async {
                    let _ = access.save().await;
                    send_ready(&mut sink, &mut outbox).await
                })
                .await;
                End::Close(Closing::Normal)
            }
        },
        _ = send(&mut sink, &mut outbox) => End::Dropped,
    }
}

async fn follow_handovers(client: &Client, access: &Access) -> End {
    let mut record = access.record.subscribe();
    loop {
        client.keep_dialogs().store(record.borrow_and_update().handover().is_some(), Ordering::Relaxed);
        if record.changed().await.is_err() {
            return End::Close(Closing::Lost);
        }
    }
}

async fn receive(
    mut stream: impl Stream<Item = Result<Message, axum::Error>> + Unpin,
    client: &Client,
    access: &Access,
) -> End {
    loop {
        match stream.next().await {
            Some(Ok(Message::Close(_))) => return End::Left,
            Some(Ok(Message::Ping(_))) => client.heard_from(),
            Some(Ok(Message::Pong(_))) => {}
            Some(Ok(message)) => {
                access.touch();
                access.trust().assured().await;
                client.send(&message.into_data()).await;
            }
            Some(Err(_)) | None => return End::Dropped,
        }
    }
}

async fn send<S: Sink<Message> + Unpin>(sink: &mut S, outbox: &mut Outbox) -> Result<(), S::Error> {
    let mut heartbeat = heartbeat();
    loop {
        let first = tokio::select! {
            biased;
            _ = heartbeat.tick() => Message::Ping(Bytes::new()),
            message = outbox.next() => text(message),
        };
        sink.feed(first).await?;
        send_ready(sink, outbox).await?;
    }
}

async fn send_ready<S: Sink<Message> + Unpin>(sink: &mut S, outbox: &mut Outbox) -> Result<(), S::Error> {
    while let Some(message) = outbox.ready() {
        sink.feed(text(message)).await?;
    }
    sink.flush().await
}

fn text(message: Bytes) -> Message {
    Message::Text(message.clone().try_into().unwrap_or_else(|_| String::from_utf8_lossy(&message).into_owned().into()))
}
