use base64::{Engine, prelude::BASE64_STANDARD};
use drover_testkit::{Fleet, Site};
use serde_json::{Value, json};

const PAD: &str = "<title>Pad</title><body style='margin: 0; height: 3000px; user-select: none'>
    <input style='position: fixed; width: 200px; height: 40px'><script>seen = [];
    for (const type of ['mousedown', 'mouseup']) addEventListener(type, (e) =>
      seen.push(`${type} ${e.clientX},${e.clientY} ${e.button} ${e.detail}${e.shiftKey ? ' shift' : ''}`))</script>";

#[tokio::test]
async fn both_shapes_act_in_the_pixels_of_the_scaled_picture() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, Site::pages(&[("/", PAD)]).await);
    let session = fleet.create(json!({})).await;
    session.goto(&site.url("/")).await;
    let computer = async |mut action: Value| {
        (action["maxWidth"], action["screenshot"]) = (json!(640), json!(false));
        let reply = session.command("computer", action).await.ok();
        assert!(reply["ok"] == true && reply["screenshot"].is_null(), "{reply}");
        reply
    };

    let click = json!({"action": "left_click", "coordinate": [300, 100], "maxWidth": 640});
    let mut reply = session.over_nats().command("computer", click).await.ok();
    let png = BASE64_STANDARD.decode(reply["screenshot"].take().as_str().unwrap()).unwrap();
    assert_eq!(png[16..24], [640_u32.to_be_bytes(), 360_u32.to_be_bytes()].concat());
    let expected = json!({
        "ok": true, "action": "left_click", "shape": "anthropic", "text": "Did left_click. The pointer is at (300, 100)",
        "screenshot": null, "mimeType": "image/png", "width": 640, "height": 360, "scale": 0.5,
        "cursor": {"x": 300.0, "y": 100.0}, "url": site.url("/"), "title": "Pad",
    });
    assert_eq!(reply, expected);

    let (from, to) = (json!({"x": 200, "y": 200}), json!({"x": 250, "y": 210}));
    for (action, last) in [
        (json!({"action": "triple_click"}), "mouseup 600,200 0 3"),
        (json!({"action": "right_click", "coordinate": [5, 300], "text": "shift"}), "mouseup 10,600 2 1 shift"),
        (json!({"action": "left_mouse_down"}), "mousedown 10,600 0 1"),
        (json!({"action": "left_mouse_up"}), "mouseup 10,600 0 1"),
        (json!({"action": "left_click_drag", "coordinate": [90, 90]}), "mouseup 180,180 0 1"),
        (json!({"type": "drag", "path": [from, to]}), "mouseup 500,420 0 1"),
        (json!({"type": "double_click", "x": 7, "y": 200, "keys": ["SHIFT"]}), "mouseup 14,400 0 2 shift"),
        (json!({"type": "click", "x": 10, "y": 10, "button": "left"}), "mouseup 20,20 0 1"),
    ] {
        computer(action).await;
        assert_eq!(session.evaluate("seen.at(-1)").await, last);
    }
    for action in [
        json!({"action": "type", "text": "old"}),
        json!({"type": "keypress", "keys": ["CTRL", "A"]}),
        json!({"type": "type", "text": "Tea 東京!!"}),
        json!({"action": "key", "text": "BackSpace", "repeat": 2}),
        json!({"action": "hold_key", "text": "shift+1", "duration": 0.01}),
        json!({"action": "wait", "duration": 0.01}),
        json!({"action": "scroll", "coordinate": [300, 300], "scroll_direction": "down", "scroll_amount": 3}),
        json!({"type": "scroll", "x": 300, "y": 300, "scroll_x": 0, "scroll_y": 50}),
        json!({"type": "move", "x": 1, "y": 2}),
    ] {
        assert!(!computer(action).await.to_string().contains("Tea"));
    }
    assert_eq!(session.evaluate("[document.activeElement.value, scrollY]").await, json!(["Tea 東京!", 400]));
    assert_eq!(computer(json!({"action": "cursor_position"})).await["cursor"], json!({"x": 1.0, "y": 2.0}));

    let mark = "<div style='position: fixed; left: 400px; top: 200px; width: 160px; height: 160px; background: #00f'>";
    session.evaluate(&format!("document.body.insertAdjacentHTML('beforeend', `{mark}`)")).await;
    let zoom = json!({"action": "zoom", "region": [200, 100, 280, 180], "maxWidth": 640});
    let reply = session.command("computer", zoom).await.ok();
    assert_eq!([&reply["width"], &reply["height"], &reply["scale"]], [&json!(360), &json!(360), &json!(0.5)]);
    let corners = format!(
        "createImageBitmap(new Blob([Uint8Array.from(atob({}), (it) => it.charCodeAt())])).then((image) => {{
          const canvas = new OffscreenCanvas(360, 360).getContext('2d');
          canvas.drawImage(image, 0, 0);
          return [image.width, ...[1, 358].map((at) => canvas.getImageData(at, at, 1, 1).data.join()), scrollY];
        }})",
        reply["screenshot"]
    );
    assert_eq!(session.evaluate(&corners).await, json!([360, "0,0,255,255", "0,0,255,255", 400]));
}

#[tokio::test]
async fn what_cannot_be_mapped_is_refused_and_the_policy_holds() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, Site::pages(&[("/", PAD)]).await);
    let session = fleet.create(json!({"actionPolicy": {"deny": ["click", "screenshot"]}})).await;
    session.goto(&site.url("/")).await;
    for (action, code, words) in [
        (json!({"action": "left_click", "coordinate": [640, 1], "maxWidth": 640}), "out_of_viewport", "640×360"),
        (json!({"action": "left_clik"}), "invalid_request", "`left_click`"),
        (json!({"type": "click", "x": 1}), "invalid_request", "`y`"),
        (json!({"action": "left_click", "x": 1, "y": 1}), "invalid_request", "takes no `x`"),
        (json!({"action": "wait", "type": "wait"}), "invalid_request", "either"),
        (json!({"action": "wait", "duration": -1}), "invalid_request", "duration"),
        (json!({"type": "wait", "maxWidth": 0}), "invalid_request", "maxWidth"),
        (json!({"type": "wait", "maxwidth": 9}), "invalid_request", "`maxWidth`"),
        (json!({"action": "zoom"}), "invalid_request", "`region`"),
        (json!({"action": "zoom", "region": [9, 0, 9, 9]}), "invalid_request", "empty"),
        (json!({"action": "zoom", "region": [0, 0, 641, 9], "maxWidth": 640}), "out_of_viewport", "640×360"),
        (json!({"action": "screenshot", "region": [0, 0, 9, 9]}), "invalid_request", "takes no `region`"),
    ] {
        let message = session.command("computer", action).await.error(code);
        assert!(message.contains(words), "{message}");
    }
    for action in [json!({"type": "click", "x": 1, "y": 1}), json!({"type": "screenshot"})] {
        let reply = session.command("computer", action).await.ok();
        assert!(reply["code"] == "policy_denied" && reply["screenshot"].is_null(), "{reply}");
        assert!(reply["screenshotError"].is_string() && reply["title"] == "Pad", "{reply}");
    }
    assert_eq!(session.evaluate("seen").await, json!([]));
}
