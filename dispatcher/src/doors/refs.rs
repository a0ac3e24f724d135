//! Replies and values that are too large for a message, and go by signed URL.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    extract::{RawQuery, State},
    response::Response,
};
use bytes::Bytes;
use drover_schemas::{Endpoint, Error, ErrorCode, Reference, Referent};
use drover_store::{
    events::raw,
    outcome::{Outcome, reply},
};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{http::respond, segment::Segment};
use crate::Dispatcher;

pub const PATH: &str = Endpoint::Reference.path();
/// A value smaller than this is not worth a reference.
const SMALL: usize = 4096;

type Object = BTreeMap<String, Box<RawValue>>;

fn signed_text(path: &str, name: &str) -> String {
    format!("ref {path} {name}")
}

impl Dispatcher {
    /// Makes `json` fit in `room` bytes: by swapping a batch's largest values, or else the whole, for references.
    pub async fn fit(&self, json: Bytes, room: usize, keep: Duration) -> Outcome {
        if json.len() <= room {
            return Ok(json);
        }
        let fitted = match self.swap_values(&json, room, keep).await {
            Ok(Some(fitted)) => Ok(fitted),
            Ok(None) => self.refer(json, keep).await.and_then(|reference| reply(&reference)),
            Err(error) => Err(error),
        };
        fitted.map_err(|error| {
            ErrorCode::OutcomeUnknown.because(format!(
                "the command finished, but its reply is too large for a message and could not be stored: {error}"
            ))
        })
    }

    async fn swap_values(&self, json: &[u8], room: usize, keep: Duration) -> Result<Option<Bytes>, Error> {
        let Ok(mut whole) = serde_json::from_slice::<Object>(json) else { return Ok(None) };
        let Some(Ok(mut results)) =
            whole.remove("results").map(|results| serde_json::from_str::<Vec<Object>>(results.get()))
        else {
            return Ok(None);
        };
        let mut values: Vec<_> = results
            .iter_mut()
            .filter_map(|result| result.get_mut("value"))
            .filter(|value| value.get().len() > SMALL)
            .collect();
        values.sort_by_key(|value| value.get().len());
        let mut size = json.len();
        while size > room {
            let Some(largest) = values.pop() else { return Ok(None) };
            let reference = raw(&self.refer(Bytes::copy_from_slice(largest.get().as_bytes()), keep).await?);
            size = size - largest.get().len() + reference.get().len();
            *largest = reference;
        }
        whole.insert("results".into(), raw(&results));
        reply(&whole).map(Some)
    }

    async fn refer(&self, json: Bytes, keep: Duration) -> Result<Reference, Error> {
        let size = json.len();
        Ok(self.reference(&self.fleet.spills.put(json, keep).await?, size))
    }

    /// What stands in the place of JSON that is in the blob store.
    pub fn reference(&self, name: &str, size: usize) -> Reference {
        Reference { r#ref: Referent { url: self.spill_url(PATH, name), size: size as u64 } }
    }

    /// The signed URL of a short-lived object, at a `path` that has `{name}` in it.
    pub fn spill_url(&self, path: &str, name: &str) -> String {
        let signature = self.fleet.keyring.sign(signed_text(path, name));
        format!("{}{}?signature={signature}", self.public_url, path.replace("{name}", name))
    }

    /// The object behind such a URL.
    pub async fn signed_spill(&self, path: &str, name: &str, query: Option<&str>) -> Outcome {
        let signature = query.and_then(|query| query.strip_prefix("signature=")).unwrap_or_default();
        match self.fleet.keyring.verify(signed_text(path, name), signature) {
            true => self.fleet.spills.get(name).await,
            false => Err(ErrorCode::Unauthorized.because("the URL's signature is wrong")),
        }
    }
}

pub async fn fetch(
    State(dispatcher): State<Arc<Dispatcher>>,
    Segment(name): Segment,
    RawQuery(query): RawQuery,
) -> Response {
    respond(dispatcher.signed_spill(PATH, &name, query.as_deref()).await, Uuid::now_v7())
}
