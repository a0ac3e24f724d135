//! Actions as command-line words: `goto URL fill '#q' wool press Enter screenshot fullPage=true`.

use anyhow::{Context, bail, ensure};
use drover_schemas::{action::ActionKind, decode};
use serde_json::{Map, Value};

use super::input::field;

/// The fields that follow an action's name in this order. Any other is given as `NAME=VALUE`.
fn leading(action: &str) -> &'static [&'static str] {
    match action {
        "goto" => &["url"],
        "click" | "hover" | "check" => &["selector"],
        "fill" => &["selector", "value"],
        "select" => &["selector", "option"],
        "upload" => &["selector", "path"],
        "type" => &["text"],
        "press" => &["key"],
        "key" => &["keys"],
        "evaluate" => &["expression"],
        "step" | "extract" => &["instruction"],
        _ => &[],
    }
}

/// These are text even when they look like JSON, as in `wait text=404`.
const TEXT: [&str; 6] = ["text", "selector", "url", "expression", "id", "reason"];

pub fn actions(words: &[String]) -> anyhow::Result<Vec<Value>> {
    let (mut actions, mut words) = (Vec::<Value>::new(), words.iter());
    let names = || ActionKind::ALL.iter().map(|kind| kind.name());
    while let Some(word) = words.next() {
        if word.starts_with('{') {
            actions
                .push(serde_json::from_str(word).with_context(|| format!("action {} is not JSON", actions.len() + 1))?);
        } else if names().any(|name| name == word) {
            let mut action = Map::from_iter([("action".into(), word.clone().into())]);
            for name in leading(word) {
                let value = words.next().with_context(|| format!("`{word}` needs: {}", leading(word).join(", ")))?;
                action.insert((*name).into(), value.clone().into());
            }
            actions.push(action.into());
        } else if let (Ok((name, value)), Some(Value::Object(action))) = (field(word), actions.last_mut()) {
            let value = if TEXT.contains(&&*name) { word[name.len() + 1..].into() } else { value };
            action.insert(name, value);
        } else {
            // It may be the rest of a password that had no quotes round it.
            let follows_text =
                actions.last().is_some_and(|action| matches!(action["action"].as_str(), Some("fill" | "type")));
            ensure!(
                !follows_text,
                "the word after action {} is no action: put quotes round text with spaces",
                actions.len()
            );
            let is_file = word.contains(['.', '/']);
            match actions.last().and_then(|action| action["action"].as_str()) {
                Some("wait") if word.parse::<f64>().is_ok() => bail!("`wait` takes its time by name: wait ms={word}"),
                Some(action @ ("screenshot" | "pdf")) if is_file => {
                    bail!("`{action}` takes no file name: it picks one, in the folder that --out gives")
                }
                Some(action) => {
                    let unknown = decode::unknown("action", word, names());
                    bail!("`{action}` takes further fields as NAME=VALUE; {unknown}")
                }
                None => bail!(decode::unknown("action", word, names())),
            }
        }
    }
    Ok(actions)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(line: &str) -> Result<Value, String> {
        actions(&line.split(' ').map(String::from).collect::<Vec<_>>())
            .map(Value::from)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn leading_fields_are_text_whatever_they_look_like() {
        let expected = json!([
            {"action": "fill", "selector": "label=Zip", "value": "click", "timeoutMs": 5},
            {"action": "wait", "text": "404"},
            {"action": "tabs"},
        ]);
        assert_eq!(parsed(r#"fill label=Zip click timeoutMs=5 wait text=404 {"action":"tabs"}"#), Ok(expected));
    }

    #[test]
    fn a_mistake_is_named() {
        assert!(parsed("clik a").unwrap_err().ends_with("`click`"));
        assert!(parsed("wait 500").unwrap_err().ends_with("wait ms=500"));
        assert!(parsed("screenshot out.png").unwrap_err().contains("--out"));
        assert!(parsed("scroll down").unwrap_err().contains("NAME=VALUE"));
        assert!(!parsed("fill a two words").unwrap_err().contains("words"));
        assert_eq!(parsed("fill a").unwrap_err(), "`fill` needs: selector, value");
    }
}
