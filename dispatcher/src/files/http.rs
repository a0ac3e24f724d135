//! Files at the HTTP door, where a body is the file itself.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, BodyDataStream, HttpBody},
    extract::{Request, State},
    http::{header, request::Parts},
    response::{IntoResponse, Response},
    routing::get,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use drover_schemas::{
    Command, Error, ErrorCode, SessionCommand,
    workspace::{FileChange, FileEdit, FileQuery, WorkspacePath},
};
use drover_store::{bus::Call, outcome::Outcome};
use futures::{Stream, StreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use uuid::Uuid;

use super::{Content, Files, signed};
use crate::{
    Dispatcher,
    delivery::PATIENCE,
    doors::http::{Params, incoming, respond, route},
    handler::Incoming,
    watch::Watch,
};

/// A file of up to this size travels in its command, which follows a session wherever it moves.
const INLINE: usize = 256 << 10;

pub fn router() -> Router<Arc<Dispatcher>> {
    Router::new().route("/v1/sessions/{id}/files", get(read).put(write)).route(signed::PATH, get(signed::fetch))
}

/// Never as a page: a file is a site's or a command's text, and this origin also serves the live view.
pub fn download(path: &WorkspacePath, Content { size, bytes }: Content) -> Response {
    let name = utf8_percent_encode(path.as_str().rsplit('/').next().unwrap_or_default(), NON_ALPHANUMERIC);
    let name = name.to_string().replace("%2E", ".").replace("%2D", "-").replace("%5F", "_");
    let fixed = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let own = [
        (header::CONTENT_LENGTH, size.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
    ];
    (fixed, own, Body::from_stream(bytes)).into_response()
}

async fn read(State(dispatcher): State<Arc<Dispatcher>>, params: Params, request: Request) -> Response {
    let (id, (head, _)) = (Uuid::now_v7(), request.into_parts());
    let served = async {
        let mut incoming = incoming(&dispatcher, route("session.{id}.files.read"), id, &params, &head, None).await?;
        match incoming.body.as_object_mut().and_then(|fields| fields.remove("list")).as_ref().and_then(|it| it.as_str())
        {
            None | Some("0" | "false") => {}
            Some("1" | "true") => {
                incoming.route = route("session.{id}.files.list");
                return Ok(respond(Ok(dispatcher.handle(incoming).await?), id));
            }
            Some(_) => return Err(Error::invalid("list: must be 1 or 0")),
        }
        let _permit = dispatcher.admit()?;
        let Command::Files(session, FileQuery::Read(path)) =
            incoming.route.decode(incoming.id, incoming.body, &dispatcher.fleet.limits)?
        else {
            unreachable!("that is what this route decodes to");
        };
        let content = Files { dispatcher: &dispatcher, namespace: &incoming.namespace, session: &session }.read(&path);
        Ok(([("x-request-id", id.to_string())], download(&path, content.await?)).into_response())
    };
    Watch::http(route("session.{id}.files.read"), id, &head.headers)
        .over(served)
        .await
        .unwrap_or_else(|error| respond(Err(error), id))
}

async fn write(State(dispatcher): State<Arc<Dispatcher>>, params: Params, request: Request) -> Response {
    let (id, (head, body)) = (Uuid::now_v7(), request.into_parts());
    let (announced, mut body) = (body.size_hint().lower(), body.into_data_stream());
    let watch = Watch::http(route("session.{id}.files.write"), id, &head.headers);
    let outcome = watch.over(try_write(&dispatcher, id, &params, &head, announced, &mut body)).await;
    respond(outcome, id)
}

async fn try_write(
    dispatcher: &Dispatcher,
    id: Uuid,
    params: &Params,
    head: &Parts,
    announced: u64,
    body: &mut BodyDataStream,
) -> Outcome {
    let mut incoming = incoming(dispatcher, route("session.{id}.files.write"), id, params, head, None).await?;
    if incoming.body.get("data").is_some() {
        return Err(Error::invalid("data: over HTTP, the file is the request's body"));
    }
    incoming.body["data"] = "".into();
    let limits = &dispatcher.fleet.limits;
    let Command::Session(session, SessionCommand::Files(FileEdit { path, .. })) =
        incoming.route.decode(incoming.id, incoming.body.clone(), limits)?
    else {
        unreachable!("that is what this route decodes to");
    };
    incoming.op()?;
    if announced > limits.max_workspace_bytes {
        let limit = limits.max_workspace_bytes;
        let message = format!("the file is larger than the workspace's limit of {limit} bytes (--max-workspace-bytes)");
        return Err(ErrorCode::PayloadTooLarge.because(message));
    }

    let permit = dispatcher.admit()?;
    let (mut pieces, mut first) = (std::pin::pin!(pieces(body)), Vec::new());
    while first.len() <= INLINE {
        let Some(piece) = pieces.next().await.transpose()? else {
            drop(permit);
            incoming.body["data"] = BASE64_STANDARD.encode(first).into();
            return dispatcher.handle(incoming).await;
        };
        first.extend(piece);
    }
    let files = Files { dispatcher, namespace: &incoming.namespace, session: &session };
    let uploaded = files.upload(stream::iter([Ok(first.into())]).chain(pieces)).await?;
    // A retry is the same request only if it has the same content.
    incoming.body["data"] = serde_json::json!({"sha256": BASE64_STANDARD.encode(uploaded.digest)});
    let (op, Incoming { namespace, .. }) = (incoming.op()?, incoming);
    let edit = SessionCommand::Files(FileEdit { path, change: FileChange::Place(uploaded.id) });
    dispatcher.execute(&Call { namespace, op }, Command::Session(session, edit)).await
}

fn pieces(body: &mut BodyDataStream) -> impl Stream<Item = Result<Bytes, Error>> {
    stream::try_unfold(body, async |body| match tokio::time::timeout(2 * PATIENCE, body.next()).await {
        Ok(Some(Ok(piece))) => Ok(Some((piece, body))),
        Ok(None) => Ok(None),
        Ok(Some(Err(_))) => Err(Error::invalid("the request's body broke off, and nothing was written")),
        Err(_) => Err(ErrorCode::Timeout.because("the request's body stalled for a minute, and nothing was written")),
    })
}
