//! The site behind every test: the pages that the test puts on it, and a few odd answers.

use std::collections::HashMap;
use std::sync::Arc;

use drover_testkit::Site;
use drover_testkit::axum::body::Body;
use drover_testkit::axum::extract::{Path, Query, State};
use drover_testkit::axum::http::{StatusCode, Uri, header};
use drover_testkit::axum::response::{Html, IntoResponse, Redirect, Response};
use drover_testkit::axum::{Router, routing::any};
use futures::{StreamExt, stream};
use parking_lot::Mutex;

pub type Pages = Arc<Mutex<HashMap<String, String>>>;

type Fields = Query<HashMap<String, String>>;

pub async fn serve(pages: Pages) -> Site {
    let router = Router::new()
        .route("/redirect", any(|Query(fields): Fields| async move { Redirect::to(&fields["to"]) }))
        .route("/status/{code}", any(|Path(code)| async move { StatusCode::from_u16(code).unwrap() }))
        .route("/never", any(std::future::pending::<()>))
        .route("/file/{name}", any(|Path(name): Path<String>| async move { attachment(&name, name.clone().into()) }))
        .route(
            "/stalled",
            any(|| async { ([(header::CONTENT_LENGTH, 50_000_000)], attachment("stalled.bin", endless())) }),
        )
        .fallback(page);
    Site::serve(router.with_state(pages)).await
}

/// With `?late`, the answer takes long enough for an action that does not wait for it to be caught.
async fn page(State(pages): State<Pages>, uri: Uri) -> Response {
    if uri.query().is_some_and(|query| query.starts_with("late")) {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    match pages.lock().get(uri.path()) {
        Some(html) => Html(format!("<!doctype html>{html}")).into_response(),
        None => (StatusCode::NOT_FOUND, Html("<title>Lost</title>")).into_response(),
    }
}

fn attachment(name: &str, body: Body) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, "application/octet-stream".into()), (header::CONTENT_DISPOSITION, disposition)], body)
        .into_response()
}

fn endless() -> Body {
    Body::from_stream(stream::iter([std::io::Result::Ok(vec![0; 1 << 16])]).chain(stream::pending()))
}
