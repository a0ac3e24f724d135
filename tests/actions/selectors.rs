//! Selectors, refs and waits.

use serde_json::json;

use crate::rig::{Rig, assert_has, click};

scenarios![
    each_kind_of_selector_finds_its_element,
    a_ref_lasts_as_long_as_its_element,
    waits_end_when_their_condition_holds
];

async fn each_kind_of_selector_finds_its_element(rig: &Rig) {
    rig.show(
        "<h2 id=title>Sign in to go on</h2><button class=go hidden>Sign in</button><button id=sign class=go>Sign\n  in</button>
        <ul><li>Tea <button id=tea>Add</button><li id=coffee>Cof<b>fee</b> <button id=more aria-pressed=true>Add</button></ul>
        <label>Confirm password <input id=confirm></label><span id=caption>Password</span><input id=password aria-labelledby=caption>
        <input id=send type=submit value=Send><a id=home href=#><img alt=Home width=9 height=9></a>
        <x-app><template shadowrootmode=open><section><x-button><template shadowrootmode=open>
        <button id=deep><slot></slot></button></template>Deep</x-button></section></template></x-app>
        <script>addEventListener('click', event => log.push(event.composedPath().find(it => it.id).id))</script>",
    )
    .await;
    for (selector, id) in [
        (".go", "sign"),
        ("text=sign in", "sign"),
        ("text=to go", "title"),
        ("text=\"Sign in\"", "sign"),
        ("text=Coffee >> button", "more"),
        ("li >> text=Add", "tea"),
        ("ul >> > li + li >> xpath=//button", "more"),
        ("//li[1]/button", "tea"),
        ("role=button[name=\"add\"][pressed]", "more"),
        ("role=heading[level=2][name*=sign]", "title"),
        ("role=link[name='Home']", "home"),
        ("label=Password", "password"),
        ("text=Send", "send"),
        ("#deep", "deep"),
        ("nav, body x-app > section button:not(.a, .b)", "deep"),
        ("role=button[name=Deep]", "deep"),
        ("text=Deep", "deep"),
    ] {
        rig.click(selector).await;
        assert_eq!(rig.log().await, json!([id]), "{selector}");
    }
    rig.gives_up(click("text=\"sign in\""), "element_not_found").await;
    for selector in ["button:has-text('a')", "#none >> [", "xpath=count(//a)", "txt=a", "", "'); log.push(1); ('"] {
        rig.refused(click(selector), "invalid_selector").await;
    }
}

async fn a_ref_lasts_as_long_as_its_element(rig: &Rig) {
    let page = "<button id=a onclick=log.push(id)>Alpha</button><button id=b>Beta</button>";
    rig.show(page).await;
    let (alpha, beta) = (rig.ref_of("Alpha").await, rig.ref_of("Beta").await);
    rig.evaluate("document.body.prepend(b.cloneNode(true)); document.body.append(a); b[1].remove()").await;
    assert_eq!(rig.ref_of("Alpha").await, alpha);
    rig.click(&alpha).await;
    assert_eq!(rig.log().await, json!(["a"]));
    assert_has(rig.refused(click(&beta), "stale_ref").await, "`elements`");
    rig.show(page).await;
    assert_ne!(rig.ref_of("Alpha").await, alpha);
    rig.refused(click(&alpha), "stale_ref").await;
}

async fn waits_end_when_their_condition_holds(rig: &Rig) {
    rig.put("/next", "<p>Next</p>");
    rig.show("<p id=spinner>Loading</p><p id=done hidden>All done</p>").await;
    for (mut wait, change) in [
        (json!({"text": "all done"}), "done.hidden = false"),
        (json!({"selector": "#spinner", "state": "hidden"}), "spinner.hidden = true"),
        (json!({"selector": "#spinner", "state": "detached"}), "spinner.remove()"),
        (json!({"expression": "window.app?.ready"}), "window.app = {ready: {}}"),
        (json!({"url": "**/step/*"}), "history.pushState(0, '', '/step/2')"),
        (json!({"selector": "text=Next"}), "location = '/next?late'"),
    ] {
        wait["action"] = "wait".into();
        rig.gives_up(wait.clone(), "timeout").await;
        rig.evaluate(&format!("setTimeout(() => {{ {change} }}, 30)")).await;
        rig.ok(wait).await;
    }
    rig.refused(json!({"action": "wait", "expression": "a b"}), "evaluation_failed").await;
    assert!(rig.ok(json!({"action": "wait", "ms": 20})).await["ms"].as_u64().unwrap() >= 20);
}
