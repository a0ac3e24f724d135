//! Carrying a trace from one process to the next, in W3C's `traceparent` and `tracestate` headers.
//!
//! A span that carries ids for the log is made at the error level, so that no filter loses them. A span that only
//! traces is made at the debug level. While traces are off, that costs one comparison, as does each function here.

use std::{collections::BTreeMap, sync::OnceLock};

use async_nats::HeaderMap;
use opentelemetry::{
    Context,
    propagation::{Extractor, Injector, TextMapPropagator},
    trace::{Status, TraceContextExt},
};
use serde::{Deserialize, Serialize};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const HEADERS: [&str; 2] = ["traceparent", "tracestate"];
/// What W3C asks to be passed on. It keeps the headers within the room that a message leaves for them.
const LONGEST: usize = 512;

static PROPAGATOR: OnceLock<Box<dyn TextMapPropagator + Send + Sync>> = OnceLock::new();

/// Turns traces on for this process.
pub fn enable(propagator: impl TextMapPropagator + Send + Sync + 'static) {
    let _ = PROPAGATOR.set(Box::new(propagator));
}

/// A span of another process or another time. Empty if there is none, or traces are off.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parent(BTreeMap<String, String>);

impl Parent {
    pub fn of_headers<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Self {
        let mut parent = Self::default();
        for name in HEADERS.into_iter().filter(|_| PROPAGATOR.get().is_some()) {
            header(name).into_iter().for_each(|value| parent.set(name, value.to_owned()));
        }
        parent
    }

    pub fn of_message(message: &async_nats::Message) -> Self {
        Self::of_headers(|name| crate::bus::header(message, name))
    }

    /// The span in which the caller runs.
    pub fn current() -> Self {
        let mut parent = Self::default();
        if let Some(propagator) = PROPAGATOR.get() {
            propagator.inject_context(&Span::current().context(), &mut parent);
        }
        parent
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        self.0.iter().for_each(|(name, value)| headers.insert(name.as_str(), value.as_str()));
        headers
    }

    /// Makes a new `span` this one's child, or the root of a trace. The span has an empty field `trace`, for the id.
    pub fn adopt(&self, span: &Span) {
        if let Some(propagator) = PROPAGATOR.get() {
            let _ = span.set_parent(propagator.extract_with_context(&Context::new(), self));
            span.record("trace", tracing::field::display(span.context().span().span_context().trace_id()));
        }
    }
}

/// Gives a new span, with the empty fields `otel.name` and `otel.kind`, its name and kind in a trace.
pub fn present(span: &Span, name: &str, kind: &str) {
    if PROPAGATOR.get().is_some() {
        span.record("otel.name", name).record("otel.kind", kind);
    }
}

/// Marks a span as failed. It takes a code and no message, which may quote a page or a request.
pub fn fail(span: &Span, code: &'static str) {
    if PROPAGATOR.get().is_some() {
        span.set_status(Status::error(code));
    }
}

impl Injector for Parent {
    fn set(&mut self, name: &str, value: String) {
        if (1..=LONGEST).contains(&value.len()) && value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            self.0.insert(name.to_owned(), value);
        }
    }
}

impl Extractor for Parent {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }
}
