//! `drover mcp`, through the official client library.

use std::{path::Path, process::Stdio};

use drover_testkit::axum::{http::header::SET_COOKIE, response::Html, routing::post};
use drover_testkit::{Fleet, Site, drover_binary, within};
use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequest, CallToolRequestParams, CallToolResult},
    service::{PeerRequestOptions, RunningService},
};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

struct Agent {
    client: RunningService<RoleClient, ()>,
    server: Child,
}

fn text_of(result: &CallToolResult) -> String {
    result.content.iter().filter_map(|block| Some(&*block.as_text()?.text)).collect::<Vec<_>>().join("\n")
}

impl Agent {
    async fn start(state_home: &Path) -> Self {
        let mut command = Command::new(drover_binary());
        command.args(["mcp", "--log", "error"]).env("XDG_STATE_HOME", state_home).env_remove("DROVER_URL");
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let pipes = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
        Self { client: within("the handshake", ().serve(pipes)).await.unwrap(), server }
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> CallToolResult {
        let request = CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments).unwrap());
        within(tool, self.client.call_tool(request)).await.unwrap()
    }

    /// Cancels a call once `begun` is ready.
    async fn cancel(&self, tool: &'static str, arguments: Value, begun: impl Future) {
        let request = CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments).unwrap());
        let sent = self
            .client
            .send_cancellable_request(CallToolRequest::new(request).into(), PeerRequestOptions::no_options());
        let call = sent.await.unwrap();
        begun.await;
        call.cancel(None).await.unwrap();
    }

    async fn ok(&self, tool: &'static str, arguments: Value) -> String {
        let result = self.call(tool, arguments).await;
        assert_eq!(result.is_error, Some(false), "{}", text_of(&result));
        text_of(&result)
    }

    async fn fails(&self, tool: &'static str, arguments: Value, words: &str) {
        let result = self.call(tool, arguments).await;
        assert!(result.is_error == Some(true) && text_of(&result).contains(words), "{}", text_of(&result));
    }

    async fn leave(mut self) {
        self.client.cancel().await.unwrap();
        assert!(within("the server's end", self.server.wait()).await.unwrap().success());
    }
}

#[tokio::test]
async fn a_login_errand_on_a_fleet_that_the_server_starts_outlasts_the_server() {
    let form = "<form method=post action=/account><input name=user aria-label=User>
        <input name=password type=password aria-label=Password><button>Sign in</button></form>";
    let account =
        async || ([(SET_COOKIE, "user=ada; HttpOnly")], Html("Hello, Ada. <a href=/bill download=bill.csv>Bill</a>"));
    let site =
        Site::serve(Site::html(&[("/", form), ("/bill", "tea,4\nwool,9\n")]).route("/account", post(account))).await;
    let home = tempfile::tempdir().unwrap();
    let agent = Agent::start(home.path()).await;

    agent.ok("actions", json!({"actions": [{"action": "goto", "url": site.url("/")}]})).await;
    let page = agent.ok("elements", json!({})).await;
    let named = |name| page.lines().rfind(|line| line.contains(name)).unwrap().split(' ').next();
    let actions = json!([
        {"action": "fill", "selector": named("User"), "value": "ada"},
        {"action": "fill", "selector": named("Password"), "value": "analytical"},
        {"action": "click", "selector": named("Sign in")},
        {"action": "content"}, {"action": "click", "selector": "text=Bill"}, {"action": "wait", "download": true},
    ]);
    let told = agent.ok("actions", json!({"actions": actions})).await;
    assert!(told.contains("Hello, Ada.") && !told.contains("analytical"), "{told}");
    assert_eq!(site.wait_for("/account").await.param("password").as_deref(), Some("analytical"));

    let shot = agent.call("screenshot", json!({"maxWidth": 320})).await;
    let picture = shot.content.iter().find_map(|block| block.as_image()).unwrap();
    assert!(picture.mime_type == "image/png" && picture.data.starts_with("iVBOR") && text_of(&shot).len() < 200);
    assert!(agent.ok("list_files", json!({"path": "downloads"})).await.contains("bill.csv"));
    agent.ok("write_file", json!({"path": "more é.csv", "text": "jam,2\n"})).await;
    assert!(
        agent.ok("exec", json!({"command": "cat downloads/bill.csv more* | tee all | wc -l"})).await.ends_with("3\n")
    );
    agent.leave().await;

    let agent = Agent::start(home.path()).await;
    assert_eq!(agent.ok("read_file", json!({"path": "all"})).await, "tea,4\nwool,9\njam,2\n");
    agent.ok("actions", json!({"actions": [{"action": "goto", "url": site.url("/")}]})).await;
    assert_eq!(site.requests().last().unwrap().cookie("user"), Some("ada"));
    agent.leave().await;
}

#[tokio::test]
async fn it_finds_a_running_fleet_hands_over_and_cannot_lift_a_sessions_limits() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let agent = Agent::start(fleet.state_home()).await;
    let tools = agent.client.list_all_tools().await.unwrap();
    for tool in &tools {
        let fields = tool.input_schema["properties"].as_object().unwrap();
        assert!(fields.values().all(Value::is_object) && !json!(tool).to_string().contains("\"$ref\""), "{tool:?}");
    }
    assert!(json!(tools[0]).to_string().contains("waitUntil"));

    let session = fleet.create(json!({"name": "work", "actionPolicy": {"deny": ["evaluate"]}})).await;
    let evaluate = json!([{"action": "evaluate", "expression": "1"}]);
    agent.fails("actions", json!({"session": "work", "actions": evaluate}), "policy_denied").await;
    let lifting = json!({"session": "work", "actions": evaluate, "settings": {"actionPolicy": null}});
    agent.fails("actions", lifting, "unknown argument `settings`").await;
    agent.fails("create_session", json!({"name": "work", "actionPolicy": {}}), "unknown argument").await;
    agent.fails("actions", json!({"session": "work", "actions": [{"action": "gotoo"}]}), "`goto`").await;
    agent.fails("elements", json!({"session": "wrok"}), "not_found").await;
    let listed = agent.ok("list_sessions", json!({"limit": 5})).await;
    assert!(listed.contains(&session.id) && !listed.contains("connectUrl"), "{listed}");

    let asked = agent.ok("handover", json!({"session": "work", "reason": "Enter the code"})).await;
    assert!(asked.contains("Enter the code") && asked.contains(&fleet.http_url), "{asked}");
    assert!(agent.ok("wait_for_handback", json!({"session": "work", "seconds": 0})).await.starts_with("Not yet"));
    let (back, _) = tokio::join!(agent.ok("wait_for_handback", json!({"session": "work"})), session.ok("handback"));
    assert!(back.contains("yours again"), "{back}");

    assert!(agent.ok("create_session", json!({"name": "second"})).await.contains("RUNNING"));
    assert!(agent.ok("release_session", json!({"session": "second"})).await.contains("COMPLETED"));
    agent.leave().await;
    assert_eq!(session.get().await["status"], "RUNNING");
}

#[tokio::test]
async fn a_cancelled_call_frees_the_session_and_an_interrupt_stops_only_what_has_its_tag() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, Site::pages(&[("/begun", ""), ("/other", "")]).await);
    let agent = Agent::start(fleet.state_home()).await;
    let session = fleet.create(json!({"name": "mcp", "shell": true})).await;
    let slow = |path| {
        let wait = json!({"action": "wait", "expression": "window.never", "timeoutMs": 600_000});
        json!([{"action": "goto", "url": site.url(path)}, wait, {"action": "goto", "url": site.url("/late")}])
    };
    agent.cancel("actions", json!({"actions": slow("/begun")}), site.wait_for("/begun")).await;
    let path = format!("/v1/sessions/{}/files/wait?pattern=begun&timeoutMs=60000", session.id);
    let begun = async { fleet.get(&path).await.ok() };
    agent.cancel("exec", json!({"command": "touch begun; sleep 600", "timeoutMs": 600_000}), begun).await;
    assert!(agent.ok("exec", json!({"command": "ls"})).await.contains("begun"));

    let interrupt = async |tag| session.command("interrupt", json!({"tag": tag})).await.ok()["interrupted"] == 1;
    let (running, ()) =
        tokio::join!(session.command("actions", json!({"actions": slow("/other"), "tag": "a"})), async {
            site.wait_for("/other").await;
            let queued = session.command("actions", json!({"actions": slow("/late"), "tag": "b"}));
            let (queued, ()) =
                tokio::join!(queued, within("the queued batch", async { while !interrupt("b").await {} }));
            assert!(queued.error("busy").contains("interrupted"));
            assert!(!interrupt("c").await && interrupt("a").await);
        });
    assert_eq!(running.ok()["results"].as_array().unwrap().last().unwrap()["code"], "interrupted");
    assert!(!interrupt("a").await && site.hits("/late") == 0);
    agent.leave().await;
}
