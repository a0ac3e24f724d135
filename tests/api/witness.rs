//! Makes requests as the documents say to, checks what comes back against them, and notes what it has seen.

use std::collections::BTreeSet;

use boon::{Compiler, Draft, Schemas};
use drover_schemas::{Route, documents};
use drover_testkit::{Client, Method, Reply};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Door {
    Http,
    Nats,
}

pub struct Witness {
    client: Client,
    openapi: Value,
    asyncapi: Value,
    compiler: Compiler,
    schemas: Schemas,
    /// Of the documents' operations: their `operationId` in OpenAPI, and their channel's address in AsyncAPI.
    seen: BTreeSet<String>,
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// A job that failed has an `error` too.
fn is_failure(reply: &Reply) -> bool {
    reply.body["error"].get("retryable").is_some()
}

fn pointer(tokens: &[&str]) -> String {
    tokens.iter().map(|token| format!("/{}", token.replace('/', "~1"))).collect()
}

/// Replies are open for later releases. This one must send no field that its documents leave out.
fn closed(mut document: Value) -> Value {
    for (name, schema) in document["components"]["schemas"].as_object_mut().unwrap() {
        // A line of a stream is an `ExecExit` with a `type`.
        if schema.get("properties").is_some() && name != "ExecExit" {
            schema["unevaluatedProperties"] = false.into();
        }
    }
    document
}

impl Witness {
    pub fn new(client: &Client) -> Self {
        let (openapi, asyncapi) = (documents::openapi(&client.http_url), documents::asyncapi());
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V2020_12);
        compiler.enable_format_assertions();
        compiler.add_resource("urn:drover:openapi", closed(openapi.clone())).unwrap();
        compiler.add_resource("urn:drover:asyncapi", closed(asyncapi.clone())).unwrap();
        for (name, schema) in documents::json_schemas() {
            compiler.add_resource(&format!("urn:drover:{name}"), schema).unwrap();
        }
        Self { client: client.clone(), openapi, asyncapi, compiler, schemas: Schemas::new(), seen: BTreeSet::new() }
    }

    fn fault(&mut self, document: &str, pointer: &str, value: &Value) -> Option<String> {
        let location = format!("urn:drover:{document}#{}", pointer.replace('{', "%7B").replace('}', "%7D"));
        let schema = self.compiler.compile(&location, &mut self.schemas).unwrap_or_else(|error| panic!("{error:#}"));
        self.schemas.validate(value, schema).err().map(|error| format!("{error:#}"))
    }

    pub fn check(&mut self, document: &str, pointer: &str, value: &Value) {
        if let Some(fault) = self.fault(document, pointer, value) {
            panic!("{fault}\nin {:.3000}", value.to_string());
        }
    }

    /// A command that must succeed. `subject` is as in the table of routes, with `{id}`.
    pub async fn ok(&mut self, door: Door, subject: &str, id: &str, body: Value) -> Value {
        let reply = self.command(door, subject, id, body).await;
        assert!(!is_failure(&reply), "{subject}: {}", reply.body);
        reply.body
    }

    pub async fn command(&mut self, door: Door, subject: &str, id: &str, body: Value) -> Reply {
        let route = Route::all().iter().find(|route| route.subject == subject).expect(subject);
        self.check(&format!("{}.json", route.request.name), "", &body);
        let reply = match door {
            Door::Http => self.over_http(route, id, body).await,
            Door::Nats => self.over_nats(route, id, body).await,
        };
        if !reply.body.is_null() && reply.body.get("ref").is_none() {
            self.check(
                &format!("{}.json", if is_failure(&reply) { "ErrorReply" } else { &route.reply.name }),
                "",
                &reply.body,
            );
        }
        reply
    }

    async fn over_http(&mut self, route: &Route, id: &str, mut body: Value) -> Reply {
        let method = route.method.to_lowercase();
        let operation = self.openapi["paths"][route.path][&method].clone();
        let mut request = self.client.request(route.method.parse::<Method>().unwrap(), &route.path.replace("{id}", id));
        if operation["requestBody"]["content"].get("application/json").is_some() {
            let schema = ["paths", route.path, &method, "requestBody", "content", "application/json", "schema"];
            self.check("openapi", &pointer(&schema), &body);
            request = request.json(&body);
        } else {
            if let Some(file) = body.as_object_mut().unwrap().remove("data") {
                request = request.body(file.as_str().unwrap().to_owned());
            }
            if route.subject.ends_with("files.list") {
                body["list"] = "1".into();
            }
            for (name, value) in entries(&body) {
                let place = operation["parameters"].as_array().unwrap().iter().position(|it| it["name"] == **name);
                let place = place.unwrap_or_else(|| panic!("{} has no parameter {name}", route.path)).to_string();
                self.check("openapi", &pointer(&["paths", route.path, &method, "parameters", &place, "schema"]), value);
            }
            request = request.query(&body);
        }
        let reply = Reply::of(request).await;
        self.response(&method, route.path, &reply);
        reply
    }

    /// Gets a URL of the route `path`, which must succeed. It sends the key only if the document asks for one.
    pub async fn get(&mut self, path: &str, url: &str) -> Reply {
        let mut request = self.client.http.get(url);
        if self.openapi["paths"][path]["get"].get("security").is_none() {
            request = request.bearer_auth(&self.client.api_key);
        }
        let reply = Reply::of(request).await;
        assert_eq!(reply.status, Some(200), "{path}: {}", reply.body);
        self.response("get", path, &reply);
        reply
    }

    pub async fn open_socket(&mut self, path: &str, url: &str) {
        let (_, response) = tokio_tungstenite::connect_async(url.replace("http://", "ws://")).await.unwrap();
        let operation = &self.openapi["paths"][path]["get"];
        assert!(operation["responses"].get(response.status().as_str()).is_some(), "{path}");
        self.seen.insert(operation["operationId"].to_string());
    }

    fn response(&mut self, method: &str, path: &str, reply: &Reply) {
        let (operation, status) = (&self.openapi["paths"][path][method], reply.status.unwrap().to_string());
        let listed = [status.clone(), format!("{}XX", &status[..1])];
        let listed = listed.iter().find(|it| operation["responses"].get(it).is_some()).expect("a documented status");
        let response = match operation["responses"][listed]["$ref"].as_str() {
            Some(shared) => shared[1..].to_owned(),
            None => pointer(&["paths", path, method, "responses", listed]),
        };
        if status == "200" {
            self.seen.insert(operation["operationId"].to_string());
        }
        let media_type = reply.headers["content-type"].split(';').next().unwrap();
        let content = response + &pointer(&["content", media_type]);
        assert!(self.openapi.pointer(&content).is_some(), "the document has no {content}");
        let text = String::from_utf8_lossy(&reply.bytes);
        let items: Vec<_> = match media_type {
            "application/json" => return self.check("openapi", &format!("{content}/schema"), &reply.body),
            "application/x-ndjson" => text.lines().collect(),
            "text/event-stream" => text.lines().filter_map(|line| line.strip_prefix("data:")).collect(),
            _ => return,
        };
        assert!(!items.is_empty(), "{path} streamed nothing");
        for item in items {
            self.check("openapi", &format!("{content}/x-item-schema"), &serde_json::from_str(item).unwrap());
        }
    }

    async fn over_nats(&mut self, route: &Route, id: &str, body: Value) -> Reply {
        let tree = if route.operator { "drover-admin.v1" } else { "drover.v1.{namespace}" };
        let address = format!("{tree}.{}", route.subject);
        let name = self.channel(&address, &body);
        let subject = address.replace("{namespace}", "default").replace("{id}", id);
        let reply = self.client.nats_request(&subject, &[], body.to_string()).await;
        let messages = self.asyncapi["operations"][&name]["reply"]["messages"].as_array().unwrap().clone();
        let payloads = messages.iter().map(|message| format!("{}/payload", &message["$ref"].as_str().unwrap()[1..]));
        let faults = Vec::from_iter(payloads.map(|payload| self.fault("asyncapi", &payload, &reply.body)));
        assert_eq!(faults.iter().filter(|fault| fault.is_none()).count(), 1, "{subject}: {faults:#?}");
        if faults[0].is_none() {
            self.seen.insert(address);
        }
        reply
    }

    pub fn message(&mut self, address: &str, payload: &Value) {
        self.channel(address, payload);
        self.seen.insert(address.to_owned());
    }

    /// Checks a message that is sent on a channel, and gives that channel's name.
    fn channel(&mut self, address: &str, payload: &Value) -> String {
        let channel = entries(&self.asyncapi["channels"]).find(|(_, channel)| channel["address"] == address);
        let name = channel.unwrap_or_else(|| panic!("no channel has the address {address}")).0.clone();
        self.check("asyncapi", &pointer(&["channels", &name, "messages", &name, "payload"]), payload);
        name
    }

    pub fn event(&mut self, subject: &str, event: &Value) {
        self.message(&subject.replace(".default.", ".{namespace}."), event);
        self.check("Event.json", "", event);
    }

    pub fn webhook(&mut self, request: &drover_testkit::Request) {
        let event: Value = serde_json::from_slice(&request.body).unwrap();
        let kind = event["type"].as_str().unwrap();
        let operation = self.openapi["webhooks"][kind][request.method.to_lowercase()].clone();
        for header in operation["parameters"].as_array().unwrap() {
            assert!(request.header(header["name"].as_str().unwrap()).is_some(), "{kind} came without {header}");
        }
        let media_type = request.header("content-type").unwrap();
        self.check(
            "openapi",
            &pointer(&["webhooks", kind, "post", "requestBody", "content", media_type, "schema"]),
            &event,
        );
        self.seen.insert(operation["operationId"].to_string());
    }

    /// What the documents describe, and no success has shown.
    pub fn unseen(&self) -> Value {
        let items = entries(&self.openapi["paths"]).chain(entries(&self.openapi["webhooks"]));
        let operations = items.flat_map(|(_, item)| entries(item)).map(|(_, it)| it["operationId"].to_string());
        let addresses = entries(&self.asyncapi["channels"]).filter_map(|(_, it)| Some(it["address"].as_str()?.into()));
        json!(Vec::from_iter(operations.chain(addresses).filter(|name| !self.seen.contains(name))))
    }
}
