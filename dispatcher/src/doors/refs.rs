//! Replies and values that are too large for a message, and go by signed URL.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    extract::{Path, RawQuery, State},
    response::Response,
};
use bytes::Bytes;
use drover_schemas::{Error, ErrorCode};
use drover_store::outcome::{Outcome, reply};
use serde_json::{json, value::RawValue};
use uuid::Uuid;

use super::http::respond;
use crate::Dispatcher;

pub const PATH: &str = "/v1/refs/{name}";
/// A value smaller than this is not worth a reference.
const SMALL: usize = 4096;

type Object = BTreeMap<String, Box<RawValue>>;

fn raw(value: &impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("JSON values serialise")
}

fn signed_text(name: &str) -> String {
    format!("ref {name}")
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

    async fn refer(&self, json: Bytes, keep: Duration) -> Result<serde_json::Value, Error> {
        let size = json.len();
        let name = self.fleet.spills.put(json, keep).await?;
        let signature = self.fleet.keyring.sign(signed_text(&name));
        let url = format!("{}{}?signature={signature}", self.public_url, PATH.replace("{name}", &name));
        Ok(json!({"ref": {"url": url, "size": size}}))
    }
}

pub async fn fetch(
    State(dispatcher): State<Arc<Dispatcher>>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Response {
    let signature = query.as_deref().and_then(|query| query.strip_prefix("signature=")).unwrap_or_default();
    let outcome = match dispatcher.fleet.keyring.verify(signed_text(&name), signature) {
        true => dispatcher.fleet.spills.get(&name).await,
        false => Err(ErrorCode::Unauthorized.because("the URL's signature is wrong")),
    };
    respond(outcome, Uuid::now_v7())
}
