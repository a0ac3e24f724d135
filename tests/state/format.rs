//! The stored parts.

use std::collections::BTreeMap;

use drover_browser::state::Parts;
use drover_schemas::ErrorCode;
use drover_testkit::Site;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::subject::{Local, Subject, evaluate, goto, kinds, switch_tab};

/// Parts of format 1, by name. This file never changes: a later format gets a sample of its own.
fn sample(site: &Site) -> Parts {
    let text = include_str!("format-1.json").replace("54321", &site.port().to_string());
    let parts: BTreeMap<String, Value> = serde_json::from_str(&text).unwrap();
    parts.into_iter().map(|(name, part)| (name, part.to_string().into())).collect()
}

#[tokio::test]
async fn the_stored_sample_opens_with_what_a_later_release_might_add() {
    let site = Site::pages(&[("/start", ""), ("/form", "<input name=city><p style='height: 3000px'>")]).await;
    let mut parts = sample(&site);
    for bytes in parts.values_mut() {
        *bytes = String::from_utf8_lossy(bytes).replacen('{', "{\"later\":[1],", 1).into();
    }
    parts.insert("later/part".into(), "anything".into());
    let mut subject = Local::start().await;
    assert_eq!(kinds(&subject.restore(parts).await.unwrap()), ["sensitiveField"]);
    let read = "[document.cookie, localStorage.theme, sessionStorage.step, document.querySelector('input').value, scrollY, history.state, history.length]";
    assert_eq!(subject.evaluate(read).await, json!(["user=ada", "dark", "2", "Turin", 400, {"page": 2}, 3]));
    assert_eq!(subject.parts["later/part"], "anything");
    // Logins are merged by name. An area's name has the site's port in it, which differs from the sample's.
    let names = |parts: &Parts| -> Vec<String> {
        let mut names: Vec<String> = parts.keys().filter_map(|name| name.rsplit('/').next()).map(Into::into).collect();
        names.retain(|name| name != "part");
        names.sort();
        names
    };
    assert_eq!(names(&subject.parts), names(&sample(&site)));
}

#[tokio::test]
async fn cookies_and_local_storage_restore_without_tabs() {
    let site = Site::pages(&[("/", "")]).await;
    let mut parts = sample(&site);
    parts.retain(|name, _| name.starts_with("cookie/") || name.starts_with("local/"));
    let mut subject = Local::start().await;
    assert!(subject.restore(parts).await.unwrap().is_empty() && site.requests().is_empty());
    let read = evaluate("[document.cookie, localStorage.theme, history.length]");
    assert_eq!(subject.run(json!([goto(site.url("/")), read])).await, json!(["user=ada", "dark", 2]));
}

#[tokio::test]
async fn a_damaged_part_or_a_later_format_is_refused() {
    let site = Site::pages(&[]).await;
    let mut subject = Local::start().await;
    let whole = sample(&site);
    let cut = whole.iter().map(|(name, bytes)| (name.clone(), bytes.slice(..bytes.len() - 1)));
    for (name, bytes) in cut.chain([("format".to_owned(), r#"{"version":2}"#.into())]) {
        let mut parts = whole.clone();
        parts.insert(name, bytes);
        let refusal = subject.instance.recorder.get_mut().restore(parts).await.unwrap_err();
        assert_eq!(refusal.code, ErrorCode::SnapshotUnreadable);
    }
    assert!(site.requests().is_empty());
}

/// UTF-16 with what breaks naive code: lone surrogates, NUL, quotes, and names that objects inherit.
fn text() -> impl Strategy<Value = Vec<u16>> {
    let awkward = prop::sample::select(&["", "__proto__", "length", "</script>", "\"'\\`${0}\n\0", "東京🙂"][..]);
    let unit = prop_oneof![any::<u16>(), 0xD800..0xE000_u16, 0..128_u16];
    prop_oneof![awkward.prop_map(|text| text.encode_utf16().collect()), prop::collection::vec(unit, 0..20)]
}

/// Scripts that change a tab's state in any way, each followed by a step to some page.
fn steps() -> impl Strategy<Value = Vec<(usize, String, Option<usize>)>> {
    let string = || text().prop_map(|units| format!("String.fromCharCode(...{units:?})"));
    let storage = || prop::sample::select(&["localStorage", "sessionStorage"][..]);
    let change = prop_oneof![
        4 => (storage(), string(), string()).prop_map(|(area, key, value)| {
            // Chrome itself keeps sessionStorage's keys as UTF-8.
            let cleaned = if area == "sessionStorage" { ".toWellFormed()" } else { "" };
            format!("{area}.setItem({key}{cleaned}, {value})")
        }),
        1 => storage().prop_map(|area| format!("{area}.removeItem({area}.key(0))")),
        1 => ("[a-c]", "[ -~&&[^;\"\\\\]]{0,9}", -1..3_i32).prop_map(|(name, value, hours)| {
            format!("document.cookie = \"{name}={value}; max-age={}\"", hours * 3600)
        }),
        2 => string().prop_map(|value| format!("document.querySelector('textarea').value = {value}")),
        1 => (0..2000).prop_map(|top| format!("scrollTo(0, {top})")),
    ];
    prop::collection::vec((0..2_usize, change, prop::option::weighted(0.2, 0..4_usize)), 15..30)
}

#[tokio::test]
async fn any_light_state_round_trips() {
    let page = "<textarea></textarea><p style='height: 3000px'>";
    let site = Site::pages(&[("/a", page), ("/b", page)]).await;
    let urls = [site.url("/a"), site.url("/b"), site.cross_url("/a"), site.cross_url("/b")];
    let read = evaluate(
        "0; { const items = (area) => Array.from({length: area.length}, (_, n) => [area.key(n), area.getItem(area.key(n))]).sort();
        JSON.stringify([location.href, history.length, scrollY, document.querySelector('textarea').value,
            document.cookie.split('; ').sort(), items(localStorage), items(sessionStorage)]) }",
    );
    let tour = |tab| {
        [switch_tab(tab), read.clone(), goto(&urls[0]), goto(&urls[1]), read.clone(), goto(&urls[2]), read.clone()]
    };
    let tour: Value = [tour(0), tour(1)].concat().into();
    let readings = |results: Vec<Value>| -> Vec<Value> {
        results
            .into_iter()
            .filter(|result| result["action"] == "evaluate")
            .map(|mut result| result["value"].take())
            .collect()
    };

    let mut runner = TestRunner::deterministic();
    let mut subject = Local::start().await;
    subject.run(json!([goto(&urls[0]), {"action": "newTab", "url": urls[2]}])).await;
    for _ in 0..3 {
        let steps = steps().new_tree(&mut runner).unwrap().current();
        for batch in steps.chunks(3) {
            let actions = batch.iter().flat_map(|(tab, change, next)| {
                [switch_tab(*tab), evaluate(format!("{change}; 0"))]
                    .into_iter()
                    .chain(next.map(|next| goto(&urls[next])))
            });
            subject.run(actions.collect()).await;
        }
        let parts = subject.parts.clone();
        let before = readings(subject.batch(tour.clone()).await);
        assert_eq!(subject.restore(parts).await.unwrap(), [Value::Null; 0]);
        assert_eq!((before.len(), readings(subject.batch(tour.clone()).await)), (6, before), "{steps:#?}");
    }
}
