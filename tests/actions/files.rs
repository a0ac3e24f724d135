//! Downloads, uploads and cookies.

use serde_json::json;

use crate::rig::{Rig, assert_has};

scenarios![downloads_land_whole_under_their_own_names, uploads_come_from_the_workspace, cookies_go_out_as_they_came_in];

async fn downloads_land_whole_under_their_own_names(rig: &Rig) {
    let wait = json!({"action": "wait", "download": true});
    rig.show("<a id=file href=/file/a.csv>a</a> <a id=blob download=../b.txt href=data:,made>b</a> <a id=tab target=_blank href=/file/c.csv>c</a>").await;
    assert_eq!(rig.click("#file").await["download"]["filename"], "a.csv");
    let file = rig.value(wait.clone()).await;
    assert_eq!((&file["path"], &file["size"]), (&json!("downloads/a.csv"), &json!(5)));
    assert_eq!(rig.goto("/file/a.csv").await["url"], rig.site.url("/"));
    assert_eq!(rig.value(wait.clone()).await["path"], "downloads/a (1).csv");
    assert_eq!(rig.read_file("downloads/a (1).csv").unwrap(), "a.csv");
    for (link, text) in [("#blob", "made"), ("#tab", "c.csv")] {
        rig.click(link).await;
        assert_eq!(rig.read_file(rig.value(wait.clone()).await["path"].as_str().unwrap()).unwrap(), text);
    }
    rig.goto("/stalled").await;
    assert_has(rig.gives_up(wait.clone(), "timeout").await, "stalled.bin");
    assert_eq!(rig.read_file("downloads/stalled.bin"), None);
    rig.site.stop().await;
    rig.refused(wait, "download_failed").await;
    rig.site.start().await;
}

async fn uploads_come_from_the_workspace(rig: &Rig) {
    std::fs::write(rig.workspace().join("a.txt"), "first").unwrap();
    std::fs::write(rig.workspace().join("b é.txt"), "second").unwrap();
    rig.show("<label>One <input id=one type=file hidden onchange=log.push(files.length)></label><input id=many type=file multiple>").await;
    let upload = |selector, path| json!({"action": "upload", "selector": selector, "path": path});
    std::os::unix::fs::symlink("../profile", rig.workspace().join("link")).unwrap();
    for path in ["none.txt", "link/Default", "../profile", "/etc/passwd", "."] {
        rig.refused(upload("#one", json!(path)), "invalid_path").await;
    }
    rig.refused(upload("#one", json!(["a.txt", "a.txt"])), "invalid_value").await;
    assert_eq!(rig.evaluate("one.files.length").await, 0);
    rig.ok(upload("text=One", json!("/workspace/a.txt"))).await;
    rig.ok(upload("#many", json!(["a.txt", "b é.txt"]))).await;
    let texts = rig.evaluate("Promise.all([...one.files, ...many.files].map(file => file.text()))").await;
    assert_eq!(texts, json!(["first", "first", "second"]));
    rig.ok(upload("#one", json!([]))).await;
    assert_eq!(rig.log().await, json!([1, 0]));
}

async fn cookies_go_out_as_they_came_in(rig: &Rig) {
    let set = |cookies| json!({"action": "setCookies", "cookies": cookies});
    rig.ok(set(json!([
        {"name": "here", "value": "1", "url": rig.site.url("/"), "httpOnly": true},
        {"name": "there", "value": "2", "domain": ".a.test", "path": "/shop", "secure": true, "sameSite": "None", "expires": 4e9},
    ])))
    .await;
    rig.goto("/cookies").await;
    assert_eq!(rig.site.wait_for("/cookies").await.cookie("here"), Some("1"));
    for (url, count) in [("https://www.a.test/shop/x", 1), ("http://a.test/shop", 0), ("https://a.test/shopping", 0)] {
        assert_eq!(
            rig.value(json!({"action": "cookies", "urls": [url]})).await["cookies"].as_array().unwrap().len(),
            count,
            "{url}"
        );
    }
    let all = rig.value(json!({"action": "cookies"})).await["cookies"].take();
    assert_eq!(all.as_array().unwrap().len(), 2);
    rig.ok(set(all)).await;
    for cookie in [
        json!({"name": "a;b", "value": "1", "domain": "a.test"}),
        json!({"name": "a", "value": "1", "domain": "a.test", "sameSite": "None"}),
    ] {
        rig.refused(set(json!([cookie])), "invalid_value").await;
    }
}
