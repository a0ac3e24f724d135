//! Strict decoding of what clients send, with errors that name the place and the likely fix.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, ErrorCode};

/// The deepest nesting that any request may have, whatever the operator's limit: the JSON parser's own.
pub const DEEPEST: usize = 127;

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

/// Says that `given` is no `kind` (such as "field"), and which of `known` is nearest to it.
pub fn unknown<'a>(kind: &str, given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = clip(given);
    let lower = given.to_lowercase();
    let likeness = |name: &&str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&lower, &name) + strsim::normalized_damerau_levenshtein(&lower, &name)
    };
    match known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("unknown {kind} `{given}`; the nearest known one is `{nearest}`"),
        None => format!("unknown {kind} `{given}`; none is expected here"),
    }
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
            return unknown(kind, given, expected.split('`').skip(1).step_by(2));
        }
    }
    if let Some((found, expected)) =
        message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
    {
        let found = found.split(['"', '`']).next().unwrap_or_default().trim();
        let expected = if expected.starts_with("struct ") { "an object" } else { expected };
        return format!("expected {expected}, found {found}");
    }
    message.chars().take(600).collect()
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
