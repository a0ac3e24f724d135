//! A log line as one flat JSON object, so that `session` and `request` are in the same place on every line.

use std::fmt;

use serde_json::{Map, Value};
use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::{FormatFields, JsonFields, Writer};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormattedFields};
use tracing_subscriber::registry::LookupSpan;

pub fn fatal(message: &str) -> Value {
    let mut timestamp = String::new();
    let _ = SystemTime.format_time(&mut Writer::new(&mut timestamp));
    serde_json::json!({"timestamp": timestamp, "level": "ERROR", "target": "drover", "message": message})
}

pub struct Line;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for Line {
    fn format_event(&self, context: &FmtContext<S, JsonFields>, mut writer: Writer, event: &Event) -> fmt::Result {
        let (mut timestamp, mut own) = (String::new(), String::new());
        SystemTime.format_time(&mut Writer::new(&mut timestamp))?;
        context.format_fields(Writer::new(&mut own), event)?;

        let about = [
            ("timestamp", timestamp.as_str()),
            ("level", event.metadata().level().as_str()),
            ("target", event.metadata().target()),
        ];
        let mut line = Map::from_iter(about.map(|(name, value)| (name.to_owned(), value.into())));
        let mut add = |fields: &str| line.extend(serde_json::from_str::<Map<_, _>>(fields).unwrap_or_default());
        for span in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            span.extensions().get::<FormattedFields<JsonFields>>().into_iter().for_each(|fields| add(fields));
        }
        add(&own);
        line.retain(|name, _| !name.starts_with("otel."));
        writeln!(writer, "{}", Value::Object(line))
    }
}
