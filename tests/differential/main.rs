//! Drover and Playwright act on the same generated pages, and the pages must see the same.
//!
//! `DROVER_TEST_SEEDS=1000..2000` plays other scenes than the usual ones.

use drover_testkit::axum::http::header::CONTENT_TYPE;
use drover_testkit::axum::routing::get;
use drover_testkit::{Fleet, Program, Site};
use serde_json::{Value, json};

/// Played by one run of the script, which must end within the test kit's patience.
const SEEDS_PER_RUN: usize = 20;

#[tokio::test]
async fn generated_pages_see_the_same_from_drover_as_from_playwright() {
    let seeds = std::env::var("DROVER_TEST_SEEDS").unwrap_or_else(|_| "0..60".into());
    let (first, end) = seeds.split_once("..").expect("DROVER_TEST_SEEDS is FIRST..END");
    let (first, end): (usize, usize) = (first.parse().unwrap(), end.parse().unwrap());

    let page = "<!doctype html><meta charset=utf-8><body style='margin:30px 8px'><script src=/page.js></script>";
    let script = get(([(CONTENT_TYPE, "text/javascript")], include_str!("page.js")));
    let site = Site::serve(Site::html(&[("/", page)]).route("/page.js", script)).await;
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let session = fleet.create(json!({"timeout": 3600})).await;
    let actions_url = format!("{}/v1/sessions/{}/actions", fleet.http_url, session.id);

    let mut scenes: Vec<Value> = Vec::new();
    for from in (first..end).step_by(SEEDS_PER_RUN) {
        let seeds = format!("{from}..{}", end.min(from + SEEDS_PER_RUN));
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/differential/compare.js");
        let compare = Program::new("compare.js", "node").args([script, &site.url("/"), &actions_url, &seeds]);
        let (status, compare) = compare.env("API_KEY", &fleet.api_key).finish().await;
        assert!(status.success(), "compare.js failed; has `npm ci` been run?");
        scenes.extend(compare.stdout().iter().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    }

    let with = |verdict: &'static str| scenes.iter().filter(move |scene| scene["verdict"] == verdict);
    let faults: String = with("wrong").chain(with("different")).map(|scene| format!("\n{scene}\n")).collect();
    assert!(faults.is_empty(), "{faults}");
    assert_eq!(scenes.len(), end - first);
    let compared = with("same").count();
    assert!(compared * 4 >= scenes.len() * 3, "Playwright could be compared with in only {compared} scenes");
}
