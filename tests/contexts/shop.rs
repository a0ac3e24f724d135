//! A site with a login, and shorthands for contexts.

use std::{collections::BTreeMap, path::Path};

use drover_testkit::{
    Client, Session, Site,
    axum::{
        extract::RawQuery,
        http::{HeaderMap, StatusCode},
        response::{Html, IntoResponse, Redirect},
        routing::get,
    },
    eventually,
};
use serde_json::{Value, json};

/// `/in?NAME` signs in and `/out` signs out. `/home` greets the user a moment after it loads, and sends anybody else
/// to `/`. The site no longer knows the user `revoked`. `/renew` replaces the cookie and a stored token.
pub async fn site() -> Site {
    let set = |cookie: String, page: &'static str| ([("set-cookie", cookie)], Html(page));
    let home = async |headers: HeaderMap| {
        let cookies = headers.get("cookie").and_then(|cookies| cookies.to_str().ok()).unwrap_or_default();
        match cookies.split("; ").find_map(|cookie| cookie.strip_prefix("user=")).filter(|user| *user != "revoked") {
            Some(user) => {
                Html(format!("<script>setTimeout(() => document.body.append('Hello, {user}'), 50)</script><p>"))
                    .into_response()
            }
            None => Redirect::to("/").into_response(),
        }
    };
    let renew = "<script>localStorage.renewals = Number(localStorage.renewals ?? 0) + 1</script>";
    let router = Site::html(&[("/", "<title>Shop</title>Sign in")])
        .route(
            "/in",
            get(async move |RawQuery(user)| set(format!("user={}; HttpOnly", user.unwrap_or_default()), "In")),
        )
        .route("/out", get(async move || set("user=; Max-Age=0".into(), "Out")))
        .route("/renew", get(async move || set("user=renewed; HttpOnly".into(), renew)))
        .route("/home", get(async move |headers| ([("cache-control", "max-age=600")], home(headers).await)))
        .route("/private", get(async || StatusCode::FORBIDDEN))
        .route("/broken", get(async || StatusCode::BAD_GATEWAY));
    Site::serve(router).await
}

/// A state file in which `user` is signed in.
pub fn state(site: &Site, user: &str) -> Value {
    json!({
        "cookies": [{
            "name": "user", "value": user, "domain": "127.0.0.1", "path": "/", "expires": -1.0,
            "httpOnly": true, "secure": false, "sameSite": "Lax",
        }],
        "origins": [{"origin": site.origin(), "localStorage": [{"name": "theme", "value": "dark"}]}],
    })
}

pub async fn save(client: &Client, name: &str, state: Value) -> Value {
    client.post("/v1/contexts", json!({"name": name, "storageState": state})).await.ok()
}

pub fn items(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect()
}

/// A context's cookies and localStorage items, by name.
pub async fn held(client: &Client, context: &str) -> BTreeMap<String, String> {
    let state = client.get(&format!("/v1/contexts/{context}/export")).await.ok()["storageState"].take();
    let stored = state["origins"].as_array().unwrap().iter().flat_map(|it| it["localStorage"].as_array().unwrap());
    let text = |item: &Value, field: &str| item[field].as_str().unwrap().to_owned();
    state["cookies"].as_array().unwrap().iter().chain(stored).map(|it| (text(it, "name"), text(it, "value"))).collect()
}

/// A session that shows the site, and writes back only when it is paused or released.
pub async fn open(client: &Client, site: &Site, mut fields: Value) -> Session {
    fields["autosaveIntervalMs"] = 0.into();
    let session = client.create(fields).await;
    session.goto(&site.url("/")).await;
    session
}

/// Who the site takes the session for.
pub async fn user(session: &Session, site: &Site) -> Option<String> {
    let query = format!("{}", rand::random::<u64>());
    session.goto(&site.url(&format!("/?{query}"))).await;
    site.requests().iter().find(|request| request.query == query).unwrap().cookie("user").map(str::to_owned)
}

/// Runs `request` on an IndexedDB store of the current page, and gives its result.
pub async fn database(session: &Session, mode: &str, request: &str) -> Value {
    let script = format!(
        "new Promise((done) => {{
            const opening = indexedDB.open('auth');
            opening.onupgradeneeded = () => opening.result.createObjectStore('keys');
            opening.onsuccess = () => {{
                const transaction = opening.result.transaction('keys', '{mode}');
                const request = transaction.objectStore('keys').{request};
                transaction.oncomplete = () => done(request.result ?? null);
            }};
        }})"
    );
    session.evaluate(&script).await
}

/// Waits until nothing but a tombstone is left of a context.
pub async fn buried(store: &Path, context: &Value) {
    let is_buried = |kinds: Vec<String>| !kinds.is_empty() && kinds.iter().all(|kind| kind == "tombstone");
    eventually("a tombstone", async || is_buried(objects(store, context)).then_some(())).await;
}

/// The kinds of a context's objects in a directory store, in order.
pub fn objects(store: &Path, context: &Value) -> Vec<String> {
    let folder = std::fs::read_dir(store.join("snapshots/contexts").join(context["id"].as_str().unwrap()));
    let files = folder.into_iter().flatten().flatten();
    let mut kinds: Vec<_> = files.filter_map(|file| Some(file.path().extension()?.to_str()?.to_owned())).collect();
    kinds.sort();
    kinds
}
