//! The JSON Schema files, each of which stands alone.

use std::collections::BTreeMap;

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::Value;

use super::components::for_replies;
use crate::{ErrorReply, EventType, Grant, LogEntry, Reference, Route, Shape, shell::ExecLine};

/// Each file's name and content: one for every request, every reply, and what streams and events carry.
pub fn json_schemas() -> BTreeMap<String, Value> {
    let others = [
        Shape::of::<ErrorReply>(),
        Shape::of::<ExecLine>(),
        Shape::of::<Grant>(),
        Shape::of::<LogEntry>(),
        Shape::of::<Reference>(),
    ];
    let requests = Route::all().iter().map(|route| request(&route.request));
    let replies = Route::all().iter().map(|route| &route.reply).chain(&others);
    let replies = replies.map(|shape| reply(&shape.name, shape.schema));
    requests.chain(replies).chain([reply("Event", any_event)]).collect()
}

fn any_event(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"oneOf": Vec::from_iter(EventType::ALL.iter().map(|kind| super::event(*kind, generator)))})
}

fn request(shape: &Shape) -> (String, Value) {
    let generator = SchemaSettings::draft2020_12().for_deserialize().into_generator();
    let (name, mut schema) = file(&shape.name, shape.schema, generator);
    schema["additionalProperties"] = false.into();
    (name, schema)
}

fn reply(title: &str, schema: fn(&mut SchemaGenerator) -> Schema) -> (String, Value) {
    file(title, schema, for_replies(SchemaSettings::draft2020_12()))
}

fn file(title: &str, schema: fn(&mut SchemaGenerator) -> Schema, mut generator: SchemaGenerator) -> (String, Value) {
    let mut schema = schema(&mut generator);
    generator.transforms_mut().for_each(|transform| transform.transform(&mut schema));
    schema.insert("$schema".into(), generator.settings().meta_schema.as_deref().into());
    schema.insert("title".into(), title.into());
    let definitions = generator.take_definitions(true);
    if !definitions.is_empty() {
        schema.insert("$defs".into(), definitions.into());
    }
    (format!("{title}.json"), schema.to_value())
}
