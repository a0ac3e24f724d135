//! A click reaches its target and nothing else.

use serde_json::json;

use crate::rig::{Rig, assert_has, click};

scenarios![
    a_far_link_under_a_sticky_header_is_clicked_once,
    what_is_in_the_way_is_named_and_nothing_is_clicked,
    a_click_waits_until_the_element_can_take_it,
    a_miss_never_reaches_the_page,
    a_frame_that_slides_under_the_pointer_gets_no_press,
    a_button_that_a_blur_moves_or_replaces_still_gets_its_click,
    an_element_that_moves_after_its_press_gets_one_whole_click,
    a_press_that_no_click_event_follows_says_so,
    what_the_last_event_of_an_input_queues_is_part_of_its_action,
    odd_shapes_are_hit,
    buttons_counts_and_modifiers_arrive,
    a_hostile_page_changes_nothing,
];

const RECORD: &str = "<script>addEventListener('click', event => log.push(event.target.id), true)</script>";

async fn a_far_link_under_a_sticky_header_is_clicked_once(rig: &Rig) {
    rig.show(&format!(
        "{RECORD}<style>html {{ scroll-behavior: smooth }}</style>
        <header id=header style='position:sticky; top:0; height:450px; background:white'></header>
        <div style=height:3000px></div><a id=far href=#end>Far</a><div style=height:3000px></div>"
    ))
    .await;
    assert_eq!(rig.click("text=Far").await["navigated"]["url"], rig.site.url("/#end"));
    assert_eq!(rig.log().await, json!(["far"]));
}

async fn what_is_in_the_way_is_named_and_nothing_is_clicked(rig: &Rig) {
    rig.show(&format!(
        "{RECORD}<button id=buy>Buy</button><button id=off disabled><b>Off</b></button><button id=gone hidden>Gone</button>
        <div id=cookie-banner style='position:fixed; inset:0'><p style=margin:0;height:100%>We use cookies</p></div>"
    ))
    .await;
    let error = rig.gives_up(click("#buy"), "element_covered").await;
    assert_has(&error, "cookie-banner");
    assert_has(&error, "We use cookies");
    rig.gives_up(click("text=Off"), "element_disabled").await;
    rig.gives_up(click("#gone"), "element_not_visible").await;
    assert_has(rig.gives_up(click("#none"), "element_not_found").await, "#none");
    rig.refused(json!({"action": "click", "x": 5000, "y": 1}), "invalid_value").await;
    assert_eq!(rig.log().await, json!([]));
}

async fn a_frame_that_slides_under_the_pointer_gets_no_press(rig: &Rig) {
    // The move before the press brings the frame over the button, until the frame has been under the pointer.
    rig.show(
        "<button id=buy onclick='log.push(id)' onpointermove='onpointermove = null; ad.hidden = false'>Buy</button>
        <iframe id=ad hidden style='position: fixed; top: 0; left: 0; border: 0'></iframe><script>
        ad.contentWindow.onpointerdown = ad.contentWindow.onclick = () => log.push('ad');
        ad.contentWindow.onpointerover = () => setTimeout(() => ad.hidden = true, 100)</script>",
    )
    .await;
    rig.click("#buy").await;
    assert_eq!(rig.log().await, json!(["buy"]));
}

async fn a_click_waits_until_the_element_can_take_it(rig: &Rig) {
    rig.show(&format!(
        "{RECORD}<div id=veil style='position:fixed; inset:0'></div><script>
        const steps = [
            () => document.body.insertAdjacentHTML('beforeend', '<button id=go hidden disabled>Go</button>'),
            () => go.hidden = false, () => go.disabled = false,
            () => veil.animate({{visibility: 'hidden'}}, {{delay: 50, fill: 'forwards'}}),
        ];
        steps.forEach((step, index) => setTimeout(step, 60 * (index + 1)));
        </script>"
    ))
    .await;
    rig.click("#go").await;
    assert_eq!(rig.log().await, json!(["go"]));
}

async fn a_miss_never_reaches_the_page(rig: &Rig) {
    // As the pointer first arrives, the two buttons change places.
    rig.show(&format!(
        "{RECORD}<style>button {{ display:block; width:90px }}</style>
        <div id=list><button id=keep>Keep</button><button id=erase>Erase</button></div><script>
        keep.addEventListener('pointermove', () => list.append(keep), {{once: true}});
        for (const type of ['pointerdown', 'mousedown', 'mouseup', 'focus']) erase.addEventListener(type, () => log.push(type));
        </script>"
    ))
    .await;
    rig.click("#keep").await;
    assert_eq!(rig.log().await, json!(["keep"]));
}

async fn a_button_that_a_blur_moves_or_replaces_still_gets_its_click(rig: &Rig) {
    for on_blur in ["note.style.height = '99px'", "row.innerHTML = row.innerHTML"] {
        rig.show(&format!(
            "{RECORD}<input onblur=\"{on_blur}\"><div id=note></div><p id=row><button id=save>Save</button>"
        ))
        .await;
        rig.fill("input", "a").await;
        rig.click("#save").await;
        assert_eq!(rig.log().await, json!(["save"]), "{on_blur}");
    }
    // A menu that opens over its button on the press has had its click.
    rig.show("<button onpointerdown='log.push(1); menu.hidden = false'>Menu</button><div id=menu hidden style=position:fixed;inset:0></div>").await;
    rig.click("button").await;
    assert_eq!(rig.log().await, json!([1]));
}

async fn an_element_that_moves_after_its_press_gets_one_whole_click(rig: &Rig) {
    let shift = "note.style.height = '99px'";
    let causes = [
        format!("document.onmousedown = () => {shift}"),
        format!("field.onblur = () => {shift}"),
        // The selector then finds the other one.
        "first.onmousedown = () => list.append(first)".into(),
    ];
    for cause in causes {
        rig.show(&format!(
            "<input id=field><div id=note></div><div id=list style=display:grid><button id=first>A</button><button id=second>B</button></div>
            <script>{cause}; for (const type of ['pointerdown', 'mousedown', 'mouseup', 'click'])
            addEventListener(type, event => log.push(`${{type}} ${{event.target.id}}`), true)</script>"
        ))
        .await;
        rig.fill("#field", "a").await;
        assert_has(rig.ok(click("button")).await["text"].as_str().unwrap(), "Clicked");
        let whole = json!(["pointerdown first", "mousedown first", "mouseup first", "click first"]);
        assert_eq!(rig.log().await, whole, "{cause}");
    }
}

async fn a_press_that_no_click_event_follows_says_so(rig: &Rig) {
    let answers = [
        "veil.hidden = false",
        "this.remove()",
        "row.innerHTML = row.innerHTML",
        "this.disabled = true",
        "row.setPointerCapture(event.pointerId)",
    ];
    for answer in answers {
        rig.show(&format!(
            "<p id=row><button onpointerdown=\"log.push('press'); {answer}\" onclick=log.push('click')>Go</button></p>
            <div id=veil hidden style=position:fixed;inset:0></div>"
        ))
        .await;
        assert_has(rig.ok(click("button")).await["text"].as_str().unwrap(), "kept the `click` event from it");
        assert_eq!(rig.log().await, json!(["press"]), "{answer}");
    }
}

async fn what_the_last_event_of_an_input_queues_is_part_of_its_action(rig: &Rig) {
    rig.show(
        "<button id=once onclick=\"setTimeout(() => location.hash = id)\">Once</button>
        <button id=twice ondblclick=\"setTimeout(() => location.hash = id)\">Twice</button>
        <input id=field oninput=\"setTimeout(() => value = 'other')\">",
    )
    .await;
    assert_eq!(rig.click("#once").await["navigated"]["url"], rig.site.url("/#once"));
    let twice = rig.ok(json!({"action": "click", "selector": "#twice", "count": 2})).await;
    assert_eq!(twice["effects"]["navigated"]["url"], rig.site.url("/#twice"), "{twice}");
    rig.refused(json!({"action": "fill", "selector": "#field", "value": "mine"}), "invalid_value").await;
}

async fn odd_shapes_are_hit(rig: &Rig) {
    rig.show(&format!(
        "{RECORD}<p style=width:12ch;font-family:monospace>aaaaaaaa <a id=wrapped href=#>bb cc</a> ddddddddd</p>
        <button id=turned style='transform:translate(300px, 40px) rotate(50deg) scale(2)'>Turned</button>
        <div style=height:50px;overflow:auto><div style=height:900px></div><button id=inner>Inner</button></div>
        <div style=position:relative><button id=half style=width:200px>Half</button>
        <div style='position:absolute; inset:0; width:150px'></div></div>
        <button id=icon><i style=pointer-events:none>icon</i></button>
        <span id=contents style=display:contents>Contents</span>
        <svg width=50 height=50><circle id=dot cx=25 cy=25 r=9 /></svg>
        <div id=tall style=height:5000px>Tall</div>
        <button id=moving style='position:fixed; top:0; animation: slide 2s infinite alternate'>Moving</button>
        <style>@keyframes slide {{ from {{ left: 500px }} to {{ left: 600px }} }}</style>"
    ))
    .await;
    for selector in ["#wrapped", "#turned", "#inner", "#half", "i", "#contents", "#dot", "#tall", "#moving"] {
        rig.click(selector).await;
    }
    assert_eq!(
        rig.log().await,
        json!(["wrapped", "turned", "inner", "half", "icon", "contents", "dot", "tall", "moving"])
    );
}

async fn buttons_counts_and_modifiers_arrive(rig: &Rig) {
    rig.show(
        "<style>#menu:not(:hover) a { display:none }</style><button style=position:fixed;top:0;left:0>Go</button>
        <p id=menu style=margin-top:90px>Menu <a href=# onclick=log.push('item')>Item</a></p><script>
        for (const type of ['click', 'dblclick', 'contextmenu']) document.querySelector('button').addEventListener(type, event => {
            event.preventDefault();
            log.push([type, event.shiftKey, event.isTrusted].join());
        })</script>",
    )
    .await;
    rig.ok(json!({"action": "click", "selector": "button", "count": 2})).await;
    rig.ok(json!({"action": "click", "selector": "button", "button": "right"})).await;
    rig.ok(json!({"action": "click", "x": 5, "y": 5, "modifiers": ["Shift"]})).await;
    rig.ok(json!({"action": "hover", "selector": "#menu"})).await;
    rig.click("text=Item").await;
    let single = "click,false,true";
    assert_eq!(
        rig.log().await,
        json!([single, single, "dblclick,false,true", "contextmenu,false,true", "click,true,true", "item"])
    );
}

async fn a_hostile_page_changes_nothing(rig: &Rig) {
    rig.show(
        "<form><input name=children><input name=id><button type=button>Go</button></form><script>
        const button = document.querySelector('button'), field = document.querySelector('input');
        button.addEventListener('click', () => log.push(field.value));
        addEventListener('pointerdown', event => event.stopImmediatePropagation(), true);
        const broken = () => { throw new Error('patched') };
        Document.prototype.querySelectorAll = Element.prototype.getBoundingClientRect = window.getComputedStyle = broken;
        JSON.stringify = Array.prototype.map = Object.keys = window.setTimeout = window.Promise = broken;
        document.head.innerHTML = `<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; require-trusted-types-for 'script'\">`;
        </script>",
    )
    .await;
    rig.fill("input", "typed").await;
    rig.click("role=button[name=Go]").await;
    assert_eq!(rig.content("markdown").await, "Go");
    assert_eq!(rig.evaluate("({log})").await, json!({"log": ["typed"]}));
}
