use drover_testkit::{Fleet, Site};
use futures::future::join_all;
use serde_json::{Value, json};

fn ids(page: &Value) -> Vec<&str> {
    page["data"].as_array().into_iter().flatten().filter_map(|session| session["id"].as_str()).collect()
}

#[tokio::test]
async fn a_session_pauses_resumes_by_itself_and_ends() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, Site::pages(&[("/", "<p>hello")]).await);
    let session = fleet.create(json!({"userMetadata": {"order": 7}})).await;
    let created = session.get().await;
    assert_eq!((&created["status"], &created["userMetadata"]), (&json!("RUNNING"), &json!({"order": 7})));
    assert_eq!(session.worker().await["sessions"], 1);
    session.goto(&site.url("/")).await;
    session.evaluate("document.cookie = 'a=1'").await;

    let paused = session.ok("pause").await;
    assert_eq!((&paused["status"], &paused["workerId"]), (&json!("PAUSED"), &Value::Null));
    assert!(paused["usage"]["storedBytes"].as_u64() > Some(0), "{paused}");
    assert_eq!(fleet.list_workers().await[0]["sessions"], 0);
    assert_eq!(session.ok("pause").await["usage"], paused["usage"]);

    let read = json!({"action": "evaluate", "expression": "document.cookie"});
    let first = session.command("actions", read.clone()).await.ok();
    assert_eq!(first["results"][0]["value"], "a=1");
    assert_eq!(first["lifecycle"]["restored"], json!({"reason": "resume", "skipped": []}));
    assert_eq!(session.command("actions", read.clone()).await.ok().get("lifecycle"), None);

    let ended = session.ok("release").await;
    assert_eq!((&ended["status"], &ended["endReason"]), (&json!("COMPLETED"), &json!("released")));
    assert_eq!(ended["usage"]["storedBytes"], 0);
    assert_eq!(session.ok("release").await, ended);
    session.command("actions", read).await.error("session_ended");
    for command in ["pause", "resume", "move", "fork"] {
        session.command(command, json!({})).await.error("session_ended");
    }
}

#[tokio::test]
async fn a_name_finds_one_session_until_it_ends() {
    let fleet = Fleet::start(&[]).await;
    let racers = join_all((0..4).map(|_| fleet.create(json!({"name": "café-東京_7"})))).await;
    assert!(racers.iter().all(|racer| racer.id == racers[0].id));
    assert_eq!(fleet.command("session.cafe\u{301}-東京_7.get", json!({})).await.ok()["id"], *racers[0].id);

    racers[0].ok("pause").await;
    let again = fleet.post("/v1/sessions", json!({"name": "café-東京_7", "timeout": 60, "keepAlive": null})).await.ok();
    assert_eq!(
        (&again["id"], &again["status"], &again["timeout"]),
        (&json!(racers[0].id), &json!("PAUSED"), &json!(60))
    );
    assert_eq!(again["lifecycle"]["settings"]["changes"][0]["name"], "timeout");

    fleet.session("café-東京_7").ok("release").await;
    fleet.get("/v1/sessions/café-東京_7").await.error("not_found");
    assert_ne!(fleet.create(json!({"name": "café-東京_7"})).await.id, racers[0].id);
}

#[tokio::test]
async fn the_list_is_paged_filtered_and_searched() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let first = fleet.create(json!({"userMetadata": {"customer": {"name": "Ångström"}}})).await;
    first.ok("pause").await;
    let mut all = vec![first.id.clone()];
    for _ in 0..4 {
        all.insert(0, first.ok("fork").await["id"].as_str().unwrap().to_owned());
    }
    fleet.session(&all[1]).ok("release").await;
    all.insert(0, fleet.create(json!({"name": "Newest"})).await.id);

    let (mut seen, mut after) = (Vec::new(), Value::Null);
    loop {
        let page = fleet.command("session.list", json!({"limit": 2, "after": after})).await.ok();
        assert_eq!(page["total"], 6);
        seen.extend(ids(&page).into_iter().map(str::to_owned));
        after = page["next"].clone();
        if after.is_null() {
            break;
        }
    }
    assert_eq!(seen, all);
    assert_eq!(ids(&fleet.get("/v1/sessions?status=RUNNING,COMPLETED").await.ok()), [&all[0], &all[2]]);
    assert_eq!(ids(&fleet.get("/v1/sessions?q=newEST").await.ok()), [&all[0]]);
    let found = fleet.get(&format!("/v1/sessions?q=ångstr&status=PAUSED&limit=2&after={}", all[1])).await.ok();
    assert_eq!((ids(&found), &found["total"], &found["next"]), (vec![&*all[3], &*all[4]], &json!(4), &json!(all[4])));
}

#[tokio::test]
async fn sessions_spread_over_the_room_that_there_is_and_no_further() {
    let fleet = Fleet::start(&["--capacity", "2"]).await;
    let (a, b) = (fleet.create(json!({})).await, fleet.create(json!({})).await);
    assert_ne!(a.get().await["workerId"], b.get().await["workerId"]);
    let rush = join_all((0..5).map(|_| fleet.post("/v1/sessions", json!({})))).await;
    assert_eq!(rush.iter().filter(|reply| reply.code().is_none()).count(), 2);
    assert_eq!(rush.iter().filter(|reply| reply.code() == Some("no_capacity") && reply.status == Some(503)).count(), 3);

    a.evaluate("window.alive = true").await;
    a.command("move", json!({})).await.error("no_capacity");
    assert_eq!(a.evaluate("window.alive").await, true);

    b.ok("pause").await;
    fleet.create(json!({})).await;
    b.command("resume", json!({})).await.error("no_capacity");
    assert_eq!(b.ok("release").await["status"], "COMPLETED");
}

#[tokio::test]
async fn a_move_goes_to_the_worker_that_it_names_and_keeps_the_expiry() {
    let fleet = Fleet::start(&["--workers", "3"]).await;
    let session = fleet.create(json!({})).await;
    let before = session.get().await;
    let workers = fleet.list_workers().await;
    let others: Vec<_> = workers.iter().map(|worker| &worker["id"]).filter(|id| **id != before["workerId"]).collect();

    let moved = session.command("move", json!({"workerId": others[1]})).await.ok();
    let (after, timings) = (&moved["session"], &moved["timings"]);
    assert_eq!(
        (&after["workerId"], &after["moves"], &after["expiresAt"]),
        (others[1], &json!(1), &before["expiresAt"])
    );
    let parts: f64 = ["captureMs", "acquireMs", "restoreMs"].iter().map(|part| timings[part].as_f64().unwrap()).sum();
    assert!(parts > 0.0 && parts <= timings["totalMs"].as_f64().unwrap() + 0.5, "{timings}");

    session.command("move", json!({"workerId": others[1]})).await.error("invalid_request");
    session.command("move", json!({"workerId": "w-nobody"})).await.error("not_found");
    session.ok("pause").await;
    assert_eq!(&session.command("move", json!({"workerId": others[0]})).await.ok()["session"]["workerId"], others[0]);
}

#[tokio::test]
async fn a_fork_starts_alike_and_goes_its_own_way() {
    let (fleet, site) = (Fleet::start(&[]).await, Site::pages(&[("/", "<p>hello")]).await);
    let source = fleet.create(json!({"name": "source", "allowedDomains": ["127.0.0.1"]})).await;
    source.goto(&site.url("/")).await;
    source.evaluate("localStorage.who = 'source'").await;
    let forked = source.ok("fork").await;
    assert_eq!((&forked["status"], &forked["name"]), (&json!("RUNNING"), &Value::Null));
    assert_eq!(forked["allowedDomains"], json!(["127.0.0.1"]));

    let fork = fleet.session(forked["id"].as_str().unwrap());
    assert_eq!(fork.evaluate("localStorage.who += ' and fork'").await, "source and fork");
    assert_eq!(source.evaluate("localStorage.who").await, "source");
    source.ok("release").await;
    fork.ok("move").await;
    assert_eq!(fork.evaluate("localStorage.who").await, "source and fork");
}

#[tokio::test]
async fn a_download_that_a_move_cuts_off_is_reported() {
    use drover_testkit::axum::{body::Body, routing::get};
    use futures::{StreamExt, stream};

    let endless = async || {
        let body = stream::iter([Ok::<_, std::io::Error>(vec![b'x'; 4096])]).chain(stream::pending());
        ([("content-disposition", "attachment; filename=big.csv")], Body::from_stream(body))
    };
    let site = Site::serve(Site::html(&[("/", "<p>hello")]).route("/big", get(endless))).await;
    let fleet = Fleet::start(&[]).await;
    let session = fleet.create(json!({})).await;
    session.goto(&site.url("/")).await;
    session.goto(&site.url("/big")).await;

    let lost = json!({"kind": "download", "origin": site.origin(), "reason": "`big.csv` had not finished downloading"});
    assert_eq!(session.ok("move").await["session"]["lastRestore"]["skipped"], json!([lost]));
    session.evaluate("1").await;
    assert_eq!(session.ok("move").await["session"]["lastRestore"]["skipped"], json!([]));
}
