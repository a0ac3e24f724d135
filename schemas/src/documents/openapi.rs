//! The HTTP door and webhooks, in OpenAPI 3.1.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::{IDEMPOTENCY, components::Components, endpoints, family, id_description, identifier, info};
use crate::{Endpoint, ErrorCode, ErrorReply, EventType, Route, Shape, shell::ExecLine};

/// `url` is where the door is.
pub fn openapi(url: &str) -> Value {
    let (mut components, mut paths) = (Components::new(SchemaSettings::draft2020_12()), json!({}));
    // Over HTTP, a listing is a form of a read.
    for route in Route::all().iter().filter(|route| route.subject != LIST_FILES) {
        paths[route.path][route.method.to_lowercase()] = operation(route, &mut components);
    }
    for endpoint in Endpoint::all() {
        paths[endpoint.path()]["get"] = endpoints::operation(endpoint, &mut components);
    }
    let events = EventType::ALL.iter().filter(|kind| kind.reaches_webhooks());
    let webhooks = Map::from_iter(events.map(|kind| (kind.name().to_owned(), webhook(*kind, &mut components))));
    let error = components.reply(&Shape::of::<ErrorReply>());
    json!({
        "openapi": "3.1.0",
        "info": info("The HTTP door of a fleet of Chrome sessions. The same commands can be sent over NATS."),
        "servers": [{"url": url}],
        "security": [{"apiKey": []}, {"bearer": []}],
        "paths": paths,
        "webhooks": webhooks,
        "components": {
            "securitySchemes": {
                "apiKey": {"type": "apiKey", "in": "header", "name": "x-api-key"},
                "bearer": {"type": "http", "scheme": "bearer", "description": "The API key, in another header."},
            },
            "parameters": {
                "IdempotencyKey": {
                    "name": "Idempotency-Key",
                    "in": "header",
                    "description": IDEMPOTENCY,
                    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
                },
            },
            "responses": {"Refused": failure(400..500, &error), "Unavailable": failure(500..600, &error)},
            "schemas": components.finish(),
        },
    })
}

const LIST_FILES: &str = "session.{id}.files.list";

fn operation(route: &Route, components: &mut Components) -> Value {
    let mut parameters = Vec::from_iter(route.path.contains("{id}").then(|| id(family(route))));
    if !route.reads_only() {
        parameters.push(json!({"$ref": "#/components/parameters/IdempotencyKey"}));
    }
    let mut operation =
        json!({"operationId": identifier(route.subject), "summary": route.summary, "tags": [family(route)]});
    if route.operator {
        operation["description"] = "It needs an operator's key.".into();
    }
    let fields = components.fields(&route.request);
    if !matches!(route.method, "POST" | "PATCH") {
        parameters.extend(query(&fields));
    } else if fields.get("properties").is_some() {
        let content = content("application/json", components.request(&route.request));
        operation["requestBody"] = json!({"required": fields.get("required").is_some(), "content": content});
    }
    let mut reply = |shape| content("application/json", components.reply(shape));
    let replies = match route.subject {
        "session.{id}.files.read" => {
            let listing = Route::all().iter().find(|route| route.subject == LIST_FILES).expect("a route of the table");
            operation["summary"] = "Read a file, or list a folder".into();
            parameters.iter_mut().filter(|it| it["name"] == "path").for_each(|path| path["required"] = false.into());
            let list = json!({"type": "string", "enum": ["0", "1", "false", "true"]});
            parameters.push(parameter("query", "list", "With `1`, list the folder `path`, or the workspace.", list));
            merged(bytes(), reply(&listing.reply))
        }
        "session.{id}.files.write" => {
            parameters.retain(|parameter| parameter["name"] != "data");
            operation["requestBody"] = json!({"description": "The file.", "content": bytes()});
            reply(&route.reply)
        }
        "session.{id}.exec" => {
            operation["description"] = "With `stream`, the reply is one `ExecLine` on each line.".into();
            merged(reply(&route.reply), stream("application/x-ndjson", components.reply(&Shape::of::<ExecLine>())))
        }
        _ => reply(&route.reply),
    };
    operation["parameters"] = parameters.into();
    operation["responses"] = or_failure(json!({"200": {"description": "Done.", "content": replies}}));
    operation
}

pub(super) fn id(family: &str) -> Value {
    required(parameter("path", "id", &id_description(family), json!({"type": "string", "minLength": 1})))
}

pub(super) fn parameter(place: &str, name: &str, description: &str, schema: Value) -> Value {
    json!({"name": name, "in": place, "description": description, "schema": schema})
}

pub(super) fn required(mut parameter: Value) -> Value {
    parameter["required"] = true.into();
    parameter
}

/// The fields of a request's schema as parameters of a query, in which nothing is `null`.
pub(super) fn query(request: &Value) -> impl Iterator<Item = Value> {
    request["properties"].as_object().into_iter().flatten().map(|(name, field)| {
        let mut schema = field.pointer("/anyOf/0").unwrap_or(field).clone();
        if let Some(Value::Array(kinds)) = schema.get("type") {
            schema["type"] = match Vec::from_iter(kinds.iter().filter(|kind| *kind != "null"))[..] {
                [only] => only.clone(),
                ref several => json!(several),
            };
        }
        schema.as_object_mut().map(|schema| schema.shift_remove("description"));
        let mut parameter = parameter("query", name, field["description"].as_str().unwrap_or_default(), schema);
        parameter["required"] = request["required"].as_array().is_some_and(|all| all.contains(&json!(name))).into();
        parameter
    })
}

pub(super) fn content(media_type: &str, schema: Value) -> Value {
    json!({media_type: {"schema": schema}})
}

pub(super) fn bytes() -> Value {
    content("application/octet-stream", json!({"type": "string", "format": "binary"}))
}

/// OpenAPI 3.1 has no word for the schema of a stream's items.
pub(super) fn stream(media_type: &str, item: Value) -> Value {
    json!({media_type: {"x-item-schema": item}})
}

pub(super) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

pub(super) fn or_failure(responses: Value) -> Value {
    let failures = json!({
        "4XX": {"$ref": "#/components/responses/Refused"},
        "503": {"$ref": "#/components/responses/Unavailable"},
    });
    merged(failures, responses)
}

fn failure(statuses: std::ops::Range<u16>, schema: &Value) -> Value {
    let mut codes = Vec::from_iter(ErrorCode::iter().filter(|code| statuses.contains(&code.http_status())));
    codes.sort_by_key(|code| code.http_status());
    let codes = Vec::from_iter(codes.iter().map(|code| format!("`{}` ({})", <&str>::from(code), code.http_status())));
    json!({"description": format!("One of {}.", codes.join(", ")), "content": content("application/json", schema.clone())})
}

fn webhook(kind: EventType, components: &mut Components) -> Value {
    let headers = [
        ("webhook-id", "The event's `id`. Use it to drop duplicates."),
        ("webhook-timestamp", "When this try was made, in seconds since 1970."),
        ("webhook-signature", "By the Standard Webhooks scheme."),
    ];
    json!({"post": {
        "operationId": identifier(&format!("on.{}", kind.name())),
        "summary": format!("The event `{}`", kind.name()),
        "tags": ["webhook"],
        "security": [],
        "parameters": headers.map(|(name, about)| required(parameter("header", name, about, json!({"type": "string"})))),
        "requestBody": {"required": true, "content": content("application/json", components.event(kind))},
        "responses": {
            "2XX": {"description": "Delivered."},
            "410": {"description": "No further try is made."},
            "default": {"description": "It is tried again, for a day."},
        },
    }})
}
