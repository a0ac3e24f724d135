//! The JSON Schema files, generated from the types.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::{ErrorReply, Route, Shape};

/// Each file's name and content: one for every request and every reply.
pub fn json_schemas() -> BTreeMap<String, Value> {
    let error = Shape::of::<ErrorReply>();
    let requests = Route::all().iter().map(|route| (&route.request, true));
    let replies = Route::all().iter().map(|route| &route.reply).chain([&error]).map(|shape| (shape, false));
    requests.chain(replies).map(|(shape, request)| (format!("{}.json", shape.name), document(shape, request))).collect()
}

fn document(shape: &Shape, request: bool) -> Value {
    let settings = SchemaSettings::draft2020_12();
    let dialect = settings.meta_schema.clone();
    let mut generator = if request { settings.for_deserialize() } else { settings.for_serialize() }.into_generator();
    let mut schema = (shape.schema)(&mut generator);
    schema.insert("$schema".into(), dialect.as_deref().into());
    schema.insert("title".into(), shape.name.clone().into());
    if request {
        schema.insert("additionalProperties".into(), false.into());
    } else {
        // A later release may add fields to a reply.
        schema.remove("additionalProperties");
    }
    let definitions = generator.take_definitions(true);
    if !definitions.is_empty() {
        schema.insert("$defs".into(), definitions.into());
    }
    schema.to_value()
}
