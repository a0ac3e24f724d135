//! The console. Its page holds no data: it asks for an API key, and is then a client of the HTTP door.

use std::sync::{Arc, LazyLock};

use axum::{Router, extract::State, http::HeaderMap, response::Response, routing::get};
use drover_schemas::Endpoint;
use drover_store::outcome::reply;
use uuid::Uuid;

use super::{
    http::{authorize, respond},
    page::Page,
};
use crate::Dispatcher;

static PAGE: LazyLock<Page> = LazyLock::new(|| {
    let scripts = [
        include_str!("door.js"),
        include_str!("elements.js"),
        include_str!("dialogs.js"),
        include_str!("sessions.js"),
        include_str!("jobs.js"),
        include_str!("logins.js"),
        include_str!("workers.js"),
        include_str!("board.js"),
        include_str!("main.js"),
    ];
    Page::new(include_str!("console.html"), include_str!("console.css"), &scripts)
});

pub fn routes() -> Router<Arc<Dispatcher>> {
    Router::new().route(Endpoint::Console.path(), get(async || PAGE.serve(&[]))).route(Endpoint::Key.path(), get(grant))
}

async fn grant(State(dispatcher): State<Arc<Dispatcher>>, headers: HeaderMap) -> Response {
    respond(authorize(&dispatcher, &headers).and_then(reply), Uuid::now_v7())
}
