//! The live view's page.

use std::sync::LazyLock;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use drover_schemas::Error;

use crate::doors::page::{EmbedOrigin, Page};

static PAGE: LazyLock<Page> = LazyLock::new(|| {
    let scripts = [
        include_str!("link.js"),
        include_str!("screen.js"),
        include_str!("pointer.js"),
        include_str!("keyboard.js"),
        include_str!("toolbar.js"),
        include_str!("overlays.js"),
        include_str!("main.js"),
    ];
    Page::new(include_str!("view.html"), include_str!("view.css"), &scripts)
});

/// With a refusal it is the same page, which learns the reason from its socket and shows it.
pub fn serve(refusal: Option<Error>, embedders: &[EmbedOrigin]) -> Response {
    let status = refusal.and_then(|error| StatusCode::from_u16(error.code.http_status()).ok());
    (status.unwrap_or(StatusCode::OK), PAGE.serve(embedders)).into_response()
}
