//! The NATS door, the queue of jobs and the events, in AsyncAPI 3.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{IDEMPOTENCY, components::Components, family, id_description, identifier, info};
use crate::{ErrorReply, EventType, Reference, Route, Shape, SubmitJob};

struct Document {
    components: Components,
    channels: Value,
    operations: Value,
}

pub fn asyncapi() -> Value {
    let inbox = json!({"address": null, "description": "The reply subject of a request.", "messages": {}});
    let mut document = Document {
        // AsyncAPI's own schemas are a superset of this draft.
        components: Components::new(SchemaSettings::draft07()),
        channels: json!({"inbox": inbox}),
        operations: json!({}),
    };
    Route::all().iter().for_each(|route| document.command(route));
    document.job_queue();
    EventType::ALL.iter().for_each(|kind| document.event(*kind));
    json!({
        "asyncapi": "3.0.0",
        "info": info(
            "The NATS door of a fleet of Chrome sessions. Drover *receives* commands and jobs, and *sends* events. A \
             command with no reply subject still runs, and its outcome is an event."
        ),
        "defaultContentType": "application/json",
        "servers": {
            "nats": {"host": "{host}", "protocol": "nats", "variables": {"host": {"default": "127.0.0.1:4222"}}},
        },
        "channels": document.channels,
        "operations": document.operations,
        "components": {"schemas": document.components.finish()},
    })
}

fn headers(name: &str, description: &str) -> Value {
    json!({"type": "object", "properties": {name: {"type": "string", "description": description}}})
}

impl Document {
    /// Adds a subject with its one message, and what Drover does there.
    fn subject(&mut self, name: &str, address: &str, action: &str, summary: &str, message: Value) {
        self.channels[name] = json!({"address": address, "messages": {name: message}});
        if address.contains("{namespace}") {
            self.channels[name]["parameters"]["namespace"] = json!({"description": "The tenant."});
        }
        let channel = json!({"$ref": format!("#/channels/{name}")});
        self.operations[name] = json!({"action": action, "summary": summary, "channel": channel});
    }

    fn command(&mut self, route: &Route) {
        let name = identifier(route.subject);
        let tree = if route.operator { "drover-admin.v1" } else { "drover.v1.{namespace}" };
        let mut message = json!({"payload": self.components.request(&route.request)});
        if !route.reads_only() {
            message["headers"] = headers("Idempotency-Key", IDEMPOTENCY);
        }
        self.subject(&name, &format!("{tree}.{}", route.subject), "receive", route.summary, message);
        if route.subject.contains("{id}") {
            self.channels[&name]["parameters"]["id"] = json!({"description": id_description(family(route))});
        }
        let replies = [&route.reply, &Shape::of::<ErrorReply>(), &Shape::of::<Reference>()].map(|shape| {
            self.channels["inbox"]["messages"][&shape.name] = json!({"payload": self.components.reply(shape)});
            json!({"$ref": format!("#/channels/inbox/messages/{}", shape.name)})
        });
        self.operations[&name]["tags"] = json!([{"name": family(route)}]);
        self.operations[&name]["reply"] = json!({"channel": {"$ref": "#/channels/inbox"}, "messages": replies});
    }

    fn job_queue(&mut self) {
        let message = json!({
            "payload": self.components.request(&Shape::of::<SubmitJob>()),
            "headers": headers("Nats-Msg-Id", "Messages with the same one, and with no `id`, are the same job."),
        });
        let summary = "Submit a job to the JetStream stream `DROVER_JOBS`, which keeps it while no dispatcher runs";
        self.subject("jobQueue", "drover.jobs.{namespace}.submit", "receive", summary, message);
    }

    fn event(&mut self, kind: EventType) {
        let (name, address) = (format!("on.{}", kind.name()), format!("drover.events.{{namespace}}.{}", kind.name()));
        let message =
            json!({"payload": self.components.event(kind), "headers": headers("Nats-Msg-Id", "The event's `id`.")});
        let summary =
            format!("The event `{}`, which the JetStream stream `DROVER_EVENTS` keeps for a day", kind.name());
        self.subject(&identifier(&name), &address, "send", &summary, message);
    }
}
