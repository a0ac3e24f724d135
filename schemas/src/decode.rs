//! Strict decoding of what clients send, with errors that name the place and the likely fix.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, ErrorCode};

/// The deepest nesting that any request may have, whatever the operator's limit: the JSON parser's own.
pub const DEEPEST: usize = 127;
/// The share of its letters that a name must have right to pass for a slip.
const NEAR: f64 = 0.6;
const MOST_LISTED: usize = 40;

/// Parses a request body. An empty one is `{}`.
pub fn json(bytes: &[u8], max_depth: usize) -> Result<Value, Error> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok(Value::Object(Default::default()));
    }
    let too_deep = || {
        ErrorCode::PayloadTooLarge.because(format!("the JSON is nested deeper than the limit of {max_depth} levels"))
    };
    match serde_json::from_slice(bytes) {
        Ok(value) if depth(&value) > max_depth => Err(too_deep()),
        Ok(value) => Ok(value),
        Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
        Err(error) => Err(Error::invalid(format!("the body is not valid JSON: {error}"))),
    }
}

pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    from_value(json(bytes, DEEPEST)?)
}

pub fn from_value<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let cause = explain(&error.inner().to_string());
        match error.path().iter().len() {
            0 => Error::invalid(cause),
            _ => Error::invalid(format!("{}: {cause}", clip(&error.path().to_string()))),
        }
    })
}

/// Says that `given` is no `kind` (such as "field"), and which of `known` it may be a slip for, or else lists them.
pub fn unknown<'a>(kind: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let (given, known) = (clip(given), Vec::from_iter(known));
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let typed = plain(&given);
    let likeness = |name: &str| {
        let name = plain(name);
        let spelling = strsim::normalized_damerau_levenshtein(&typed, &name);
        let begins_alike = typed.len().min(name.len()) >= 3 && (name.starts_with(&typed) || typed.starts_with(&name));
        (spelling >= NEAR || begins_alike).then(|| spelling + strsim::jaro_winkler(&typed, &name))
    };
    let near = known.iter().filter_map(|name| Some((name, likeness(name)?)));
    let hint = match (near.max_by(|a, b| a.1.total_cmp(&b.1)), &known[..]) {
        (Some((nearest, _)), _) => format!("; the nearest known one is `{nearest}`"),
        (None, []) => "; none is expected here".into(),
        (None, [only]) => format!("; the only known one is `{only}`"),
        (None, all) if all.len() <= MOST_LISTED => format!("; the known ones are `{}`", all.join("`, `")),
        (None, _) => String::new(),
    };
    format!("unknown {kind} `{given}`{hint}")
}

/// Shortens a client's text to what is fit to repeat in a message.
pub fn clip(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Rewords serde's message: adds the nearest name, and leaves out a value of the wrong type, which may be a password.
fn explain(message: &str) -> String {
    for (prefix, kind) in [("unknown field `", "field"), ("unknown variant `", "value")] {
        if let Some((given, expected)) = message.strip_prefix(prefix).and_then(|rest| rest.rsplit_once("`, expected "))
        {
            // An action's message ends with the place, which is no known name.
            let expected = expected.split(" (in `").next().unwrap_or_default();
            return unknown(kind, given, expected.split('`').skip(1).step_by(2));
        }
    }
    if let Some((found, expected)) =
        message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
    {
        let found = found.split(['"', '`']).next().unwrap_or_default().trim();
        return format!("expected {}, found {found}", in_words(expected));
    }
    if let Some((found, expected)) =
        message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid value: "))
    {
        return format!("{}, expected {}", clip(found), in_words(expected));
    }
    message.chars().take(600).collect()
}

/// Replaces the name of a Rust type at the start of `expected`.
fn in_words(expected: &str) -> String {
    let (name, rest) = expected.split_at(expected.find(' ').unwrap_or(expected.len()));
    match name {
        "struct" => "an object".into(),
        "u8" => format!("a whole number from 0 to 255{rest}"),
        "u16" => format!("a whole number from 0 to 65535{rest}"),
        "u32" => format!("a whole number from 0 to {}{rest}", u32::MAX),
        "u64" | "usize" => format!("a whole number of 0 or more{rest}"),
        "i32" | "i64" => format!("a whole number{rest}"),
        "f64" => format!("a number{rest}"),
        _ => expected.into(),
    }
}

/// Makes `5000.0` an integer, as it is in JSON Schema. What Drover only passes on stays as it was written.
pub(crate) fn round_whole_numbers(value: &mut Value) {
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(round_whole_numbers),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(name, _)| !matches!(name.as_str(), "userMetadata" | "env" | "variables" | "schema"))
            .for_each(|(_, field)| round_whole_numbers(field)),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= EXACT) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Settings;

    fn refusal(body: &str) -> String {
        from_slice::<Settings>(body.as_bytes()).unwrap_err().message
    }

    #[test]
    fn an_unknown_field_is_named_with_the_nearest_known_one() {
        assert!(refusal(r#"{"allowedDomain": []}"#).ends_with("the nearest known one is `allowedDomains`"));
        assert_eq!(
            refusal(r#"{"viewport": {"widht": 1}}"#),
            "viewport.widht: unknown field `widht`; the nearest known one is `width`"
        );
    }

    #[test]
    fn a_value_of_the_wrong_type_is_not_repeated() {
        assert_eq!(refusal(r#"{"keepAlive": "hunter2"}"#), "keepAlive: expected a boolean, found string");
        assert_eq!(refusal(r#"{"userAgent": 4711}"#), "userAgent: expected a string, found integer");
    }

    #[test]
    fn a_refusal_names_no_rust_type() {
        for body in [r#"{"timeout": 1.5}"#, r#"{"timeout": -1}"#] {
            assert!(refusal(body).contains("expected a whole number from 0 to 4294967295"), "{}", refusal(body));
        }
    }

    #[test]
    fn nesting_is_refused_just_past_the_limit() {
        let nested = |levels: usize| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
        assert!(json(nested(64).as_bytes(), 64).is_ok());
        for levels in [65, 100_000] {
            assert_eq!(json(nested(levels).as_bytes(), 64).unwrap_err().code, ErrorCode::PayloadTooLarge);
        }
    }

    #[test]
    fn a_byte_order_mark_and_an_empty_body_are_read() {
        assert_eq!(json(b"\xef\xbb\xbf{\"a\":\r\n1}", 64).unwrap(), serde_json::json!({"a": 1}));
        assert_eq!(json(b" \r\n", 64).unwrap(), serde_json::json!({}));
    }
}
