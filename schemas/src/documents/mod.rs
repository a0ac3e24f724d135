//! The descriptions of the API, generated from the types and the tables of routes.

mod asyncapi;
mod components;
mod endpoints;
mod json_schema;
mod openapi;

pub use asyncapi::asyncapi;
pub use json_schema::json_schemas;
pub use openapi::openapi;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::{Event, EventType, Reference, Route};

const IDEMPOTENCY: &str = "For 24 hours, the same key with the same command gets the same reply, and runs nothing.";

fn info(description: &str) -> Value {
    json!({
        "title": "Drover",
        "version": env!("CARGO_PKG_VERSION"),
        "description": format!(
            "{description}\n\n`timeout`, `idleTimeout` and `seconds` are seconds, and fields ending in `Ms` are \
             milliseconds. An unknown field of a request is refused. A later release may add fields to a reply."
        ),
        "license": {"name": env!("CARGO_PKG_LICENSE")},
    })
}

/// A name for code generators: `session.{id}.rotate-urls` is `sessionRotateUrls`.
fn identifier(subject: &str) -> String {
    let mut words = subject.split(['.', '-']).filter(|word| *word != "{id}");
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

/// The kind of thing that a command is about.
fn family(route: &Route) -> &'static str {
    route.subject.split('.').next().unwrap_or_default()
}

fn id_description(family: &str) -> String {
    match family {
        "session" | "context" => format!("The {family}'s id or name."),
        _ => format!("The {family}'s id."),
    }
}

/// The schema of one type of event.
fn event(kind: EventType, generator: &mut SchemaGenerator) -> Value {
    let mut schema = Event::<()>::json_schema(generator).to_value();
    schema["title"] = kind.name().into();
    schema["properties"]["type"] = json!({"type": "string", "const": kind.name()});
    let data = [(kind.data().reference)(generator), generator.subschema_for::<Reference>()];
    schema["properties"]["data"] = json!({"anyOf": data});
    schema
}
