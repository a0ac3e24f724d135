//! Reading a session's files: from its worker while it can run, and from its snapshot once it has ended.

pub mod http;
mod saved;
pub mod signed;
mod upload;

use std::{io, time::Duration};

use bytes::Bytes;
use drover_schemas::{
    Error, ErrorCode, Namespace, SessionRef, Status,
    stream::Purpose,
    workspace::{Data, FileContent, FileQuery, FileRef, Pattern, WorkspacePath},
};
use drover_store::outcome::{Outcome, reply};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{Method, Response};
use tokio::time::{Instant, timeout};

use crate::{
    Dispatcher,
    delivery::{PATIENCE, Pace},
    streams::{accepted, out_of_reach},
};

/// How long committing the file that a wait has found may take.
const COMMIT_TIME: Duration = Duration::from_mins(10);

/// A file on its way. Its bytes fail rather than end early.
pub struct Content {
    pub size: u64,
    pub bytes: BoxStream<'static, io::Result<Bytes>>,
}

/// A session's workspace.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub dispatcher: &'a Dispatcher,
    pub namespace: &'a Namespace,
    pub session: &'a SessionRef,
}

impl Files<'_> {
    pub async fn answer(self, query: FileQuery) -> Outcome {
        match query {
            FileQuery::List(path) => match self.ask("/files/list", &[("path", path.as_str())]).await? {
                Some(response) => response.bytes().await.map_err(out_of_reach),
                None => reply(&self.saved().await?.list(&path)?),
            },
            FileQuery::Read(path) => self.read_as_json(&path).await,
            FileQuery::Wait(pattern, time) => reply(&self.wait(&pattern, time).await?),
        }
    }

    pub async fn read(self, path: &WorkspacePath) -> Result<Content, Error> {
        let Some(response) = self.ask("/files/read", &[("path", path.as_str())]).await? else {
            return self.saved().await?.read(path);
        };
        let size = response.content_length().ok_or_else(|| out_of_reach("its response has no length"))?;
        let pieces = futures::stream::try_unfold(response, async |mut response| {
            let piece =
                timeout(PATIENCE, response.chunk()).await?.map_err(|error| io::Error::other(error.without_url()))?;
            Ok(piece.map(|piece| (piece, response)))
        });
        Ok(Content { size, bytes: pieces.boxed() })
    }

    /// A file that is larger than a request may be is never held in memory: the reply is a URL that streams it.
    async fn read_as_json(self, path: &WorkspacePath) -> Outcome {
        let Content { size, bytes } = self.read(path).await?;
        if size > self.dispatcher.fleet.limits.max_request_bytes as u64 {
            let id = self.dispatcher.record(self.namespace, self.session).await?.id;
            return reply(&self.dispatcher.file_reference(self.namespace, id, path, size));
        }
        let data = bytes.map_ok(Vec::from).try_concat().await;
        let data = data.map_err(|error| ErrorCode::Unavailable.because(format!("the read broke off: {error}")))?;
        reply(&FileContent { path: path.to_string(), size, data: Data(data) })
    }

    /// Follows the session from worker to worker, but does not undo a pause that comes meanwhile.
    async fn wait(self, pattern: &Pattern, time: Duration) -> Result<FileRef, Error> {
        let (deadline, mut pace) = (Instant::now() + time, Pace::EAGER);
        let none = |code: ErrorCode, why: &str| {
            code.because(format!("no finished file matches `{}`: {why}", pattern.as_str()))
        };
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let query = [("pattern", pattern.as_str()), ("timeoutMs", &left.as_millis().to_string())];
            match self.ask_once("/files/wait", &query, left + COMMIT_TIME).await? {
                None => {
                    let found = self.saved().await?.newest(pattern);
                    return found.ok_or_else(|| none(ErrorCode::SessionEnded, "the session has ended"));
                }
                Some(Ok(response)) => {
                    let found: Option<FileRef> = response.json().await.map_err(out_of_reach)?;
                    return found.ok_or_else(|| none(ErrorCode::Timeout, &format!("waited {} ms", time.as_millis())));
                }
                Some(Err(error)) if error.code != ErrorCode::Unavailable || left.is_zero() => return Err(error),
                Some(Err(_)) => pace.wait().await,
            }
            if self.dispatcher.record(self.namespace, self.session).await?.status == Status::Paused {
                let found = self.saved().await?.newest(pattern);
                return found.ok_or_else(|| none(ErrorCode::Unavailable, "the session was paused meanwhile"));
            }
        }
    }

    /// `None` if the session has ended.
    async fn ask(self, path: &str, query: &[(&str, &str)]) -> Result<Option<Response>, Error> {
        let (started, mut pace) = (Instant::now(), Pace::EAGER);
        loop {
            match self.ask_once(path, query, PATIENCE).await?.transpose() {
                Err(error) if error.code == ErrorCode::Unavailable && started.elapsed() < PATIENCE => pace.wait().await,
                answer => return answer,
            }
        }
    }

    /// The inner error is the worker's, which may have lost the session since it issued the ticket.
    async fn ask_once(
        self,
        path: &str,
        query: &[(&str, &str)],
        within: Duration,
    ) -> Result<Option<Result<Response, Error>>, Error> {
        let Some(request) = self.request(Method::GET, path).await? else { return Ok(None) };
        Ok(Some(tokio::select! {
            response = timeout(within, request.query(query).send()) => match response {
                Ok(response) => accepted(response).await,
                Err(late) => Err(out_of_reach(late)),
            },
            () = self.taken_over() => Err(out_of_reach("it has lost the session")),
        }))
    }

    /// A worker that hangs, or whose machine is gone, closes no connection.
    async fn taken_over(self) {
        let mut first = None;
        loop {
            tokio::time::sleep(Duration::from_millis(if first.is_none() { 250 } else { 2000 })).await;
            if let Ok(record) = self.dispatcher.record(self.namespace, self.session).await
                && *first.get_or_insert_with(|| record.worker_id.clone()) != record.worker_id
            {
                return;
            }
        }
    }

    async fn request(self, method: Method, path: &str) -> Result<Option<reqwest::RequestBuilder>, Error> {
        let Self { dispatcher, namespace, session } = self;
        match dispatcher.request_to_worker(namespace, session.clone(), Purpose::Files, method, path).await {
            Err(error) if error.code == ErrorCode::SessionEnded => Ok(None),
            request => request.map(Some),
        }
    }
}
