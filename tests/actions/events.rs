//! What a browser tells of its pages, read where the worker reads it.

use drover_browser::jail::{Isolation, Launcher, LauncherOptions};
use drover_schemas::{LaunchSettings, Limits, decode};
use drover_store::address::AddressCheck;
use drover_testkit::{PATIENCE, within};
use drover_worker::pool::{Pool, PoolOptions};
use serde_json::json;

use crate::rig::{click, fill};
use crate::site::{self, Pages};

#[tokio::test]
async fn a_pages_doings_are_reported_without_its_password() {
    let page = "<input type=password><button onclick=\"const typed = document.querySelector('input').value;
        console.warn('sent', {typed}, [1], '\\ud800'); fetch('/none?' + encodeURIComponent(typed)).then(() => location = '/file/a.txt');
        throw typed\">";
    let pages = Pages::default();
    pages.lock().insert("/".into(), page.into());
    let site = site::serve(pages).await;
    let scratch = tempfile::tempdir().unwrap();
    let (init, limits) = (env!("CARGO_BIN_EXE_drover").into(), Limits::default());
    let options =
        LauncherOptions { isolation: Isolation::Jail, chrome: None, scratch: scratch.path().into(), init, limits };
    let cold = PoolOptions { warm: 0, most_warm: 0, launch_timeout: PATIENCE };
    let pool = Pool::new(Launcher::new(options).await.unwrap(), AddressCheck::new(true), cold);
    let instance = pool.take(&LaunchSettings::default()).await.unwrap();
    instance.egress.open_until(std::time::Instant::now() + PATIENCE);

    let mut events = instance.browser.events();
    for action in [json!({"action": "goto", "url": site.url("/")}), fill("input", "hunter 2&"), click("button")] {
        let result = instance.browser.run(&decode::from_value(action).unwrap(), None, &Default::default()).await;
        assert!(result.ok, "{result:?}");
    }
    let tab = instance.browser.tab_list().tabs.remove(0).id;
    for expected in [
        json!({"type": "navigation", "tab": tab, "url": site.url("/")}),
        json!({"type": "console", "tab": tab, "level": "warning", "text": "sent {typed: [redacted]} [1] \u{fffd}"}),
        json!({"type": "pageError", "tab": tab, "message": "[redacted]"}),
        json!({"type": "requestFailed", "tab": tab, "url": site.url("/none?[redacted]"), "error": "HTTP 404"}),
        json!({"type": "download", "url": site.url("/file/a.txt"), "path": "downloads/a.txt", "size": 5}),
    ] {
        assert_eq!(json!(within("an event", events.recv()).await.unwrap()), expected);
    }
}
