//! The worker's own HTTP endpoint.

use std::sync::Arc;

use axum::{Router, extract::State, http::StatusCode, routing::get, serve::ListenerExt};
use tokio::net::TcpListener;

use crate::Worker;

pub async fn serve(worker: Arc<Worker>, listener: TcpListener) {
    let router = Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready)).with_state(worker);
    if let Err(error) = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await {
        tracing::error!(%error, "the HTTP endpoint failed");
    }
}

async fn ready(State(worker): State<Arc<Worker>>) -> (StatusCode, String) {
    match worker.fleet.ready().await.and_then(|()| worker.takes_sessions()) {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}
