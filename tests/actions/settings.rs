//! Settings reach every tab and frame before its first script.

use serde_json::json;

use crate::rig::{Rig, assert_has};

const REPORT: &str = "<script>document.write([navigator.userAgent, navigator.language, (1234.5).toLocaleString(),
    Intl.DateTimeFormat().resolvedOptions().timeZone].join(' ') + ';')</script>";

#[tokio::test]
async fn emulation_holds_in_frames_popups_and_workers() {
    let rig = Rig::with(json!({"userAgent": "Robot", "locale": "de-DE", "timezone": "Asia/Tokyo"})).await;
    rig.put("/report", REPORT);
    rig.show(&format!(
        "{REPORT}<iframe src=CROSS/report></iframe><button onclick=\"window.open('/report?popup')\"></button>"
    ))
    .await;
    let expected = "Robot de-DE 1.234,5 Asia/Tokyo;";
    assert_eq!(rig.content("text").await.matches(expected).count(), 2);
    let worker = "new Promise(done => new Worker('data:text/javascript,postMessage(navigator.userAgent)').onmessage = e => done(e.data))";
    assert_eq!(rig.evaluate(worker).await, "Robot");
    rig.click("button").await;
    rig.ok(json!({"action": "switchTab", "index": 1})).await;
    assert_eq!(rig.content("text").await, expected);
    for site in [rig.site.url("/report"), rig.site.cross_url("/report")] {
        rig.evaluate(&format!("window.open('{site}', '', 'noopener')")).await;
        assert_eq!(rig.value(json!({"action": "wait", "newTab": true})).await["url"], site);
        rig.ok(json!({"action": "switchTab", "index": 2})).await;
        assert_eq!(rig.content("text").await, expected);
        rig.ok(json!({"action": "closeTab"})).await;
        rig.ok(json!({"action": "newTab", "url": site})).await;
        assert_eq!(rig.content("text").await, expected);
        rig.ok(json!({"action": "closeTab"})).await;
    }
    for request in rig.site.requests() {
        assert_eq!(request.header("user-agent"), Some("Robot"), "{request:?}");
        assert_has(request.header("accept-language").unwrap(), "de-DE");
    }

    rig.set(json!({"userAgent": null, "locale": "en-GB", "timezone": "Europe/Oslo", "viewport": {"width": 500, "height": 400}})).await;
    rig.ok(json!({"action": "reload"})).await;
    assert_has(rig.content("text").await, "Safari/537.36 en-GB 1,234.5 Europe/Oslo;");
    assert_eq!(rig.evaluate("[innerWidth, innerHeight]").await, json!([500, 400]));
    // The tab that held the process's locale and time zone takes neither with it.
    rig.ok(json!({"action": "closeTab", "index": 0})).await;
    rig.ok(json!({"action": "reload"})).await;
    assert_has(rig.content("text").await, "1,234.5 Europe/Oslo;");
}

#[tokio::test]
async fn a_resource_domain_may_be_framed_but_not_opened() {
    let rig = Rig::with(json!({"allowedDomains": ["127.0.0.1"]})).await;
    rig.put("/other", "Other");
    let other = rig.site.cross_url("/other");
    let ways = [other.clone(), rig.site.url(&format!("/redirect?to={other}"))];
    for resources in [json!(null), json!(["localhost"])] {
        rig.set(json!({"allowedResourceDomains": resources})).await;
        for url in &ways {
            assert_has(rig.refused(json!({"action": "goto", "url": url}), "domain_not_allowed").await, "localhost");
        }
        rig.show("<a href=CROSS/other>Out</a>").await;
        let effects = rig.click("a").await;
        assert_eq!(effects["blocked"][0]["host"], "localhost");
        assert!(effects["navigated"]["error"].is_string());
        rig.show(
            "<a href=CROSS/other target=_blank>Out</a><button onclick=\"window.open('CROSS/other')\">Out</button>",
        )
        .await;
        for opener in ["a", "button"] {
            rig.click(opener).await;
            rig.ok(json!({"action": "wait", "newTab": true})).await;
        }
    }
    assert_eq!(rig.site.hits("/other"), 0);
    rig.show("<iframe src=CROSS/other></iframe>").await;
    assert_eq!(rig.content("text").await, "Other");
}
