//! The variable part of a route's path.

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
    response::Response,
};
use drover_schemas::Error;
use uuid::Uuid;

use super::http::respond;

/// Unlike axum's own extractor, it refuses in the shape that every error has.
pub struct Segment(pub String);

impl<State: Send + Sync> FromRequestParts<State> for Segment {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &State) -> Result<Self, Response> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(text)) => Ok(Self(text)),
            Err(_) => Err(respond(Err(Error::invalid("the path is not UTF-8")), Uuid::now_v7())),
        }
    }
}
