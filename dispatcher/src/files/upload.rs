//! Passing a large file to its session's worker, in constant memory.

use std::{io, pin::pin};

use bytes::Bytes;
use drover_schemas::{Error, ErrorCode};
use futures::{SinkExt, Stream, StreamExt, channel::mpsc};
use reqwest::Method;
use ring::digest::{Context, Digest, SHA256};
use tokio::time::timeout;
use uuid::Uuid;

use super::Files;
use crate::{
    delivery::PATIENCE,
    streams::{accepted, out_of_reach},
};

/// A file that was received in full.
pub struct Uploaded {
    /// What its worker knows it by. Nil if the session has ended, and only a retry's stored reply can be found.
    pub id: Uuid,
    pub digest: Digest,
}

impl Files<'_> {
    pub(super) async fn upload(self, body: impl Stream<Item = Result<Bytes, Error>>) -> Result<Uploaded, Error> {
        let request = self.request(Method::PUT, "/files/upload").await?;
        let (mut to_worker, pieces) = mpsc::channel::<Option<Bytes>>(2);
        // Only an explicit end is one. Otherwise the worker must see the stream fail, or it would keep a part.
        let pieces = pieces.map(Ok).chain(futures::stream::iter([Err(io::Error::from(io::ErrorKind::UnexpectedEof))]));
        let pieces = pieces.map(Result::transpose).take_while(|piece| std::future::ready(piece.is_some()));
        let pieces = reqwest::Body::wrap_stream(pieces.filter_map(std::future::ready));
        let receive = async {
            let Some(request) = request else { return Ok(Uuid::nil()) };
            accepted(request.body(pieces).send().await).await?.json().await.map_err(out_of_reach)
        };
        let pass_on = async {
            let (mut body, mut hash) = (pin!(body), Context::new(&SHA256));
            loop {
                let piece = body.next().await.transpose()?;
                piece.iter().for_each(|piece| hash.update(piece));
                let is_last = piece.is_none();
                // If the worker has refused, its answer says why.
                let _ = timeout(PATIENCE, to_worker.send(piece)).await.map_err(out_of_reach)?;
                if is_last {
                    return Ok::<_, Error>(hash.finish());
                }
            }
        };
        let (mut receive, mut pass_on) = (pin!(receive), pin!(pass_on));
        let (id, digest) = tokio::select! {
            biased;
            digest = &mut pass_on => {
                let digest = digest?;
                (timeout(PATIENCE, receive).await.map_err(out_of_reach)?.map_err(not_written)?, digest)
            }
            id = &mut receive => (id.map_err(not_written)?, pass_on.await?),
        };
        Ok(Uploaded { id, digest })
    }
}

fn not_written(error: Error) -> Error {
    match error.code {
        ErrorCode::Unavailable => error.code.because(format!("nothing was written, so send the file again: {error}")),
        _ => error,
    }
}
