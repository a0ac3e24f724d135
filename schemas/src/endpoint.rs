//! The HTTP routes that are no commands. Each answers GET.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Namespace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Endpoint {
    EventStream,
    Cdp,
    View,
    Reference,
    Screenshot,
    SignedFile,
    Key,
    Console,
    OpenApi,
    AsyncApi,
    Schema,
    Health,
    Ready,
    Metrics,
}

impl Endpoint {
    pub fn all() -> impl Iterator<Item = Self> {
        <Self as strum::IntoEnumIterator>::iter()
    }

    /// `{id}` or `{name}` stands for one segment.
    pub const fn path(self) -> &'static str {
        match self {
            Self::EventStream => "/v1/sessions/{id}/events/stream",
            Self::Cdp => "/v1/sessions/{id}/cdp",
            Self::View => "/v1/sessions/{id}/view",
            Self::Reference => "/v1/refs/{name}",
            Self::Screenshot => "/v1/screenshots/{name}",
            Self::SignedFile => "/v1/files",
            Self::Key => "/v1/key",
            Self::Console => "/",
            Self::OpenApi => "/v1/openapi.json",
            Self::AsyncApi => "/v1/asyncapi.json",
            Self::Schema => "/v1/schemas/{name}",
            Self::Health => "/healthz",
            Self::Ready => "/readyz",
            Self::Metrics => "/metrics",
        }
    }
}

/// What an API key allows.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Grant {
    pub namespace: Namespace,
    /// Whether it may list and drain workers.
    pub operator: bool,
}

/// Stands in the place of JSON that is too large for a message.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    pub r#ref: Referent,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Referent {
    /// Returns that JSON. It is signed, and needs no API key.
    pub url: String,
    /// In bytes.
    pub size: u64,
}
