//! The OpenAPI operations of the routes that are no commands.

use serde_json::{Value, json};

use super::{
    components::Components,
    openapi::{bytes, content, id, merged, or_failure, parameter, query, required, stream},
};
use crate::{Endpoint, Grant, LogEntry, ReadLog, Shape, workspace::FileContent};

pub(super) fn operation(endpoint: Endpoint, components: &mut Components) -> Value {
    let text = || json!({"type": "string"});
    let signed = |place, name| required(parameter(place, name, "As in the URL that Drover gave.", text()));
    let optional = |name, about| parameter("query", name, about, text());
    let done = |content: Value| json!({"200": {"description": "Done.", "content": content}});
    let object = || done(content("application/json", json!({"type": "object"})));
    let page = || content("text/html", text());
    let upgraded = |about: &str| json!({"101": {"description": about}});

    let (name, tag, summary, parameters, responses) = match endpoint {
        Endpoint::EventStream => {
            let mut parameters = vec![id("session")];
            parameters.extend(query(&components.fields(&Shape::of::<ReadLog>())).filter(|it| it["name"] != "limit"));
            parameters.push(parameter("header", "Last-Event-ID", "Replaces `after`.", text()));
            let entries = done(stream("text/event-stream", components.reply(&Shape::of::<LogEntry>())));
            (
                "sessionEventsStream",
                "session",
                "Follow a session's event log, as server-sent events",
                parameters,
                entries,
            )
        }
        Endpoint::Cdp => {
            let socket = upgraded("A WebSocket that speaks the Chrome DevTools Protocol.");
            let parameters = vec![signed("path", "id"), signed("query", "token")];
            ("sessionCdp", "signed", "Connect to a session's `connectUrl`", parameters, socket)
        }
        Endpoint::View => {
            let resume = optional("resume", "With `false`, the socket does not resume a paused session.");
            let refused = json!({
                "description": "The same page, which shows the reason.",
                "content": merged(page(), content("application/json", components.reply(&Shape::of::<crate::ErrorReply>()))),
            });
            let responses = merged(done(page()), json!({"4XX": refused, "503": refused}));
            let responses = merged(upgraded("The page's own WebSocket. Its messages are no public API."), responses);
            let parameters = vec![signed("path", "id"), signed("query", "token"), resume];
            ("sessionView", "signed", "Open a session's `liveUrl`", parameters, responses)
        }
        Endpoint::Reference => {
            let parameters = vec![signed("path", "name"), signed("query", "signature")];
            let json = done(content("application/json", json!({})));
            ("referenceGet", "signed", "Get the JSON that a `ref` stands for", parameters, json)
        }
        Endpoint::Screenshot => {
            let parameters = vec![signed("path", "name"), signed("query", "signature")];
            ("screenshotGet", "signed", "Get a failed job's screenshot", parameters, done(json!({"image/png": {}})))
        }
        Endpoint::SignedFile => {
            let mut parameters =
                Vec::from(["namespace", "session", "path", "expires", "signature"].map(|it| signed("query", it)));
            parameters.push(optional("size", "In the URL of a `ref`, whose reply is JSON."));
            let file = merged(bytes(), content("application/json", components.reply(&Shape::of::<FileContent>())));
            ("fileGet", "signed", "Get a job's file, or one that is too large for NATS", parameters, done(file))
        }
        Endpoint::Key => {
            let grant = done(content("application/json", components.reply(&Shape::of::<Grant>())));
            ("keyGet", "service", "Get what the API key allows", vec![], grant)
        }
        Endpoint::Console => ("console", "service", "Open the console, which asks for a key", vec![], done(page())),
        Endpoint::OpenApi => ("openapi", "service", "Get this document", vec![], object()),
        Endpoint::AsyncApi => ("asyncapi", "service", "Get the AsyncAPI document of the NATS door", vec![], object()),
        Endpoint::Schema => {
            let name = required(parameter("path", "name", "Such as `Session.json`.", text()));
            ("schemaGet", "service", "Get the JSON Schema of a request, a reply or an event", vec![name], object())
        }
        Endpoint::Health => ("health", "service", "Ask whether the dispatcher runs", vec![], object()),
        Endpoint::Ready => {
            ("ready", "service", "Ask whether it can reach its servers", vec![], done(content("text/plain", text())))
        }
        Endpoint::Metrics => {
            let metrics = done(content("application/openmetrics-text", text()));
            ("metrics", "service", "Get its metrics, for Prometheus", vec![], metrics)
        }
    };
    let mut operation = json!({
        "operationId": name, "summary": summary, "tags": [tag], "parameters": parameters, "responses": or_failure(responses),
    });
    if !matches!(endpoint, Endpoint::EventStream | Endpoint::Key) {
        operation["security"] = json!([]);
    }
    operation
}
