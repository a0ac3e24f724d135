//! `actionPolicy`, `confirmActions` and `confirm`.

use drover_testkit::{Fleet, Reply, Session, Signal, Site, procfs};
use serde_json::{Value, json};

use crate::rig::{batch, click, codes, crash, evaluate, routes, update};

const SHOP: &str = "<input id=note><button id=pay onclick=\"const it = new XMLHttpRequest(); it.open('POST', '/paid', false); it.send()\">Pay</button>";

async fn confirm(session: &Session, held: &Value, approve: bool) -> Reply {
    assert_eq!(held["code"], "confirmation_required", "{held}");
    session.command("confirm", json!({"confirmationId": held["data"]["confirmationId"], "approve": approve})).await
}

async fn shop(flags: &[&str], settings: Value) -> (Fleet, Site, Session) {
    let (fleet, site) = (Fleet::start(flags).await, Site::serve(routes(&[("/", SHOP)])).await);
    let session = fleet.create(settings).await;
    session.goto(&site.url("/")).await;
    (fleet, site, session)
}

#[tokio::test]
async fn a_denied_action_never_runs_in_the_session_after_a_crash_or_in_its_fork() {
    let (fleet, site, session) = shop(&[], json!({"actionPolicy": {"deny": ["click", "waitForHuman"]}})).await;
    let actions = json!([evaluate("1"), click("#pay"), {"action": "waitForHuman", "reason": "pay"}, evaluate("2")]);
    let results = batch(&session, json!({"actions": actions})).await;
    assert_eq!(codes(&results), ["ok", "policy_denied"]);
    assert!(results[1]["error"].as_str().unwrap().contains("actionPolicy.deny"));

    crash(&session).await;
    let fork = fleet.session(session.ok("fork").await["id"].as_str().unwrap());
    for session in [&session, &fork] {
        let results = batch(session, json!({"actions": actions, "continueOnError": true})).await;
        assert_eq!(codes(&results), ["ok", "policy_denied", "policy_denied", "ok"]);
    }
    let only = json!({"actions": [{"action": "content"}, evaluate("1")], "settings": {"actionPolicy": {"allow": ["content"]}}});
    assert_eq!(codes(&batch(&session, only).await), ["ok", "policy_denied"]);
    assert_eq!(site.hits("/paid"), 0);
    update(&fleet, &session, json!({"actionPolicy": null})).await.ok();
    session.value(click("#pay")).await;
    assert_eq!(site.hits("/paid"), 1);
}

#[tokio::test]
async fn a_held_batch_outlasts_a_move_a_crash_and_a_pause_and_runs_once() {
    let (fleet, site, session) = shop(&[], json!({"confirmActions": ["click"]})).await;
    let fill = json!({"action": "fill", "selector": "#note", "value": "a private note"});
    let actions = json!([evaluate("1"), click("#pay"), fill, click("#pay"), evaluate("note.value")]);
    let results = batch(&session, json!({"actions": actions, "continueOnError": true})).await;
    assert_eq!(codes(&results), ["ok", "confirmation_required"]);
    let grep = std::process::Command::new("grep").args(["-rqa", "a private note"]).arg(fleet.dir()).status().unwrap();
    assert!(!grep.success(), "the held batch is stored in the clear");

    session.ok("move").await;
    crash(&session).await;
    let fork = fleet.session(session.ok("fork").await["id"].as_str().unwrap());
    confirm(&fork, &results[1], true).await.error("not_found");
    session.ok("pause").await;
    assert_eq!(site.hits("/paid"), 0);

    let over_nats = session.over_nats();
    let (one, other) = tokio::join!(confirm(&session, &results[1], true), confirm(&over_nats, &results[1], true));
    let (won, lost) = if one.code().is_none() { (one, other) } else { (other, one) };
    lost.error("not_found");
    let rest = won.ok()["results"].as_array().unwrap().clone();
    assert_eq!((codes(&rest), site.hits("/paid")), (vec!["ok", "ok", "confirmation_required"], 1));
    let last = confirm(&session, &rest[2], true).await.results();
    assert_eq!((&last[1]["value"], site.hits("/paid")), (&json!("a private note"), 2));
}

#[tokio::test]
async fn a_refusal_discards_the_rest_without_queueing_and_an_approval_does_not_beat_the_policy() {
    let (fleet, site, session) = shop(&["--workers", "1"], json!({"confirmActions": ["click"]})).await;
    let first = batch(&session, json!({"actions": [click("#pay"), evaluate("fetch('/paid')")]})).await;
    let second = batch(&session, click("#pay")).await;

    let gate = Site::serve(routes(&[])).await;
    gate.stop().await;
    let busy =
        format!("fetch('/busy').then(async () => {{ while (!await fetch('{}').catch(() => false)); }})", gate.url("/"));
    let (_, refused) = tokio::join!(session.evaluate(&busy), async {
        site.wait_for("/busy").await;
        let refused = confirm(&session, &first[0], false).await.ok();
        gate.start().await;
        refused
    });
    assert_eq!(codes(refused["results"].as_array().unwrap()), ["policy_denied"]);
    confirm(&session, &first[0], true).await.error("not_found");

    update(&fleet, &session, json!({"actionPolicy": {"deny": ["click"]}})).await.ok();
    assert_eq!(confirm(&session, &second[0], true).await.ok()["results"][0]["code"], "policy_denied");
    assert_eq!(site.hits("/paid"), 0);
}

#[tokio::test]
async fn an_approved_batch_that_a_crash_cuts_off_cannot_be_approved_again() {
    let (_fleet, site, session) = shop(&[], json!({"confirmActions": ["click"]})).await;
    let held = batch(&session, json!({"actions": [click("#pay"), {"action": "wait", "selector": "#never"}]})).await;
    let worker = session.worker_pid().await;
    let (approval, ()) = tokio::join!(confirm(&session, &held[0], true), async {
        site.wait_for("/paid").await;
        procfs::signal(worker, Signal::KILL);
    });
    approval.error("outcome_unknown");
    confirm(&session, &held[0], true).await.error("not_found");
    assert_eq!(site.hits("/paid"), 1);
}

#[tokio::test]
async fn a_batch_that_is_denied_or_held_changes_no_launch_setting_until_it_is_approved() {
    let settings = json!({"actionPolicy": {"deny": ["pdf"]}, "confirmActions": ["click"]});
    let (fleet, _site, session) = shop(&["--workers", "1", "--allow-args=--force-dark-mode"], settings).await;
    session.evaluate("window.alive = true").await;
    let settings = json!({"args": ["--force-dark-mode"], "userAgent": "first", "relaunch": true});
    let mut held = Value::Null;
    for action in [json!({"action": "pdf"}), click("#pay")] {
        let mut reply = session.command("actions", json!({"actions": [action], "settings": settings})).await.ok();
        let change = reply["lifecycle"]["settings"]["changes"].as_array().unwrap().last().unwrap();
        assert_eq!(
            *change,
            json!({"name": "args", "from": [], "to": ["--force-dark-mode"], "applied": false, "effect": "relaunch"})
        );
        assert_eq!(session.evaluate("[alive, navigator.userAgent]").await, json!([true, "first"]));
        assert_eq!(session.get().await["args"], json!([]));
        held = reply["results"][0].take();
    }
    update(&fleet, &session, json!({"userAgent": "second"})).await.ok();
    let approved = confirm(&session, &held, true).await.ok();
    assert_eq!(
        [&approved["results"][0]["ok"], &approved["lifecycle"]["restored"]["reason"]],
        [&json!(true), &json!("relaunch")]
    );
    let record = session.get().await;
    assert_eq!([&record["args"], &record["userAgent"]], [&json!(["--force-dark-mode"]), &json!("second")]);
}
