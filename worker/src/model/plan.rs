//! The question of a `step`, and the action that its answer stands for. Nothing that a model says is trusted.

use drover_schemas::{
    action::{ActionCode, Instruct, Step},
    decode::{self, clip},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Failure, Question, wrong_answer};

/// Up to this many refs are listed in the schema, so that a model which is held to it can name no other.
const LISTED_REFS: usize = 200;

/// The actions that a model may choose, and their fields. None runs a script, or reads a file or a cookie.
const OFFERED: &[(&str, &[&str])] = &[
    ("click", &["selector"]),
    ("fill", &["selector", "value"]),
    ("select", &["selector", "option"]),
    ("check", &["selector", "checked"]),
    ("hover", &["selector"]),
    ("press", &["key"]),
    ("scroll", &["deltaY"]),
    ("goto", &["url"]),
    ("back", &[]),
    ("forward", &[]),
    ("reload", &[]),
    ("none", &["reason"]),
];

/// The value of `elements`.
#[derive(Serialize, Deserialize)]
pub struct Page {
    pub url: String,
    pub title: String,
    pub text: String,
    pub elements: String,
}

#[derive(Debug, Serialize)]
pub struct Element {
    /// The number of its ref.
    pub id: u64,
    role: String,
    name: String,
}

#[derive(Debug)]
pub struct Plan {
    /// As the model gave it, with each `%name%` still in its place.
    action: Map<String, Value>,
    pub element: Option<Element>,
    pub step: Step,
}

impl Page {
    /// Refs are left as they are: a short value may look like one.
    pub fn masked(&self, mask: impl Fn(&str) -> String) -> Self {
        let lines = self.lines().map(|(name, rest)| format!("{name} {}", mask(rest)));
        let elements = lines.collect::<Vec<_>>().join("\n");
        Self { url: mask(&self.url), title: mask(&self.title), text: mask(&self.text), elements }
    }

    fn lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.elements.lines().filter_map(|line| line.split_once(' '))
    }

    fn element(&self, selector: &str) -> Option<Element> {
        let (_, line) = self.lines().find(|(name, _)| *name == selector)?;
        let (role, rest) = line.split_once(' ').unwrap_or((line, ""));
        let name = serde_json::Deserializer::from_str(rest).into_iter().next().and_then(Result::ok);
        Some(Element {
            id: selector.strip_prefix("@e")?.parse().ok()?,
            role: role.into(),
            name: name.unwrap_or_default(),
        })
    }
}

fn object(properties: Map<String, Value>) -> Value {
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// `instruction` is the request's, without any value of a variable.
pub fn question(page: &Page, instruction: &str, request: &Instruct) -> Question {
    let refs: Vec<_> = page.lines().map(|(name, _)| name).collect();
    let possible = OFFERED.iter().filter(|(_, fields)| !(refs.is_empty() && fields.contains(&"selector")));
    let actions = possible.map(|(name, fields)| {
        let field = |name: &&str| match *name {
            "selector" => json!({"$ref": "#/$defs/ref"}),
            "checked" => json!({"type": "boolean"}),
            "deltaY" => json!({"type": "integer"}),
            _ => json!({"type": "string"}),
        };
        let action = ("action".to_owned(), json!({"type": "string", "enum": [name]}));
        object(std::iter::once(action).chain(fields.iter().map(|name| ((*name).to_owned(), field(name)))).collect())
    });
    let mut schema = object(Map::from_iter([("next".into(), json!({"anyOf": actions.collect::<Vec<_>>()}))]));
    schema["$defs"]["ref"] = match refs.len() {
        1..=LISTED_REFS => json!({"type": "string", "enum": refs}),
        _ => json!({"type": "string", "pattern": "^@e[0-9]+$"}),
    };
    let names = request.variables.iter().flat_map(|variables| variables.0.keys());
    let names: String = names.map(|name| format!(" %{name}%")).collect();
    let names = if names.is_empty() { names } else { format!("Variables:{names}\n") };
    let task = format!("{names}Instruction: {instruction}");
    Question { rules: include_str!("step.txt"), page: json!(page), task, schema, strict: true }
}

impl Plan {
    pub fn read(answer: &Value, page: &Page, request: &Instruct) -> Result<Self, Failure> {
        let action = answer.as_object().filter(|all| all.len() == 1).and_then(|all| all.get("next")?.as_object());
        let action = action.ok_or_else(|| wrong_answer("is not one action under `next`"))?.clone();
        let text = |field| action.get(field).and_then(Value::as_str).unwrap_or_default();
        let (name, fields) = OFFERED
            .iter()
            .find(|(name, _)| *name == text("action"))
            .ok_or_else(|| wrong_answer(format_args!("has `{}`, which a step cannot do", clip(text("action")))))?;
        if action.len() != fields.len() + 1 || fields.iter().any(|field| action.get(*field).is_none_or(Value::is_null))
        {
            return Err(wrong_answer(format_args!("must give `{name}` exactly these fields: {fields:?}")));
        }
        if *name == "none" {
            return Err((ActionCode::ModelRefused, format!("The model found nothing to do: {}", clip(text("reason")))));
        }
        let unlisted = || wrong_answer(format_args!("names `{}`, which is no listed element", clip(text("selector"))));
        let element = fields.contains(&"selector").then(|| page.element(text("selector")).ok_or_else(unlisted));
        let mut filled = action.clone();
        for field in ["value", "option", "url"] {
            if let Some(Value::String(given)) = filled.get_mut(field) {
                *given = fill_in(given, field == "url", request)?;
            }
        }
        let step =
            decode::from_value(filled.into()).map_err(|error| wrong_answer(format_args!("is wrong ({error})")))?;
        Ok(Self { element: element.transpose()?, action, step })
    }

    /// The action, for a later batch. `selectors` lead through frames to its element.
    pub fn replay(&self, selectors: &[String]) -> Value {
        let mut action = self.action.clone();
        if !selectors.is_empty() {
            action.insert("selector".into(), selectors.join(" >> ").into());
        }
        action.into()
    }

    /// The same as a line for Playwright.
    pub fn code(&self, selectors: &[String]) -> String {
        let given = |field| self.action.get(field).map(Value::to_string).unwrap_or_default();
        let way = selectors.iter().enumerate().map(|(index, selector)| {
            format!("{}({}).", if index + 1 < selectors.len() { "frameLocator" } else { "locator" }, json!(selector))
        });
        let call = match self.step.name() {
            "fill" => format!("fill({})", given("value")),
            "select" => format!("selectOption({})", given("option")),
            "check" => format!("setChecked({})", given("checked")),
            "press" => format!("keyboard.press({})", given("key")),
            "scroll" => format!("mouse.wheel(0, {})", given("deltaY")),
            "goto" => format!("goto({})", given("url")),
            "back" => "goBack()".into(),
            "forward" => "goForward()".into(),
            name => format!("{name}()"),
        };
        let first = if selectors.is_empty() { "" } else { "first()." };
        format!("await page.{}{first}{call};", way.collect::<String>())
    }

    /// One line, which holds no typed text.
    pub fn description(&self) -> String {
        match &self.element {
            Some(Element { role, name, .. }) => format!("{} {role} {}", self.step.name(), json!(name)),
            None => self.step.name().to_owned(),
        }
    }
}

/// Puts values in the places of their names, once: a value that looks like a name stays as it is.
fn fill_in(text: &str, is_url: bool, request: &Instruct) -> Result<String, Failure> {
    let (mut filled, mut done) = (String::new(), 0);
    for (place, value) in request.placeholders(text) {
        let unknown =
            || wrong_answer(format_args!("has {}, which is not among `variables`", clip(&text[place.clone()])));
        let value = value.ok_or_else(unknown)?;
        // Or else a page could talk the model into sending a value to any site.
        let words = request.instruction.expose().split_whitespace();
        if is_url && !words.map(|word| word.trim_matches(['"', '\'', ',', '.', '(', ')'])).any(|word| word == text) {
            return Err(wrong_answer("has a variable in a URL that is not the instruction's own"));
        }
        filled += &text[done..place.start];
        match is_url && place.start > 0 {
            true => filled.extend(
                url::form_urlencoded::byte_serialize(value.as_bytes()).map(|it| if it == "+" { "%20" } else { it }),
            ),
            false => filled += value,
        }
        done = place.end;
    }
    Ok(filled + &text[done..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_filled_in_once_and_stays_text_in_a_url() {
        let request = json!({"instruction": "open /?q=%a%.", "variables": {"a": "x&y %b%", "b": "no"}});
        let request: Instruct = decode::from_value(request).unwrap();
        assert_eq!(fill_in("5% %a%%b%", false, &request).unwrap(), "5% x&y %b%no");
        assert_eq!(fill_in("/?q=%a%", true, &request).unwrap(), "/?q=x%26y%20%25b%25");
        assert!(fill_in("/other?q=%a%", true, &request).is_err() && fill_in("%c%", false, &request).is_err());
    }
}
