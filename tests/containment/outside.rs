//! Sessions that share a Chrome which Drover did not start.

use drover_testkit::axum::routing::get;
use drover_testkit::{Fleet, Plan, Port, Process, Program, Session, Site, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::{click, crash, evaluate, routes, update};
use crate::socket::{Socket, connect_url, refusal};

struct Chrome {
    process: Process,
    /// Its `ws://` URL.
    socket: String,
    _profile: TempDir,
}

impl Chrome {
    async fn start(first_page: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        // Debian's wrapper script would leave Chrome running when it is killed.
        let debian =
            Some("/usr/lib/chromium/chromium-headless-shell").filter(|path| std::path::Path::new(path).exists());
        let binary =
            std::env::var("DROVER_CHROME").unwrap_or_else(|_| debian.unwrap_or("chromium-headless-shell").into());
        let program = Program::new("outside", binary)
            .env("HOME", profile.path())
            .dir(profile.path())
            .args([
                "--headless",
                "--no-sandbox",
                "--site-per-process",
                "--remote-debugging-port=0",
                "--disable-background-networking",
            ])
            .args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"])
            .args([&format!("--user-data-dir={}", profile.path().display()), first_page]);
        let process = program.ready_on("DevTools listening").start().await;
        let line = process.wait_for_log("DevTools listening").await;
        Self { socket: line[line.find("ws://").unwrap()..].trim().to_owned(), process, _profile: profile }
    }

    fn address(&self) -> &str {
        self.socket.split('/').nth(2).unwrap()
    }

    async fn call(&self, method: &str, params: Value) -> Value {
        let mut socket = Socket::open(&self.socket).await;
        socket.send_text(json!({"id": 1, "method": method, "params": params}).to_string()).await;
        socket.answer().await["result"].take()
    }

    async fn urls(&self) -> Vec<String> {
        let targets = self.call("Target.getTargets", json!({"filter": [{"type": "page"}]})).await;
        let mut urls = Vec::from_iter(
            targets["targetInfos"].as_array().unwrap().iter().map(|it| it["url"].as_str().unwrap().into()),
        );
        urls.sort();
        urls
    }

    async fn close(&self, tab: &Value) {
        self.call("Target.closeTarget", json!({"targetId": tab})).await;
        let is_gone =
            async || !self.call("Target.getTargets", json!({})).await.to_string().contains(tab.as_str().unwrap());
        eventually("the tab to close", || async { is_gone().await.then_some(()) }).await;
    }
}

async fn current_tab(session: &Session) -> Value {
    let listing = session.value(json!({"action": "tabs"})).await;
    listing["tabs"][listing["current"].as_u64().unwrap() as usize]["id"].clone()
}

fn switch_to(tab: &Value) -> Value {
    json!({"action": "switchTab", "id": tab})
}

#[tokio::test]
async fn each_session_keeps_its_own_tab_and_settings_across_workers_and_the_chrome_outlives_them() {
    let site = Site::serve(routes(&[("/opener", "<a href=/popup target=_blank>Open</a>")])).await;
    let (fleet, chrome) = (Fleet::start(&[]).await, Chrome::start(&site.url("/theirs")).await);
    let own =
        json!({"userAgent": "One", "viewport": {"width": 500, "height": 400}, "headers": {"*": {"x-who": "one"}}});
    let one = fleet.create(json!({"cdpUrl": format!("http://{}", chrome.address())})).await;
    update(&fleet, &one, own).await.ok();
    let other = fleet.create(json!({"cdpUrl": chrome.socket})).await;
    for (session, name) in [(&one, "one"), (&other, "other")] {
        session.goto(&site.url(&format!("/{name}"))).await;
        session.evaluate(&format!("window.who = '{name}'")).await;
    }
    assert_eq!(
        [site.wait_for("/one").await.header("x-who"), site.wait_for("/other").await.header("x-who")],
        [Some("one"), None]
    );

    let seen = "fetch('/again?' + who).then(() => [who, navigator.userAgent == 'One', innerWidth])";
    for step in ["move", "pause", "crash"] {
        match step {
            "crash" => crash(&one).await,
            command => drop(one.ok(command).await),
        }
        site.take_requests();
        assert_eq!(one.evaluate(seen).await, json!(["one", true, 500]), "{step}");
        assert_eq!(other.evaluate(seen).await, json!(["other", false, 1280]), "{step}");
        let requests = site.requests();
        let sent = Vec::from_iter(requests.iter().map(|request| (&*request.query, request.header("x-who"))));
        assert_eq!(sent, [("one", Some("one")), ("other", None)], "{step}");
    }

    other.goto(&site.url("/opener")).await;
    let results = other.run(json!([click("a"), {"action": "wait", "newTab": true}])).await;
    other.value(switch_to(&results[1]["value"]["id"])).await;
    assert_eq!(other.evaluate("location.pathname").await, "/popup");
    other.value(json!({"action": "closeTab"})).await;
    assert_eq!(other.evaluate("location.pathname").await, "/opener");

    assert_eq!(refusal(&connect_url(&one).await).await, (400, "not_supported".into()));
    one.command("fork", json!({})).await.error("not_supported");
    for session in [one, other] {
        session.ok("release").await;
    }
    assert!(chrome.process.is_running());
    assert_eq!(chrome.urls().await, ["/one", "/opener", "/theirs"].map(|path| site.url(path)));
}

#[tokio::test]
async fn a_tab_that_was_loaded_before_can_be_taken_with_its_frames_and_loses_the_settings_when_left() {
    let inner = Site::serve(routes(&[
        ("/", "<iframe src=/nested></iframe>"),
        ("/nested", "<button onclick=\"this.textContent = 'Cross done'\">Cross</button>"),
    ]))
    .await;
    let page = format!(
        "<iframe id=same src=/same></iframe><iframe id=cross src={}></iframe><script>onload = () => fetch('/ready')</script>",
        inner.cross_url("/")
    );
    let site = Site::serve(
        routes(&[("/", &page), ("/same", "<button>Same</button>")])
            .route("/file", get(async || ([("content-disposition", "attachment")], "a"))),
    )
    .await;
    let (fleet, chrome) = (Fleet::start(&["--workers", "1"]).await, Chrome::start(&site.url("/")).await);
    site.wait_for("/ready").await;
    let session = fleet.create(json!({"cdpUrl": chrome.socket, "headers": {site.origin(): {"x-who": "me"}}})).await;
    let listing = session.value(json!({"action": "tabs"})).await;
    assert_eq!([&listing["current"], &listing["tabs"][0]["url"]], [&Value::Null, &json!(site.url("/"))]);

    session.run(json!([{"action": "switchTab", "index": 0}, click("#cross >> iframe >> button"), click("#same >> button"), evaluate("fetch('/mine')")])).await;
    let content = session.value(json!({"action": "content", "format": "text"})).await;
    assert!(content["content"].as_str().unwrap().contains("Cross done"), "{content}");
    session.fails(json!({"action": "upload", "selector": "input", "path": "a.txt"}), "action_failed").await;
    assert_eq!(session.goto(&site.url("/file")).await["url"], site.url("/"));
    session.fails(json!({"action": "wait", "download": true}), "download_failed").await;
    session.run(json!([{"action": "newTab"}, {"action": "tabs"}])).await;
    let other = fleet.create(json!({"cdpUrl": chrome.socket})).await;
    other.run(json!([switch_to(&listing["tabs"][0]["id"]), evaluate("fetch('/theirs')")])).await;
    assert_eq!(
        [site.wait_for("/mine").await.header("x-who"), site.wait_for("/theirs").await.header("x-who")],
        [Some("me"), None]
    );
}

#[tokio::test]
async fn a_pinned_tab_is_locked_while_its_session_runs_and_is_never_replaced_unasked() {
    let site = Site::serve(routes(&[])).await;
    let (fleet, chrome) = (Fleet::start(&[]).await, Chrome::start("about:blank").await);
    let pinning = fleet.create(json!({"cdpUrl": chrome.socket, "pinTab": true})).await;
    let other = fleet.create(json!({"cdpUrl": format!("http://{}", chrome.address())})).await;
    pinning.goto(&site.url("/pinned")).await;
    let tab = current_tab(&pinning).await;
    pinning.ok("move").await;
    assert_eq!(other.fails(switch_to(&tab), "tab_locked").await["data"]["targetId"], tab);
    other.fails(json!({"action": "closeTab", "id": tab}), "tab_locked").await;

    update(&fleet, &pinning, json!({"pinTab": false})).await.ok();
    other.value(switch_to(&tab)).await;
    update(&fleet, &pinning, json!({"pinTab": true})).await.ok();
    other.fails(evaluate("1"), "tab_locked").await;
    pinning.ok("pause").await;
    assert_eq!(other.evaluate("location.pathname").await, "/pinned");

    chrome.close(&tab).await;
    for _ in 0..2 {
        let gone = pinning.fails(evaluate("1"), "tab_gone").await;
        assert_eq!(gone["data"], json!({"targetId": tab, "lastUrl": site.url("/pinned")}));
        pinning.ok("move").await;
    }
    pinning.value(json!({"action": "newTab", "url": site.url("/second")})).await;
    // With no pin, a session goes on in a new tab, and never in somebody else's.
    assert_eq!(other.evaluate("location.href").await, "about:blank");
    let second = current_tab(&pinning).await;
    other.fails(switch_to(&second), "tab_locked").await;
    pinning.ok("release").await;
    other.value(switch_to(&second)).await;
}

#[tokio::test]
async fn what_cannot_apply_is_ignored_or_refused_and_the_url_keeps_its_secrets() {
    let (fleet, chrome) = (Fleet::start(&["--workers", "1"]).await, Chrome::start("about:blank").await);
    let secret = |address: &str| format!("http://me:hunter2@{address}/?token=hunter2");
    let ignored =
        json!({"cdpUrl": secret(chrome.address()), "args": ["--any"], "proxy": {"server": "http://127.0.0.1:1"}});
    let created = fleet.post("/v1/sessions", ignored).await.ok();
    let session = fleet.session(created["id"].as_str().unwrap());
    session.evaluate("window.alive = true").await;
    let updated = update(&fleet, &session, json!({"engine": "chrome", "extensions": ["none"]})).await.ok();
    for reply in [&created, &updated] {
        let changes = reply["lifecycle"]["settings"]["changes"].as_array().unwrap();
        assert!(
            changes.len() == 2 && changes.iter().all(|it| it["effect"] == "ignored" && it["applied"] == false),
            "{reply:#}"
        );
        assert_eq!(
            [&reply["cdpUrl"], &reply["proxy"], &reply["args"]],
            [&json!(format!("http://{}/", chrome.address())), &Value::Null, &json!([])]
        );
    }

    let (down, site) = (Port::reserve(), Site::serve(routes(&[])).await);
    let mut messages = vec![
        update(&fleet, &session, json!({"allowedDomains": []})).await.error("invalid_request"),
        update(&fleet, &session, json!({"cdpUrl": null})).await.error("invalid_request"),
        update(&fleet, &session, json!({"cdpUrl": secret(&down.address().to_string())})).await.error("unavailable"),
    ];
    for (fields, code) in [
        (json!({"cdpUrl": chrome.socket, "allowedDomains": ["a.test"]}), "invalid_request"),
        (json!({"cdpUrl": chrome.socket, "browser": false, "shell": true}), "invalid_request"),
        (json!({"cdpUrl": chrome.socket, "restore": {"key": "shop"}}), "invalid_request"),
        (json!({"cdpUrl": "file:///hunter2"}), "invalid_request"),
        (json!({"cdpUrl": fleet.http_url}), "invalid_request"),
        (json!({"cdpUrl": secret(&site.address().to_string())}), "unavailable"),
    ] {
        messages.push(fleet.post("/v1/sessions", fields).await.error(code));
    }
    assert!(messages.iter().all(|message| message.contains("cdpUrl")), "{messages:#?}");
    assert_eq!(site.wait_for("/json/version").await.header("authorization"), Some("Basic bWU6aHVudGVyMg=="));
    assert_eq!(
        (session.evaluate("alive").await, &fleet.get("/v1/sessions").await.ok()["total"]),
        (json!(true), &json!(1))
    );

    chrome.process.kill().await;
    let paused =
        eventually("the pause", || async { Some(session.get().await).filter(|it| it["status"] == "PAUSED") }).await;
    assert!(paused["error"].as_str().unwrap().contains("cdpUrl"), "{paused}");
    assert!(!format!("{created} {updated} {paused} {messages:?} {}", fleet.logs()).contains("hunter2"));
    let next = Chrome::start("about:blank").await;
    update(&fleet, &session, json!({"cdpUrl": next.socket})).await.ok();
    let reply = session.command("actions", evaluate("1")).await.ok();
    assert_eq!(
        [&reply["results"][0]["value"], &reply["lifecycle"]["restored"]["skipped"][0]["kind"]],
        [&json!(1), &json!("tab")]
    );
}

#[tokio::test]
async fn a_worker_that_has_lost_the_lease_sends_the_chrome_nothing_more() {
    let (site, chrome) = (Site::serve(routes(&[("/", "<input id=note>")])).await, Chrome::start("about:blank").await);
    let cluster = Plan { links: true, ..Plan::default() }.start().await;
    let session = cluster.create(json!({"cdpUrl": chrome.socket})).await;
    session.goto(&site.url("/")).await;
    session.evaluate("note.oninput = () => void fetch('/typed'), 0").await;
    let owner = cluster.owner(&session).await;

    let typing = json!({"action": "type", "selector": "#note", "text": "a".repeat(5000), "delayMs": 20});
    let (cut_off, ()) = tokio::join!(session.command("actions", typing), async {
        site.wait_for("/typed").await;
        owner.redis_link().cut();
    });
    cut_off.error("outcome_unknown");
    let grown = "new Promise(done => { const before = note.value.length; setTimeout(() => done(note.value.length - before), 300) })";
    assert_eq!(session.evaluate(grown).await, 0);
    assert_ne!(session.get().await["workerId"], owner.id());
}
