//! `exec` at the HTTP door, where its output can be streamed.
//!
//! The command is delivered like any other, and its reply holds all of its output. A stream from the worker only brings
//! that output sooner, so losing the stream loses nothing, and a retry replays the stored reply.

use std::{collections::VecDeque, convert::Infallible, io, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{Request, State},
    http::header,
    response::{IntoResponse, Response},
};
use drover_schemas::{
    Error, ErrorCode, Namespace, SessionRef,
    shell::{ExecLine, ExecResult},
    stream::Purpose,
};
use drover_store::outcome::Outcome;
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use tokio::sync::mpsc;
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
    task::AbortOnDropHandle,
};
use uuid::Uuid;

use crate::{
    Dispatcher,
    delivery::Pace,
    doors::http::{Params, incoming, respond, route},
    handler::Incoming,
    streams::accepted,
    watch::Watch,
};

/// A command that is answered sooner than this needs no stream.
const QUICK: Duration = Duration::from_millis(15);
const PING: Duration = Duration::from_secs(15);

pub async fn serve(State(dispatcher): State<Arc<Dispatcher>>, params: Params, request: Request) -> Response {
    let (id, (head, body)) = (Uuid::now_v7(), request.into_parts());
    let served = async {
        let route = route("session.{id}.exec");
        let watch = Watch::http(route, id, &head.headers);
        let mut incoming = match incoming(&dispatcher, route, id, &params, &head, Some(body)).await {
            Ok(incoming) if incoming.body["stream"] == true => incoming,
            plain => return Ok(respond(watch.over(async { dispatcher.handle(plain?).await }).await, id)),
        };
        incoming.body.as_object_mut().and_then(|fields| fields.remove("stream"));
        let mut lines = Lines::start(&dispatcher, incoming, watch)?;
        // Until the command has begun, a refusal still gets its status.
        let first = match lines.next().await {
            Some(ExecLine::Error { error, .. }) => return Err(error),
            first => first,
        };
        let rest = stream::unfold(lines, async |mut lines| Some((lines.next().await?, lines)));
        let body = Body::from_stream(stream::iter(first).chain(rest).map(|line| Ok::<_, Infallible>(line.to_line())));
        let headers = [(header::CONTENT_TYPE, "application/x-ndjson"), (header::CACHE_CONTROL, "no-store")];
        Ok((headers, [("x-request-id", id.to_string()), ("x-accel-buffering", "no".into())], body).into_response())
    };
    served.await.unwrap_or_else(|error| respond(Err(error), id))
}

struct Lines {
    request: Uuid,
    /// Absent once it has come.
    reply: Option<AbortOnDropHandle<Outcome>>,
    early: mpsc::Receiver<ExecLine>,
    _follower: AbortOnDropHandle<()>,
    /// How many bytes of stdout and of stderr have been passed on.
    sent: [usize; 2],
    last: VecDeque<ExecLine>,
}

impl Lines {
    fn start(dispatcher: &Arc<Dispatcher>, incoming: Incoming, watch: Watch) -> Result<Self, Error> {
        let Incoming { request, namespace, route, id, body, idempotency_key } = incoming;
        let (found, early) = mpsc::channel(4);
        let follower = tokio::spawn(follow(dispatcher.clone(), namespace.clone(), id.parse()?, request, found));
        let (dispatcher, id, key) = (dispatcher.clone(), id.to_owned(), idempotency_key.map(<[u8]>::to_vec));
        // On a task of its own, so that a client which reads slowly does not hold the delivery up.
        let reply = tokio::spawn(watch.over(async move {
            dispatcher
                .handle(Incoming { request, namespace, route, id: &id, body, idempotency_key: key.as_deref() })
                .await
        }));
        let (reply, _follower) = (Some(AbortOnDropHandle::new(reply)), AbortOnDropHandle::new(follower));
        Ok(Self { request, reply, early, _follower, sent: [0, 0], last: VecDeque::new() })
    }

    async fn next(&mut self) -> Option<ExecLine> {
        let Some(reply) = &mut self.reply else { return self.last.pop_front() };
        let outcome = tokio::select! {
            biased;
            Some(line) = self.early.recv() => {
                match &line {
                    ExecLine::Stdout { data } => self.sent[0] += data.len(),
                    ExecLine::Stderr { data } => self.sent[1] += data.len(),
                    _ => {}
                }
                return Some(line);
            }
            outcome = reply => outcome,
            () = tokio::time::sleep(PING) => return Some(ExecLine::Ping),
        };
        let unknown = |error: &dyn std::fmt::Display| ErrorCode::OutcomeUnknown.because(error.to_string());
        let result = outcome.unwrap_or_else(|panic| Err(unknown(&panic)));
        self.reply = None;
        self.last = match result.and_then(|json| serde_json::from_slice(&json).map_err(|error| unknown(&error))) {
            Ok(ExecResult { stdout, stderr, exit }) => {
                let rest = |all: String, sent| all.get(sent..).filter(|rest| !rest.is_empty()).map(str::to_owned);
                let stdout = rest(stdout, self.sent[0]).map(|data| ExecLine::Stdout { data });
                let stderr = rest(stderr, self.sent[1]).map(|data| ExecLine::Stderr { data });
                stdout.into_iter().chain(stderr).chain([ExecLine::Exit(exit)]).collect()
            }
            Err(error) => {
                let error = Error { request_id: Some(self.request.to_string()), ..error };
                [ExecLine::Error { status: error.code.http_status(), error }].into()
            }
        };
        self.last.pop_front()
    }
}

/// Asks whichever worker holds the session, until one has begun the command.
async fn follow(
    dispatcher: Arc<Dispatcher>,
    namespace: Namespace,
    session: SessionRef,
    request: Uuid,
    found: mpsc::Sender<ExecLine>,
) {
    tokio::time::sleep(QUICK).await;
    let (path, mut has_begun, mut pace) = (format!("/exec/{request}"), false, Pace::CALM);
    while !has_begun {
        let asking = dispatcher.request_to_worker(&namespace, session.clone(), Purpose::Exec, Method::GET, &path);
        let Ok(request) = asking.await else { return };
        if let Ok(response) = accepted(request.send().await).await {
            let bytes = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
            let mut lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(1 << 20));
            while let Some(line) = lines.next().await.and_then(|line| serde_json::from_str(&line.ok()?).ok()) {
                has_begun = true;
                if found.send(line).await.is_err() {
                    return;
                }
            }
        }
        pace.wait().await;
    }
}
