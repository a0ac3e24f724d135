//! State that people have lost in other products. Each row has a site and tabs of its own, so that one session can
//! hold any of them.

use drover_testkit::Site;
use drover_testkit::axum::Router;
use drover_testkit::axum::http::header::{CONTENT_TYPE, SET_COOKIE};
use drover_testkit::axum::response::{AppendHeaders, Html};
use drover_testkit::axum::routing::get;
use serde_json::{Value, json};

use crate::subject::{Subject, click, evaluate, fill, goto, new_tab};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Row {
    SessionCookie,
    Partitions,
    SessionStorage,
    LeftOrigins,
    Databases,
    ServiceWorker,
    LateInputs,
    Logout,
}

pub const ROWS: [Row; 8] = [
    Row::SessionCookie,
    Row::Partitions,
    Row::SessionStorage,
    Row::LeftOrigins,
    Row::Databases,
    Row::ServiceWorker,
    Row::LateInputs,
    Row::Logout,
];

/// A row that has been set up in a session.
pub struct Arranged {
    row: Row,
    site: Site,
    tabs: Vec<Value>,
    /// What the page had before any restore.
    seen: Value,
}

const FRAMED: &str =
    "<script>onmessage = async ({data, source}) => source.postMessage([await eval(data)], '*')</script>";
const FRAMING: &str = "<iframe></iframe><script>
    document.querySelector('iframe').src = `http://localhost:${location.port}/framed`;
    inFrame = (code) => new Promise((resolve) => { onmessage = ({data}) => resolve(data[0]); frames[0].postMessage(code, '*'); });
    </script>";
const WORKER: &str = "oninstall = () => skipWaiting(); onactivate = (event) => event.waitUntil(clients.claim());
    onfetch = (event) => event.respondWith(new Response('<title>from the worker</title>', {headers: {'content-type': 'text/html'}}));";

fn router() -> Router {
    let script = |text: String| get(|| async { ([(CONTENT_TYPE, "text/javascript")], text) });
    let cookie = |cookie: &'static str| get(move || async move { (AppendHeaders([(SET_COOKIE, cookie)]), Html("ok")) });
    Site::html(&[
        ("/", "<title>plain</title>"),
        ("/framed", FRAMED),
        ("/framing", FRAMING),
        ("/early", "<head><script>early = sessionStorage.who</script></head>"),
        ("/bounce", "<script>localStorage.bounced = 'yes'; location.replace(location.hash.slice(1))</script>"),
        ("/databases", "<script src=/databases.js></script>"),
        ("/late", "<main></main><script src=/react.js></script><script src=/controlled.js></script>"),
    ])
    .route("/login", cookie("sid=s3cret; HttpOnly; SameSite=Strict"))
    .route("/enter", cookie("user=ada; Max-Age=3600"))
    .route("/leave", cookie("user=; Max-Age=0"))
    .route("/worker.js", script(WORKER.into()))
    .route("/react.js", script(react()))
    .route("/databases.js", script(include_str!("pages/databases.js").into()))
    .route("/controlled.js", script(include_str!("pages/controlled.js").into()))
}

/// React's CommonJS files, behind a `require`.
fn react() -> String {
    let modules = [
        ("react", "react/cjs/react"),
        ("scheduler", "scheduler/cjs/scheduler"),
        ("react-dom", "react-dom/cjs/react-dom"),
        ("react-dom/client", "react-dom/cjs/react-dom-client"),
    ];
    let define = |(name, path)| {
        let path = format!("{}/node_modules/{path}.production.js", env!("CARGO_MANIFEST_DIR"));
        let source = std::fs::read_to_string(path).expect("`npm ci` installs React");
        format!("((exports) => {{ {source} }})(modules[{name:?}] = {{}});")
    };
    format!("modules = {{}}; require = (name) => modules[name]; {}", modules.map(define).concat())
}

impl Row {
    pub async fn arrange(self, subject: &mut impl Subject) -> Arranged {
        // Cookies do not heed ports, so each row that counts them has an address of its own.
        let last = if self == Row::Partitions { 1 } else { self as u8 + 2 };
        let site = Site::serve_on([127, 0, 0, last], router()).await;
        let before = subject.tabs().await["tabs"].as_array().unwrap().len();
        let tab = |path: &str| new_tab(site.url(path));
        let actions = match self {
            Row::SessionCookie => json!([tab("/login"), goto(site.url("/"))]),
            Row::Partitions => json!([
                tab("/framing"),
                evaluate(
                    "inFrame(`localStorage.k = 'framed'; document.cookie = 'p=framed; Secure; SameSite=None; Partitioned'`)"
                ),
                new_tab(site.cross_url("/")),
                evaluate("localStorage.own = 'top'"),
            ]),
            Row::SessionStorage => json!([
                tab("/early"),
                evaluate("sessionStorage.who = 'first'"),
                tab("/early"),
                evaluate("sessionStorage.who = 'second'"),
            ]),
            Row::LeftOrigins => json!([
                tab("/"),
                evaluate("localStorage.left = 'yes'"),
                goto("about:blank"),
                goto(site.url("/bounce#about:blank")),
                {"action": "wait", "expression": "location.href === 'about:blank'"},
            ]),
            Row::Databases => json!([tab("/databases"), evaluate("fillDatabases().then(readDatabases)")]),
            Row::ServiceWorker => json!([
                tab("/"),
                evaluate("localStorage.k = 'v'; navigator.serviceWorker.register('/worker.js').then(() => 0)"),
                {"action": "wait", "expression": "navigator.serviceWorker.controller?.state === 'activated'"},
            ]),
            Row::LateInputs => json!([
                tab("/late"),
                fill("#name", "Ada"),
                fill("#notes", "two\nlines"),
                click("#gift"),
                fill("#greeting", "Cheers"),
                {"action": "select", "selector": "#size", "option": "xl"},
                click("#fast"),
            ]),
            Row::Logout => {
                let enter = "localStorage.token = sessionStorage.token = 't'; localStorage.theme = 'dark'";
                subject.run(json!([tab("/enter"), evaluate(enter)])).await;
                json!([
                    goto(site.url("/leave")),
                    evaluate("delete localStorage.token; sessionStorage.clear()"),
                    goto(site.url("/"))
                ])
            }
        };
        let seen = subject.run(actions).await;
        let tabs =
            subject.tabs().await["tabs"].as_array().unwrap()[before..].iter().map(|tab| tab["id"].clone()).collect();
        site.take_requests();
        Arranged { row: self, site, tabs, seen }
    }
}

impl Arranged {
    async fn read(&self, subject: &mut impl Subject, tab: usize, expression: &str) -> Value {
        subject.run(json!([{"action": "switchTab", "id": self.tabs[tab]}, evaluate(expression)])).await
    }

    /// Checks the row after `restores` restores, and leaves it ready for more.
    pub async fn check(&self, subject: &mut impl Subject, restores: usize) {
        let requests = self.site.take_requests();
        let pages: Vec<_> = requests.iter().filter(|request| !request.path.ends_with(".js")).collect();
        assert!(requests.iter().all(|request| request.method == "GET"), "{requests:?}");
        let expected = match self.row {
            Row::LeftOrigins => 0..=0,
            // Chrome may ask the site too while the worker starts.
            Row::ServiceWorker => 0..=restores,
            Row::SessionStorage => restores * 2..=restores * 2,
            Row::Partitions => restores * 3..=restores * 3,
            _ => restores..=restores,
        };
        assert!(expected.contains(&pages.len()), "{:?}: {pages:#?}", self.row);

        match self.row {
            Row::SessionCookie => {
                assert!(pages.iter().all(|request| request.cookie("sid") == Some("s3cret")), "{pages:?}");
                let listed = subject.run(json!([{"action": "cookies", "urls": [self.site.url("/")]}])).await;
                let cookie = &listed["cookies"][0];
                assert!(cookie["httpOnly"] == true && cookie["expires"].as_f64().is_none_or(|at| at < 0.0), "{listed}");
            }
            Row::Partitions => {
                let all = "[document.cookie, {...localStorage}]";
                assert_eq!(
                    self.read(subject, 0, &format!("inFrame('{all}')")).await,
                    json!(["p=framed", {"k": "framed"}])
                );
                assert_eq!(self.read(subject, 1, all).await, json!(["", {"own": "top"}]));
            }
            Row::SessionStorage => {
                assert_eq!(self.read(subject, 0, "early").await, "first");
                assert_eq!(self.read(subject, 1, "early").await, "second");
                let change = evaluate("sessionStorage.who = 'later'");
                assert_eq!(subject.run(json!([change, {"action": "reload"}, evaluate("early")])).await, "later");
                subject.evaluate("sessionStorage.who = 'second'").await;
            }
            Row::LeftOrigins => {
                let kept = subject.run(json!([new_tab(self.site.url("/")), evaluate("({...localStorage})")])).await;
                assert_eq!(kept, json!({"left": "yes", "bounced": "yes"}));
                subject.run(json!([{"action": "closeTab"}])).await;
            }
            Row::Databases => {
                assert_eq!(self.seen["databases"], json!(["app 7", "bare 3"]));
                assert_eq!(self.seen["values"], json!(["a", "1970-01-02T00:00:00.000Z", "x/y", 2 << 20, false]));
                assert_eq!(self.read(subject, 0, "readDatabases()").await, self.seen);
            }
            Row::ServiceWorker => {
                assert_eq!(
                    self.read(subject, 0, "[document.title, localStorage.k]").await,
                    json!(["from the worker", "v"])
                );
            }
            Row::LateInputs => {
                let state = json!({"name": "Ada", "notes": "two\nlines", "gift": true, "size": "xl", "speed": "fast", "card": "Cheers"});
                assert_eq!(self.read(subject, 0, "state").await, state);
            }
            Row::Logout => {
                assert!(pages.iter().all(|request| request.header("cookie").is_none()), "{pages:?}");
                let all = "[document.cookie, {...localStorage}, {...sessionStorage}]";
                assert_eq!(self.read(subject, 0, all).await, json!(["", {"theme": "dark"}, {}]));
            }
        }
        self.site.take_requests();
    }
}
