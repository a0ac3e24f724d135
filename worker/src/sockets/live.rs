//! A viewer's socket.

use axum::extract::ws::{Message, WebSocket};
use drover_browser::{
    Browser,
    view::{
        Viewer,
        messages::{Input, Output},
    },
};
use drover_schemas::stream::Closing;
use futures::{Sink, SinkExt, Stream, StreamExt};
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::{End, FAREWELL, heartbeat};
use crate::session::access::Access;

/// Inputs that may wait for a busy page. Past that, the socket is not read.
const WAITING_INPUTS: usize = 256;
const WAITING_OUTPUTS: usize = 8;

pub async fn serve(socket: &mut WebSocket, access: &Access, browser: &Browser) -> End {
    let ((output, outputs), (input, inputs)) = (mpsc::channel(WAITING_OUTPUTS), mpsc::channel(WAITING_INPUTS));
    let viewer = Viewer::new(browser.clone(), output);
    let (sink, stream) = socket.split();
    tokio::select! {
        biased;
        end = receive(stream, &viewer, input, access) => end,
        () = viewer.run(inputs) => End::Close(Closing::Lost),
        _ = send(sink, outputs, access) => End::Dropped,
    }
}

async fn receive(
    mut stream: impl Stream<Item = Result<Message, axum::Error>> + Unpin,
    viewer: &Viewer,
    inputs: Sender<Input>,
    access: &Access,
) -> End {
    loop {
        let message = match stream.next().await {
            Some(Ok(Message::Close(_))) => return End::Left,
            Some(Ok(Message::Ping(_) | Message::Pong(_))) => continue,
            Some(Ok(message)) => message.into_data(),
            Some(Err(_)) | None => return End::Dropped,
        };
        match serde_json::from_slice(&message) {
            Ok(Input::Drawn) => viewer.drawn(),
            // What the person did is committed before anybody hears that they have finished.
            Ok(Input::Done) => {
                let _ = tokio::time::timeout(FAREWELL, viewer.caught_up(&inputs)).await;
                let _ = access.save().await;
                let _ = access.set_attention(None).await;
            }
            Ok(input) => {
                access.touch();
                access.trust().assured().await;
                let _ = inputs.send(input).await;
            }
            // The page may be that of a later release.
            Err(_) => tracing::debug!("ignored a viewer's message"),
        }
    }
}

async fn send<S: Sink<Message> + Unpin>(
    mut sink: S,
    mut outputs: Receiver<Output>,
    access: &Access,
) -> Result<(), S::Error> {
    let (mut record, mut heartbeat) = (access.record.subscribe(), heartbeat());
    record.mark_changed();
    loop {
        // A page cannot see pings, so the session is its heartbeat too.
        let output = tokio::select! {
            biased;
            _ = record.changed() => None,
            _ = heartbeat.tick() => None,
            output = outputs.recv() => output,
        };
        let message = match output {
            Some(Output::Frame(jpeg)) => Message::Binary(jpeg),
            Some(output) => text(&output),
            None => {
                let record = record.borrow_and_update();
                text(&json!({"type": "session", "id": record.id, "name": record.name, "attention": record.attention}))
            }
        };
        sink.send(message).await?;
    }
}

fn text(message: &impl Serialize) -> Message {
    Message::text(serde_json::to_string(message).unwrap_or_default())
}
