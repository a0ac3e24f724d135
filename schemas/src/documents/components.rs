//! The schemas that a document refers to. A request's are closed and a reply's open, so one type may have two.

use std::collections::BTreeSet;

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value, json};

use crate::{EventType, Shape};

const PLACE: &str = "#/components/schemas/";

pub struct Components {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
    /// The types that are whole requests.
    bodies: BTreeSet<String>,
    /// The types of which a request and a reply need different schemas. A request's name then ends in `Input`.
    split: BTreeSet<String>,
}

/// A later release may add fields to a reply.
pub fn for_replies(settings: SchemaSettings) -> SchemaGenerator {
    let open = |schema: &mut Schema| {
        if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
            schema.remove("additionalProperties");
        }
    };
    settings.for_serialize().with_transform(RecursiveTransform(open)).into_generator()
}

impl Components {
    pub fn new(mut settings: SchemaSettings) -> Self {
        settings.definitions_path = PLACE.into();
        let requests = settings.clone().for_deserialize().into_generator();
        Self { requests, replies: for_replies(settings), bodies: BTreeSet::new(), split: BTreeSet::new() }
    }

    /// A reference to a request's schema.
    pub fn request(&mut self, shape: &Shape) -> Value {
        self.bodies.insert(shape.name.clone());
        (shape.reference)(&mut self.requests).to_value()
    }

    /// A request's schema itself, and not a reference to it.
    pub fn fields(&mut self, shape: &Shape) -> Value {
        (shape.schema)(&mut self.requests).to_value()
    }

    /// A reference to a reply's schema.
    pub fn reply(&mut self, shape: &Shape) -> Value {
        (shape.reference)(&mut self.replies).to_value()
    }

    pub fn event(&mut self, kind: EventType) -> Value {
        super::event(kind, &mut self.replies)
    }

    /// Every schema that was referred to, by name.
    pub fn finish(mut self) -> Value {
        let (mut requests, mut all) = (self.requests.take_definitions(true), self.replies.take_definitions(true));
        for name in &self.bodies {
            requests[name]["additionalProperties"] = false.into();
        }
        // Renaming one type changes those that refer to it.
        while let Some(name) = self.next_to_split(&requests, &all) {
            let (old, new) = (json!(format!("{PLACE}{name}")), json!(format!("{PLACE}{name}Input")));
            requests.values_mut().for_each(|schema| replace(schema, &old, &new));
            self.split.insert(name);
        }
        for (name, schema) in requests {
            all.insert(if self.split.contains(&name) { name + "Input" } else { name }, schema);
        }
        all.sort_keys();
        all.into()
    }

    fn next_to_split(&self, requests: &Map<String, Value>, replies: &Map<String, Value>) -> Option<String> {
        let differs = |name: &&String| replies.get(*name).is_some_and(|reply| *reply != requests[*name]);
        requests.keys().filter(|name| !self.split.contains(*name)).find(differs).cloned()
    }
}

fn replace(within: &mut Value, old: &Value, new: &Value) {
    match within {
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, old, new)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, old, new)),
        _ if within == old => *within = new.clone(),
        _ => {}
    }
}
