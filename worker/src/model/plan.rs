//! The question of a `step`, and the action that its answer stands for. Nothing that a model says is trusted.

use drover_schemas::{
    action::{ActionCode, Instruct, Step},
    decode::{self, clip},
};
use drover_store::masks::Sighting;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    Failure, Question,
    veil::{Hidden, Syntax, Veil},
    wrong_answer,
};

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

#[derive(Debug, PartialEq, Serialize)]
pub struct Element {
    /// The number of its ref.
    pub id: u64,
    role: String,
    pub name: String,
}

#[derive(Debug)]
pub struct Plan {
    /// With each variable as `%name%`.
    action: Map<String, Value>,
    pub element: Option<Element>,
    pub step: Step,
}

/// The fields in which a model writes text.
const TEXTS: [&str; 4] = ["value", "option", "url", "key"];

impl Page {
    pub fn texts(&self) -> [&str; 4] {
        [&self.url, &self.title, &self.text, &self.elements]
    }

    /// Refs are left as they are: a short value may look like one.
    fn behind(&self, veil: &mut Veil) -> Self {
        let lines = self.lines().map(|(name, rest)| format!("{name} {}", veil.hide(rest, Syntax::Json)));
        let elements = lines.collect::<Vec<_>>().join("\n");
        let [text, title, url] = [&self.text, &self.title, &self.url].map(|text| veil.hide(text, Syntax::Plain));
        Self { url, title, text, elements }
    }

    /// Whether the page has this URL itself, perhaps as a link within its own site.
    fn shows(&self, url: &str) -> bool {
        let origin = url::Url::parse(&self.url).map(|own| own.origin().ascii_serialization());
        let path = origin.ok().and_then(|origin| url.strip_prefix(&origin)).filter(|path| path.starts_with('/'));
        self.texts().iter().any(|text| text.contains(url))
            || path.is_some_and(|path| self.elements.contains(&format!("href={path}")))
    }

    fn lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.elements.lines().filter_map(|line| line.split_once(' '))
    }

    fn focused(&self) -> Option<Element> {
        self.element(self.lines().find(|(_, line)| line.ends_with(" focused"))?.0)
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

pub fn question(page: &Page, request: &Instruct, veil: &mut Veil) -> Question {
    let variables = request.variables.iter().flat_map(|variables| &variables.0);
    let names: String = variables.map(|(name, value)| format!(" {}", veil.declare(name, value.expose()))).collect();
    let names = if names.is_empty() { names } else { format!("Variables:{names}\n") };
    let task = format!("{names}Instruction: {}", veil.hide_instruction(request));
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
    Question { rules: include_str!("step.txt"), page: json!(page.behind(veil)), task, schema, strict: true }
}

impl Plan {
    /// `is_named` says of which hidden texts the plan shows only `%name%`.
    pub fn read(
        answer: &Value,
        page: &Page,
        request: &Instruct,
        veil: &Veil,
        is_named: impl Fn(&Hidden) -> bool,
    ) -> Result<Self, Failure> {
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
        let (mut filled, mut shown) = (action.clone(), action.clone());
        for field in TEXTS {
            let Some(Value::String(given)) = action.get(field) else { continue };
            filled[field] =
                if field == "url" { fill_url(given, page, request, veil) } else { veil.lift(given) }?.into();
            shown[field] = with_names(given, veil, &is_named)?.into();
        }
        let step =
            decode::from_value(filled.into()).map_err(|error| wrong_answer(format_args!("is wrong ({error})")))?;
        Ok(Self { element: element.transpose()?, action: shown, step })
    }

    /// Whether the action lands on an element: the one that it names, or the one that has the focus.
    pub fn has_target(&self) -> bool {
        self.element.is_some() || self.step.name() == "press"
    }

    /// Fails unless that element has the role and name `now` that it had on the page which the model has `seen`.
    pub fn check_target(&self, seen: &Page, now: &Page) -> Result<(), Failure> {
        let target = |page: &Page| match &self.element {
            Some(element) => page.element(&format!("@e{}", element.id)),
            None => page.focused(),
        };
        let which = if self.element.is_some() { "that the model chose" } else { "with the focus" };
        let why = format!("The element {which} has changed or gone since the model saw the page. Nothing was done.");
        if target(seen) == target(now) { Ok(()) } else { Err((ActionCode::StaleRef, why)) }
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

    /// One line, which names the element.
    pub fn description(&self) -> String {
        match &self.element {
            Some(Element { role, name, .. }) => format!("{} {role} {}", self.step.name(), json!(name)),
            None => self.step.name().to_owned(),
        }
    }
}

fn with_names(text: &str, veil: &Veil, is_named: impl Fn(&Hidden) -> bool) -> Result<String, Failure> {
    veil.replace(text, |hidden, _| {
        if is_named(hidden) { Sighting::placeholder(&hidden.name, hidden.id.is_some()) } else { hidden.text.clone() }
    })
}

/// A URL with a secret in it must be the instruction's or the page's own, or else a page could talk the model into
/// sending that secret to any site.
fn fill_url(url: &str, page: &Page, request: &Instruct, veil: &Veil) -> Result<String, Failure> {
    let is_instructed = |url: &str| {
        let mut words = request.instruction.expose().split_whitespace();
        words.any(|word| word.trim_matches(['"', '\'', ',', '.', '(', ')']) == url)
    };
    let lifted = veil.lift(url)?;
    if lifted == url || is_instructed(&lifted) {
        Ok(lifted)
    } else if is_instructed(&with_names(url, veil, |hidden| hidden.is_variable)?) {
        veil.replace(url, |hidden, at| match hidden.is_variable && at > 0 {
            true => {
                url::form_urlencoded::byte_serialize(hidden.text.as_bytes()).collect::<String>().replace('+', "%20")
            }
            false => hidden.text.clone(),
        })
    } else if page.shows(&lifted) {
        Ok(lifted)
    } else {
        Err(wrong_answer("has a variable in a URL that is neither the instruction's nor the page's own"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::veil::tests::veil;

    #[test]
    fn an_answer_holds_only_while_its_element_has_the_same_role_and_name() {
        let page = |lines: &str| Page {
            url: String::new(),
            title: String::new(),
            text: String::new(),
            elements: lines.into(),
        };
        let seen = page("@e1 button \"Save\" focused");
        let request: Instruct = decode::from_value(json!({"instruction": "save"})).unwrap();
        let plans = [json!({"action": "click", "selector": "@e1"}), json!({"action": "press", "key": "Enter"})];
        let plans =
            plans.map(|next| Plan::read(&json!({"next": next}), &seen, &request, &veil(&[], ""), |_| true).unwrap());
        for (now, holds) in [
            ("@e2 link\n@e1 button \"Save\" pressed focused", [true, true]),
            ("@e1 button \"Save\"\n@e2 button \"Delete\" focused", [true, false]),
            ("@e1 button \"Delete\" focused", [false, false]),
            ("@e1 link \"Save\" focused", [false, false]),
            ("@e2 button \"Save\" focused", [false, false]),
        ] {
            assert_eq!(plans.each_ref().map(|plan| plan.check_target(&seen, &page(now)).is_ok()), holds, "{now}");
        }
    }

    #[test]
    fn a_value_is_filled_in_once_and_goes_only_into_a_url_that_was_given() {
        let request = json!({"instruction": "open /?q=%a%.", "variables": {"a": "x&y %b%", "b": "no"}});
        let request: Instruct = decode::from_value(request).unwrap();
        let elements = "@e1 link href=/item/42".into();
        let page = Page { url: "http://shop.test/".into(), title: String::new(), text: String::new(), elements };
        let mut veil = veil(&[("a", "x&y %b%"), ("b", "no"), ("qty", "42")], &page.elements);
        question(&page, &request, &mut veil);
        assert_eq!(veil.lift("5% %a%%b%").unwrap(), "5% x&y %b%no");
        let fill = |url| fill_url(url, &page, &request, &veil).ok();
        assert_eq!(fill("/?q=%a%").unwrap(), "/?q=x%26y%20%25b%25");
        assert_eq!(fill("http://shop.test/item/%qty%").unwrap(), "http://shop.test/item/42");
        assert_eq!(["/other?q=%a%", "http://other.test/item/%qty%", "%c%"].map(fill), [None, None, None]);
    }
}
