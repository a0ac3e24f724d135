//! The list of actions, and how one is read from JSON.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, DeserializeOwned, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::*;

/// One action of a batch.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    #[serde(flatten)]
    pub action: Action,
    /// Replaces the session's `actionTimeoutMs` for this action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
}

impl Step {
    /// The value of the `action` field.
    pub fn name(&self) -> &'static str {
        self.action.kind().name()
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action, timeout_ms: None }
    }
}

macro_rules! actions {
    ($(#[doc = $doc:literal] $name:literal => $variant:ident($fields:ty),)*) => {
        /// What to do in the browser.
        #[derive(Debug, Clone, PartialEq, Serialize)]
        #[serde(tag = "action")]
        pub enum Action {
            $(#[doc = $doc] #[serde(rename = $name)] $variant($fields),)*
        }

        /// The name of an action.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum ActionKind {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl ActionKind {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl Action {
            pub fn kind(&self) -> ActionKind {
                match self {
                    $(Self::$variant(_) => ActionKind::$variant,)*
                }
            }

            fn decode(kind: ActionKind, fields: Value) -> Result<Self, String> {
                match kind {
                    $(ActionKind::$variant => decode_fields(fields).map(Self::$variant),)*
                }
            }

            fn schemas(generator: &mut SchemaGenerator) -> Vec<Schema> {
                vec![$(tagged(<$fields>::json_schema(generator), $name, $doc),)*]
            }
        }
    };
}

actions! {
    /// Opens a URL in the current tab.
    "goto" => Goto(Goto),
    /// Goes one page back in the tab's history.
    "back" => Back(History),
    /// Goes one page forward in the tab's history.
    "forward" => Forward(History),
    /// Loads the page again.
    "reload" => Reload(History),
    /// Clicks an element or a point.
    "click" => Click(Click),
    /// Moves the pointer over an element or to a point.
    "hover" => Hover(Hover),
    /// Replaces the value of a field, and reads it back.
    "fill" => Fill(Fill),
    /// Types text, one key at a time.
    "type" => Type(Type),
    /// Presses one key or combination.
    "press" => Press(Press),
    /// Presses combinations of keys, one after the other.
    "key" => Key(Key),
    /// Picks options of a `<select>`.
    "select" => Select(Select),
    /// Sets a checkbox, radio button or switch.
    "check" => Check(Check),
    /// Turns the mouse wheel, or brings an element into view.
    "scroll" => Scroll(Scroll),
    /// Moves the pointer.
    "move" => Move(Move),
    /// Presses a mouse button where the pointer is.
    "mouse_down" => MouseDown(MouseButton),
    /// Releases a mouse button where the pointer is.
    "mouse_up" => MouseUp(MouseButton),
    /// Presses a mouse button, moves, and releases it.
    "drag" => Drag(Drag),
    /// Tells where the pointer is.
    "cursor" => Cursor(NoFields),
    /// Gives files of the workspace to a file input.
    "upload" => Upload(Upload),
    /// Waits for one thing.
    "wait" => Wait(Wait),
    /// Reads the page, or a part of it.
    "content" => Content(Content),
    /// Lists the interactive elements of every frame, each with a ref.
    "elements" => Elements(NoFields),
    /// Runs JavaScript in the page.
    "evaluate" => Evaluate(Evaluate),
    /// Takes a picture of the viewport, the page or an element.
    "screenshot" => Screenshot(Screenshot),
    /// Prints the page to PDF.
    "pdf" => Pdf(Pdf),
    /// Lists the tabs.
    "tabs" => Tabs(NoFields),
    /// Opens a tab, which becomes the current one.
    "newTab" => NewTab(NewTab),
    /// Makes a tab the current one.
    "switchTab" => SwitchTab(SwitchTab),
    /// Closes a tab.
    "closeTab" => CloseTab(CloseTab),
    /// Reads cookies.
    "cookies" => Cookies(Cookies),
    /// Sets cookies.
    "setCookies" => SetCookies(SetCookies),
    /// Answers the open dialog.
    "dialog" => Dialog(Dialog),
    /// Hands the session to a person, and waits until it is handed back.
    "waitForHuman" => WaitForHuman(WaitForHuman),
    /// Has the operator's model carry out one instruction, with one ordinary action.
    "step" => Step(Instruct),
    /// Has the operator's model read data from the page.
    "extract" => Extract(Extract),
}

fields! {
    /// An action that takes nothing.
    pub struct NoFields {}

    pub struct WaitForHuman {
        /// What the person is asked to do. The live view shows it.
        #[serde(default)]
        pub reason: crate::Reason,
    }
}

impl Validate for NoFields {}
impl Validate for WaitForHuman {}

fn decode_fields<T: DeserializeOwned + Validate>(fields: Value) -> Result<T, String> {
    let decoded: T = serde_path_to_error::deserialize(fields).map_err(|error| {
        let (path, message) = (error.path().to_string(), error.inner().to_string());
        // Serde's words stay first: `decode` adds the nearest known name to them.
        if path == "." || message.starts_with(&format!("unknown field `{path}`")) {
            message
        } else {
            format!("{message} (in `{path}`)")
        }
    })?;
    decoded.validate()?;
    Ok(decoded)
}

fn decode_step(mut fields: Map<String, Value>) -> Result<Step, String> {
    fields.retain(|_, value| !value.is_null());
    let kind = match fields.remove("action") {
        Some(name @ Value::String(_)) => ActionKind::deserialize(name).map_err(|error| error.to_string())?,
        Some(_) => return Err("`action` must be a string".into()),
        None => return Err("missing field `action`".into()),
    };
    let timeout_ms = match fields.remove("timeoutMs").map(|value| value.as_u64()) {
        None => None,
        Some(Some(ms @ 1..=MAX_MS)) => Some(ms),
        Some(_) => return Err("`timeoutMs` must be a whole number from 1 to 86400000".into()),
    };
    let action = Action::decode(kind, Value::Object(fields)).map_err(|message| {
        // Every action takes `timeoutMs`, so it belongs among the names that a mistyped field is compared with.
        if !message.starts_with("unknown field") || message.ends_with("`)") {
            message
        } else if let Some(start) = message.strip_suffix("there are no fields") {
            format!("{start}expected `timeoutMs`")
        } else {
            format!("{message} or `timeoutMs`")
        }
    })?;
    Ok(Step { action, timeout_ms })
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Step;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an object with an `action` field, or an instruction")
            }

            fn visit_str<E: de::Error>(self, instruction: &str) -> Result<Step, E> {
                let fields = [("action".into(), "step".into()), ("instruction".into(), instruction.into())];
                decode_step(Map::from_iter(fields)).map_err(E::custom)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Step, A::Error> {
                decode_step(Map::deserialize(MapAccessDeserializer::new(map))?).map_err(de::Error::custom)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

/// The schema of an action's own fields, with those that all actions share.
fn tagged(mut schema: Schema, name: &str, description: &str) -> Schema {
    let mut properties = Map::from_iter([("action".to_owned(), json!({"const": name}))]);
    if let Some(Value::Object(own)) = schema.remove("properties") {
        properties.extend(own);
    }
    let timeout = json!({
        "description": "Replaces the session's `actionTimeoutMs` for this action.",
        "type": ["integer", "null"], "minimum": 1, "maximum": MAX_MS,
    });
    properties.insert("timeoutMs".into(), timeout);
    let mut required = vec![json!("action")];
    if let Some(Value::Array(own)) = schema.remove("required") {
        required.extend(own);
    }
    schema.insert("title".into(), name.into());
    schema.insert("description".into(), description.trim().into());
    schema.insert("properties".into(), properties.into());
    schema.insert("required".into(), required.into());
    schema
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Action".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut actions = Action::schemas(generator);
        actions.push(json_schema!({"type": "string", "description": "A `step` with this instruction."}));
        json_schema!({"description": "One action of a batch.", "oneOf": actions})
    }
}
