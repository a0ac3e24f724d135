//! The DevTools protocol over Chrome's pipe.
//!
//! Calls are written in the order in which they are made, and need not wait for each other. Events reach their
//! listener in order, on the task that reads the pipe, before any reply that Chrome sent after them.

mod error;
mod wire;

use std::collections::HashMap;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use chromiumoxide::Command;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::FramedRead;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use error::CdpError;
pub(crate) use error::NetError;
pub use serde::de::IgnoredAny as Ignored;
pub use wire::decode;
pub(crate) use wire::well_formed;
use wire::{Framing, Message};

/// Messages waiting to be written. Chrome reads on a thread of its own, so only a frozen one lets them pile up.
const MAX_BACKLOG: usize = 32_768;

/// Stands for the browser's own session, which has no id.
const ROOT: &str = "";

type Answer = Result<Box<RawValue>, CdpError>;
type OnEvent = dyn Fn(&str, &RawValue) + Send + Sync;

#[derive(Clone)]
enum Route {
    Events(Arc<OnEvent>),
    Raw(Arc<dyn Fn(Bytes) + Send + Sync>),
}

#[derive(Default)]
struct Table {
    last_id: u64,
    pending: HashMap<u64, (String, oneshot::Sender<Answer>)>,
    routes: HashMap<String, Route>,
    /// The session through which each other one was attached. Chrome ends them together, but tells only of the parent.
    parents: HashMap<String, String>,
}

struct Shared {
    table: Mutex<Table>,
    outbox: mpsc::Sender<Vec<u8>>,
    closed: CancellationToken,
}

#[derive(Clone)]
pub struct Connection(Arc<Shared>);

impl Connection {
    /// The connection lasts until Chrome ends or the handle is dropped.
    pub fn open(
        commands: impl AsyncWrite + Send + Unpin + 'static,
        messages: impl AsyncRead + Send + Unpin + 'static,
        max_message_bytes: usize,
    ) -> (Self, AbortOnDropHandle<()>) {
        let (outbox, queued) = mpsc::channel(MAX_BACKLOG);
        let connection = Self(Arc::new(Shared { table: Mutex::default(), outbox, closed: CancellationToken::new() }));
        let closer = Closer(connection.clone());
        let task = tokio::spawn(async move {
            tokio::select! {
                () = closer.0.read(messages, max_message_bytes) => {}
                _ = write(commands, queued) => {}
            }
            drop(closer);
        });
        (connection, AbortOnDropHandle::new(task))
    }

    /// Sends a command now. Dropping the reply does not take the command back.
    pub fn call<T: DeserializeOwned>(&self, session: Option<&str>, method: &str, params: impl Serialize) -> Reply<T> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Call<'a, P> {
            id: u64,
            method: &'a str,
            params: P,
            #[serde(skip_serializing_if = "Option::is_none")]
            session_id: Option<&'a str>,
        }

        let (sender, answer) = oneshot::channel();
        let id = {
            let mut table = self.0.table.lock();
            // Chrome reads ids as 32-bit integers.
            table.last_id = table.last_id % i32::MAX as u64 + 1;
            let id = table.last_id;
            table.pending.insert(id, (session.unwrap_or(ROOT).to_owned(), sender));
            id
        };
        tracing::trace!(id, method, "call");
        let sent = serde_json::to_vec(&Call { id, method, params, session_id: session })
            .map_err(|error| CdpError::Malformed(error.to_string()))
            .and_then(|message| self.send_raw(message));
        if let Err(error) = sent {
            self.answer(id, Err(error));
        }
        Reply { connection: self.clone(), id, answer, decoded: PhantomData }
    }

    /// Sends a typed command, and reads from its reply only what `T` names.
    pub fn ask<T: DeserializeOwned>(&self, session: Option<&str>, command: impl Command) -> Reply<T> {
        self.call(session, &command.identifier(), command)
    }

    /// Sends a typed command whose reply holds nothing of use.
    pub fn send(&self, session: Option<&str>, command: impl Command) -> Reply<Ignored> {
        self.ask(session, command)
    }

    /// Sends one message as it is, for a session whose messages go to [`Connection::listen_raw`].
    pub fn send_raw(&self, message: Vec<u8>) -> Result<(), CdpError> {
        if self.is_closed() {
            return Err(CdpError::Closed);
        }
        if memchr::memchr(0, &message).is_some() {
            return Err(CdpError::Malformed("it holds a NUL".into()));
        }
        self.0.outbox.try_send(message).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => CdpError::Backlog,
            mpsc::error::TrySendError::Closed(_) => CdpError::Closed,
        })
    }

    /// Gives each event of `session` to `on_event(method, params)`, which must not block.
    pub fn listen(&self, session: &str, on_event: impl Fn(&str, &RawValue) + Send + Sync + 'static) -> Listener {
        self.route(session, Route::Events(Arc::new(on_event)))
    }

    /// Gives each message of `session`, replies too, to `on_message` unparsed. The caller picks that session's ids.
    pub fn listen_raw(&self, session: &str, on_message: impl Fn(Bytes) + Send + Sync + 'static) -> Listener {
        self.route(session, Route::Raw(Arc::new(on_message)))
    }

    pub(crate) fn listen_to_browser(&self, on_event: impl Fn(&str, &RawValue) + Send + Sync + 'static) -> Listener {
        self.listen(ROOT, on_event)
    }

    pub async fn closed(&self) {
        self.0.closed.cancelled().await;
    }

    pub fn is_closed(&self) -> bool {
        self.0.closed.is_cancelled()
    }

    fn route(&self, session: &str, route: Route) -> Listener {
        // A route may own listeners, so none is ever dropped under the lock.
        let _replaced = self.0.table.lock().routes.insert(session.to_owned(), route);
        Listener { connection: self.clone(), session: session.to_owned() }
    }

    fn answer(&self, id: u64, answer: Answer) {
        tracing::trace!(id, ok = answer.is_ok(), "reply");
        if let Some((_, sender)) = self.0.table.lock().pending.remove(&id) {
            let _ = sender.send(answer);
        }
    }

    fn fail_calls(&self, of: impl Fn(&String) -> bool, error: &CdpError) {
        for (_, (_, sender)) in self.0.table.lock().pending.extract_if(|_, (session, _)| of(session)) {
            let _ = sender.send(Err(error.clone()));
        }
    }

    async fn read(&self, messages: impl AsyncRead + Unpin, limit: usize) {
        let mut messages = FramedRead::new(messages, Framing::new(limit));
        while let Some(Ok(message)) = messages.next().await {
            match message {
                Message::Whole(bytes) => self.dispatch(bytes),
                Message::Oversized { id: Some(id), session } => self.refuse_oversized(id, session, limit),
                Message::Oversized { id: None, .. } => tracing::debug!("dropped an oversized event"),
            }
        }
    }

    /// Whoever made the call gets an error in place of its reply.
    fn refuse_oversized(&self, id: i64, session: Option<String>, limit: usize) {
        let error = CdpError::TooLarge(limit);
        let route = self.0.table.lock().routes.get(session.as_deref().unwrap_or(ROOT)).cloned();
        if let Some(Route::Raw(on_message)) = route {
            let error = json!({"code": -32000, "message": error.to_string()});
            on_message(format!(r#"{{"id":{id},"error":{error},"sessionId":{}}}"#, json!(session)).into());
        } else if let Ok(id) = id.try_into() {
            self.answer(id, Err(error));
        }
    }

    fn dispatch(&self, bytes: Bytes) {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            id: Option<u64>,
            method: Option<&'a str>,
            #[serde(borrow, alias = "result")]
            params: Option<&'a RawValue>,
            #[serde(borrow)]
            error: Option<&'a RawValue>,
        }
        #[derive(Deserialize)]
        struct Refusal {
            message: String,
        }

        let session = wire::trailing_session(&bytes).unwrap_or(ROOT);
        let route = self.0.table.lock().routes.get(session).cloned();
        if let Some(Route::Raw(on_message)) = &route {
            return on_message(bytes);
        }
        let text = String::from_utf8_lossy(&bytes);
        match serde_json::from_str(&text) {
            Ok(Envelope { id: Some(id), error: Some(error), .. }) => {
                let error = decode(error).map(|Refusal { message }| CdpError::from_chrome(message));
                self.answer(id, Err(error.unwrap_or_else(|malformed| malformed)));
            }
            Ok(Envelope { id: Some(id), params, .. }) => {
                self.answer(id, Ok(params.unwrap_or(RawValue::NULL).to_owned()))
            }
            Ok(Envelope { method: Some(method), params, .. }) => {
                tracing::trace!(method, "event");
                let params = params.unwrap_or(RawValue::NULL);
                if let Some(Route::Events(on_event)) = route {
                    on_event(method, params);
                }
                self.track_sessions(session, method, params);
            }
            Ok(_) => {}
            Err(error) => tracing::debug!(%error, "dropped a malformed message from Chrome"),
        }
    }

    /// Fails the calls that Chrome will never answer.
    fn track_sessions(&self, session: &str, method: &str, params: &RawValue) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Child {
            session_id: String,
        }

        let child = || decode::<Child>(params).ok().map(|child| child.session_id);
        match method {
            "Inspector.targetCrashed" => self.fail_calls(|of| of == session, &CdpError::Crashed),
            "Target.attachedToTarget" => self.0.table.lock().parents.extend(child().zip(Some(session.to_owned()))),
            "Target.detachedFromTarget" => {
                let mut ended = Vec::from_iter(child());
                while let Some(session) = ended.pop() {
                    self.fail_calls(|of| *of == session, &CdpError::Detached);
                    let mut table = self.0.table.lock();
                    table.parents.remove(&session);
                    ended.extend(table.parents.extract_if(|_, parent| *parent == session).map(|(child, _)| child));
                    let _route = table.routes.remove(&session);
                    drop(table);
                }
            }
            _ => {}
        }
    }
}

async fn write(commands: impl AsyncWrite + Unpin, mut queued: mpsc::Receiver<Vec<u8>>) -> std::io::Result<()> {
    let mut commands = BufWriter::new(commands);
    while let Some(message) = queued.recv().await {
        commands.write_all(&message).await?;
        commands.write_u8(0).await?;
        if queued.is_empty() {
            commands.flush().await?;
        }
    }
    Ok(())
}

/// Closes the connection however its task ends.
struct Closer(Connection);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.0.closed.cancel();
        self.0.fail_calls(|_| true, &CdpError::Closed);
        let _routes = std::mem::take(&mut self.0.0.table.lock().routes);
    }
}

/// Listens until it is dropped, or its session ends.
#[must_use]
pub struct Listener {
    connection: Connection,
    session: String,
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _route = self.connection.0.table.lock().routes.remove(&self.session);
    }
}

/// The reply to a command that has been sent. It has no deadline of its own.
pub struct Reply<T> {
    connection: Connection,
    id: u64,
    answer: oneshot::Receiver<Answer>,
    decoded: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Future for Reply<T> {
    type Output = Result<T, CdpError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = ready!(Pin::new(&mut self.answer).poll(context)).unwrap_or(Err(CdpError::Closed));
        Poll::Ready(answer.and_then(|raw| decode(&raw)))
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        self.connection.0.table.lock().pending.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_oversized_reply_becomes_an_error_for_a_raw_session_too() {
        let (messages, mut chrome) = tokio::io::duplex(16);
        let (connection, _pipe) = Connection::open(tokio::io::sink(), messages, 100);
        let (heard, mut raw) = mpsc::unbounded_channel();
        let _listener = connection.listen_raw("RAW", move |message| heard.send(message).unwrap());
        let own = connection.call::<Ignored>(None, "Any.method", ());
        for (id, tail) in [(-7, r#","sessionId":"RAW""#), (1, "")] {
            let reply = format!("{{\"id\":{id},\"result\":\"{}\"{tail}}}\0", "x".repeat(500));
            chrome.write_all(reply.as_bytes()).await.unwrap();
        }
        assert_eq!(own.await.unwrap_err(), CdpError::TooLarge(100));
        let error = json!({"code": -32000, "message": CdpError::TooLarge(100).to_string()});
        let told: serde_json::Value = serde_json::from_slice(&raw.recv().await.unwrap()).unwrap();
        assert_eq!(told, json!({"id": -7, "error": error, "sessionId": "RAW"}));
    }
}
