//! The worker's own HTTP endpoint.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
    serve::ListenerExt,
};
use drover_schemas::{Error, ErrorCode, ErrorReply};
use tokio::net::TcpListener;

use crate::Worker;

pub async fn serve(worker: Arc<Worker>, listener: TcpListener) {
    let router = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(crate::metrics::scrape))
        .route("/exec/{request}", get(crate::shell::transcript::follow))
        .merge(crate::workspace::streams::router())
        .merge(crate::sockets::routes())
        .with_state(worker);
    if let Err(error) = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await {
        tracing::error!(%error, "the HTTP endpoint failed");
    }
}

/// A stream handler's failure, in the form that the dispatcher passes on.
pub struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, Json(ErrorReply { error: self.0 })).into_response()
    }
}

async fn ready(State(worker): State<Arc<Worker>>) -> Response {
    match worker.fleet.health().await.ready().and_then(|()| worker.takes_sessions()) {
        Ok(()) => "ok\n".into_response(),
        Err(error) => Refusal(ErrorCode::Unavailable.because(error.message)).into_response(),
    }
}
