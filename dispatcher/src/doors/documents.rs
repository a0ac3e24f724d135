//! The descriptions of the API. They need no key, and are made when they are first asked for.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, OnceLock},
};

use axum::{Router, extract::State, response::Response, routing::get};
use bytes::Bytes;
use drover_schemas::{Endpoint, ErrorCode, decode, documents};
use serde_json::Value;
use uuid::Uuid;

use super::{http::respond, segment::Segment};
use crate::Dispatcher;

pub fn routes() -> Router<Arc<Dispatcher>> {
    Router::new()
        .route(Endpoint::OpenApi.path(), get(openapi))
        .route(Endpoint::AsyncApi.path(), get(asyncapi))
        .route(Endpoint::Schema.path(), get(schema))
}

fn text(document: &Value) -> Bytes {
    document.to_string().into()
}

async fn openapi(State(dispatcher): State<Arc<Dispatcher>>) -> Response {
    // A process is one dispatcher, with one URL.
    static DOCUMENT: OnceLock<Bytes> = OnceLock::new();
    respond(Ok(DOCUMENT.get_or_init(|| text(&documents::openapi(&dispatcher.public_url))).clone()), Uuid::now_v7())
}

async fn asyncapi() -> Response {
    static DOCUMENT: LazyLock<Bytes> = LazyLock::new(|| text(&documents::asyncapi()));
    respond(Ok(DOCUMENT.clone()), Uuid::now_v7())
}

async fn schema(Segment(name): Segment) -> Response {
    static FILES: LazyLock<BTreeMap<String, Bytes>> =
        LazyLock::new(|| documents::json_schemas().into_iter().map(|(name, schema)| (name, text(&schema))).collect());
    let unknown = || ErrorCode::NotFound.because(decode::unknown("schema", &name, FILES.keys().map(String::as_str)));
    respond(FILES.get(&name).cloned().ok_or_else(unknown), Uuid::now_v7())
}
