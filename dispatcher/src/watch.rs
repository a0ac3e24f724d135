//! What a command leaves for the operator: its span, its line in the log, and its metrics.

use std::time::Instant;

use axum::http::HeaderMap;
use drover_schemas::{Error, ErrorCode, Route};
use drover_store::telemetry::trace::{self, Parent};
use futures::FutureExt;
use tracing::{Instrument, Span, field::Empty};
use uuid::Uuid;

use crate::metrics::METRICS;

pub struct Watch {
    span: Span,
    command: &'static str,
    door: &'static str,
    arrived: Instant,
}

impl Watch {
    pub fn http(route: &'static Route, request: Uuid, headers: &HeaderMap) -> Self {
        Self::new("http", route.subject, request, &Parent::of_headers(|name| headers.get(name)?.to_str().ok()))
    }

    /// A subject may name no route.
    pub fn nats(route: Option<&'static Route>, request: Uuid, message: &async_nats::Message) -> Self {
        Self::new("nats", route.map_or("unknown", |route| route.subject), request, &Parent::of_message(message))
    }

    fn new(door: &'static str, command: &'static str, request: Uuid, parent: &Parent) -> Self {
        let span = tracing::error_span!(
            parent: None, "command", %request, command, door,
            namespace = Empty, session = Empty, trace = Empty, otel.name = Empty, otel.kind = Empty,
        );
        trace::present(&span, command, "server");
        parent.adopt(&span);
        Self { span, command, door, arrived: Instant::now() }
    }

    /// Runs all that is done for the command.
    pub fn over<T>(self, work: impl Future<Output = Result<T, Error>>) -> impl Future<Output = Result<T, Error>> {
        work.instrument(self.span.clone()).inspect(|outcome| self.note(outcome.as_ref().err()))
    }

    fn note(self, error: Option<&Error>) {
        let (took, _within) = (self.arrived.elapsed(), self.span.enter());
        METRICS.commands.get_or_create(&[("command", self.command), ("door", self.door)]).observe(took.as_secs_f64());
        let ms = took.as_millis() as u64;
        let Some(error) = error else { return tracing::debug!(ms, "a command succeeded") };
        let code: &str = error.code.into();
        METRICS.errors.get_or_create(&[("code", code)]).inc();
        trace::fail(&self.span, code);
        match error.code {
            ErrorCode::Unavailable | ErrorCode::OutcomeUnknown | ErrorCode::SnapshotUnreadable => {
                tracing::warn!(ms, code, %error, "a command failed");
            }
            // The message may quote the request.
            _ => tracing::debug!(ms, code, "a command was refused"),
        }
    }
}
