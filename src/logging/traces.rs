//! Sending spans to an OpenTelemetry collector, from a thread of its own and through a bounded queue.

use std::time::Duration;

use anyhow::Context;
use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::{Level, Subscriber};
use tracing_subscriber::{
    Layer,
    filter::{FilterExt, dynamic_filter_fn, filter_fn},
    registry::LookupSpan,
};
use url::Url;

const PATH: &str = "/v1/traces";
/// How long a process that exits waits for the collector.
const FAREWELL: Duration = Duration::from_secs(2);

/// Dropping it sends the last spans.
pub struct Traces(SdkTracerProvider);

/// The URL to post to, from a collector's base URL or from the whole one.
pub fn endpoint(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.context("--otlp-endpoint: give an http:// or https:// URL, such as http://127.0.0.1:4318")?;
    anyhow::ensure!(
        url.username().is_empty() && url.password().is_none(),
        "--otlp-endpoint: give credentials in OTEL_EXPORTER_OTLP_HEADERS, and not in the URL"
    );
    url.set_path(&format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH)));
    Ok(url)
}

impl Traces {
    pub fn start(endpoint: &Url, service: &'static str) -> anyhow::Result<Self> {
        let exporter = SpanExporter::builder().with_http().with_endpoint(endpoint.as_str()).build();
        let mut resource =
            Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        if std::env::var_os("OTEL_SERVICE_NAME").is_none() {
            resource = resource.with_service_name(service);
        }
        let provider = SdkTracerProvider::builder().with_batch_exporter(exporter.context("--otlp-endpoint")?);
        drover_store::telemetry::trace::enable(TraceContextPropagator::new());
        Ok(Self(provider.with_resource(resource.build()).build()))
    }

    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        // A session's span lasts as long as its lease, and what it does by itself is part of no command.
        let is_traced = dynamic_filter_fn(|span, context| match *span.level() {
            Level::ERROR => span.name() != "session",
            _ => context.lookup_current().is_some(),
        });
        let is_own_span = filter_fn(|site| site.is_span() && super::is_own(site));
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("drover"))
            .with_context_activation(false)
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(is_own_span.with_max_level_hint(Level::DEBUG).and(is_traced.with_max_level_hint(Level::DEBUG)))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        let _ = self.0.shutdown_with_timeout(FAREWELL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_gets_the_path_for_traces_once() {
        for given in ["http://c:4318/otlp", "http://c:4318/otlp/", "http://c:4318/otlp/v1/traces"] {
            assert_eq!(endpoint(given).unwrap().as_str(), "http://c:4318/otlp/v1/traces");
        }
        for given in ["c:4318", "grpc://c", "https://ada:hunter2@c"] {
            assert!(!endpoint(given).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
