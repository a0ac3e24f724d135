//! What a capture costs, and pages that do not answer one.

use drover_testkit::Site;
use futures::FutureExt;
use serde_json::{Value, json};

use crate::subject::{Local, Subject, click, evaluate, fill, goto, kinds, new_tab, switch_tab};

const FORM: &str =
    "<input id=note><button onclick='localStorage.k = sessionStorage.k = `asked`; confirm()'>ask</button>";

#[tokio::test]
async fn only_what_changed_is_a_new_part() {
    let site = Site::pages(&[("/", FORM)]).await;
    let mut subject = Local::start().await;
    let write = "for (const n of [1, 2, 3]) { localStorage[n] = sessionStorage[n] = n; document.cookie = `c${n}=1`; }";
    subject.run(json!([goto(site.url("/")), evaluate(write), fill("#note", "x")])).await;
    for (action, expected) in [
        (evaluate("0"), vec![]),
        (evaluate("localStorage[2] = 'new'"), vec!["local"]),
        (evaluate("document.cookie = 'c2=2'; sessionStorage[1] = 'new'"), vec!["cookie", "tab"]),
        (goto(site.url("/?again")), vec!["tab", "tab"]),
    ] {
        let before = subject.parts.clone();
        subject.run(json!([action])).await;
        let moved = subject.parts.iter().filter(|(name, bytes)| before[*name].as_ptr() != bytes.as_ptr());
        assert_eq!(moved.map(|(name, _)| name.split('/').next().unwrap()).collect::<Vec<_>>(), expected, "{action}");
    }
}

#[tokio::test]
async fn a_capture_that_is_dropped_loses_nothing() {
    let site = Site::pages(&[("/", FORM)]).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/"))])).await;
    subject.act(json!([evaluate("localStorage.k = 'stored'; note.value = 'typed'")])).await;
    assert!(subject.instance.recorder.get_mut().capture().now_or_never().is_none());
    subject.run(json!([evaluate("0")])).await;
    assert!(subject.stores("stored") && subject.stores("typed"));
}

#[tokio::test]
async fn a_busy_page_is_waited_for() {
    let site = Site::pages(&[("/", FORM)]).await;
    let mut subject = Local::start().await;
    let busy =
        "note.value = 'acknowledged'; setTimeout(() => { for (const end = Date.now() + 1000; Date.now() < end; ); })";
    subject
        .run(json!([
            goto(site.url("/")),
            evaluate(busy),
            evaluate("setTimeout(() => { for (const end = Date.now() + 1000; Date.now() < end; ); })")
        ]))
        .await;
    subject.recover_whole().await;
    assert_eq!(subject.evaluate("note.value").await, "acknowledged");
}

/// Leaves the first of two tabs to `trouble`, and checks what a restore makes of it.
async fn keeps_its_last_state(trouble: impl AsyncFnOnce(&mut Local, &Site), stored: &str) {
    let site = Site::pages(&[("/", FORM), ("/stuck", "")]).await;
    let mut subject = Local::start().await;
    subject
        .run(json!([
            goto(site.url("/")),
            fill("#note", "before"),
            evaluate("localStorage.k = sessionStorage.k = 'first'")
        ]))
        .await;
    trouble(&mut subject, &site).await;
    subject.run(json!([new_tab(site.cross_url("/"))])).await;
    // With five seconds for each, these would not end within the test's patience.
    let captures = async {
        for round in 0..30 {
            subject.run(json!([evaluate(format!("note.value = 'round {round}'"))])).await;
        }
    };
    drover_testkit::within("captures beside a tab that does not answer", captures).await;
    let skipped = subject.recover().await;
    assert_eq!((kinds(&skipped), &skipped[0]["origin"]), (vec!["tab"], &json!(site.origin())));
    assert_eq!(subject.evaluate("note.value").await, "round 29");
    let state = subject.run(json!([switch_tab(0), evaluate("[note.value, localStorage.k, sessionStorage.k]")])).await;
    assert_eq!(state, json!(["before", stored, stored]));
    subject.recover_whole().await;
}

#[tokio::test]
async fn a_hung_tab_keeps_its_last_state() {
    let hang = async |subject: &mut Local, site: &Site| {
        let script = "localStorage.k = sessionStorage.k = 'last'; setTimeout(() => { navigator.sendBeacon('/stuck'); for (;;); })";
        subject.act(json!([evaluate(script)])).await;
        site.wait_for("/stuck").await;
    };
    keeps_its_last_state(hang, "last").await;
}

#[tokio::test]
async fn a_tab_with_an_open_dialog_keeps_its_last_state() {
    keeps_its_last_state(
        async |subject: &mut Local, _: &Site| drop(subject.run(json!([click("button")])).await),
        "asked",
    )
    .await;
}

#[tokio::test]
async fn a_crashed_tab_keeps_its_last_state() {
    let crash = async |subject: &mut Local, _: &Site| {
        let (connection, tabs) = (subject.instance.browser.connection(), subject.instance.browser.tab_list());
        let attach = json!({"targetId": tabs.tabs[0].target, "flatten": true});
        let attached: Value = connection.call(None, "Target.attachToTarget", attach).await.unwrap();
        drop(connection.call::<Value>(attached["sessionId"].as_str(), "Page.crash", json!({})));
        while subject.batch(json!([evaluate("0")])).await[0]["code"] != "tab_crashed" {}
    };
    keeps_its_last_state(crash, "first").await;
}
