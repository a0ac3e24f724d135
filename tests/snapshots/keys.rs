use drover_testkit::{Cluster, Plan, Program, eventually};
use serde_json::json;

use crate::rig::{PACKED, objects, open, restart_with_keys, site, store, without_garbage};

const OLD: &str = Cluster::ENCRYPTION_KEY;
const NEW: &str = "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100";

#[tokio::test]
async fn a_resume_and_a_pause_retire_the_old_key_and_a_wrong_key_destroys_nothing() {
    let (mut cluster, site) = (Plan { workers: 1, ..Plan::default() }.start().await, site().await);
    let (rotated, forgotten) = tokio::join!(open(&cluster, &site), open(&cluster, &site));
    for session in [&rotated, &forgotten] {
        session.run(store("kept", PACKED)).await;
        session.ok("pause").await;
        without_garbage(&cluster, session).await;
    }
    let (expected, untouched) = (json!({"cookie": "last=kept", "kept": PACKED}), objects(&cluster, &forgotten));

    let client = restart_with_keys(&mut cluster, &[NEW, OLD]).await;
    client.session(&rotated.id).ok("resume").await;
    client.session(&rotated.id).ok("pause").await;

    let client = restart_with_keys(&mut cluster, &[NEW]).await;
    assert_eq!(client.session(&rotated.id).evaluate("stored()").await, expected);
    for command in ["resume", "fork"] {
        let message = client.session(&forgotten.id).command(command, json!({})).await.error("snapshot_unreadable");
        assert!(message.contains("key"), "{message}");
    }
    let listed = client.get("/v1/sessions").await.ok();
    assert!(listed["data"].as_array().unwrap().iter().any(|record| record["id"] == rotated.id), "{listed}");
    assert!(objects(&cluster, &forgotten) == untouched);

    let client = restart_with_keys(&mut cluster, &[NEW, OLD]).await;
    assert_eq!(client.session(&forgotten.id).evaluate("stored()").await, expected);
}

/// A paused session with a file, and a saved login, both under this name. Gives the session's id.
async fn keep(cluster: &Cluster, name: &str) -> String {
    let session = cluster.create(json!({"name": name, "browser": false, "shell": true})).await;
    session.command("exec", json!({"command": format!("head -c {PACKED} /dev/urandom >kept")})).await.ok();
    session.ok("pause").await;
    cluster.post("/v1/contexts", json!({"name": name, "storageState": login("old")})).await.ok();
    session.id
}

fn login(value: &str) -> serde_json::Value {
    json!({"cookies": [{"name": "user", "value": value, "domain": "shop.test", "path": "/"}], "origins": []})
}

#[tokio::test]
async fn rekey_rewrites_what_is_at_rest_and_names_what_runs() {
    let mut cluster = Plan { workers: 1, ..Plan::default() }.start().await;
    keep(&cluster, "kept").await;
    let secret = cluster.get("/v1/webhook-secret").await.ok();
    let running = cluster.create(json!({"name": "busy", "browser": false, "shell": true})).await;
    let rekey = cluster.program(&["rekey", "--encryption-key", &format!("{NEW},{OLD}")]);
    let (status, first) = rekey.clone().finish().await;
    assert!(!status.success() && first.logs().contains(&format!("`busy` {} in default", running.id)));
    assert!(first.logs().contains("Sessions rewritten: 1. Saved logins rewritten: 1."));

    restart_with_keys(&mut cluster, &[NEW, OLD]).await;
    let (status, second) = rekey.finish().await;
    assert!(status.success() && second.logs().contains("Sessions rewritten: 1. Saved logins rewritten: 0."));

    let client = restart_with_keys(&mut cluster, &[NEW]).await;
    let counted = client.session("kept").command("exec", json!({"command": "wc -c <kept"})).await.ok();
    assert_eq!(counted["stdout"], format!("{PACKED}\n"));
    assert_eq!(client.get("/v1/contexts/kept/export").await.ok()["storageState"]["cookies"][0]["value"], "old");
    assert_eq!(client.get("/v1/webhook-secret").await.ok(), secret);
    let log = client.get("/v1/sessions/kept/events?limit=2").await.ok();
    assert_eq!([&log["data"][0]["text"], &log["data"][1]["text"]], ["unreadable", "resumed"], "{log}");
}

#[tokio::test]
async fn what_needs_a_dropped_key_is_named_and_goes_only_by_a_release_a_delete_or_retention() {
    let mut cluster = Plan { workers: 1, ..Plan::default() }.start().await;
    let (lost, spared) = (keep(&cluster, "lost").await, keep(&cluster, "spared").await);
    let forgotten = cluster.create(json!({"browser": false, "shell": true})).await.id;
    let client = restart_with_keys(&mut cluster, &[NEW]).await;

    let said = cluster.program(&["doctor", "--skip-browser"]).finish().await.1.logs();
    assert!(said.contains(&format!("session `lost` {lost} in default needs key")) && said.contains("context `lost`"));
    for (kind, count) in [("session", 3), ("context", 2)] {
        let list = Program::drover(&[kind, "list", "--url", &client.http_url, "--api-key", Cluster::API_KEY]);
        assert!(list.finish().await.1.logs().contains(&format!("cannot be read: {count}")), "{kind}");
    }
    client.post("/v1/sessions", json!({"name": "lost"})).await.error("snapshot_unreadable");
    client.patch("/v1/contexts/lost", json!({"name": "other"})).await.error("snapshot_unreadable");

    assert_eq!(client.session("lost").ok("release").await["endReason"], "released");
    assert!(objects(&cluster, &client.session(&lost)).values().all(|object| object.len() == 1));
    assert_ne!(client.create(json!({"name": "lost", "browser": false, "shell": true})).await.id, lost);
    client.delete("/v1/contexts/lost").await.ok();
    client.post("/v1/contexts", json!({"name": "lost"})).await.ok();
    client.patch("/v1/contexts/spared", json!({"storageState": login("new")})).await.ok();
    assert_eq!(client.get("/v1/contexts/spared/export").await.ok()["storageState"]["cookies"][0]["value"], "new");

    // One worker that has the key is enough for a release to keep the workspace.
    cluster.set_flag("encryption-key", &format!("{NEW},{OLD}"));
    cluster.add_worker().await;
    client.session(&spared).ok("release").await;
    assert!(client.session(&spared).get().await["usage"]["storedBytes"].as_u64() > Some(PACKED));

    cluster.set_flag("paused-retention", "1");
    let client = restart_with_keys(&mut cluster, &[NEW]).await;
    let mut due = redis::cmd("ZADD");
    due.arg("drover:due").arg(0).arg(&forgotten).exec_async(&mut cluster.connect_redis().await).await.unwrap();
    let path = format!("/v1/sessions/{forgotten}");
    eventually("its retention time", async || client.get(&path).await.code().is_none().then_some(())).await;
    assert_eq!(client.get(&path).await.ok()["endReason"], "paused_expired");
}
