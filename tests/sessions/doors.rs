use drover_testkit::{Fleet, Method, Plan, Reply, Site, within};
use futures::StreamExt;
use serde_json::{Value, json};

#[tokio::test]
async fn a_key_sees_its_own_namespace_and_only_an_operators_sees_workers() {
    let keys = format!("{}:default:operator,shop-key:shop", drover_testkit::Cluster::API_KEY);
    let cluster = Plan { workers: 1, ..Plan::default() }.flag("api-keys", &keys).start().await;
    let get = |path: &str| cluster.http.get(format!("{}{path}", cluster.http_url));
    let as_shop = async |path: &str| Reply::of(get(path).bearer_auth("shop-key")).await;
    let ours = cluster.create(json!({"name": "same"})).await;
    let theirs = cluster.nats_request("drover.v1.shop.session.create", &[], r#"{"name": "same"}"#).await.ok();

    assert_ne!(theirs["id"], *ours.id);
    assert_eq!(as_shop("/v1/sessions/same").await.ok()["id"], theirs["id"]);
    assert_eq!(as_shop("/v1/sessions").await.ok()["total"], 1);
    as_shop(&format!("/v1/sessions/{}", ours.id)).await.error("not_found");
    cluster.nats_request(&format!("drover.v1.shop.session.{}.release", ours.id), &[], "").await.error("not_found");

    as_shop("/v1/workers").await.error("unauthorized");
    for request in [get("/v1/sessions"), get("/v1/sessions").header("x-api-key", "wrong")] {
        let reply = Reply::of(request).await;
        assert_eq!((reply.status, reply.code()), (Some(401), Some("unauthorized")));
    }
    assert_eq!(
        cluster.nats_request("drover-admin.v1.worker.list", &[], "").await.ok()["data"][0]["pid"],
        cluster.workers[0].pid()
    );
}

#[tokio::test]
async fn a_command_runs_without_a_reply_subject_and_gets_no_reply_in_drovers_trees() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, Site::pages(&[("/1", ""), ("/2", "")]).await);
    let session = fleet.create(json!({})).await;
    let subject = format!("drover.v1.default.session.{}.actions", session.id);
    let goto = |path| json!({"action": "goto", "url": site.url(path)}).to_string().into();
    let mut forged = fleet.nats.subscribe("drover.events.victim.>").await.unwrap();

    fleet.nats.publish(subject.clone(), goto("/1")).await.unwrap();
    site.wait_for("/1").await;
    fleet.nats.publish_with_reply(subject, "drover.events.victim.job.succeeded", goto("/2")).await.unwrap();
    site.wait_for("/2").await;
    assert_eq!(session.over_nats().evaluate("location.pathname").await, "/2");

    fleet.nats.publish("drover.events.victim.end", "".into()).await.unwrap();
    assert_eq!(within("a message", forged.next()).await.unwrap().subject.as_str(), "drover.events.victim.end");
}

#[tokio::test]
async fn what_is_too_large_for_nats_goes_by_reference_and_over_http_as_it_is() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({})).await;
    let text = |length: usize| json!({"action": "evaluate", "expression": format!("'x'.repeat({length})")});
    let fetch = async |reference: &Value| {
        let fetched = Reply::of(fleet.http.get(reference["ref"]["url"].as_str().unwrap())).await;
        assert_eq!(reference["ref"]["size"], fetched.bytes.len());
        fetched.ok()
    };
    let batch = json!([text(3), text(3_000_000), {"action": "evaluate", "expression": "null"}, text(500_000)]);

    let (swapped, whole) = (session.over_nats().run(batch.clone()).await, session.run(batch).await);
    assert_eq!(whole[1]["value"], "x".repeat(3_000_000));
    assert_eq!(fetch(&swapped[1]["value"]).await, whole[1]["value"]);
    for small in [0, 2, 3] {
        assert_eq!(swapped[small].get("value"), whole[small].get("value"));
    }
    let tampered = format!("{}A", swapped[1]["value"]["ref"]["url"].as_str().unwrap());
    Reply::of(fleet.http.get(tampered)).await.error("unauthorized");

    let many = session.over_nats().command("actions", json!({"actions": vec![text(4000); 300]})).await.ok();
    assert_eq!(fetch(&many).await["results"].as_array().unwrap().len(), 300);

    assert_eq!(session.evaluate(&format!("'{}'.length", "y".repeat(5_000_000))).await, 5_000_000);
}

#[tokio::test]
async fn an_idempotency_key_gives_the_same_reply_at_either_door_and_runs_nothing_twice() {
    let fleet = Fleet::start(&[]).await;
    let keyed = async |path: &str, key: &str, body: &Value| {
        Reply::of(fleet.request(Method::POST, path).header("Idempotency-Key", key).json(body)).await
    };
    let creates =
        futures::future::join_all((0..3).map(async |_| keyed("/v1/sessions", "create", &json!({})).await.ok())).await;
    assert!(creates.iter().all(|created| *created == creates[0]));
    assert_eq!(fleet.get("/v1/sessions").await.ok()["total"], 1);
    let session = fleet.session(creates[0]["id"].as_str().unwrap());
    let path = |command| format!("/v1/sessions/{}/{command}", session.id);

    // Its reply is too large for Redis, and the duplicates come while it runs.
    let count = json!({"actions": [
        {"action": "evaluate", "expression": "window.runs = (window.runs ?? 0) + 1"},
        {"action": "wait", "ms": 300},
        {"action": "evaluate", "expression": "Math.random() + 'x'.repeat(100000)"},
    ]});
    let actions = path("actions");
    let subject = format!("drover.v1.default.session.{}.actions", session.id);
    let respaced = fleet.nats_request(&subject, &[("Idempotency-Key", "count")], format!("{count:#}"));
    let (first, second, third) =
        tokio::join!(keyed(&actions, "count", &count), keyed(&actions, "count", &count), respaced);
    let first = first.ok();
    assert!(second.ok() == first && third.ok() == first);
    assert_eq!(session.evaluate("runs").await, 1);
    keyed(&actions, "count", &json!({"actions": []})).await.error("idempotency_mismatch");
    keyed(&path("pause"), "count", &json!({})).await.error("idempotency_mismatch");

    for (command, body) in [("move", json!({})), ("fork", json!({})), ("extend", json!({"seconds": 9}))] {
        assert_eq!(keyed(&path(command), command, &body).await.ok(), keyed(&path(command), command, &body).await.ok());
    }
    assert_eq!((&session.get().await["moves"], &fleet.get("/v1/sessions").await.ok()["total"]), (&json!(1), &json!(2)));

    keyed(&path("move"), "refused", &json!({"workerId": "w-nobody"})).await.error("not_found");
    keyed(&path("release"), "refused", &json!({})).await.ok();
    assert_eq!(keyed(&actions, "count", &count).await.ok(), first);
}

#[tokio::test]
async fn a_retried_fork_or_drain_gets_its_first_reply_whatever_has_happened_since() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let keyed =
        async |path: &str, key: &str| Reply::of(fleet.request(Method::POST, path).header("Idempotency-Key", key)).await;
    let source = fleet.create(json!({"browser": false})).await;
    let fork = format!("/v1/sessions/{}/fork", source.id);

    let running = keyed(&fork, "running").await.ok();
    source.ok("pause").await;
    assert_eq!(keyed(&fork, "running").await.ok(), running);
    let paused = keyed(&fork, "paused").await.ok();
    source.ok("resume").await;
    assert_eq!(keyed(&fork, "paused").await.ok(), paused);
    assert_eq!([&running["status"], &paused["status"]], ["RUNNING", "PAUSED"]);
    assert_eq!(fleet.session(paused["id"].as_str().unwrap()).get().await["status"], "PAUSED");

    let worker = format!("/v1/workers/{}", running["workerId"].as_str().unwrap());
    let drained = keyed(&format!("{worker}/drain"), "drain").await.ok();
    keyed(&format!("{worker}/undrain"), "drain").await.error("idempotency_mismatch");
    keyed(&format!("{worker}/undrain"), "undrain").await.ok();
    assert_eq!(keyed(&format!("{worker}/drain"), "drain").await.ok(), drained);
    assert_eq!(fleet.list_workers().await[0]["draining"], false);
}

#[tokio::test]
async fn an_outcome_that_is_published_for_want_of_a_usable_reply_subject_has_no_signed_url() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let mut events = fleet.nats.subscribe("drover.events.default.command.*").await.unwrap();
    fleet.nats.publish_with_reply("drover.v1.default.session.create", "drover.mine", "".into()).await.unwrap();
    let event: Value = serde_json::from_slice(&within("its event", events.next()).await.unwrap().payload).unwrap();
    let session = &event["data"]["reply"];
    assert!(
        session["status"] == "RUNNING" && session["connectUrl"].is_null() && session["liveUrl"].is_null(),
        "{event}"
    );
}
