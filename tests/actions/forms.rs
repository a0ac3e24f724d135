//! A fill is read back.

use serde_json::json;

use crate::rig::{Rig, assert_has, fill};

scenarios![
    every_kind_of_field_takes_its_value,
    a_field_that_cannot_take_a_value_says_so,
    text_never_lands_in_another_field,
    a_field_is_read_back_after_the_frame_that_its_page_asks_for,
    editors_and_fields_that_act_on_their_text_are_filled,
    checkboxes_and_selects_end_in_the_state_asked_for,
    a_typed_password_is_shown_nowhere,
    a_field_is_sensitive_by_its_name_label_or_value,
    a_mask_may_not_change_a_number,
];

async fn every_kind_of_field_takes_its_value(rig: &Rig) {
    rig.show(
        "<label>Name <input id=text value=old></label><textarea id=area>old</textarea><input id=email type=email>
        <input id=date type=date><input id=time type=time><input id=number type=number value=1><input id=color type=color>
        <input id=range type=range><div id=rich contenteditable><p>old <b>text</b></p></div>
        <input id=card oninput=\"value = value.replace(/ /g, '').replace(/(.{4})(?=.)/g, '$1 ')\">
        <script>var state = {}; addEventListener('input', ({target}) => state[target.id] = target.value ?? target.innerText)</script>",
    )
    .await;
    let values = json!({
        "text": "Zoë 東京 👩‍👩‍👧", "area": "a\nb", "email": "a@b.test", "date": "2030-02-28", "time": "13:45",
        "number": "-1.5", "color": "#ff8800", "range": "7", "rich": "new text",
    });
    for (id, value) in values.as_object().unwrap() {
        rig.fill(&format!("#{id}"), value.as_str().unwrap()).await;
    }
    assert_eq!(rig.evaluate("state").await, values);
    rig.fill("text=Name", "").await;
    rig.fill("#date", "").await;
    rig.fill("#rich", "").await;
    rig.fill("#area", "c\r\nd").await;
    rig.fill("#card", "42424242").await;
    let kept = rig.evaluate("[state.text, state.date, state.rich.trim(), state.area, state.card]").await;
    assert_eq!(kept, json!(["", "", "", "c\nd", "4242 4242"]));
}

async fn a_field_that_cannot_take_a_value_says_so(rig: &Rig) {
    rig.show(
        "<input id=fixed readonly value=a><fieldset disabled><input id=off value=a></fieldset><input id=date type=date value=2030-01-01>
        <input id=number type=number value=1><input id=short maxlength=3><input id=digits oninput=\"value = value.replace(/\\D/g, '')\">
        <input id=deaf onbeforeinput='return false'><input id=box type=checkbox><p>Text</p>",
    )
    .await;
    rig.gives_up(fill("#fixed", "b"), "element_not_editable").await;
    rig.gives_up(fill("#off", "b"), "element_disabled").await;
    assert_has(rig.refused(fill("#date", "2030-02-30"), "invalid_value").await, "2030-12-31");
    rig.refused(fill("#number", "one"), "invalid_value").await;
    assert_eq!(
        rig.evaluate("[fixed, off, date, number].map(it => it.value)").await,
        json!(["a", "a", "2030-01-01", "1"])
    );
    assert_has(rig.refused(fill("#short", "abcdef"), "invalid_value").await, "kept 3 characters");
    for (selector, value) in [("#digits", "1.5"), ("#deaf", "a"), ("#short", "a\nb")] {
        rig.refused(fill(selector, value), "invalid_value").await;
    }
    for selector in ["#box", "p"] {
        rig.refused(fill(selector, "a"), "element_not_editable").await;
    }
}

async fn text_never_lands_in_another_field(rig: &Rig) {
    rig.show(
        "<input id=wanted value=old><input id=thief><dialog id=modal><button>Close</button></dialog><script>
        wanted.addEventListener('focus', () => queueMicrotask(() => thief.focus()), {once: true})</script>",
    )
    .await;
    rig.fill("#wanted", "private").await;
    assert_eq!(rig.evaluate("modal.showModal(); [wanted.value, thief.value]").await, json!(["private", ""]));
    assert_has(rig.gives_up(fill("#thief", "a"), "element_covered").await, "modal");

    let pair = "<input id=wanted onbeforeinput=nextSibling.focus()><textarea></textarea>";
    for html in [format!("<p id=box>{pair}"), format!("<p id=box><template shadowrootmode=open>{pair}</template>")] {
        rig.show(&html).await;
        rig.refused(fill("#wanted", "private"), "invalid_value").await;
        assert_eq!(rig.evaluate("(box.shadowRoot ?? box).lastChild.value").await, "", "{html}");
    }
}

async fn a_field_is_read_back_after_the_frame_that_its_page_asks_for(rig: &Rig) {
    rig.show("<input oninput=\"requestAnimationFrame(() => value = '')\">").await;
    // One that is read back too soon is still right about a third of the time.
    for _ in 0..10 {
        rig.refused(fill("input", "mine"), "invalid_value").await;
    }
}

async fn checkboxes_and_selects_end_in_the_state_asked_for(rig: &Rig) {
    rig.show(
        "<input id=styled type=checkbox hidden><label for=styled>Styled</label>
        <label style=position:relative><input id=under type=checkbox><i style=position:absolute;inset:0></i>Under</label>
        <input id=stuck type=checkbox onclick='return false'><input id=radio type=radio>
        <div id=toggle role=switch aria-checked=false onclick=\"setTimeout(() => this.ariaChecked = 'true', 30)\">Switch</div>
        <label>Size <select id=size onchange=log.push(value)><option value=s>Small<option value=l>Large<option disabled>Huge</select></label>
        <select id=many multiple><option>a<option>b<option>c</select><select id=firm onchange='selectedIndex = 0'><option>a<option>b</select>",
    )
    .await;
    let check = |selector, checked| json!({"action": "check", "selector": selector, "checked": checked});
    for selector in ["#styled", "label=Styled", "text=Under", "#radio", "#toggle"] {
        rig.ok(check(selector, true)).await;
    }
    assert_eq!(
        rig.evaluate("[styled.checked, under.checked, radio.checked, toggle.ariaChecked]").await,
        json!([true, true, true, "true"])
    );
    rig.ok(check("#styled", false)).await;
    assert_eq!(rig.evaluate("styled.checked").await, false);
    rig.refused(check("#radio", false), "invalid_value").await;
    rig.refused(check("#stuck", true), "invalid_value").await;

    let select = |selector, option| json!({"action": "select", "selector": selector, "option": option});
    rig.ok(select("label=Size", json!("Large"))).await;
    rig.ok(select("#size", json!("s"))).await;
    assert_eq!(rig.value(select("#many", json!(["a", "c"]))).await["values"], json!(["a", "c"]));
    assert_has(rig.gives_up(select("#size", json!("Tiny")), "invalid_value").await, "Small");
    rig.gives_up(select("#size", json!("Huge")), "element_disabled").await;
    rig.refused(select("#firm", json!("b")), "invalid_value").await;
    assert_eq!(rig.log().await, json!(["l", "s"]));
}

async fn a_typed_password_is_shown_nowhere(rig: &Rig) {
    // As React does, the page copies the value into the attribute.
    rig.show(
        "<label>Password <input id=secret type=password maxlength=12 oninput=\"setAttribute('value', value)\"></label>
        <button onclick=\"secret.type = 'text'\">Show</button>",
    )
    .await;
    let mut seen =
        vec![rig.attempt(fill("#secret", "hunter2-far-too-long")).await, rig.ok(fill("#secret", "hunter2")).await];
    rig.click("text=Show").await;
    seen.push(rig.attempt(json!({"action": "evaluate", "expression": "throw secret.value"})).await);
    seen.push(rig.attempt(json!({"action": "press", "key": "hunter2"})).await);
    seen.push(rig.ok(json!({"action": "elements"})).await);
    for format in ["markdown", "text", "html"] {
        seen.push(rig.content(format).await.into());
    }
    assert_has(rig.elements().await, "textbox \"Password\" filled");
    assert!(!json!(seen).to_string().contains("hunter2"), "{seen:#?}");
}

async fn a_field_is_sensitive_by_its_name_label_or_value(rig: &Rig) {
    rig.show(
        "<input id=a name=cardNumber><label>CVV <input id=b></label><input id=c aria-label='One-time code'>
        <p id=says>Verification code</p><input id=d aria-labelledby=says><input id=e placeholder=Password><input id=f><input id=g>",
    )
    .await;
    let values = ["5500 1", "737", "918273", "564738", "plainpw1", "4111111111111111", "Turin"];
    for (id, value) in ('a'..).zip(values) {
        rig.fill(&format!("#{id}"), value).await;
    }
    let elements = rig.elements().await;
    assert_eq!((elements.matches(" filled").count(), elements.matches("value=").count()), (6, 1), "{elements}");
    let throw =
        json!({"action": "evaluate", "expression": "throw [a, b, c, d, e, f, g].map(it => it.value).join() + 17370"});
    assert_has(rig.refused(throw, "evaluation_failed").await, &format!("{}Turin17370", "[redacted],".repeat(6)));
}

async fn a_mask_may_not_change_a_number(rig: &Rig) {
    rig.show("<input oninput='value = shown'>").await;
    for (value, shown) in [("1250", "1,250"), ("125000", "1,25,000"), ("1250.5", "1,250.5"), ("5551234", "555-1234")] {
        rig.evaluate(&format!("shown = '{shown}'")).await;
        rig.fill("input", value).await;
    }
    for (value, shown) in [("1250", "12,50"), ("125000", "1 250,00"), ("1250", "12.50"), ("1250", "-1250")] {
        rig.evaluate(&format!("shown = '{shown}'")).await;
        rig.refused(fill("input", value), "invalid_value").await;
    }
}

async fn editors_and_fields_that_act_on_their_text_are_filled(rig: &Rig) {
    rig.put("/done", "Done");
    rig.show(
        "<iframe srcdoc='<body contenteditable>old'></iframe>
        <x-field><template shadowrootmode=open><input></template></x-field>
        <div id=model contenteditable>old</div><p><input id=reborn oninput=\"parentNode.innerHTML = `<input id=reborn value=${value}>`\"></p>
        <input id=code oninput=\"location = '/done?late'\"><script>
        model.onbeforeinput = event => { event.preventDefault(); queueMicrotask(() => model.textContent = event.data) }</script>",
    )
    .await;
    rig.fill("iframe >> body", "one\ntwo").await;
    for selector in ["x-field", "#model", "#reborn"] {
        rig.fill(selector, "new").await;
    }
    let elements = rig.elements().await;
    assert_has(&elements, "one two");
    assert_eq!(elements.matches("value=\"new\"").count(), 3, "{elements}");
    rig.fill("#code", "123456").await;
    assert_eq!(rig.content("text").await, "Done");
}
