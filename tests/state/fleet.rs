//! Every row through every way of carrying a session, against the real binary.

use drover_schemas::Engine;
use drover_testkit::Fleet;
use serde_json::Value;

use crate::rows::{ROWS, Row};
use crate::subject::{Local, Remote, Subject, Way};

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
