//! The bare keyboard and mouse.

use serde_json::json;

use crate::rig::{Rig, assert_has, click};

scenarios![
    any_text_can_be_typed,
    text_that_a_field_refuses_is_not_typed,
    keys_edit_and_submit,
    the_mouse_moves_presses_and_scrolls,
    drags_drop_where_asked,
    a_hover_carries_a_held_drag_and_a_click_names_it,
];

async fn any_text_can_be_typed(rig: &Rig) {
    rig.show("<textarea id=area onkeydown='log.push([event.key, event.code, event.keyCode].join())'>&gt;</textarea><input id=mail type=email value=a><input readonly id=fixed>").await;
    let text: String = (' '..='~').chain("\né東京😀".chars()).collect();
    rig.ok(json!({"action": "type", "selector": "#area", "text": text})).await;
    assert_eq!(rig.evaluate("log.length = 0; area.value").await, format!(">{text}"));
    rig.ok(json!({"action": "type", "text": "A1", "delayMs": 1})).await;
    assert_eq!(rig.log().await, json!(["A,KeyA,65", "1,Digit1,49"]));
    rig.ok(json!({"action": "type", "selector": "#mail", "text": "@b"})).await;
    assert_eq!(rig.evaluate("mail.value").await, "a@b");
    rig.gives_up(json!({"action": "type", "selector": "#fixed", "text": "a"}), "element_not_editable").await;
}

async fn text_that_a_field_refuses_is_not_typed(rig: &Rig) {
    rig.put("/found", "Found");
    rig.show(
        "<input id=number type=number><input id=digits oninput=\"value = value.replace(/\\D/g, '')\"><p id=game tabindex=0>Game</p>
        <input id=chat onkeyup=\"if (event.key === 'Enter') value = ''\"><form action=/found><input id=query></form>",
    )
    .await;
    let typing = |selector, text| json!({"action": "type", "selector": selector, "text": text});
    for selector in ["#number", "#digits"] {
        rig.refused(typing(selector, "abc"), "invalid_value").await;
    }
    for (selector, text) in [("#number", "-"), ("#digits", "a1"), ("#chat", "hi\n"), ("#game", "w"), ("#query", "a\n")]
    {
        rig.ok(typing(selector, text)).await;
    }
    assert_eq!(rig.content("text").await, "Found");
}

async fn keys_edit_and_submit(rig: &Rig) {
    rig.put("/found", "<h1>Found</h1>");
    rig.show("<form action=/found><input name=late value=old><input name=b><button>Go</button></form>").await;
    rig.ok(json!({"action": "press", "selector": "input", "key": "Control+A"})).await;
    rig.ok(json!({"action": "key", "keys": "x z ArrowLeft y Shift+End Delete Tab Shift+Digit1 +"})).await;
    rig.ok(json!({"action": "key", "keys": ["shift", "q"], "holdMs": 1})).await;
    rig.refused(json!({"action": "press", "key": "Entr"}), "invalid_value").await;
    let result = rig.ok(json!({"action": "press", "key": "Return"})).await;
    assert_eq!(result["effects"]["navigated"]["url"], rig.site.url("/found?late=xy&b=%21%2BQ"));
    assert_eq!(rig.content("text").await, "Found");
}

async fn the_mouse_moves_presses_and_scrolls(rig: &Rig) {
    rig.show(
        "<div id=pane style=margin-left:300px;height:100px;overflow:auto><div style=height:900px></div></div><div style=height:5000px></div><p>End</p>
        <script>for (const type of ['mousedown', 'mouseup']) addEventListener(type, e => log.push([type, e.clientX, e.clientY, e.buttons].join()))</script>",
    )
    .await;
    assert_eq!(rig.value(json!({"action": "cursor"})).await, json!({"x": 0, "y": 0}));
    rig.ok(json!({"action": "move", "x": 10, "y": 20})).await;
    rig.ok(json!({"action": "mouse_down"})).await;
    assert_eq!(rig.value(json!({"action": "move", "dx": 30, "dy": 0, "steps": 3})).await, json!({"x": 40, "y": 20}));
    rig.ok(json!({"action": "mouse_up"})).await;
    assert_eq!(rig.log().await, json!(["mousedown,10,20,1", "mouseup,40,20,0"]));
    rig.ok(json!({"action": "scroll", "selector": "#pane", "deltaY": 70})).await;
    assert_eq!(rig.evaluate("[pane.scrollTop, scrollY]").await, json!([70, 0]));
    assert_eq!(rig.value(json!({"action": "scroll", "x": 50, "y": 400, "deltaY": 500})).await["scrollY"], 500);
    assert!(rig.value(json!({"action": "scroll", "selector": "p"})).await["scrollY"].as_f64().unwrap() > 4000.0);
}

async fn drags_drop_where_asked(rig: &Rig) {
    rig.show(
        "<input id=slider type=range value=0 style='position:absolute; left:0; top:200px; width:200px; margin:0'>
        <p id=card draggable=true ondragstart=\"event.dataTransfer.setData('text', 'card')\">Card</p><div style=height:2000px></div>
        <p id=bin ondragover='return false' ondrop=\"log.push(event.dataTransfer.getData('text')); return false\">Bin</p>
        <p id=shut hidden>",
    )
    .await;
    let path = json!([{"x": 8, "y": 208}, {"x": 100, "y": 208}, {"x": 300, "y": 208}]);
    assert_eq!(rig.value(json!({"action": "drag", "path": path})).await, json!({"from": path[0], "to": path[2]}));
    assert_eq!(rig.evaluate("slider.value").await, "100");
    rig.gives_up(json!({"action": "drag", "from": "#card", "to": "#none"}), "element_not_found").await;
    // This one fails with the card in hand.
    rig.gives_up(json!({"action": "drag", "from": "#card", "to": "#shut"}), "element_not_visible").await;
    rig.click("#slider").await;
    rig.ok(json!({"action": "drag", "from": "#card", "to": "#bin", "steps": 1})).await;
    assert_eq!(rig.log().await, json!(["card"]));
    rig.click("#card").await;
}

async fn a_hover_carries_a_held_drag_and_a_click_names_it(rig: &Rig) {
    rig.show(
        "<p id=card draggable=true>Card</p><p id=shelf onclick=log.push('click')>Shelf</p>
        <p id=bin ondragover='return false' ondrop=\"log.push('drop'); return false\">Bin</p>",
    )
    .await;
    let hover = |selector| json!({"action": "hover", "selector": selector});
    for stray in [click("#shelf"), json!({"action": "click", "x": 20, "y": 58})] {
        rig.ok(hover("#card")).await;
        rig.ok(json!({"action": "mouse_down"})).await;
        assert_has(rig.refused(stray, "action_failed").await, "mouse_up");
        rig.ok(hover("#shelf")).await;
        rig.ok(hover("#bin")).await;
        rig.ok(json!({"action": "mouse_up"})).await;
        rig.click("#shelf").await;
        assert_eq!(rig.log().await, json!(["drop", "click"]));
    }
    for action in [hover("#card"), json!({"action": "mouse_down"}), hover("#bin"), hover("#shelf")] {
        rig.ok(action).await;
    }
    rig.goto("/").await;
    rig.click("#shelf").await;
    assert_eq!(rig.log().await, json!(["click"]), "a drag ends with its page");
}
