//! Reads to its end a request's body that was answered unread.
//!
//! Otherwise the server would close the connection without saying so. A client that is still sending would see a reset
//! in place of the refusal, and one that keeps connections open would lose its next request.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::header,
};
use bytes::Bytes;
use futures::StreamExt;
use hyper::body::{Frame, SizeHint};

const MOST_BYTES: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

pub async fn keep_connection(request: Request) -> Request {
    let is_coming = !request.headers().contains_key(header::EXPECT);
    if request.body().is_end_stream() { request } else { request.map(|body| Body::new(Drained { body, is_coming })) }
}

struct Drained {
    body: Body,
    /// With `Expect`, a client sends no body until it is read.
    is_coming: bool,
}

impl HttpBody for Drained {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        self.is_coming = true;
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Drained {
    fn drop(&mut self) {
        if self.body.is_end_stream() || !self.is_coming {
            return;
        }
        let (mut rest, mut read) = (std::mem::take(&mut self.body).into_data_stream(), 0);
        tokio::spawn(tokio::time::timeout(PATIENCE, async move {
            while read <= MOST_BYTES
                && let Some(Ok(piece)) = rest.next().await
            {
                read += piece.len() as u64;
            }
        }));
    }
}
