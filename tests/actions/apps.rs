//! Real React and Vue apps, built from npm: the app's own state must have what an action says it entered.

use serde_json::json;

use crate::rig::{Rig, fill};

async fn use_app(source: &str) {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut esbuild = tokio::process::Command::new(format!("{root}/node_modules/.bin/esbuild"));
    esbuild.args([source, "--bundle", "--minify", "--charset=ascii"]).current_dir(format!("{root}/tests/actions/apps"));
    let bundle = esbuild.output().await.expect("esbuild runs; `npm ci` installs it");
    assert!(bundle.status.success(), "{}", String::from_utf8_lossy(&bundle.stderr));
    let script = String::from_utf8(bundle.stdout).unwrap().replace("<script", "\\x3cscript");

    let rig = Rig::start().await;
    rig.show(&format!("<div id=app></div><script>{script}</script>")).await;
    rig.fill("label=Name", "Zoë").await;
    rig.ok(json!({"action": "type", "text": " B"})).await;
    rig.fill("label=Day", "2030-05-06").await;
    rig.fill("label=Time", "07:30").await;
    rig.fill("label=Count", "3").await;
    rig.fill("label=Password", "hunter2").await;
    rig.ok(json!({"action": "select", "selector": "label=Size", "option": "L"})).await;
    rig.ok(json!({"action": "check", "selector": "label=Gift"})).await;
    rig.refused(fill("label=Frozen", "thawed"), "invalid_value").await;
    assert!(!rig.content("html").await.contains("hunter2"));
    // Each click replaces the button.
    for _ in 0..3 {
        rig.click("role=button[name=Save]").await;
    }
    let state = json!({"Name": "Zoë B", "Day": "2030-05-06", "Time": "07:30", "Count": "3", "Password": "hunter2", "Size": "L", "Gift": true});
    assert_eq!(rig.log().await, json!([state, state, state]));
}

#[tokio::test]
async fn a_react_app_has_what_was_entered() {
    use_app("react.js").await;
}

#[tokio::test]
async fn a_vue_app_has_what_was_entered() {
    use_app("vue.js").await;
}
