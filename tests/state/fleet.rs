//! Every row through every way of carrying a session, against the real binary.

use drover_schemas::Engine;
use drover_testkit::{Fleet, Site};
use serde_json::{Value, json};

use crate::rows::{ROWS, Row};
use crate::subject::{Local, Remote, Subject, Way, evaluate, goto};

/// `trips` lists, for each check, the ways that come before it.
async fn survive(engine: Engine, rows: &[Row], trips: &[&[Way]]) {
    let fleet = Fleet::start(&[]).await;
    let mut subject = Remote::create(&fleet, engine).await;
    let mut arranged = Vec::new();
    for row in rows {
        arranged.push(row.arrange(&mut subject).await);
    }
    for ways in trips {
        let tabs = subject.tabs().await;
        for way in *ways {
            assert_eq!(subject.carry(*way).await, [Value::Null; 0], "{way:?}");
        }
        let outline = |tabs: &Value| -> Vec<Value> {
            let each = tabs["tabs"].as_array().unwrap().iter().flat_map(|tab| [tab["id"].clone(), tab["url"].clone()]);
            each.chain([tabs["current"].clone()]).collect()
        };
        assert_eq!(outline(&subject.tabs().await), outline(&tabs));
        for row in &arranged {
            row.check(&mut subject, ways.len()).await;
        }
    }
}

const EACH_WAY: &[&[Way]] = &[&[Way::Move], &[Way::Pause], &[Way::Fork]];

macro_rules! rows {
    ($($name:ident: $row:ident,)*) => {$(
        #[tokio::test]
        async fn $name() {
            survive(Engine::HeadlessShell, &[Row::$row], EACH_WAY).await;
        }
    )*};
}

rows! {
    a_session_cookie_is_on_the_very_first_request: SessionCookie,
    partitioned_state_comes_back_in_its_partition_only: Partitions,
    each_tab_has_its_own_session_storage_before_its_first_script: SessionStorage,
    local_storage_of_an_origin_that_was_left_is_kept: LeftOrigins,
    databases_files_and_caches_keep_their_types_and_bytes: Databases,
    a_service_worker_serves_the_restored_tab: ServiceWorker,
    controlled_inputs_that_mount_late_get_their_values: LateInputs,
    what_a_logout_deleted_stays_deleted: Logout,
}

#[tokio::test]
async fn all_of_it_survives_ten_moves_in_a_row() {
    survive(Engine::HeadlessShell, &ROWS, &[&[Way::Move; 10]]).await;
}

#[tokio::test]
async fn full_chromium_keeps_the_same() {
    let rows = [Row::SessionCookie, Row::Partitions, Row::LeftOrigins, Row::Databases, Row::LateInputs];
    survive(Engine::Chrome, &rows, &[&[Way::Move]]).await;
}

#[tokio::test]
async fn the_light_rows_survive_a_killed_browser() {
    let mut subject = Local::start().await;
    let mut arranged = Vec::new();
    for row in ROWS.into_iter().filter(|row| !matches!(row, Row::Databases | Row::ServiceWorker)) {
        arranged.push(row.arrange(&mut subject).await);
    }
    subject.recover_whole().await;
    for row in &arranged {
        row.check(&mut subject, 1).await;
    }
}

#[tokio::test]
async fn the_next_session_on_a_worker_sees_nothing_of_the_last() {
    let site = Site::pages(&[("/", "")]).await;
    let fleet = Fleet::start(&["--workers", "1", "--warm", "1"]).await;
    let read = evaluate(
        "(async () => [document.cookie, localStorage.length, sessionStorage.length, history.length,
            (await indexedDB.databases()).length, (await caches.keys()).length])()",
    );
    let write = evaluate(
        "document.cookie = 'a=1; max-age=99'; localStorage.a = sessionStorage.a = 1;
        new Promise((done) => indexedDB.open('a').onsuccess = done).then(() => caches.open('a')).then(() => 0)",
    );
    for _ in 0..2 {
        let mut subject = Remote::create(&fleet, Engine::HeadlessShell).await;
        assert_eq!(subject.run(json!([goto(site.url("/")), read])).await, json!(["", 0, 0, 2, 0, 0]));
        assert_eq!(subject.run(json!([write, read])).await, json!(["a=1", 1, 1, 2, 1, 1]));
        subject.session.ok("release").await;
    }
}
