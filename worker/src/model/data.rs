//! The question of an `extract`, and checking its answer against the caller's schema.

use std::collections::BTreeMap;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, UrlLoader, ValidationError};
use drover_schemas::action::ActionCode;
use drover_store::masks::number_in;
use serde_json::{Map, Number, Value, json};

use super::{
    Failure, Question,
    veil::{Syntax, Veil},
    wrong_answer,
};

const PLACE: &str = "http://schema.invalid/schema.json";

/// Takes the place of the library's own loader, which reads files.
struct NoLoader;

impl UrlLoader for NoLoader {
    fn load(&self, _: &str) -> Result<Value, Box<dyn std::error::Error>> {
        Err("a schema may refer only to its own parts".into())
    }
}

/// The value of `content`.
#[derive(serde::Deserialize)]
pub struct Reading {
    url: String,
    title: String,
    content: String,
}

impl Reading {
    pub fn texts(&self) -> [&str; 3] {
        [&self.url, &self.title, &self.content]
    }
}

/// What the data must fit.
pub struct Mould {
    schema: Value,
    compiled: Schemas,
    root: SchemaIndex,
}

/// Each place that does not fit, as a JSON pointer, and why.
fn misfits(error: &ValidationError) -> Vec<(String, String)> {
    match error.causes.is_empty() {
        true => vec![(error.instance_location.to_string(), error.kind.to_string())],
        false => error.causes.iter().flat_map(misfits).collect(),
    }
}

/// The first few misfits of the thing called `whole`.
fn in_words(whole: &str, misfits: &[(String, String)]) -> String {
    let said = misfits.iter().take(3).map(|(place, why)| format!("`{whole}{place}`: {why}"));
    said.collect::<Vec<_>>().join("; ").chars().take(500).collect()
}

impl Mould {
    pub fn new(schema: Option<Map<String, Value>>) -> Result<Self, Failure> {
        let (schema, mut compiler, mut compiled) =
            (Value::Object(schema.unwrap_or_default()), Compiler::new(), Schemas::new());
        compiler.use_loader(Box::new(NoLoader));
        let wrong = |error| {
            let why = match error {
                CompileError::ValidationError { src, .. } => in_words("schema", &misfits(&src)),
                other => other.to_string().replace(PLACE, "schema").chars().take(500).collect(),
            };
            (ActionCode::InvalidValue, format!("`schema` is no JSON Schema ({why})"))
        };
        compiler.add_resource(PLACE, schema.clone()).map_err(wrong)?;
        let root = compiler.compile(PLACE, &mut compiled).map_err(wrong)?;
        Ok(Self { schema, compiled, root })
    }

    /// The data goes under `data`, because endpoints want an object at the top.
    pub fn question(&self, page: &Reading, instruction: &str, veil: &mut Veil) -> Question {
        let content = veil.hide(&page.content, Syntax::Markdown);
        let [title, url, instruction] =
            [&page.title, &page.url, instruction].map(|text| veil.hide(text, Syntax::Plain));
        let page = json!({"url": url, "title": title, "content": content});
        let mut data = self.schema.clone();
        each_schema(&mut data, &mut |schema| {
            repoint(schema);
            let texts = ["title", "description", "const", "enum", "default", "examples"];
            let given = schema.iter_mut().filter(|(keyword, _)| texts.contains(&keyword.as_str()));
            given.for_each(|(_, value)| hide_strings(value, veil));
        });
        if !veil.hides_nothing() {
            each_schema(&mut data, &mut admit_placeholders);
        }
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

    /// The answer's data, with what the veil hid back in it.
    pub fn data(&self, mut answer: Value, veil: &Veil) -> Result<Value, Failure> {
        let mut data = answer.get_mut("data").ok_or_else(|| wrong_answer("has no `data`"))?.take();
        let mut lifted = BTreeMap::new();
        lift(&mut data, String::new(), veil, &mut lifted)?;
        // A model can give a number or a boolean that it did not see only as a string.
        for (place, _) in self.misfits_of(&data) {
            if let Some(value) = data.pointer_mut(&place)
                && let Some(scalar) = lifted.get(&place).and_then(|given| scalar(given, veil))
            {
                *value = scalar;
            }
        }
        let mut misfits = self.misfits_of(&data);
        for (_, why) in misfits.iter_mut().filter(|(place, _)| lifted.contains_key(place)) {
            *why = "not with the hidden text in the place of its placeholder".into();
        }
        misfits.dedup();
        match misfits.is_empty() {
            true => Ok(data),
            false => Err(wrong_answer(format_args!("does not fit `schema` ({})", in_words("data", &misfits)))),
        }
    }

    fn misfits_of(&self, data: &Value) -> Vec<(String, String)> {
        self.compiled.validate(data, self.root).err().iter().flat_map(misfits).collect()
    }
}

/// The number or boolean that a string with placeholders stands for.
fn scalar(given: &str, veil: &Veil) -> Option<Value> {
    let as_read = veil.replace(given, |hidden, _| hidden.number.as_ref().unwrap_or(&hidden.text).clone());
    [as_read, veil.lift(given)].into_iter().flatten().find_map(|text| {
        let text = text.trim_matches(|it: char| it.is_whitespace() || "$€£¥".contains(it)).to_lowercase();
        let text = number_in(&text).unwrap_or(text);
        text.parse::<Number>().map(Value::Number).ok().or_else(|| text.parse().map(Value::Bool).ok())
    })
}

/// Lifts the veil from each string and key, and notes the strings that had a placeholder by their places.
fn lift(value: &mut Value, place: String, veil: &Veil, lifted: &mut BTreeMap<String, String>) -> Result<(), Failure> {
    match value {
        Value::String(text) => {
            let given = std::mem::replace(text, veil.lift(text)?);
            lifted.extend((given != *text).then_some((place, given)));
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                lift(item, format!("{place}/{index}"), veil, lifted)?;
            }
        }
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                let key = veil.lift(&key)?;
                lift(&mut field, format!("{place}/{}", key.replace('~', "~0").replace('/', "~1")), veil, lifted)?;
                fields.insert(key, field);
            }
        }
        _ => {}
    }
    Ok(())
}

fn hide_strings(value: &mut Value, veil: &mut Veil) {
    match value {
        Value::String(text) => *text = veil.hide(text, Syntax::Plain),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_strings(item, veil)),
        Value::Object(fields) => fields.values_mut().for_each(|field| hide_strings(field, veil)),
        _ => {}
    }
}

/// Visits a schema and those within it, the inner ones first.
fn each_schema(schema: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| each_schema(item, visit)),
        Value::Object(fields) => {
            for (keyword, value) in fields.iter_mut() {
                match (keyword.as_str(), value) {
                    ("const" | "enum" | "default" | "examples", _) => {}
                    (
                        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                        Value::Object(named),
                    ) => {
                        named.values_mut().for_each(|inner| each_schema(inner, visit));
                    }
                    (_, inner) => each_schema(inner, visit),
                }
            }
            visit(fields);
        }
        _ => {}
    }
}

/// Has a `$ref` follow its target to under `data`. Definitions stay at the top.
fn repoint(schema: &mut Map<String, Value>) {
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && !["#/$defs/", "#/definitions/"].iter().any(|top| target.starts_with(top))
    {
        *target = target.replacen('#', "#/properties/data", 1);
    }
}

/// Lets a placeholder stand where a number, a boolean or a string of some form is asked for. A model that is held to
/// the schema would otherwise have to invent one. The answer is still checked against the caller's own.
fn admit_placeholders(schema: &mut Map<String, Value>) {
    const FORMS: [&str; 4] = ["pattern", "format", "minLength", "maxLength"];
    let mut types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        one => Vec::from_iter(one.cloned()),
    };
    let is_scalar = types.iter().any(|it| it == "number" || it == "integer" || it == "boolean");
    if is_scalar && !types.contains(&json!("string")) {
        types.push(json!("string"));
        schema.insert("type".into(), types.into());
        schema.insert("pattern".into(), json!("^.*%.+%.*$"));
        if let Some(Value::Array(choices)) = schema.shift_remove("enum") {
            schema.insert("examples".into(), choices.into());
        }
    } else {
        schema.retain(|keyword, _| !FORMS.contains(&keyword.as_str()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::veil::tests::veil;

    #[test]
    fn a_hidden_number_or_boolean_is_extracted_however_the_page_writes_it() {
        for (value, content, kind, answer, expected) in [
            ("1234.56", "Total 1,234.56", "number", "%v%", Some(json!(1234.56))),
            ("1234.56", "1234.56 or 1.234,56", "number", "%v~2%", Some(json!(1234.56))),
            ("1234.56", "Ref 123456. Total 1234.56", "number", "%v%", Some(json!(1234.56))),
            ("1234.56", "Ref 123456", "number", "%v#2%", Some(json!(123_456))),
            ("1234.56", "Ref 123456", "number", "%v%", None),
            ("1234.56", "Total 1,234.56", "integer", "%v%", None),
            ("1234.56", "Total 1,234.56", "string", "%v%", Some(json!("1,234.56"))),
            ("1250", "1 250 EUR", "number", "%v%", Some(json!(1250))),
            ("1250", "-1.250 EUR", "number", "-%v%", Some(json!(-1250))),
            ("1250", "$1,250.00", "integer", "$%v%", Some(json!(1250))),
            ("42", "42,000", "number", "%v%,000", Some(json!(42_000))),
            ("007", "Agent 007", "integer", "%v%", Some(json!(7))),
            ("true", "Active: True", "boolean", "%v%", Some(json!(true))),
            ("true", "Active: True", "number", "%v%", None),
        ] {
            let mut veil = veil(&[("v", value)], content);
            let mould = Mould::new(json!({"type": kind}).as_object().cloned()).unwrap();
            let page = Reading { url: String::new(), title: String::new(), content: content.into() };
            let sent = mould.question(&page, "it", &mut veil).schema;
            assert!(sent["properties"]["data"]["type"].to_string().contains("string"));
            assert_eq!(mould.data(json!({"data": answer}), &veil).ok(), expected, "{answer} in {content}");
        }
    }
}
