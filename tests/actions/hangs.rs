//! A hung page, a crashed tab or an endless script costs one coded error.

use serde_json::json;

use crate::rig::{Rig, click};

#[tokio::test]
async fn an_endless_script_is_stopped_and_the_page_lives_on() {
    let rig = Rig::start().await;
    rig.show("<p>Alive</p>").await;
    for script in ["for (;;);", "await fetch; for (;;);", "new Promise(() => {})"] {
        rig.refused(json!({"action": "evaluate", "expression": script, "timeoutMs": 300}), "timeout").await;
        rig.evaluate("log.push(1)").await;
    }
    assert_eq!(rig.log().await, json!([1, 1, 1]));
}

#[tokio::test]
async fn a_page_that_hangs_again_and_again_can_be_left() {
    let rig = Rig::start().await;
    rig.put("/calm", "<script>document.write('Calm')</script>");
    rig.show("<script>var hang = () => setInterval(() => { navigator.sendBeacon('/hanging'); for (;;); })</script>")
        .await;
    rig.evaluate("hang()").await;
    rig.site.wait_for("/hanging").await;
    rig.refused(json!({"action": "content", "timeoutMs": 100}), "timeout").await;
    rig.ok(json!({"action": "tabs"})).await;
    rig.goto("/calm").await;
    assert_eq!(rig.content("text").await, "Calm");
}

#[tokio::test]
async fn a_hung_frame_leaves_the_page_around_it_working() {
    let rig = Rig::start().await;
    rig.put("/ad", "<script>onmessage = () => { navigator.sendBeacon('/hanging'); for (;;); }</script>");
    rig.show("<button onclick=\"this.textContent = 'Clicked'\">Go</button><iframe src=CROSS/ad></iframe>").await;
    rig.evaluate("frames[0].postMessage(0, '*')").await;
    rig.site.wait_for("/hanging").await;
    rig.click("button").await;
    rig.ok(json!({"action": "wait", "text": "Clicked"})).await;
    assert_eq!(rig.content("text").await, "Clicked\n\n(a frame that does not answer)");
}

#[tokio::test]
async fn a_crashed_tab_comes_back_with_a_reload() {
    let rig = Rig::with(json!({})).await;
    rig.show("<button>Alive</button>").await;
    // An array past V8's greatest length ends the process at once, with little memory used.
    let crash = json!({"action": "evaluate", "expression": "'a'.repeat(2 ** 28).split('').length"});
    rig.refused(crash, "tab_crashed").await;
    rig.refused(click("button"), "tab_crashed").await;
    rig.ok(json!({"action": "reload"})).await;
    rig.click("button").await;
}

#[tokio::test]
async fn a_script_that_hangs_a_click_is_stopped() {
    let rig = Rig::start().await;
    rig.show("<button onclick=\"log.push(1); for (;;);\">Hang</button>").await;
    for ms in [500, 2000, 8000] {
        rig.refused(json!({"action": "click", "selector": "button", "timeoutMs": ms}), "timeout").await;
        if rig.log().await == json!([1]) {
            return;
        }
    }
    panic!("the click never reached the page");
}

#[tokio::test]
async fn an_endless_script_holds_up_neither_a_neighbour_nor_a_release() {
    let rig = Rig::start().await;
    rig.show("").await;
    let script = json!({"action": "evaluate", "expression": "navigator.sendBeacon('/spinning'); for (;;);", "timeoutMs": 3_600_000});
    let release = async {
        rig.site.wait_for("/spinning").await;
        let neighbour = rig.fleet.create(json!({})).await;
        neighbour.goto(&rig.site.url("/")).await;
        assert_eq!(neighbour.evaluate("6 * 7").await, 42);
        assert_eq!(rig.session.ok("release").await["status"], "COMPLETED");
    };
    let (reply, ()) = tokio::join!(rig.session.command("actions", json!({"actions": [script]})), release);
    assert!(
        reply.body["results"][0]["code"] == "interrupted" || reply.code() == Some("session_ended"),
        "{}",
        reply.body
    );
}

#[tokio::test]
async fn a_dialog_holds_up_neither_closing_nor_pause_nor_release() {
    let rig = Rig::start().await;
    rig.put("/asks", "<script>confirm('Well?')</script>");
    rig.show("<button onclick=confirm()>Ask</button><script>onbeforeunload = event => event.preventDefault()</script>")
        .await;
    rig.ok(json!({"action": "newTab"})).await;
    assert_eq!(rig.goto("/asks").await["url"], rig.site.url("/asks"));
    rig.ok(json!({"action": "closeTab"})).await;
    for (command, status) in [("pause", "PAUSED"), ("release", "COMPLETED")] {
        assert_eq!(rig.click("button").await["dialog"]["open"], true);
        assert_eq!(rig.session.ok(command).await["status"], status);
    }
}
