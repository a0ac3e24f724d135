//! Starting from a login, and writing back only one's own changes.

use drover_testkit::{Fleet, eventually};
use serde_json::{Value, json};

use crate::shop::{self, database, held, items, open, save, user};

#[tokio::test]
async fn a_restore_key_keeps_a_login_from_one_session_to_the_next_but_no_tab() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, shop::site().await);
    let restore = json!({"restore": {"key": "café-東京_7"}});
    let first = fleet.create(restore.clone()).await;
    first.goto(&site.url("/in?ada")).await;
    first.evaluate("localStorage.theme = 'dark'; sessionStorage.draft = 'x'").await;
    // It writes back while it runs.
    let saved = items(&[("theme", "dark"), ("user", "ada")]);
    eventually("a write-back", async || (held(&fleet, "café-東京_7").await == saved).then_some(())).await;
    first.evaluate("localStorage.theme = 'light'").await;
    assert_eq!(first.ok("release").await["lastWriteBack"]["saved"], true);

    site.take_requests();
    let second = fleet.create(restore).await;
    assert_eq!(second.evaluate("location.href").await, "about:blank");
    assert!(site.requests().is_empty());
    assert_eq!(user(&second, &site).await.as_deref(), Some("ada"));
    assert_eq!(second.evaluate("[localStorage.theme, sessionStorage.length]").await, json!(["light", 0]));
    let (shown, context) = (second.get().await, fleet.get("/v1/contexts/café-東京_7").await.ok());
    assert_eq!((&shown["contextId"], &shown["contextPersist"]), (&context["id"], &json!(true)));
    assert_eq!((&shown["restore"]["save"], &shown["lastRestore"]["skipped"]), (&json!("auto"), &json!([])));

    second.goto(&site.url("/out")).await;
    second.ok("pause").await;
    assert_eq!(held(&fleet, "café-東京_7").await, items(&[("theme", "light")]));
}

#[tokio::test]
async fn parallel_sessions_do_not_undo_each_other_across_a_move() {
    let (fleet, site) = (Fleet::start(&[]).await, shop::site().await);
    let context = save(&fleet, "shop", shop::state(&site, "ada")).await;
    let persisting = json!({"context": {"id": context["id"], "persist": true}});
    let (early, late) = (open(&fleet, &site, persisting.clone()).await, open(&fleet, &site, persisting).await);
    late.evaluate("localStorage.late = 1; localStorage.theme = 'blue'").await;
    late.ok("move").await;
    late.evaluate("localStorage.theme = 'dark'").await;
    early.goto(&site.url("/in?bob")).await;
    early.evaluate("localStorage.early = 1; delete localStorage.theme").await;
    early.ok("release").await;

    let fork = late.ok("fork").await;
    let fork = fleet.session(fork["id"].as_str().unwrap());
    let reader = open(&fleet, &site, json!({"context": {"id": "shop"}})).await;
    for bystander in [fork, reader] {
        bystander.goto(&site.url("/out")).await;
        assert_eq!(bystander.ok("release").await["contextPersist"], false);
    }
    late.ok("release").await;
    assert_eq!(held(&fleet, "shop").await, items(&[("early", "1"), ("late", "1"), ("user", "bob")]));
    assert_eq!(fleet.get("/v1/contexts/shop").await.ok()["inUseBy"], Value::Null);
}

#[tokio::test]
async fn indexed_db_is_saved_from_a_session_and_written_back_origin_by_origin() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, shop::site().await);
    let source = open(&fleet, &site, json!({"name": "source"})).await;
    source.goto(&site.url("/in?ada")).await;
    database(&source, "readwrite", "put('first', 'token')").await;
    let attach = json!({"name": "shop", "fromSession": "source", "attach": true});
    assert_eq!(fleet.post("/v1/contexts", attach).await.ok()["inUseBy"], source.id);
    fleet.post("/v1/contexts", json!({"fromSession": "source", "attach": true})).await.error("conflict");

    let other = open(&fleet, &site, json!({"restore": {"key": "shop"}})).await;
    assert_eq!(database(&other, "readonly", "get('token')").await, "first");
    // Neither reading nor putting the same value again is a change.
    database(&other, "readwrite", "put('first', 'token')").await;
    database(&source, "readwrite", "put('second'.repeat(500), 'token')").await;
    source.ok("release").await;
    other.goto(&site.cross_url("/")).await;
    database(&other, "readwrite", "put('elsewhere', 'token')").await;
    other.ok("release").await;

    // Opening the database packs its log into a compressed table.
    let (reader, writer) = (json!({"restore": {"key": "shop"}}), json!({"restore": {"key": "shop"}}));
    let (reader, writer) = (open(&fleet, &site, reader).await, open(&fleet, &site, writer).await);
    database(&reader, "readonly", "get('token')").await;
    database(&writer, "readwrite", "put(1, 'more')").await;
    assert_eq!(writer.ok("release").await["lastWriteBack"]["saved"], true);
    assert_eq!(reader.ok("release").await["lastWriteBack"], Value::Null);

    let last = open(&fleet, &site, json!({"context": {"id": "shop"}})).await;
    let skipped = fleet.get("/v1/contexts/shop/export").await.ok()["skipped"].take();
    assert_eq!(skipped[0]["kind"], "file");
    // The session has a copy of its own.
    fleet.delete("/v1/contexts/shop").await.ok();
    last.ok("pause").await;
    assert_eq!(user(&last, &site).await.as_deref(), Some("ada"));
    assert_eq!(database(&last, "readonly", "get('token')").await, "second".repeat(500));
    last.goto(&site.cross_url("/")).await;
    assert_eq!(database(&last, "readonly", "get('token')").await, "elsewhere");
}

#[tokio::test]
async fn a_named_session_keeps_its_login_and_takes_a_new_policy() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, shop::site().await);
    let create = async |restore| fleet.post("/v1/sessions", json!({"name": "work", "restore": restore})).await;
    let session = open(&fleet, &site, json!({"name": "work", "restore": {"key": "shop", "save": "never"}})).await;
    session.goto(&site.url("/in?ada")).await;
    session.ok("pause").await;
    assert_eq!(create(json!({"key": "shop"})).await.ok()["lifecycle"]["settings"]["changes"], json!([]));
    create(json!({"key": "another"})).await.error("conflict");
    assert_eq!(held(&fleet, "shop").await, items(&[]));

    let changed = create(json!({"key": "shop", "save": "always"})).await.ok();
    assert_eq!(changed["lifecycle"]["settings"]["changes"][1]["to"]["save"], "always");
    fleet.post("/v1/contexts", json!({"name": "copy", "fromSession": "work"})).await.ok();
    session.ok("release").await;
    for context in ["shop", "copy"] {
        assert_eq!(held(&fleet, context).await, items(&[("user", "ada")]));
    }
    fleet.post("/v1/sessions", json!({"context": {"id": "another"}})).await.error("not_found");
}
