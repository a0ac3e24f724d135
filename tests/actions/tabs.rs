//! Tabs, popups and dialogs.

use drover_testkit::Port;
use serde_json::json;

use crate::rig::{Rig, click};

scenarios![
    tabs_open_switch_and_close,
    a_link_opened_in_the_background_is_reported_with_its_url,
    a_sign_in_popup_hands_back_to_its_opener,
    a_pinned_tab_is_never_swapped_for_another,
    a_dialog_never_holds_an_action_up,
];

async fn a_link_opened_in_the_background_is_reported_with_its_url(rig: &Rig) {
    rig.put("/b", "Second");
    rig.put("/c", "Third");
    rig.show("<a id=plain href=/b?late>Plain</a> <a id=blank href=/c?late target=_blank>New</a>").await;
    for (field, how) in
        [("button", json!("middle")), ("modifiers", json!(["Control"])), ("modifiers", json!(["Shift"]))]
    {
        let opened = rig.ok(json!({"action": "click", "selector": "#plain", field: how})).await;
        assert_eq!(opened["effects"]["newTab"]["url"], rig.site.url("/b?late"), "{opened}");
        assert_eq!(rig.value(json!({"action": "wait", "newTab": true})).await["url"], rig.site.url("/b?late"));
    }
    assert_eq!(rig.click("#blank").await["newTab"]["url"], rig.site.url("/c?late"));
}

async fn tabs_open_switch_and_close(rig: &Rig) {
    rig.put("/b", "<title>B</title>Second");
    rig.show("<title>A</title><a href=/b?late target=_blank>New</a> <a id=plain href=/b>Plain</a>").await;
    let tabs = rig.value(json!({"action": "newTab", "url": rig.site.url("/b")})).await;
    assert_eq!(
        (&tabs["current"], &tabs["tabs"][0]["title"], &tabs["tabs"][1]["url"]),
        (&json!(1), &json!("A"), &json!(rig.site.url("/b")))
    );
    let closed = Port::reserve();
    rig.refused(json!({"action": "newTab", "url": format!("http://{}", closed.address())}), "navigation_failed").await;
    assert_eq!(rig.value(json!({"action": "tabs"})).await["current"], 1);
    rig.ok(json!({"action": "switchTab", "id": tabs["tabs"][0]["id"]})).await;

    assert_eq!(rig.click("text=New").await["newTab"]["index"], 2);
    assert_eq!(rig.value(json!({"action": "wait", "newTab": true})).await["url"], rig.site.url("/b?late"));
    // The tab is behind its popup now, and is still drawn.
    assert_eq!(rig.evaluate("await new Promise(requestAnimationFrame); document.title").await, "A");
    rig.ok(json!({"action": "screenshot"})).await;
    let result = rig.ok(json!({"action": "click", "selector": "#plain", "modifiers": ["Control"]})).await;
    assert_eq!(result["effects"]["newTab"]["index"], 3);
    rig.ok(json!({"action": "switchTab", "index": 3})).await;
    assert_eq!(rig.content("text").await, "Second");
    rig.refused(json!({"action": "switchTab", "index": 4}), "tab_gone").await;
    for _ in 0..4 {
        rig.ok(json!({"action": "closeTab"})).await;
    }
    assert_eq!(rig.evaluate("location.href").await, "about:blank");
}

async fn open_popup(rig: &Rig) -> serde_json::Value {
    rig.put("/login", "<button onclick=\"opener.postMessage('token', '*'); window.close()\">Allow</button>");
    rig.show("<button onclick=\"window.open('CROSS/login?late', '', 'popup')\">Sign in</button><script>onmessage = e => log.push(e.data)</script>").await;
    let popup = rig.click("button").await["newTab"].take();
    assert_eq!(popup["url"], rig.site.cross_url("/login?late"));
    assert_eq!(rig.content("text").await, "Sign in");
    rig.ok(json!({"action": "switchTab", "id": popup["id"]})).await;
    popup
}

async fn a_sign_in_popup_hands_back_to_its_opener(rig: &Rig) {
    open_popup(rig).await;
    rig.click("text=Allow").await;
    assert_eq!(rig.content("text").await, "Sign in");
    assert_eq!(rig.value(json!({"action": "wait", "expression": "log[0]"})).await, "token");

    rig.put("/login", "<script>opener.postMessage('again', '*'); close()</script>");
    assert!(rig.click("button").await["newTab"].is_object());
    assert_eq!(rig.value(json!({"action": "wait", "expression": "log[1]"})).await, "again");
}

async fn a_pinned_tab_is_never_swapped_for_another(rig: &Rig) {
    rig.set(json!({"pinTab": true})).await;
    let popup = open_popup(rig).await;
    rig.click("text=Allow").await;
    let result = rig.attempt(click("button")).await;
    assert_eq!(
        (&result["code"], &result["data"]),
        (&json!("tab_gone"), &json!({"targetId": popup["id"], "lastUrl": popup["url"]}))
    );
    rig.ok(json!({"action": "switchTab", "index": 0})).await;
    assert_eq!(rig.content("text").await, "Sign in");
    rig.set(json!({"pinTab": false})).await;
}

async fn a_dialog_never_holds_an_action_up(rig: &Rig) {
    let answer = |accept| json!({"action": "dialog", "accept": accept});
    rig.put("/left", "Left");
    rig.show(
        "<button id=a onclick=\"alert('Hi'); log.push('on')\">a</button><button id=c onclick=\"log.push(confirm('Sure?'))\">c</button>
        <button id=p onclick=\"log.push(prompt('Name?', 'Al'))\">p</button><a href=/left?late onclick=\"return confirm('Go?')\">Go</a>
        <select onchange=\"log.push(confirm())\"><option>a<option>b</select><script>onbeforeunload = event => event.preventDefault()</script>",
    )
    .await;
    assert_eq!(rig.click("#a").await["dialog"], json!({"type": "alert", "message": "Hi", "open": false}));
    assert_eq!(rig.click("#c").await["dialog"], json!({"type": "confirm", "message": "Sure?", "open": true}));
    rig.refused(click("#a"), "dialog_open").await;
    rig.refused(json!({"action": "content"}), "dialog_open").await;
    rig.ok(json!({"action": "tabs"})).await;
    rig.ok(answer(false)).await;
    rig.refused(answer(true), "no_dialog").await;
    rig.click("#p").await;
    rig.ok(json!({"action": "dialog", "accept": true, "text": "Bo"})).await;
    rig.click("#p").await;
    rig.ok(answer(true)).await;
    rig.ok(json!({"action": "select", "selector": "select", "option": "b"})).await;
    rig.ok(answer(true)).await;
    assert_eq!(rig.log().await, json!(["on", false, "Bo", "Al", true]));
    rig.click("text=Go").await;
    assert_eq!(rig.ok(answer(true)).await["effects"]["dialog"]["type"], "beforeunload");
    assert_eq!(rig.content("text").await, "Left");

    rig.set(json!({"autoDialog": false})).await;
    rig.goto("/").await;
    assert_eq!(rig.click("#a").await["dialog"]["open"], true);
    rig.ok(answer(true)).await;
    for (accept, text) in [(false, "Go"), (true, "Left")] {
        let result = rig.ok(json!({"action": "goto", "url": rig.site.url("/left?late")})).await;
        assert_eq!(result["effects"]["dialog"]["type"], "beforeunload");
        rig.ok(answer(accept)).await;
        crate::rig::assert_has(rig.content("text").await, text);
    }
    rig.set(json!({"autoDialog": true})).await;
}
