use drover_browser::jail::{Exit, Isolation, Launcher};
use std::assert_matches;

use drover_schemas::{Engine, LaunchSettings};
use drover_testkit::within;
use serde_json::json;

use crate::rig::{self, Rig, entries, processes_using, until};

#[tokio::test]
async fn chrome_sees_its_workspace_and_no_other_file_of_the_worker() {
    let rig = Rig::new().await;
    let mut tab = rig.tab(&LaunchSettings::default()).await;
    let neighbour = rig.launcher.home().unwrap();
    for home in [&tab.home, &neighbour] {
        std::fs::write(home.workspace().join("note.txt"), "hello").unwrap();
    }

    assert_eq!(tab.open("file:///workspace/note.txt").await, None);
    for path in [neighbour.workspace().join("note.txt"), env!("CARGO_MANIFEST_PATH").into()] {
        assert_eq!(tab.open(&format!("file://{}", path.display())).await.unwrap(), "net::ERR_FILE_NOT_FOUND");
    }
}

#[tokio::test]
async fn full_chromium_runs_sandboxed_with_a_window_an_extension_and_again_after_a_kill() {
    let rig = Rig::new().await;
    let mut tab = rig.tab(&LaunchSettings { engine: Engine::Chrome, ..Default::default() }).await;
    assert_eq!(tab.open("chrome://sandbox").await, None);
    let verdict = "new Promise(function look(done) {
        const text = document.getElementById('evaluation')?.innerText;
        text ? done(text) : setTimeout(look, 10, done);
    })";
    assert_eq!(tab.evaluate(verdict).await, "You are adequately sandboxed.");
    tab.process.kill();
    tab.process.exited().await;

    let extension = tab.home.workspace().join("tool");
    let manifest =
        json!({"manifest_version": 3, "name": "tool", "version": "1", "background": {"service_worker": "w.js"}});
    std::fs::create_dir(&extension).unwrap();
    std::fs::write(extension.join("manifest.json"), manifest.to_string()).unwrap();
    std::fs::write(extension.join("w.js"), "").unwrap();
    let settings = LaunchSettings { headed: true, extensions: vec!["tool".into()], ..Default::default() };
    let mut tab = rig.tab_in(tab.home, &settings).await;
    assert_eq!(tab.evaluate("navigator.userAgent.includes('Headless')").await, false);
    within("the extension's worker", async {
        while !tab.call("Target.getTargets", json!({})).await.to_string().contains("/w.js") {}
    })
    .await;
}

#[tokio::test]
async fn a_browser_is_frozen_until_the_last_guard_goes_and_leaves_nothing_when_killed() {
    for isolation in [Isolation::Jail, Isolation::None] {
        let rig = Rig::with(|options| options.isolation = isolation).await;
        let mut tab = rig.tab(&LaunchSettings::default()).await;
        until("the removal of the start-up probe's folder", || rig.homes().len() == 1).await;
        let running = || processes_using(rig.scratch.path()).into_iter().filter(|state| *state != 'T').count();
        let outside = usize::from(isolation == Isolation::Jail);

        let (first, second) = (tab.process.freeze().await, tab.process.freeze().await);
        assert_eq!(running(), outside);
        drop(first);
        assert_eq!(running(), outside);
        drop(second);
        assert_eq!(tab.evaluate("1 + 1").await, 2);

        let _frozen = tab.process.freeze().await;
        tab.process.kill();
        assert_eq!(within("the exit", tab.process.exited()).await, Exit::Killed);
        assert_eq!(processes_using(rig.scratch.path()).len(), 0);
        drop(tab);
        rig.launcher.close().await;
        assert_eq!(rig.homes().len(), 0);
    }
}

#[tokio::test]
async fn a_crash_is_told_from_a_kill() {
    let rig = Rig::new().await;
    let mut tab = rig.tab(&LaunchSettings::default()).await;
    tab.send("Browser.crash", json!({})).await;
    let exit = within("the exit", tab.process.exited()).await;
    assert_matches!(exit, Exit::Ended { status: 129.., .. });
}

#[tokio::test]
async fn a_start_removes_the_folders_of_dead_workers_and_of_no_others() {
    let rig = Rig::new().await;
    let live = rig.launcher.home().unwrap();
    let (dead, foreign) = (rig.scratch.path().join("drover-sessions-dead"), rig.scratch.path().join("notes"));
    std::fs::create_dir_all(dead.join("0/profile")).unwrap();
    std::fs::create_dir(&foreign).unwrap();

    let second = Launcher::new(rig::options(rig.scratch.path())).await.unwrap();
    until("the sweep", || !dead.exists()).await;
    second.close().await;
    drop(second);
    assert!(live.profile().exists() && foreign.exists());
    assert_eq!(entries(rig.scratch.path()).len(), 2);
}
