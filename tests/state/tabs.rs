//! Tabs, their histories and scroll, and sites that are not as they were.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use drover_testkit::Site;
use drover_testkit::axum::http::StatusCode;
use drover_testkit::axum::http::header::CONTENT_DISPOSITION;
use drover_testkit::axum::response::{Html, Redirect};
use drover_testkit::axum::routing::{any, get, post};
use serde_json::{Value, json};
use tokio::sync::{Barrier, watch};

use crate::subject::{Local, Subject, click, evaluate, fill, goto, kinds, new_tab, switch_tab, traffic};

const TALL: &str = "<style>html { scroll-behavior: smooth }</style><input id=note>
    <div style='height: 100px; overflow: auto'><p style='height: 900px'></div><p style='height: 5000px'>";

async fn urls(subject: &mut Local) -> Vec<Value> {
    subject.tabs().await["tabs"].as_array().unwrap().iter().map(|tab| tab["url"].clone()).collect()
}

#[tokio::test]
async fn history_comes_back_in_both_directions_with_one_get() {
    let site = Site::pages(&[("/1", "one"), ("/2", "two"), ("/3", "three"), ("/4", "four")]).await;
    let mut subject = Local::start().await;
    let (back, forward) = (json!({"action": "back"}), json!({"action": "forward"}));
    let push = evaluate("history.pushState({step: [1]}, '', '?step#part')");
    let pages = [site.url("/1"), site.cross_url("/2"), site.url("/3"), site.url("/4")].map(goto);
    subject.run(json!([pages[0], pages[1], pages[2], push, pages[3], back])).await;
    for _ in 0..2 {
        site.take_requests();
        subject.recover_whole().await;
        assert_eq!(traffic(&site), ["GET /3"]);
    }
    let here = evaluate("[location.search + location.hash, history.length, history.state]");
    assert_eq!(subject.run(json!([here])).await, json!(["?step#part", 6, {"step": [1]}]));
    let text = evaluate("document.body.innerText");
    assert_eq!(subject.run(json!([forward, text])).await, "four");
    assert_eq!(subject.run(json!([back, back, back, text])).await, "two");
    assert_eq!(subject.run(json!([back, text])).await, "one");
}

#[tokio::test]
async fn tabs_keep_their_order_ids_and_scroll() {
    let site = Site::pages(&[("/a", TALL), ("/b", TALL)]).await;
    let mut subject = Local::start().await;
    let scroll = "new Promise((done) => { const inner = document.querySelector('div'); inner.onscroll = () => done();
        inner.scrollTop = 300; scrollTo({top: 1234, behavior: 'instant'}); })";
    let tabs = [new_tab(site.url("/b#end")), evaluate(scroll), json!({"action": "newTab"}), new_tab(site.url("/a?x"))];
    subject.run(json!([goto(site.url("/a")), tabs[0], tabs[1], tabs[2], tabs[3], switch_tab(1)])).await;
    let before = subject.tabs().await;
    subject.recover_whole().await;
    subject.recover_whole().await;
    assert_eq!(subject.tabs().await, before);
    assert_eq!(subject.evaluate("[scrollY, document.querySelector('div').scrollTop]").await, json!([1234, 300]));
}

#[tokio::test]
async fn tabs_load_side_by_side() {
    let (gate, both) = (watch::Sender::new(false), Arc::new(Barrier::new(2)));
    let gated = gate.subscribe();
    let page = get(async move || {
        if *gated.borrow() {
            both.wait().await;
        }
        Html("here")
    });
    let site = Site::serve(Site::html(&[]).route("/{any}", page)).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/a")), new_tab(site.cross_url("/b"))])).await;
    gate.send_replace(true);
    subject.recover_whole().await;
}

#[tokio::test]
async fn a_post_is_never_repeated_but_a_redirect_after_one_is_followed() {
    let form =
        "<form method=post><button id=pay formaction=/pay></button><button id=save formaction=/save></button></form>";
    let router = Site::html(&[("/", form), ("/pay", "paid"), ("/saved", "saved")]);
    let site = Site::serve(router.route("/save", post(async || Redirect::to("/saved")))).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/")), click("#save"), new_tab(site.url("/")), click("#pay")])).await;
    subject.evaluate("sessionStorage.receipt = 'r'").await;
    for _ in 0..2 {
        site.take_requests();
        let skipped = subject.recover().await;
        assert_eq!((kinds(&skipped), &skipped[0]["origin"]), (vec!["postPage"], &json!(site.origin())));
        assert_eq!(traffic(&site), ["GET /saved"]);
    }
    assert_eq!(urls(&mut subject).await, [site.url("/saved"), site.url("/pay")]);
    assert_eq!(subject.evaluate("sessionStorage.receipt").await, "r");
    subject.run(json!([{"action": "back"}])).await;
    subject.recover_whole().await;
}

#[tokio::test]
async fn a_page_does_not_repeat_its_download_but_its_user_can() {
    let thanks = "<a href=/file>again</a><script>
        setTimeout(() => { document.links[0].click(); navigator.sendBeacon('/tried'); }, 200)</script>";
    let file = get(async || ([(CONTENT_DISPOSITION, "attachment; filename=a.csv")], "1,2"));
    let site = Site::serve(Site::html(&[("/thanks", thanks)]).route("/file", file)).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/thanks")), {"action": "wait", "download": true}])).await;
    site.wait_for("/tried").await;
    site.take_requests();
    for _ in 0..2 {
        subject.recover_whole().await;
        site.wait_for("/tried").await;
        assert_eq!(traffic(&site), ["GET /thanks", "POST /tried"]);
    }
    let file = subject.run(json!([click("a"), {"action": "wait", "download": true}])).await;
    assert_eq!((site.hits("/file"), &file["path"]), (1, &json!("downloads/a.csv")));
}

#[tokio::test]
async fn a_popup_reports_its_opener_and_still_closes_back_to_it() {
    let site = Site::pages(&[("/", "<button onclick=\"window.open('/popup')\">"), ("/popup", "")]).await;
    let mut subject = Local::start().await;
    let opened = json!({"action": "wait", "newTab": true});
    subject
        .run(json!([
            goto(site.url("/")),
            evaluate("sessionStorage.k = 'cloned'"),
            new_tab(site.url("/popup")),
            switch_tab(0)
        ]))
        .await;
    subject.run(json!([click("button"), opened, switch_tab(2), {"action": "wait", "url": site.url("/popup")}])).await;
    assert_eq!(kinds(&subject.recover().await), ["opener"]);
    assert_eq!(subject.evaluate("[sessionStorage.k, history.length]").await, json!(["cloned", 1]));
    assert_eq!(subject.run(json!([{"action": "closeTab"}])).await["current"], 0);
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Up,
    Down,
    Failing,
    Silent,
}

/// Restores twice while one of two sites is unwell, and once more when it is well again.
async fn outlives(illness: Health) {
    let health = watch::Sender::new(Health::Up);
    let mut seen = health.subscribe();
    let page = any(async move || match *seen.wait_for(|health| *health != Health::Silent).await.unwrap() {
        Health::Failing => (StatusCode::SERVICE_UNAVAILABLE, Html("later")),
        _ => (StatusCode::OK, Html(TALL)),
    });
    let ailing = Site::serve_on([127, 0, 0, 2], Site::html(&[("/start", "")]).route("/form", page)).await;
    let well = Site::pages(&[("/", TALL)]).await;
    let mut subject = Local::start().await;
    let write = evaluate("localStorage.k = sessionStorage.k = 'v'; scrollTo({top: 700, behavior: 'instant'})");
    subject.run(json!([goto(ailing.url("/start")), goto(ailing.url("/form")), fill("#note", "half"), write])).await;
    subject.run(json!([new_tab(well.url("/")), fill("#note", "fine")])).await;

    health.send_replace(illness);
    if illness == Health::Down {
        ailing.stop().await;
    }
    for _ in 0..2 {
        let skipped = subject.recover().await;
        assert_eq!((kinds(&skipped), &skipped[0]["origin"]), (vec!["tab"], &json!(ailing.origin())));
        assert_eq!(urls(&mut subject).await, [ailing.url("/form"), well.url("/")]);
        assert_eq!(subject.evaluate("note.value").await, "fine");
    }

    health.send_replace(Health::Up);
    if illness == Health::Down {
        ailing.start().await;
    }
    subject.run(json!([switch_tab(0)])).await;
    match illness {
        Health::Down => subject.recover_whole().await,
        Health::Failing => drop(subject.run(json!([{"action": "reload"}])).await),
        _ => {}
    }
    subject.until("window.note?.value === 'half' && scrollY === 700").await;
    assert_eq!(subject.evaluate("[localStorage.k, sessionStorage.k, history.length]").await, json!(["v", "v", 3]));
}

#[tokio::test]
async fn a_dead_site_loses_nothing() {
    outlives(Health::Down).await;
}

#[tokio::test]
async fn a_failing_site_loses_nothing() {
    outlives(Health::Failing).await;
}

#[tokio::test]
async fn a_silent_site_loses_nothing() {
    outlives(Health::Silent).await;
}

#[tokio::test]
async fn a_reload_of_a_tab_that_still_waits_for_its_site_loads_the_saved_page() {
    let asked = Arc::new(AtomicUsize::new(0));
    let page = get(async move || {
        if asked.fetch_add(1, Ordering::SeqCst) == 1 {
            std::future::pending::<()>().await;
        }
        Html(TALL)
    });
    let site = Site::serve(Site::html(&[("/start", "")]).route("/form", page)).await;
    let mut subject = Local::start().await;
    subject
        .run(json!([goto(site.url("/start")), goto(site.url("/form")), fill("#note", "half"), {"action": "newTab"}]))
        .await;
    assert_eq!(kinds(&subject.recover().await), ["tab"]);
    assert_eq!(subject.run(json!([switch_tab(0), {"action": "reload"}])).await["url"], site.url("/form"));
    subject.until("note.value === 'half' && history.length === 3").await;
}

#[tokio::test]
async fn a_site_that_sends_the_tab_elsewhere_is_reported_and_gets_no_form_values() {
    let asked = Arc::new(AtomicUsize::new(0));
    let page = get(async move || match asked.fetch_add(1, Ordering::SeqCst) {
        0 => Ok(Html(TALL)),
        _ => Err(Redirect::to("/login")),
    });
    let site = Site::serve(Site::html(&[("/login", TALL)]).route("/form", page)).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/form")), fill("#note", "half")])).await;
    assert_eq!(kinds(&subject.recover().await), ["tab"]);
    assert_eq!(subject.evaluate("[location.pathname, note.value]").await, json!(["/login", ""]));
}

#[tokio::test]
async fn a_history_that_goes_to_and_fro_keeps_every_entry() {
    let site = Site::pages(&[("/a", ""), ("/b", "")]).await;
    let mut subject = Local::start().await;
    subject.run((0..24).map(|step| goto(site.url(["/a", "/b"][step % 2]))).collect()).await;
    subject.recover_whole().await;
    assert_eq!(subject.evaluate("history.length").await, 25);
}
