//! The three checks, and the save policies.

use drover_testkit::{Fleet, eventually};
use futures::{StreamExt, future::join_all, stream};
use serde_json::{Value, json};

use crate::shop::{self, held, items, open, save, user};

#[tokio::test]
async fn a_failed_check_refuses_the_create_and_says_why() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, shop::site().await);
    save(&fleet, "good", shop::state(&site, "ada")).await;
    save(&fleet, "stale", shop::state(&site, "revoked")).await;
    let create = async |key: &str, path: &str, mut restore: Value| {
        (restore["key"], restore["checkUrl"]) = (key.into(), site.url(path).into());
        fleet.post("/v1/sessions", json!({"restore": restore, "actionTimeoutMs": 100_000, "userAgent": "Mine"})).await
    };
    for (key, path, more, code, cause) in [
        ("stale", "/home", json!({}), "login_expired", "redirected to"),
        ("good", "/private", json!({}), "login_expired", "answered 403"),
        ("good", "/home", json!({"checkText": "Hello, bob"}), "login_expired", "checkText"),
        ("good", "/home", json!({"checkFn": "localStorage.theme === 'light'"}), "login_expired", "checkFn"),
        ("good", "/home", json!({"checkFn": "1 +"}), "invalid_request", "checkFn"),
        ("good", "/broken", json!({}), "unavailable", "answered 502"),
    ] {
        let message = create(key, path, more).await.error(code);
        assert!(message.contains(cause), "{message}");
    }
    let contained = json!({"restore": {"key": "good", "checkUrl": site.url("/")}, "allowedDomains": ["a.test"]});
    assert!(fleet.post("/v1/sessions", contained).await.error("invalid_request").contains("allowedDomains"));
    assert_eq!(fleet.get("/v1/sessions").await.ok()["total"], 0);
    let session = json!({"restore": {"key": "stale", "checkUrl": site.url("/home")}, "userAgent": "Mine"});
    let job = json!({"session": session, "actions": [{"action": "tabs"}]});
    let job = format!("/v1/jobs/{}", fleet.post("/v1/jobs", job).await.ok()["id"].as_str().unwrap());
    let failed =
        eventually("the job's end", async || Some(fleet.get(&job).await.body).filter(|job| job["endedAt"].is_string()));
    assert_eq!(failed.await["error"]["code"], "login_expired");
    assert_eq!(held(&fleet, "stale").await["user"], "revoked");

    let all = json!({"checkText": "hello,  ADA", "checkFn": "async () => localStorage.theme === 'dark'"});
    let session = fleet.session(create("good", "/home", all).await.ok()["id"].as_str().unwrap());
    assert_eq!(session.value(json!({"action": "tabs"})).await["tabs"].as_array().unwrap().len(), 1);
    assert_eq!(session.evaluate("[location.href, history.length]").await, json!(["about:blank", 1]));
    assert!(site.requests().iter().all(|request| request.header("user-agent") == Some("Mine")));
    // A login that does not exist yet cannot have expired.
    create("new", "/home", json!({})).await.ok();
}

#[tokio::test]
async fn what_the_check_renews_is_renewed_for_the_session_and_the_context() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, shop::site().await);
    save(&fleet, "shop", shop::state(&site, "ada")).await;
    let restore = json!({"key": "shop", "checkUrl": site.url("/renew")});
    fleet.create(json!({"restore": restore, "autosaveIntervalMs": 0})).await.ok("release").await;
    assert_eq!(held(&fleet, "shop").await, items(&[("renewals", "2"), ("theme", "dark"), ("user", "renewed")]));
}

#[tokio::test]
async fn no_check_falls_into_a_first_sign_in() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, shop::site().await);
    let signing_in = fleet.create(json!({"restore": {"key": "first", "checkUrl": site.url("/home")}})).await;
    signing_in.goto(&site.url("/in?ada")).await;
    // By the time of a later session's write-back, the first one's was due.
    fleet.create(json!({"restore": {"key": "later"}})).await.goto(&site.url("/in?bob")).await;
    let is_saved = async |key| held(&fleet, key).await.contains_key("user").then_some(());
    eventually("the later write-back", || is_saved("later")).await;
    assert_eq!(site.hits("/home"), 0);
    signing_in.goto(&site.url("/home")).await;
    eventually("the first write-back", || is_saved("first")).await;
}

#[tokio::test]
async fn auto_saves_nothing_after_a_failed_check_or_a_partial_restore_and_always_does() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, shop::site().await);
    let mut partial = shop::state(&site, "ada");
    // Chrome takes no path of more than 1,024 bytes.
    let refused = json!({"name": "long", "value": "1", "domain": "127.0.0.1", "path": "/a".repeat(600)});
    partial["cookies"].as_array_mut().unwrap().push(refused);
    for (key, state, check, cause) in [
        ("checked", shop::state(&site, "ada"), json!(site.url("/home")), "redirected"),
        ("partial", partial, Value::Null, "lost"),
    ] {
        save(&fleet, key, state).await;
        for (policy, saves) in [("auto", false), ("always", true)] {
            let session =
                open(&fleet, &site, json!({"restore": {"key": key, "save": policy, "checkUrl": check}})).await;
            session.goto(&site.url("/out")).await;
            let last = session.ok("release").await["lastWriteBack"].take();
            assert!(last["saved"] == saves && (saves || last["reason"].as_str().unwrap().contains(cause)), "{last}");
            assert_eq!(held(&fleet, key).await.contains_key("user"), !saves, "{key} {policy}");
        }
    }
}

#[tokio::test]
async fn of_twenty_parallel_sessions_one_is_logged_out_and_the_login_survives() {
    let (fleet, site) = (Fleet::start(&["--capacity", "11"]).await, shop::site().await);
    save(&fleet, "shop", shop::state(&site, "ada")).await;
    let check = json!({"key": "shop", "checkUrl": site.url("/home"), "checkFn": "localStorage.theme"});
    let fields = json!({"restore": check, "timeout": 3600, "actionTimeoutMs": 100_000});
    let start = async |n: usize| {
        let session = open(&fleet, &site, fields.clone()).await;
        session.evaluate(&format!("localStorage.from{n} = 1")).await;
        session
    };
    // A few at a time, to spare the machine. All twenty then run, and write back, at once.
    let sessions: Vec<_> = stream::iter(0..20).map(start).buffered(4).collect().await;
    sessions[7].goto(&site.url("/out")).await;
    let ended = join_all(sessions.iter().map(|session| session.ok("release"))).await;

    let saved = held(&fleet, "shop").await;
    for (n, session) in ended.iter().enumerate() {
        let outcome = (session["lastWriteBack"]["saved"] == true, saved.contains_key(&format!("from{n}")));
        assert_eq!(outcome, (n != 7, n != 7), "{n}: {}", session["lastWriteBack"]);
    }
    assert_eq!(user(&fleet.create(fields).await, &site).await.as_deref(), Some("ada"));
}
