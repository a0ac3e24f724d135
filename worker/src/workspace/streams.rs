//! What dispatchers ask of a running session's files. None of it waits for a batch or a command.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Body,
    extract::{Query, State},
    response::IntoResponse,
    routing::{get, put},
};
use drover_schemas::{
    Error, ErrorCode,
    stream::Purpose,
    workspace::{FileList, FileRef, NameFile, Pattern, WaitForFile, WorkspacePath},
};
use http::{HeaderMap, header};
use tokio::{io::AsyncReadExt, time::Instant};
use tokio_util::io::ReaderStream;
use uuid::Uuid;

use super::{Workspace, on_disk, uploads, wait};
use crate::{Worker, http::Refusal, session::access::Access};

pub fn router() -> Router<Arc<Worker>> {
    Router::new()
        .route("/files/list", get(list))
        .route("/files/read", get(read))
        .route("/files/wait", get(wait))
        .route("/files/upload", put(upload))
}

async fn look<T: Send + 'static>(
    access: Arc<Access>,
    path: String,
    look: fn(&Workspace, &WorkspacePath) -> Result<T, Error>,
) -> Result<T, Error> {
    access.touch();
    on_disk(move || look(&Workspace::open(&access.home)?, &path.try_into()?)).await
}

/// Keeps the session from expiring during `work`, which is dropped if the session leaves.
async fn while_here<T>(access: &Arc<Access>, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let _hold = access.hold();
    tokio::select! {
        done = work => done,
        _ = access.gone() => Err(ErrorCode::Unavailable.because("the session moved, paused or ended meanwhile")),
    }
}

async fn list(
    State(worker): State<Arc<Worker>>,
    Query(NameFile { path }): Query<NameFile>,
    headers: HeaderMap,
) -> Result<Json<FileList>, Refusal> {
    Ok(Json(look(worker.access(&headers, Purpose::Files)?, path, Workspace::list).await?))
}

async fn read(
    State(worker): State<Arc<Worker>>,
    Query(NameFile { path }): Query<NameFile>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    let (file, size) = look(worker.access(&headers, Purpose::Files)?, path, Workspace::read).await?;
    let piece = size.clamp(1, 256 << 10) as usize;
    let content = ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(size), piece);
    Ok(([(header::CONTENT_LENGTH, size)], Body::from_stream(content)))
}

/// `null` if the time ran out. A file that is named has been committed.
async fn wait(
    State(worker): State<Arc<Worker>>,
    Query(WaitForFile { pattern, timeout_ms }): Query<WaitForFile>,
    headers: HeaderMap,
) -> Result<Json<Option<FileRef>>, Refusal> {
    let access = worker.access(&headers, Purpose::Files)?;
    let deadline = Instant::now() + Duration::from_millis(timeout_ms.unwrap_or_default());
    let found = while_here(&access, wait::until_found(&access, Pattern::new(pattern)?, deadline)).await?;
    if found.is_some() {
        access.save().await.map_err(|error| ErrorCode::Unavailable.because(error.message))?;
    }
    Ok(Json(found))
}

async fn upload(State(worker): State<Arc<Worker>>, headers: HeaderMap, body: Body) -> Result<Json<Uuid>, Refusal> {
    let access = worker.access(&headers, Purpose::Files)?;
    Ok(Json(while_here(&access, uploads::receive(&access, body, &worker.fleet.limits)).await?))
}
