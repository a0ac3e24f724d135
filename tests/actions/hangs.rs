//! A hung page, a crashed tab or an endless script costs one coded error.

use serde_json::json;

use crate::rig::{Rig, click};

#[tokio::test]
async fn an_endless_script_is_stopped_and_the_page_lives_on() {
    let rig = Rig::start().await;
    rig.show("<p>Alive</p>").await;
    for script in ["for (;;);", "await new Promise(requestAnimationFrame); for (;;);", "new Promise(() => {})"] {
        rig.refused(json!({"action": "evaluate", "expression": script, "timeoutMs": 300}), "timeout").await;
        rig.evaluate("log.push(1)").await;
    }
    assert_eq!(rig.log().await, json!([1, 1, 1]));
}

#[tokio::test]
async fn a_page_that_hangs_again_and_again_can_be_left() {
    let rig = Rig::start().await;
    rig.put("/calm", "<script>document.write('Calm')</script>");
    rig.show("<button onclick='setInterval(() => { for (;;); }); for (;;);'>Hang</button>").await;
    rig.refused(json!({"action": "click", "selector": "button", "timeoutMs": 2000}), "timeout").await;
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
