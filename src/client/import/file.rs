//! State files.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, anyhow, bail};
use drover_schemas::{context::StorageState, decode};
use serde_json::{Value, json, value::RawValue};

use crate::client::input;

/// A localStorage value is this far down: the file, `origins`, an origin, `localStorage`, an item.
const VALUE_DEPTH: usize = 5;

pub fn read(path: &Path) -> anyhow::Result<StorageState> {
    input::text_file(path, parse)
}

fn parse(text: &str) -> anyhow::Result<StorageState> {
    let json = serde_json::from_str(text.trim_start_matches('\u{feff}')).context("it is not valid JSON")?;
    let state = with_literals(json, VALUE_DEPTH)?;
    if state["encrypted"] == true {
        bail!("it is encrypted: save it again with no encryption key set");
    } else if !state.is_object() {
        bail!("it must be a JSON object with `cookies` and `origins`");
    }
    decode::from_value(state).map_err(|error| anyhow!(error.message))
}

/// Reads JSON, and gives a string with half a surrogate pair the form that a request can carry.
pub fn with_literals(json: &RawValue, depth: usize) -> serde_json::Result<Value> {
    serde_json::from_str(json.get()).or_else(|error| match (json.get().as_bytes().first(), depth.checked_sub(1)) {
        (Some(b'"'), _) => Ok(json!({"literal": json.get()})),
        (Some(b'['), Some(depth)) => {
            serde_json::from_str::<Vec<_>>(json.get())?.into_iter().map(|item| with_literals(item, depth)).collect()
        }
        (Some(b'{'), Some(depth)) => {
            let fields = serde_json::from_str::<BTreeMap<String, _>>(json.get())?.into_iter();
            fields.map(|(name, field)| Ok((name, with_literals(field, depth)?))).collect()
        }
        _ => Err(error),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_is_carried_as_its_literal() {
        let text = r#"{"origins": [{"origin": "https://a.test", "localStorage": [{"name": "a", "value": "\ud800"}]}]}"#;
        let state = json!(parse(text).unwrap());
        assert_eq!(state["origins"][0]["localStorage"][0]["value"], json!({"literal": r#""\ud800""#}));
    }

    #[test]
    fn a_damaged_file_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "not valid JSON"),
            ("{\"cookies\": [\n{", "line 2"),
            ("[]", "JSON object"),
            (r#"{"encrypted": true, "data": "00"}"#, "encrypted"),
            (r#"{"cookie": []}"#, "`cookies`"),
            (r#"{"cookies": [{"name": "a"}]}"#, "cookies[0]: missing field `value`"),
        ] {
            let message = format!("{:#}", parse(text).unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
