//! The `context.*` commands, and what becomes of a context's objects.

use drover_store::{Fleet, Options};
use drover_testkit::{Cluster, Method, Plan, Reply, eventually};
use serde_json::{Value, json};

use crate::shop::{self, held, items, objects, save};

async fn without_workers() -> Cluster {
    Plan { workers: 0, ..Plan::default() }.start().await
}

#[tokio::test]
async fn a_context_is_made_listed_renamed_replaced_exported_and_deleted_at_both_doors() {
    let (cluster, site) = (without_workers().await, shop::site().await);
    let empty = cluster.post("/v1/contexts", json!({})).await.ok();
    assert_eq!((&empty["name"], &empty["sizeBytes"], &empty["inUseBy"]), (&Value::Null, &json!(0), &Value::Null));
    let state = shop::state(&site, "ada");
    let made = cluster.command("context.create", json!({"name": "Cafe\u{301} shop", "storageState": state})).await.ok();
    assert_eq!(
        (&made["cookieCount"], &made["hosts"], &made["skipped"]),
        (&json!(1), &json!(["127.0.0.1"]), &json!([]))
    );
    let (id, path) = (made["id"].as_str().unwrap(), "/v1/contexts/Café shop");
    assert_eq!(cluster.get(path).await.ok()["id"], id);
    assert_eq!(cluster.command(&format!("context.{id}.export"), json!({})).await.ok()["storageState"], state);

    let first = cluster.get("/v1/contexts?limit=1").await.ok();
    assert_eq!((&first["total"], &first["data"][0]["id"], &first["next"]), (&json!(2), &made["id"], &made["id"]));
    let second = cluster.command("context.list", json!({"limit": 1, "after": first["next"]})).await.ok();
    assert_eq!((&second["data"][0]["id"], &second["next"]), (&empty["id"], &Value::Null));
    let foreign = cluster.nats_request(&format!("drover.v1.other.context.{id}.export"), &[], "{}").await;
    foreign.error("not_found");

    cluster.post("/v1/contexts", json!({"name": "Café shop"})).await.error("conflict");
    assert_eq!(cluster.patch(path, json!({"name": "shop"})).await.ok()["sizeBytes"], made["sizeBytes"]);
    cluster.get(path).await.error("not_found");
    cluster
        .patch("/v1/contexts/shop", json!({"storageState": {"cookies": shop::state(&site, "bob")["cookies"]}}))
        .await
        .ok();
    assert_eq!(held(&cluster, "shop").await, items(&[("user", "bob")]));

    cluster.delete("/v1/contexts/shop").await.ok();
    shop::buried(&cluster.store_dir(), &made).await;
    cluster.delete("/v1/contexts/shop").await.error("not_found");
    cluster.post("/v1/contexts", json!({"name": "shop"})).await.ok();
}

#[tokio::test]
async fn a_bad_request_is_refused_by_name_and_changes_nothing() {
    let (cluster, site) = (without_workers().await, shop::site().await);
    save(&cluster, "shop", shop::state(&site, "ada")).await;
    let mut damaged = shop::state(&site, "bob");
    damaged["origins"][0]["localStorage"][0]["value"] = 7.into();
    for (body, cause) in [
        (json!({"storageState": damaged}), "storageState.origins[0].localStorage[0].value: expected a string"),
        (json!({"storageState": {"cookies": [{"name": "a", "value": "b"}]}}), "storageState.cookies[0].domain"),
        (json!({"storageState": "state.json"}), "storageState: expected an object"),
        (json!({"storagestate": null}), "`storageState`"),
        (json!({"name": "two\nlines"}), "control character"),
    ] {
        for refusal in
            [cluster.post("/v1/contexts", body.clone()).await, cluster.patch("/v1/contexts/shop", body).await]
        {
            let message = refusal.error("invalid_request");
            assert!(message.contains(cause), "{message}");
        }
    }
    cluster.post("/v1/contexts", json!({"attach": true})).await.error("invalid_request");
    cluster.post("/v1/contexts", json!({"fromSession": "nobody"})).await.error("not_found");
    let message = cluster.post("/v1/sessions", json!({"restore": {"key": "my key"}})).await.error("invalid_request");
    assert!(message.starts_with("restore.key: "), "{message}");
    assert_eq!(cluster.get("/v1/contexts").await.ok()["total"], 1);
    assert_eq!(held(&cluster, "shop").await, items(&[("theme", "dark"), ("user", "ada")]));
}

#[tokio::test]
async fn requests_with_one_idempotency_key_make_one_context_and_delete_it_once() {
    let cluster = without_workers().await;
    let keyed = |method, path: &str, key| Reply::of(cluster.request(method, path).header("idempotency-key", key));
    let made = futures::future::join_all((0..5).map(|_| keyed(Method::POST, "/v1/contexts", "make"))).await;
    assert!(made.iter().all(|reply| reply.clone().ok() == made[0].body));
    assert_eq!(cluster.get("/v1/contexts").await.ok()["total"], 1);
    let path = format!("/v1/contexts/{}", made[0].body["id"].as_str().unwrap());
    assert_eq!(keyed(Method::DELETE, &path, "end").await.ok(), keyed(Method::DELETE, &path, "end").await.ok());
    keyed(Method::DELETE, &path, "make").await.error("idempotency_mismatch");
}

/// The store's own handle on the cluster's servers.
async fn connect(cluster: &Cluster) -> Fleet {
    use clap::{Args, FromArgMatches};
    let (nats, redis, store) = (cluster.nats.url(), cluster.redis.url(), cluster.store_dir().display().to_string());
    let flags =
        ["", "--nats", &nats, "--redis", &redis, "--store", &store, "--encryption-key", Cluster::ENCRYPTION_KEY];
    let options = Options::from_arg_matches(&Options::augment_args(clap::Command::new("")).get_matches_from(flags));
    Fleet::connect(&options.unwrap(), "test").await.unwrap()
}

#[tokio::test]
async fn a_sweep_waits_for_whoever_is_reading_an_older_state() {
    let (cluster, site) = (without_workers().await, shop::site().await);
    let (read, unread) = (
        save(&cluster, "read", shop::state(&site, "ada")).await,
        save(&cluster, "unread", json!({"cookies": []})).await,
    );
    let (contexts, store) = (connect(&cluster).await.contexts(), cluster.store_dir());
    let reading = contexts.read(&"default".parse().unwrap(), &"read".parse().unwrap(), None).await.unwrap();
    for name in ["read", "unread"] {
        cluster.patch(&format!("/v1/contexts/{name}"), json!({"storageState": shop::state(&site, "bob")})).await.ok();
    }
    let swept =
        async |context| eventually("a sweep", async || (objects(&store, context) == ["manifest"]).then_some(())).await;
    swept(&unread).await;
    contexts.tidy(reading.record.id).await.unwrap();
    assert_eq!(objects(&store, &read), ["manifest", "manifest"]);
    drop(reading);
    swept(&read).await;
    assert_eq!(held(&cluster, "read").await["user"], "bob");
}

#[tokio::test]
async fn a_writer_whose_context_was_deleted_meanwhile_writes_nothing() {
    let cluster = without_workers().await;
    let made = save(&cluster, "shop", json!({"cookies": []})).await;
    let contexts = connect(&cluster).await.contexts();
    let draft = contexts.edit(&"default".parse().unwrap(), &"shop".parse().unwrap(), false, None).await;
    let mut draft = draft.unwrap().unwrap();
    cluster.delete("/v1/contexts/shop").await.ok();
    draft.prepare(None).await.unwrap();
    assert!(draft.commit(None).await.is_err());
    cluster.get(&format!("/v1/contexts/{}", made["id"].as_str().unwrap())).await.error("not_found");
}

#[tokio::test]
async fn a_context_expires_unless_a_session_writes_back_to_it() {
    let cluster = Plan { workers: 1, ..Plan::default() }.flag("paused-retention", "1").start().await;
    let session = cluster.create(json!({"restore": {"key": "used"}})).await;
    let unused = save(&cluster, "unused", json!({"cookies": []})).await;
    shop::buried(&cluster.store_dir(), &unused).await;
    cluster.get("/v1/contexts/unused").await.error("not_found");
    assert_eq!(cluster.get("/v1/contexts/used").await.ok()["inUseBy"], session.id);
    session.ok("release").await;
    eventually("its expiry", async || cluster.get("/v1/contexts/used").await.code().map(drop)).await;
}

#[tokio::test]
async fn rebuild_brings_back_contexts_but_no_deleted_one() {
    let (cluster, site) = (without_workers().await, shop::site().await);
    let kept = save(&cluster, "old", shop::state(&site, "ada")).await;
    cluster.patch("/v1/contexts/old", json!({"name": "kept"})).await.ok();
    save(&cluster, "deleted", shop::state(&site, "bob")).await;
    cluster.delete("/v1/contexts/deleted").await.ok();
    redis::cmd("FLUSHALL").exec_async(&mut cluster.connect_redis().await).await.unwrap();
    for _again in 0..2 {
        let (status, rebuild) = cluster.program(&["rebuild"]).finish().await;
        assert!(status.success(), "{}", rebuild.logs());
    }
    let listed = cluster.get("/v1/contexts").await.ok();
    assert_eq!((&listed["total"], &listed["data"][0]["id"]), (&json!(1), &kept["id"]));
    assert_eq!(held(&cluster, "kept").await, items(&[("theme", "dark"), ("user", "ada")]));
}

#[tokio::test]
async fn a_damaged_context_starts_no_session_and_can_be_replaced() {
    let (cluster, site) = (Plan { workers: 1, ..Plan::default() }.start().await, shop::site().await);
    let made = save(&cluster, "shop", shop::state(&site, "secret-user")).await;
    let folder = cluster.store_dir().join("snapshots/contexts").join(made["id"].as_str().unwrap());
    let manifest = std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    let sealed = std::fs::read(&manifest).unwrap();
    assert!(!String::from_utf8_lossy(&sealed).contains("secret-user"));
    std::fs::write(&manifest, &sealed[..sealed.len() / 2]).unwrap();
    cluster.post("/v1/sessions", json!({"restore": {"key": "shop"}})).await.error("snapshot_unreadable");
    cluster.patch("/v1/contexts/shop", json!({"storageState": shop::state(&site, "ada")})).await.ok();
    assert_eq!(held(&cluster, "shop").await["user"], "ada");
}
