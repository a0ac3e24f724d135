//! How a subject or an HTTP route, with its body, becomes a [`Command`].

use std::sync::OnceLock;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Command, Error, Limits, decode, routes::ROUTES};

type Fields = Map<String, Value>;
type Build = Box<dyn Fn(&str, Fields) -> Result<Command, Error> + Send + Sync>;

/// One command's names at both doors, and its shapes.
pub struct Route {
    /// After `drover.v1.<ns>.`, or after `drover-admin.v1.` for an operator's. `{id}` stands for one token.
    pub subject: &'static str,
    pub method: &'static str,
    /// `{id}` stands for one segment.
    pub path: &'static str,
    pub summary: &'static str,
    pub operator: bool,
    /// Over HTTP its request or reply may be a stream, so it has a handler of its own there.
    pub streamed: bool,
    pub request: Shape,
    pub reply: Shape,
    prepare: fn(&mut Fields, &Limits) -> Result<(), Error>,
    build: Build,
    known_fields: OnceLock<Fields>,
}

/// A wire type.
pub struct Shape {
    pub name: String,
    /// Its schema, which refers to other types through the generator.
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    /// A reference to that schema, which the generator then holds.
    pub reference: fn(&mut SchemaGenerator) -> Schema,
}

impl Shape {
    pub(crate) fn of<T: JsonSchema>() -> Self {
        Self {
            name: T::schema_name().into_owned(),
            schema: T::json_schema,
            reference: SchemaGenerator::subschema_for::<T>,
        }
    }
}

impl Route {
    /// `http` is the method and the path. `build` gets the text in the place of `{id}`, and the body.
    pub(crate) fn new<Request: DeserializeOwned + JsonSchema + 'static, Reply: JsonSchema>(
        subject: &'static str,
        http: &'static str,
        summary: &'static str,
        build: fn(&str, Request) -> Result<Command, Error>,
    ) -> Self {
        let (method, path) = http.split_once(' ').expect("a method and a path");
        Self {
            subject,
            method,
            path,
            summary,
            operator: false,
            streamed: false,
            request: Shape::of::<Request>(),
            reply: Shape::of::<Reply>(),
            prepare: |_, _| Ok(()),
            build: Box::new(move |id, fields| build(id, decode::from_value(Value::Object(fields))?)),
            known_fields: OnceLock::new(),
        }
    }

    /// Runs `prepare` on the body first, to bring other spellings into the request's shape.
    pub(crate) fn prepared(self, prepare: fn(&mut Fields, &Limits) -> Result<(), Error>) -> Self {
        Self { prepare, ..self }
    }

    pub(crate) fn for_operators(self) -> Self {
        Self { operator: true, ..self }
    }

    pub(crate) fn streamed(self) -> Self {
        Self { streamed: true, ..self }
    }

    pub fn all() -> &'static [Self] {
        &ROUTES
    }

    /// The route that `subject` names, and the token in the place of its `{id}`.
    pub fn by_subject(subject: &str, operator: bool) -> Result<(&'static Self, &str), Error> {
        let routes = || Self::all().iter().filter(move |route| route.operator == operator);
        routes()
            .find_map(|route| match route.subject.split_once("{id}") {
                None => (route.subject == subject).then_some((route, "")),
                Some((before, after)) => {
                    let id = subject.strip_circumfix(before, after)?;
                    (!id.contains('.')).then_some((route, id))
                }
            })
            .ok_or_else(|| {
                let id = subject.split('.').nth(1).unwrap_or_default();
                let known: Vec<_> = routes().map(|route| route.subject.replace("{id}", id)).collect();
                crate::ErrorCode::NotFound.because(decode::unknown(
                    "command",
                    subject,
                    known.iter().map(String::as_str),
                ))
            })
    }

    /// Whether the command changes nothing.
    pub fn reads_only(&self) -> bool {
        self.method == "GET"
    }

    /// The body that a URL's query stands for.
    pub fn query(&self, query: &str) -> Fields {
        let typed = |name: &str, text: String| {
            let is =
                |kind| self.known_fields().get(name).is_some_and(|schema| schema["type"].to_string().contains(kind));
            match (text.parse::<i64>(), text.as_str()) {
                (_, "") => Value::Null,
                (_, "true" | "1") if is("boolean") => true.into(),
                (_, "false" | "0") if is("boolean") => false.into(),
                (Ok(number), _) if is("integer") => number.into(),
                _ => text.into(),
            }
        };
        url::form_urlencoded::parse(query.as_bytes())
            .map(|(name, text)| (name.to_string(), typed(&name, text.into_owned())))
            .collect()
    }

    pub fn decode(&self, id: &str, mut body: Value, limits: &Limits) -> Result<Command, Error> {
        decode::round_whole_numbers(&mut body);
        let Value::Object(mut fields) = body else {
            return Err(Error::invalid("the body must be a JSON object"));
        };
        crate::compat::translate(self.subject, &mut fields)?;
        // Before `prepare`, which may drop a mistyped field that is null.
        let single_action = fields.contains_key("action");
        if !single_action {
            self.refuse_unknown(&fields)?;
        }
        (self.prepare)(&mut fields, limits)?;
        if single_action {
            self.refuse_unknown(&fields)?;
        }
        (self.build)(id, fields)
    }

    fn refuse_unknown(&self, fields: &Fields) -> Result<(), Error> {
        let known = self.known_fields();
        match fields.keys().find(|name| !known.contains_key(*name)) {
            Some(name) => Err(Error::invalid(decode::unknown("field", name, known.keys().map(String::as_str)))),
            None => Ok(()),
        }
    }

    /// The schema of each top-level field of the request.
    fn known_fields(&self) -> &Fields {
        self.known_fields.get_or_init(|| {
            let schema = (self.request.schema)(&mut SchemaGenerator::default());
            schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default()
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{ErrorCode, SessionCommand, Settings};

    fn decoded(subject: &str, body: Value) -> Result<Command, Error> {
        let (route, id) = Route::by_subject(subject, false)?;
        route.decode(id, body, &Limits::default())
    }

    #[test]
    fn a_mistyped_field_is_refused_among_settings_and_the_others_alike() {
        for (field, nearest) in [("nmae", "name"), ("allowedDomain", "allowedDomains")] {
            let message = decoded("session.create", json!({field: null})).unwrap_err().message;
            assert_eq!(message, format!("unknown field `{field}`; the nearest known one is `{nearest}`"));
        }
    }

    #[test]
    fn a_name_that_is_like_no_known_one_gets_them_all() {
        for (action, known) in [
            (json!({"action": "fill", "selector": "a", "text": "b"}), "`selector`, `value`, `timeoutMs`"),
            (json!({"action": "content", "format": "pdf"}), "`markdown`, `text`, `html`"),
        ] {
            let message = decoded("session.a.actions", action).unwrap_err().message;
            assert!(message.ends_with(&format!("; the known ones are {known}")), "{message}");
        }
    }

    #[test]
    fn a_single_action_is_a_batch_of_one() {
        let command = decoded("session.a.actions", json!({"action": "evaluate", "expression": "1"})).unwrap();
        assert!(matches!(command, Command::Session(_, SessionCommand::Actions(batch)) if batch.actions.len() == 1));
        assert!(decoded("session.a.pause", json!({"action": "evaluate"})).is_err());
    }

    #[test]
    fn a_whole_number_may_have_a_point_and_metadata_keeps_it() {
        let body = json!({"timeout": 5.0, "userMetadata": {"price": 5.0}});
        let Ok(Command::CreateSession(create)) = decoded("session.create", body) else { panic!("not a create") };
        assert_eq!(json!(create.user_metadata).to_string(), r#"{"price":5.0}"#);
        assert!(decoded("session.a.actions", json!({"action": "wait", "ms": 1.0, "timeoutMs": 5e3})).is_ok());
        assert!(decoded("session.a.extend", json!({"seconds": 1.5})).is_err());
    }

    #[test]
    fn browser_options_are_settings() {
        let Ok(Command::CreateSession(create)) = decoded("session.create", json!({"browser": {"locale": "de"}})) else {
            panic!("not a create");
        };
        assert_eq!(Settings::default().patched(&create.settings).unwrap().locale.as_deref(), Some("de"));
    }

    #[test]
    fn an_unknown_subject_names_the_nearest_command() {
        let error = decoded("session.a.pasue", json!({})).unwrap_err();
        assert_eq!(error.code, ErrorCode::NotFound);
        assert!(error.message.ends_with("`session.a.pause`"), "{error}");
        assert!(Route::by_subject("worker.list", false).is_err());
    }

    #[test]
    fn a_query_has_numbers_only_where_the_request_does() {
        let (route, _) = Route::by_subject("session.list", false).unwrap();
        assert_eq!(Value::Object(route.query("q=12&limit=3&after=")), json!({"q": "12", "limit": 3, "after": null}));
    }
}
