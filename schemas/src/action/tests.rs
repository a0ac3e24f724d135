use serde_json::{Value, json};

use super::*;

fn refusal(action: Value) -> String {
    serde_json::from_value::<Step>(action).unwrap_err().to_string()
}

#[test]
fn every_action_survives_a_round_trip() {
    let steps = json!([
        {"action": "goto", "url": "https://a.test", "waitUntil": "domcontentloaded", "timeoutMs": 5},
        {"action": "back"}, {"action": "forward"}, {"action": "reload"},
        {"action": "click", "x": 1, "y": 2, "button": "right", "count": 2, "modifiers": ["Shift", "ctrl"]},
        {"action": "hover", "selector": "a", "x": null},
        {"action": "fill", "selector": "a", "value": "b"},
        {"action": "type", "text": "b", "delayMs": 1},
        {"action": "press", "key": "Enter"},
        {"action": "key", "keys": ["Control", "A"], "holdMs": 1},
        {"action": "select", "selector": "a", "option": "b"},
        {"action": "check", "selector": "a", "checked": false},
        {"action": "scroll", "deltaY": 5, "deltaX": 1, "x": 1, "y": 1, "modifiers": ["Alt"]},
        {"action": "move", "dx": 1, "dy": 1, "steps": 2},
        {"action": "mouse_down"}, {"action": "mouse_up", "button": "middle"},
        {"action": "drag", "from": "a", "to": {"x": 1, "y": 2}},
        {"action": "cursor"},
        {"action": "upload", "selector": "a", "path": "b"},
        {"action": "wait", "selector": "a", "state": "hidden"},
        {"action": "content", "format": "html"}, {"action": "elements"},
        {"action": "evaluate", "expression": "1"},
        {"action": "screenshot", "fullPage": false, "format": "jpeg", "quality": 5, "maxWidth": 9, "cursor": true},
        {"action": "pdf"}, {"action": "tabs"}, {"action": "newTab"},
        {"action": "switchTab", "index": 0}, {"action": "closeTab"}, {"action": "cookies"},
        {"action": "setCookies", "cookies": [{"name": "a", "value": "b", "domain": "a.test"}]},
        {"action": "dialog", "accept": true, "text": "a"},
        {"action": "waitForHuman", "reason": "a"},
        "click a", {"action": "extract", "instruction": "a", "schema": {"type": "string"}},
    ]);
    let steps: Vec<Step> = serde_json::from_value(steps).unwrap();
    assert_eq!(steps.iter().map(|step| step.action.kind()).collect::<Vec<_>>(), ActionKind::ALL);
    assert_eq!(serde_json::from_str::<Vec<Step>>(&serde_json::to_string(&steps).unwrap()).unwrap(), steps);
}

#[test]
fn a_refusal_names_its_field() {
    for (action, expected) in [
        (json!({"action": "clik"}), "unknown variant `clik`"),
        (json!({"url": "a"}), "missing field `action`"),
        (json!({"action": "goto"}), "missing field `url`"),
        (json!({"action": "goto", "url": 1}), "(in `url`)"),
        (json!({"action": "tabs", "timeout": 1}), "unknown field `timeout`, expected `timeoutMs`"),
        (json!({"action": "tabs", "timeoutMs": -1}), "`timeoutMs`"),
        (json!({"action": "setCookies", "cookies": [{"name": 1}]}), "(in `cookies[0].name`)"),
        (json!({"action": "click"}), "give `selector`"),
        (json!({"action": "click", "selector": "a", "x": 1, "y": 1}), "not both"),
        (json!({"action": "click", "x": 1}), "go together"),
        (json!({"action": "wait", "ms": 1, "text": "a"}), "exactly one"),
        (json!({"action": "wait", "ms": 1, "state": "hidden"}), "`state` needs"),
        (json!({"action": "drag", "path": ["a"]}), "`path`"),
        (json!({"action": "switchTab"}), "`index`"),
    ] {
        let message = refusal(action);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn typed_text_is_in_no_error_or_debug_output() {
    assert!(!refusal(json!({"action": "fill", "selector": "a", "value": 4711})).contains("4711"));
    assert!(!refusal(json!("type 4711 %a%")).contains("4711"));
    let step: Step = serde_json::from_value(json!({"action": "type", "text": "4711"})).unwrap();
    assert!(!format!("{step:?}").contains("4711"));
}

#[test]
fn a_null_value_is_kept() {
    let wire = r#"{"ok":true,"action":"evaluate","value":null,"ms":1}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<ActionResult>(wire).unwrap()).unwrap(), wire);
}

#[test]
fn the_schema_has_a_closed_object_for_each_action() {
    let schema = schemars::schema_for!(Step).to_value();
    let (bare, variants) = schema["oneOf"].as_array().unwrap().split_last().unwrap();
    assert_eq!(bare["type"], "string");
    assert_eq!(variants.len(), ActionKind::ALL.len());
    assert!(variants.iter().all(|variant| variant["additionalProperties"] == false));
    assert_eq!(variants[0]["required"], json!(["action", "url"]));
}
