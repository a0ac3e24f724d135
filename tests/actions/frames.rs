//! Frames, in the page's process and in others.

use serde_json::json;

use crate::rig::{Rig, assert_has, click};

scenarios![
    a_card_form_in_a_cross_site_frame_below_the_fold_is_filled,
    nested_turned_and_sandboxed_frames_are_hit,
    a_frame_is_followed_as_it_comes_navigates_and_goes,
    a_frame_can_lead_the_page_away_or_ask_a_question,
    a_page_has_loaded_only_once_its_innermost_frame_has,
];

async fn a_card_form_in_a_cross_site_frame_below_the_fold_is_filled(rig: &Rig) {
    rig.put(
        "/card",
        "<label>Card <input id=card></label><div style=height:900px></div>
        <button onclick=\"this.textContent = 'Paid ' + card.value + '.'\">Pay</button>",
    );
    rig.show(
        "<input id=outer><div style=height:2500px></div>
        <iframe src=CROSS/card style='margin-left:333px; border:17px solid; padding:23px'></iframe><a href=#>After</a>",
    )
    .await;
    rig.fill("#outer", "outer").await;
    let names: Vec<_> = rig.elements().await.lines().map(|line| line.split(' ').nth(1).unwrap().to_owned()).collect();
    assert_eq!(names, ["textbox", "textbox", "button", "link"]);
    rig.fill(&rig.ref_of("Card").await, "4242").await;
    rig.ok(json!({"action": "type", "text": "1"})).await;
    rig.click(&rig.ref_of("Pay").await).await;
    assert_has(rig.content("markdown").await, "Paid 42421.\n\n[After]");
    assert_eq!(rig.evaluate("outer.value").await, "outer");

    rig.evaluate("document.body.insertAdjacentHTML('beforeend', '<div id=veil style=position:fixed;inset:0></div>')")
        .await;
    assert_has(rig.gives_up(click("iframe >> button"), "element_covered").await, "veil");
}

async fn nested_turned_and_sandboxed_frames_are_hit(rig: &Rig) {
    let button = "<button style=margin:40px;padding:0;font-size:6px onclick=\"this.textContent += '!'\">hit</button>";
    rig.put("/button", button);
    rig.put("/middle", &format!("<div style=height:400px></div><iframe src={}></iframe>", rig.site.url("/button")));
    rig.put("/box", "<input type=checkbox><input type=text>");
    rig.show(
        "<iframe id=nested src=CROSS/middle></iframe>
        <div style=scale:0.6><iframe id=turned src=CROSS/button style='transform:rotate(35deg)'></iframe></div>
        <iframe id=written></iframe><iframe id=boxed sandbox src=/box></iframe><iframe id=empty></iframe>
        <div style=height:900px></div><iframe id=tall height=3000 srcdoc=\"<div style=height:2800px></div><iframe src=/button></iframe>\"></iframe>
        <script>fetch('/button').then(it => it.text()).then(html => { written.contentDocument.write(html); written.contentDocument.close() })</script>",
    )
    .await;
    for frame in ["#nested >> iframe", "#turned", "#written", "#tall >> iframe"] {
        rig.click(&format!("{frame} >> button")).await;
    }
    rig.ok(json!({"action": "check", "selector": "#boxed >> input"})).await;
    rig.fill("#boxed >> [type=text]", "boxed").await;
    assert_eq!(rig.content("text").await.matches("hit!").count(), 4);
    assert!(!rig.content("text").await.contains("!!"));
    assert_has(rig.elements().await, "value=\"boxed\"");
    rig.ok(json!({"action": "wait", "selector": "#empty >> body", "state": "attached"})).await;
}

async fn a_frame_is_followed_as_it_comes_navigates_and_goes(rig: &Rig) {
    rig.put("/one", "<a href=CROSS/two?late>One</a>");
    rig.put("/two", &format!("<a href={}>Two</a>", rig.site.url("/three?late")));
    rig.put("/three", "<button onclick=frameElement.remove()>Three</button>");
    rig.show("<script>setTimeout(() => document.body.innerHTML = '<iframe src=/one></iframe>', 50)</script><body>")
        .await;
    rig.ok(json!({"action": "wait", "text": "One"})).await;
    let first = rig.ref_of("One").await;
    for next in ["Two", "Three"] {
        rig.click("iframe >> a").await;
        assert_eq!(rig.content("text").await, next);
    }
    rig.refused(click(&first), "stale_ref").await;
    rig.click("iframe >> button").await;
    assert_eq!(rig.content("text").await, "");
}

async fn a_page_has_loaded_only_once_its_innermost_frame_has(rig: &Rig) {
    rig.put("/b", &format!("<iframe src={}></iframe>", rig.site.url("/a")));
    rig.put("/a", "<iframe src=CROSS/end></iframe>");
    // The page itself has long gone quiet when this ends.
    rig.put("/end", "<script>for (const end = Date.now() + 1200; Date.now() < end; );</script>");
    rig.show("<iframe src=CROSS/b></iframe>").await;
    assert_eq!(rig.evaluate("document.readyState").await, "complete");
}

async fn a_frame_can_lead_the_page_away_or_ask_a_question(rig: &Rig) {
    rig.put("/thanks", "Thanks");
    rig.put("/pay", "<button onclick=\"textContent = confirm()\">Ask</button><form target=_top action=/thanks><input name=late></form><a target=_top href=/thanks?late>Out</a>");
    let leaving = [click("iframe >> a"), json!({"action": "press", "selector": "iframe >> input", "key": "Enter"})];
    for action in leaving {
        rig.show("<div style=height:900px></div><iframe loading=lazy src=CROSS/pay></iframe>").await;
        assert_eq!(rig.click("iframe >> button").await["dialog"]["type"], "confirm");
        rig.ok(json!({"action": "dialog", "accept": true})).await;
        assert_has(rig.content("text").await, "true");
        assert!(rig.ok(action).await["effects"]["navigated"].is_object());
        assert_eq!(rig.content("text").await, "Thanks");
    }
    // A lazy frame loads only once it is near the viewport.
    rig.show("<div style=height:20000px></div><iframe loading=lazy src=CROSS/thanks></iframe>").await;
    rig.click("iframe >> text=Thanks").await;
}
