//! Logs, which go to stderr so that stdout is left to results, and traces.

mod json;
mod traces;

use std::io::{IsTerminal, stderr};

use anyhow::Context;
use drover_schemas::Secret;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{FilterExt, filter_fn};
use tracing_subscriber::fmt::format::JsonFields;
use tracing_subscriber::{EnvFilter, Layer, layer::SubscriberExt, util::SubscriberInitExt};

pub use self::traces::Traces;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Logs and traces")]
pub struct Logging {
    /// A level (error, warn, info, debug), or a list such as warn,drover_worker=debug
    #[arg(long, value_name = "FILTER", default_value = "warn,drover=info")]
    log: String,
    /// How each line is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// Send traces to this collector by OTLP/HTTP, such as http://127.0.0.1:4318
    #[arg(long, value_name = "URL", value_parser = drover_store::secret)]
    otlp_endpoint: Option<Secret>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// A process's last words, which no filter holds back.
pub fn fatal(message: &str, as_json: bool) {
    if as_json { eprintln!("{}", json::fatal(message)) } else { eprintln!("error: {message}") }
}

impl Logging {
    pub fn is_json(&self) -> bool {
        matches!(self.log_format, Format::Json)
    }

    /// `service` names this process in traces. With none, it sends none.
    pub fn install(&self, service: Option<&'static str>) -> anyhow::Result<Option<Traces>> {
        let filter = EnvFilter::try_new(&self.log).with_context(|| format!("--log `{}` is no filter", self.log))?;
        let traces = self.otlp_endpoint.as_ref().map(|url| traces::endpoint(url.expose())).transpose()?;
        let traces = traces.zip(service).map(|(endpoint, service)| Traces::start(&endpoint, service)).transpose()?;
        let lines = tracing_subscriber::fmt::layer().with_writer(stderr).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
            Format::Json => lines.fmt_fields(JsonFields::new()).event_format(json::Line).boxed(),
        };
        let logs = tracing_subscriber::registry()
            .with(lines.with_filter(filter.and(filter_fn(may_be_logged).with_max_level_hint(Level::TRACE))));
        match &traces {
            Some(traces) => logs.with(traces.layer()).init(),
            None => logs.init(),
        }
        Ok(traces)
    }
}

/// Below the info level, libraries log what they send: credentials, signed URLs, typed text.
fn may_be_logged(line: &Metadata) -> bool {
    *line.level() <= Level::INFO || (is_own(line) && line.is_event())
}

fn is_own(line: &Metadata) -> bool {
    line.target().starts_with("drover")
}
