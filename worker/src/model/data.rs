//! The question of an `extract`, and checking its answer against the caller's schema.

use boon::{Compiler, SchemaIndex, Schemas, UrlLoader};
use drover_schemas::action::ActionCode;
use serde_json::{Map, Value, json};

use super::{Failure, Question, wrong_answer};

const PLACE: &str = "http://schema.invalid/schema.json";

/// Takes the place of the library's own loader, which reads files.
struct NoLoader;

impl UrlLoader for NoLoader {
    fn load(&self, _: &str) -> Result<Value, Box<dyn std::error::Error>> {
        Err("a schema may refer only to its own parts".into())
    }
}

/// What the data must fit.
pub struct Mould {
    schema: Value,
    compiled: Schemas,
    root: SchemaIndex,
}

fn one_line(error: impl std::fmt::Display) -> String {
    format!("{error:#}").replace(PLACE, "").split_whitespace().collect::<Vec<_>>().join(" ").chars().take(500).collect()
}

impl Mould {
    pub fn new(schema: Option<Map<String, Value>>) -> Result<Self, Failure> {
        let (schema, mut compiler, mut compiled) =
            (Value::Object(schema.unwrap_or_default()), Compiler::new(), Schemas::new());
        compiler.use_loader(Box::new(NoLoader));
        let wrong = |error| (ActionCode::InvalidValue, format!("`schema` is no JSON Schema: {}", one_line(error)));
        compiler.add_resource(PLACE, schema.clone()).map_err(wrong)?;
        let root = compiler.compile(PLACE, &mut compiled).map_err(wrong)?;
        Ok(Self { schema, compiled, root })
    }

    /// The data goes under `data`, because endpoints want an object at the top.
    pub fn question(&self, page: Value, instruction: &str) -> Question {
        let mut data = self.schema.clone();
        repoint(&mut data);
        let mut schema = json!({"type": "object", "required": ["data"], "additionalProperties": false});
        for keyword in ["$defs", "definitions", "$schema", "$id"] {
            if let Some(value) = data.as_object_mut().and_then(|data| data.shift_remove(keyword)) {
                schema[keyword] = value;
            }
        }
        schema["properties"]["data"] = data;
        Question {
            rules: include_str!("extract.txt"),
            page,
            task: format!("Request: {instruction}"),
            schema,
            strict: false,
        }
    }

    pub fn data(&self, mut answer: Value) -> Result<Value, Failure> {
        let data = answer.get_mut("data").ok_or_else(|| wrong_answer("has no `data`"))?.take();
        let misfit = self.compiled.validate(&data, self.root).err().map(one_line);
        misfit.map_or(Ok(data), |why| Err(wrong_answer(format_args!("does not fit `schema` ({why})"))))
    }
}

/// Has each `$ref` follow its target to under `data`. Definitions stay at the top.
fn repoint(schema: &mut Value) {
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && !["#/$defs/", "#/definitions/"].iter().any(|top| target.starts_with(top))
    {
        *target = target.replacen('#', "#/properties/data", 1);
    }
    match schema {
        Value::Array(items) => items.iter_mut().for_each(repoint),
        Value::Object(fields) => fields.values_mut().for_each(repoint),
        _ => {}
    }
}
