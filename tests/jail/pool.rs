use std::time::Duration;

use drover_schemas::{ErrorCode, LaunchSettings};
use drover_store::address::AddressCheck;
use drover_testkit::{Signal, procfs, within};
use drover_worker::pool::{Instance, Pool, PoolOptions};
use serde_json::json;

use crate::rig::{Rig, act, processes_using, until, write_script};

async fn take_working(pool: &Pool) -> Instance {
    let instance = pool.take(&LaunchSettings::default()).await.unwrap();
    assert_eq!(
        act(&instance, json!({"action": "evaluate", "expression": "document.body.innerHTML"})).await["value"],
        ""
    );
    instance
}

#[tokio::test]
async fn a_warm_browser_is_handed_out_once_and_replaced_when_taken_or_dead() {
    let rig = Rig::new().await;
    let pool = rig.pool(1, AddressCheck::new(false));
    until("a warm browser", || pool.warm() == 1 && rig.homes().len() == 1).await;
    let dead = rig.homes().remove(0);

    let ours = procfs::descendants(std::process::id()).into_iter();
    let jail = ours.filter(|pid| procfs::command_line(*pid).contains(dead.to_str().unwrap())).min().unwrap();
    procfs::signal(jail, Signal::KILL);
    until("its replacement", || !dead.exists() && pool.warm() == 1).await;

    let warm = rig.homes();
    let (first, second, third) = tokio::join!(take_working(&pool), take_working(&pool), take_working(&pool));
    let homes = [&first, &second, &third].map(|instance| instance.home.profile().parent().unwrap().to_owned());
    assert!(warm.contains(&homes[0]) && homes[0] != homes[1] && homes[1] != homes[2] && homes[0] != homes[2]);
    until("the refill", || pool.warm() == 1).await;

    let lingering = first.process.clone();
    drop((first, second, third));
    within("the exit", lingering.exited()).await;
    pool.close().await;
    assert_eq!((rig.homes().len(), processes_using(rig.scratch.path()).len()), (0, 0));
}

#[tokio::test]
async fn fifty_launches_that_never_become_ready_give_fifty_errors_and_leave_nothing() {
    let rig = Rig::with_script("sleep 1000 & sleep 1000", |_| {}).await;
    let options = PoolOptions { warm: 1, most_warm: 4, launch_timeout: Duration::from_millis(100) };
    let pool = Pool::new(rig.launcher.clone(), AddressCheck::new(false), options);
    let settings = LaunchSettings::default();
    for outcome in futures::future::join_all((0..50).map(|_| pool.take(&settings))).await {
        let error = outcome.err().unwrap();
        assert_eq!(error.code, ErrorCode::Unavailable);
        assert_eq!(error.message, "Chrome did not start: it was not ready within 100ms");
    }
    assert!(!pool.healthy());
    until("the last of them to go", || rig.homes().is_empty() && processes_using(rig.scratch.path()).is_empty()).await;
}

#[tokio::test]
async fn a_pool_says_why_launches_fail_and_recovers_by_itself() {
    let rig = Rig::with_script("echo 'libnss3.so: not found' >&2; exit 127", |_| {}).await;
    let pool = rig.pool(0, AddressCheck::new(false));
    let error = pool.take(&LaunchSettings::default()).await.err().unwrap();
    assert!(error.message.ends_with("exited with status 127 (libnss3.so: not found)"), "{error}");
    until("it to be unhealthy", || !pool.healthy()).await;

    write_script(rig.scratch.path(), r#"exec chromium-headless-shell "$@""#);
    until("it to be healthy", || pool.healthy()).await;
    take_working(&pool).await;
}
