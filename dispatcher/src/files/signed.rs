//! Signed URLs, each for one file of one session.

use std::{io, sync::Arc};

use axum::{
    body::Body,
    extract::{Query, State, rejection::QueryRejection},
    http::header,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use drover_schemas::{
    Endpoint, Error, ErrorCode, Namespace, Reference, Referent, SessionId, SessionRef, Status, workspace::WorkspacePath,
};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{Content, Files, http::download};
use crate::{Dispatcher, doors::http::respond};

pub const PATH: &str = Endpoint::SignedFile.path();
const JSON_END: &str = "\"}";

/// A URL's query.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    namespace: Namespace,
    session: SessionId,
    path: String,
    expires: i64,
    /// If given, the URL returns the JSON reply of a read, provided that the file still has this size.
    size: Option<u64>,
    #[serde(skip_serializing)]
    signature: String,
}

impl Link {
    fn new(namespace: &Namespace, session: SessionId, path: &str, until: DateTime<Utc>) -> Self {
        let (namespace, path) = (namespace.clone(), path.into());
        Self { namespace, session, path, expires: until.timestamp(), size: None, signature: String::new() }
    }

    fn signed_text(&self) -> Vec<u8> {
        [b"file ", &drover_store::json(self)[..]].concat()
    }
}

impl Dispatcher {
    /// A URL from which anybody can read one file until `until`. It resumes nothing, and outlasts the session's end.
    pub fn file_url(&self, namespace: &Namespace, session: SessionId, path: &str, until: DateTime<Utc>) -> String {
        self.url_of(&Link::new(namespace, session, path, until))
    }

    /// Stands for the JSON reply to a read of `path`.
    pub(super) fn file_reference(
        &self,
        namespace: &Namespace,
        session: SessionId,
        path: &WorkspacePath,
        size: u64,
    ) -> Reference {
        let link = Link::new(namespace, session, path.as_str(), Utc::now() + TimeDelta::hours(1));
        let url = self.url_of(&Link { size: Some(size), ..link });
        Reference { r#ref: Referent { url, size: json_length(path, size) } }
    }

    fn url_of(&self, link: &Link) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.append_pair("namespace", link.namespace.as_str()).append_pair("session", &link.session.to_string());
        query.append_pair("path", &link.path).append_pair("expires", &link.expires.to_string());
        query.extend_pairs(link.size.map(|size| ("size", size.to_string())));
        query.append_pair("signature", &self.fleet.keyring.sign(link.signed_text()));
        format!("{}{PATH}?{}", self.public_url, query.finish())
    }
}

pub async fn fetch(State(dispatcher): State<Arc<Dispatcher>>, link: Result<Query<Link>, QueryRejection>) -> Response {
    let served = async {
        let link = link.ok().filter(|link| dispatcher.fleet.keyring.verify(link.signed_text(), &link.signature));
        let Query(link) = link.ok_or_else(|| ErrorCode::Unauthorized.because("the URL's signature is wrong"))?;
        if link.expires < Utc::now().timestamp() {
            return Err(ErrorCode::Unauthorized.because("the URL has expired"));
        }
        serve(&dispatcher, link).await
    };
    served.await.unwrap_or_else(|error| respond(Err(error), Uuid::now_v7()))
}

async fn serve(dispatcher: &Dispatcher, link: Link) -> Result<Response, Error> {
    let (path, session) = (WorkspacePath::of_entry(link.path)?, &SessionRef::Id(link.session));
    let files = Files { dispatcher, namespace: &link.namespace, session };
    let content = match dispatcher.record(files.namespace, session).await?.status {
        Status::Running => files.read(&path).await?,
        _ => files.saved().await?.read(&path)?,
    };
    match link.size {
        None => Ok(download(&path, content)),
        Some(size) if size == content.size => {
            let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
            let length = [(header::CONTENT_LENGTH, json_length(&path, size))];
            Ok((headers, length, Body::from_stream(as_json(&path, content))).into_response())
        }
        Some(_) => Err(ErrorCode::NotFound.because("the file has changed since this URL was made: read it again")),
    }
}

fn json_start(path: &WorkspacePath, size: u64) -> String {
    format!(r#"{{"path":{},"size":{size},"data":""#, json!(path.as_str()))
}

fn json_length(path: &WorkspacePath, size: u64) -> u64 {
    (json_start(path, size).len() + JSON_END.len()) as u64 + size.div_ceil(3) * 4
}

fn as_json(path: &WorkspacePath, Content { size, bytes }: Content) -> impl Stream<Item = io::Result<Bytes>> + use<> {
    let (mut held, mut left) = (Vec::new(), size);
    let encoded = bytes.map_ok(move |piece| {
        left = left.saturating_sub(piece.len() as u64);
        held.extend_from_slice(&piece);
        // Only the last group may be short, or padding would come in the middle.
        let rest = held.split_off(if left == 0 { held.len() } else { held.len() / 3 * 3 });
        Bytes::from(BASE64_STANDARD.encode(std::mem::replace(&mut held, rest)))
    });
    stream::iter([Ok(json_start(path, size).into())]).chain(encoded).chain(stream::iter([Ok(JSON_END.into())]))
}
