//! Cookies and web storage.

use drover_testkit::{Site, within};
use serde_json::{Value, json};

use crate::subject::{Local, Subject, evaluate, goto, kinds, new_tab, switch_tab, traffic};

const ALL: &str = "[{...localStorage}, {...sessionStorage}]";

async fn until_one_tab(subject: &mut Local) {
    within("the popup to close", async { while subject.tabs().await["tabs"].as_array().unwrap().len() > 1 {} }).await;
}

#[tokio::test]
async fn one_invalid_cookie_loses_no_other_and_the_order_is_kept() {
    let site = Site::pages(&[("/", "")]).await;
    let mut subject = Local::start().await;
    let set = "for (const name of ['z', 'b', 'bad', 'y', 'a', 'x']) document.cookie = `${name}=1`";
    subject.run(json!([goto(site.url("/")), evaluate(set)])).await;
    for bytes in subject.parts.values_mut() {
        *bytes = String::from_utf8_lossy(bytes).replace("\"bad\"", "\"b;a\\nd\"").into();
    }
    let skipped = subject.recover().await;
    assert_eq!((kinds(&skipped), &skipped[0]["origin"]), (vec!["cookie"], &json!("http://127.0.0.1")));
    assert_eq!(subject.evaluate("document.cookie").await, "z=1; b=1; y=1; a=1; x=1");
}

#[tokio::test]
async fn cookies_that_a_script_has_only_just_set_are_captured_and_listed() {
    let site = Site::pages(&[("/", "")]).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/"))])).await;
    let set = |value: &str| evaluate(format!("for (let n = 0; n < 150; n++) document.cookie = `c${{n}}={value}`"));
    for round in 0..10 {
        let (kept, listed) = (format!("kept{round}"), format!("listed{round}"));
        subject.run(json!([set(&kept)])).await;
        let stored = subject.parts.values().filter(|part| String::from_utf8_lossy(part).contains(&kept)).count();
        let results = subject.act(json!([set(&listed), {"action": "cookies"}])).await;
        assert_eq!((stored, results[1]["value"].to_string().matches(&listed).count()), (150, 150));
    }
}

#[tokio::test]
async fn a_popup_that_closes_itself_leaves_its_local_storage() {
    let popup = "<script>localStorage.token = 't'; opener.postMessage(0, '*'); close()</script>";
    let site = Site::pages(&[("/", ""), ("/popup", popup)]).await;
    let mut subject = Local::start().await;
    let open =
        format!("new Promise((done) => {{ onmessage = () => done(); popup = open('{}'); }})", site.cross_url("/popup"));
    let closed = json!({"action": "wait", "expression": "popup.closed"});
    subject.run(json!([goto(site.url("/")), evaluate(open), closed])).await;
    until_one_tab(&mut subject).await;
    subject.recover_whole().await;
    assert_eq!(subject.run(json!([goto(site.cross_url("/")), evaluate("localStorage.token")])).await, "t");
}

#[tokio::test]
async fn what_a_page_writes_as_it_leaves_for_a_sign_in_is_there_when_it_returns() {
    let leave =
        "<script>sessionStorage.state = 's'; localStorage.before = 'b'; onpagehide = () => localStorage.last = 'l';
        location.replace(`http://localhost:${location.port}/`)</script>";
    let site = Site::pages(&[("/", ""), ("/leave", leave)]).await;
    let mut subject = Local::start().await;
    let arrived = json!({"action": "wait", "expression": "location.hostname === 'localhost'"});
    subject.run(json!([goto(site.url("/leave")), arrived])).await;
    site.take_requests();
    subject.recover_whole().await;
    assert_eq!(traffic(&site), ["GET /"]);
    assert_eq!(subject.evaluate("history.length").await, 2);
    let back = subject.run(json!([goto(site.url("/")), evaluate(ALL)])).await;
    assert_eq!(back, json!([{"before": "b", "last": "l"}, {"state": "s"}]));
}

#[tokio::test]
async fn frames_that_are_gone_keep_each_partition_apart() {
    let nest = "<script>
        const [name, next, ...rest] = location.hash.slice(1).split(',');
        const seen = [localStorage.k ?? null, sessionStorage.k ?? null];
        if (next) document.write(`<iframe src='http://${next}:${location.port}/nest#${[name, ...rest]}'></iframe>`);
        else if (name) localStorage.k = sessionStorage.k = name;
        found = new Promise((resolve) => onmessage = ({data}) => resolve(data));
        if (!next) top.postMessage(seen, '*');
        </script>";
    let site = Site::pages(&[("/", ""), ("/nest", nest)]).await;
    let visit = |name: &str, frames: &str| {
        json!([goto(site.url(&format!("/nest#{name}{frames}"))), evaluate("found"), goto(site.url("/"))])
    };
    let partitions = [("own", ""), ("foreign", ",localhost"), ("nested", ",localhost,127.0.0.1")];
    let mut subject = Local::start().await;
    for (name, frames) in partitions {
        subject.run(visit(name, frames)).await;
    }
    site.take_requests();
    subject.recover_whole().await;
    assert_eq!(traffic(&site), ["GET /"]);
    for (name, frames) in partitions {
        assert_eq!(subject.batch(visit("", frames)).await[1]["value"], json!([name, name]));
    }
}

#[tokio::test]
async fn a_deletion_in_a_tab_that_then_closes_stays_deleted() {
    let site = Site::pages(&[("/", "")]).await;
    let mut subject = Local::start().await;
    subject.run(json!([new_tab(site.url("/")), evaluate("localStorage.a = localStorage.b = 'old'")])).await;
    subject.recover_whole().await;
    subject.run(json!([evaluate("delete localStorage.a"), {"action": "closeTab"}])).await;
    subject.recover_whole().await;
    assert_eq!(subject.run(json!([goto(site.url("/")), evaluate(ALL)])).await, json!([{"b": "old"}, {}]));
}

#[tokio::test]
async fn tabs_that_share_an_area_never_undo_each_other() {
    let site = Site::pages(&[
        ("/", "<iframe sandbox=allow-scripts src=/inner></iframe><iframe credentialless src=/inner></iframe>"),
        ("/inner", ""),
    ])
    .await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/")), new_tab(site.url("/"))])).await;
    for round in 0..20 {
        subject.run(json!([switch_tab(round % 2), evaluate(format!("localStorage.n = 'round {round}.'"))])).await;
        assert!(subject.stores(&format!("round {round}.")));
        assert_eq!(subject.parts.keys().filter(|name| name.starts_with("local/")).count(), 1);
    }
}

#[tokio::test]
async fn a_full_storage_comes_back() {
    let site = Site::pages(&[("/", "")]).await;
    let mut subject = Local::start().await;
    let write = "for (let n = 0; n < 1000; n++) localStorage[n] = String(n % 10).repeat(5200)";
    subject.run(json!([goto(site.url("/")), evaluate(format!("{write}; 0")), goto(site.cross_url("/"))])).await;
    subject.recover_whole().await;
    let intact = "Object.entries(localStorage).filter(([n, value]) => value === String(n % 10).repeat(5200)).length";
    assert_eq!(subject.run(json!([goto(site.url("/")), evaluate(intact)])).await, Value::from(1000));
}

#[tokio::test]
async fn a_popup_with_no_opener_that_closes_itself_leaves_its_local_storage() {
    let popup = "<script>localStorage.token = 't'; navigator.sendBeacon('/done'); close()</script>";
    let site = Site::pages(&[("/", ""), ("/popup", popup), ("/done", "")]).await;
    let mut subject = Local::start().await;
    let open = format!("void open('{}', '', 'noopener')", site.cross_url("/popup"));
    subject.run(json!([goto(site.url("/")), evaluate(open)])).await;
    site.wait_for("/done").await;
    until_one_tab(&mut subject).await;
    subject.recover_whole().await;
    assert_eq!(subject.run(json!([goto(site.cross_url("/")), evaluate("localStorage.token")])).await, "t");
}

#[tokio::test]
async fn more_origins_than_hidden_tabs_all_come_back() {
    let mut subject = Local::start().await;
    let sites = futures::future::join_all((0..7).map(|_| Site::pages(&[("/", "")]))).await;
    let visit = |script: &str| sites.iter().flat_map(|site| [goto(site.url("/")), evaluate(script)]).collect::<Value>();
    subject.run(visit("localStorage.own = origin")).await;
    subject.parts.retain(|name, _| name.starts_with("local/"));
    subject.recover_whole().await;
    let results = subject.batch(visit("localStorage.own === origin")).await;
    assert_eq!(results.iter().filter(|result| result["value"] == true).count(), 7);
}
