//! The fields of the actions that a language model carries out.

use std::ops::Range;

use serde_json::Value;

use super::{Refusal, TypedText, Validate, fields, require};
use crate::shell::Variables;

const MAX_INSTRUCTION_BYTES: usize = 16 << 10;
/// The most values in a schema, with each `$ref` written out. This bounds the time that checking an answer takes.
const MAX_SCHEMA_VALUES: usize = 10_000;
const MAX_SCHEMA_DEPTH: usize = 100;

fields! {
    pub struct Instruct {
        /// One thing to do, such as `type %email% into the email field`.
        pub instruction: TypedText,
        /// The value of each `%name%`. The model never sees it.
        pub variables: Option<Variables>,
    }

    pub struct Extract {
        /// What to read from the page.
        pub instruction: TypedText,
        /// A JSON Schema that the data must fit.
        pub schema: Option<serde_json::Map<String, Value>>,
        /// The element to read, in place of the whole page.
        pub selector: Option<String>,
    }
}

impl Instruct {
    pub fn value_of(&self, name: &str) -> Option<&str> {
        Some(self.variables.as_ref()?.0.get(name)?.expose())
    }

    /// Whether a word between two `%` reads as a name. One between a URL's escapes, as in `%C3%A9`, does not.
    pub fn is_name(word: &str) -> bool {
        let is_hex = word.len() >= 2 && word.bytes().take(2).all(|byte| byte.is_ascii_hexdigit());
        let is_escape = is_hex && (word.len() == 2 || word.as_bytes()[1].is_ascii_digit());
        word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') && !is_escape
    }

    /// The place of each `%name%` in `text`, and its value if it has one.
    pub fn placeholders<'a>(&'a self, text: &str) -> Vec<(Range<usize>, Option<&'a str>)> {
        let (mut found, mut from) = (Vec::new(), 0);
        while let Some(start) = text[from..].find('%').map(|at| from + at) {
            let rest = &text[start + 1..];
            let name = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len())];
            let value = self.value_of(name);
            from = start + 1;
            if rest[name.len()..].starts_with('%') && (Self::is_name(name) || value.is_some()) {
                from += name.len() + 1;
                found.push((start..from, value));
            }
        }
        found
    }
}

fn check_instruction(instruction: &TypedText) -> Result<(), Refusal> {
    require(!instruction.expose().trim().is_empty(), "`instruction` is empty")?;
    require(instruction.expose().len() <= MAX_INSTRUCTION_BYTES, "`instruction` is past the limit of 16 KiB")
}

impl Validate for Instruct {
    fn validate(&self) -> Result<(), Refusal> {
        check_instruction(&self.instruction)?;
        let given = self.placeholders(self.instruction.expose()).iter().all(|(_, value)| value.is_some());
        require(given, "`instruction` has a %name% that is not among `variables`")
    }
}

impl Validate for Extract {
    fn validate(&self) -> Result<(), Refusal> {
        check_instruction(&self.instruction)?;
        let Some(schema) = self.schema.clone().map(Value::Object) else { return Ok(()) };
        spell_out(&schema, &schema, 0, &mut { MAX_SCHEMA_VALUES })
    }
}

/// Walks a schema as if each `$ref` were what it names.
fn spell_out(root: &Value, node: &Value, depth: usize, left: &mut usize) -> Result<(), Refusal> {
    const TOO_LARGE: Refusal = "`schema` refers to itself, or has more than 10000 values with its `$ref`s written out";
    const OUTSIDE: Refusal = "`schema` may refer only to its own parts, as in `\"$ref\": \"#/$defs/item\"`";
    *left = left.checked_sub(1).filter(|_| depth <= MAX_SCHEMA_DEPTH).ok_or(TOO_LARGE)?;
    match node {
        Value::Array(items) => items.iter().try_for_each(|item| spell_out(root, item, depth + 1, left)),
        Value::Object(fields) => fields.iter().try_for_each(|(name, value)| match (name.as_str(), value) {
            ("$ref", Value::String(target)) => {
                let pointer = target.strip_prefix('#').filter(|pointer| !pointer.contains('%'));
                spell_out(root, pointer.and_then(|pointer| root.pointer(pointer)).ok_or(OUTSIDE)?, depth + 1, left)
            }
            ("$dynamicRef" | "$recursiveRef", Value::String(_)) => Err(OUTSIDE),
            ("$id", Value::String(_)) if depth > 0 => Err(OUTSIDE),
            ("$schema", Value::String(draft)) if depth > 0 || draft.contains("draft-04") => {
                Err("`schema` must be of one draft, from 6 to 2020-12")
            }
            _ => spell_out(root, value, depth + 1, left),
        }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::action::Step;

    fn refusal(action: Value) -> Option<String> {
        serde_json::from_value::<Step>(action).err().map(|error| error.to_string())
    }

    #[test]
    fn a_name_needs_a_value_and_a_percent_sign_alone_is_text() {
        for text in ["type %a%%b_2%", "take 50% or 20%", "open /caf%C3%A9%20x", "100%%", "é%é%"] {
            assert_eq!(refusal(json!({"action": "step", "instruction": text, "variables": {"a": "", "b_2": 1}})), None);
        }
        for text in ["type %pasword%", "5% of %date%"] {
            assert!(refusal(json!(text)).unwrap().contains("not among `variables`"));
        }
    }

    #[test]
    fn a_schema_cannot_reach_outside_itself_or_take_for_ever() {
        let extract = |schema| refusal(json!({"action": "extract", "instruction": "x", "schema": schema}));
        let next = |level: u32| json!({"$ref": format!("#/$defs/{}", level + 1)});
        let mut doubling: serde_json::Map<_, _> =
            (0..20).map(|level| (level.to_string(), json!({"allOf": [next(level), next(level)]}))).collect();
        doubling.insert("20".into(), json!({}));
        assert!(extract(json!({"$defs": doubling})).unwrap().contains("10000"));
        assert!(extract(json!({"items": {"$ref": "#"}})).unwrap().contains("itself"));
        assert!(extract(json!({"$ref": "other.json"})).unwrap().contains("own parts"));
        assert_eq!(extract(json!({"$defs": {"1": {}}, "properties": {"$ref": next(0)}})), None);
    }
}
