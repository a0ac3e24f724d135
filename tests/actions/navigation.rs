//! Going to pages, and running scripts in them.

use drover_testkit::Port;
use serde_json::json;

use crate::rig::{Rig, assert_has};

scenarios![
    goto_tells_where_it_ended,
    goto_says_why_it_failed,
    the_next_action_sees_the_page_that_input_led_to,
    input_that_leads_nowhere_returns,
    history_is_walked,
    evaluate_gives_json,
];

fn goto(url: &str) -> serde_json::Value {
    json!({"action": "goto", "url": url})
}

async fn goto_tells_where_it_ended(rig: &Rig) {
    rig.put("/end", "<title>The end</title>");
    rig.put("/hop", "<script>location.replace('/end?late')</script><img src=/never>");
    rig.put("/slow", "<title>Slow</title><img src=/never>");
    let end = |path| json!({"url": rig.site.url(path), "title": "The end", "status": 200});
    assert_eq!(rig.goto("/redirect?to=/end").await, end("/end"));
    assert_eq!(rig.goto("/end#part").await, end("/end#part"));
    assert_eq!(rig.goto("/hop").await, end("/end?late"));
    for cut in ["stop()", "setTimeout(stop, 50)"] {
        rig.put("/cut", &format!("<title>The end</title><script>{cut}</script><img src=/never>"));
        assert_eq!(rig.goto("/cut").await, end("/cut"));
    }
    assert_eq!(rig.goto("/missing").await["status"], 404);
    assert_eq!(rig.goto("/status/500").await["status"], 500);
    assert_eq!(rig.value(goto("data:text/html,<title>Data</title>")).await["title"], "Data");
    assert_eq!(rig.value(goto("about:blank")).await, json!({"url": "about:blank", "title": "", "status": null}));
    for (path, until) in [("/slow", "domcontentloaded"), ("/slow", "commit"), ("/end", "networkidle")] {
        rig.ok(json!({"action": "goto", "url": rig.site.url(path), "waitUntil": until})).await;
    }
    rig.gives_up(goto(&rig.site.url("/slow")), "timeout").await;
}

async fn goto_says_why_it_failed(rig: &Rig) {
    rig.show("<p>Here</p>").await;
    for url in [
        "file:///etc/passwd",
        " JavaScript:log.push(1)",
        "chrome://version",
        "view-source:http://a",
        "about:gpu",
        "a.test",
    ] {
        rig.refused(goto(url), "navigation_failed").await;
    }
    assert_has(rig.refused(goto(&rig.site.url("/status/204")), "navigation_failed").await, "204");
    rig.gives_up(goto(&rig.site.url("/never")), "timeout").await;
    assert_eq!(rig.content("text").await, "Here");
    let closed = Port::reserve();
    assert_has(rig.refused(goto(&format!("http://{}/", closed.address())), "navigation_failed").await, "refused");
    assert_eq!(rig.goto("/").await["status"], 200);
}

async fn the_next_action_sees_the_page_that_input_led_to(rig: &Rig) {
    rig.put("/new", "<script src=/script?late></script><p>New</p>");
    rig.put("/hop", "<script>location = '/new?late'</script>");
    for old in [
        "<form method=post action=/new?late><button>Old</button></form>",
        "<a href=CROSS/new?late><button>Old</button></a>",
        "<a href=/hop><button>Old</button></a>",
        "<button onclick=\"setTimeout(() => location = '/new?late')\">Old</button>",
        "<form method=post action=/new?late></form><button onclick=document.forms[0].submit()>Old</button>",
    ] {
        rig.show(old).await;
        assert_has(rig.click("button").await["navigated"]["url"].as_str().unwrap(), "/new?late");
        assert_eq!(rig.content("text").await, "New", "{old}");
    }
    rig.show("<select onchange=\"location = '/new?late'\"><option>a<option>b</select>").await;
    rig.ok(json!({"action": "select", "selector": "select", "option": "b"})).await;
    assert_eq!(rig.content("text").await, "New");
    rig.goto("/").await;
    rig.evaluate("location = '/new?late'").await;
    assert_eq!(rig.content("text").await, "New");
}

async fn input_that_leads_nowhere_returns(rig: &Rig) {
    rig.show(
        "<a id=empty href=/status/204>a</a> <a id=script href='javascript:void log.push(1)'>b</a> <a id=held href=/held>c</a>
        <a id=routed href=/routed>d</a><script>navigation.onnavigate = event => {
            if (event.destination.url.endsWith('held')) event.preventDefault();
            if (event.destination.url.endsWith('routed')) event.intercept();
        }</script>",
    )
    .await;
    for selector in ["#empty", "#script", "#held"] {
        assert_eq!(rig.click(selector).await["navigated"], json!(null), "{selector}");
    }
    assert_eq!(rig.click("#routed").await["navigated"]["url"], rig.site.url("/routed"));
    assert_eq!(rig.log().await, json!([1]));
}

async fn history_is_walked(rig: &Rig) {
    rig.put("/a", "<title>A</title>");
    rig.put("/b", "<title>B</title><button onclick=history.back()>Back</button>");
    rig.goto("/a").await;
    rig.ok(goto(&rig.site.cross_url("/b"))).await;
    rig.evaluate("history.pushState(0, '', '#pushed')").await;
    rig.refused(json!({"action": "forward"}), "navigation_failed").await;
    assert_eq!(rig.value(json!({"action": "back"})).await["url"], rig.site.cross_url("/b"));
    assert_eq!(rig.value(json!({"action": "back"})).await["title"], "A");
    assert_eq!(rig.value(json!({"action": "forward"})).await["title"], "B");
    rig.put("/b", "<title>C</title><button onclick=history.back()>Back</button>");
    assert_eq!(rig.value(json!({"action": "reload"})).await["title"], "C");
    assert_eq!(rig.click("button").await["navigated"]["url"], rig.site.url("/a"));
}

async fn evaluate_gives_json(rig: &Rig) {
    rig.show("<p>Text</p>").await;
    for (expression, value) in [
        ("const a = 1; a + 1", json!(2)),
        ("const a = 1800000000000; [a, 0.1, NaN, undefined]", json!([1_800_000_000_000u64, 0.1, null, null])),
        ("undefined", json!(null)),
        ("10n ** 20n", json!("100000000000000000000")),
        ("'東' + '😀'[0]", json!("東\u{fffd}")),
        ("{a: 1, b: undefined, c: {d: new Date(0)}}", json!({"a": 1, "c": {"d": "1970-01-01T00:00:00.000Z"}})),
        ("new Promise(resolve => setTimeout(resolve, 5, new Set([1])))", json!([1])),
        ("(await fetch('/status/204')).status", json!(204)),
        ("async () => document.querySelectorAll('p')", json!(["[p]"])),
        ("function () { return log }", json!([])),
    ] {
        assert_eq!(rig.evaluate(expression).await, value, "{expression}");
    }
    for (expression, error) in [
        ("missing", "ReferenceError: missing"),
        ("a b", "SyntaxError"),
        ("Promise.reject(new Error('no'))", "Error: no"),
        ("const loop = {}; loop.loop = loop", "contains itself"),
        ("location.reload(); new Promise(() => {})", "navigated"),
    ] {
        assert_has(
            rig.refused(json!({"action": "evaluate", "expression": expression}), "evaluation_failed").await,
            error,
        );
    }
}
