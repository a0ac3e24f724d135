//! Screenshots and PDFs.

use serde_json::{Value, json};

use crate::rig::Rig;

scenarios![a_picture_shows_what_was_asked_for];

/// Has Chrome decode a screenshot, and gives its size and the colour of the pixel at its centre.
async fn look(rig: &Rig, mut shot: Value) -> Value {
    shot["action"] = "screenshot".into();
    let picture = rig.value(shot).await;
    let script = format!(
        "const image = await createImageBitmap(await (await fetch('data:{};base64,{}')).blob());
        const pen = new OffscreenCanvas(image.width, image.height).getContext('2d');
        pen.drawImage(image, 0, 0);
        const pixel = pen.getImageData(image.width / 2, image.height / 2, 1, 1).data;
        [image.width, image.height, [...pixel].slice(0, 3).map(part => part > 127 ? 'f' : 0).join('')]",
        picture["mimeType"].as_str().unwrap(),
        picture["data"].as_str().unwrap(),
    );
    let seen = rig.evaluate(&script).await;
    assert_eq!((&picture["width"], &picture["height"]), (&seen[0], &seen[1]));
    seen
}

async fn a_picture_shows_what_was_asked_for(rig: &Rig) {
    rig.put("/inner", "<p style='margin:30px; width:40px; height:20px; background:#f0f'>");
    rig.show(
        "<body style=margin:0><div style=height:1000px;background:#f00></div><div id=green style=height:1000px;background:#0f0></div>
        <div style=height:1000px;background:#00f><iframe src=CROSS/inner style=margin-left:99px></iframe></div>",
    )
    .await;
    assert_eq!(look(rig, json!({})).await, json!([1280, 720, "f00"]));
    assert_eq!(look(rig, json!({"fullPage": true, "format": "jpeg", "quality": 50})).await, json!([1280, 3000, "0f0"]));
    assert_eq!(
        look(rig, json!({"selector": "#green", "maxWidth": 333, "format": "webp"})).await,
        json!([333, 260, "0f0"])
    );
    assert_eq!(look(rig, json!({"selector": "iframe >> p"})).await, json!([40, 20, "f0f"]));
    rig.evaluate("scrollTo(0, 2200)").await;
    assert_eq!(look(rig, json!({"maxWidth": 501})).await, json!([501, 282, "00f"]));
    rig.ok(json!({"action": "move", "x": 637, "y": 352})).await;
    assert_eq!(look(rig, json!({"cursor": true})).await, json!([1280, 720, "000"]));
    assert!(rig.value(json!({"action": "pdf"})).await["data"].as_str().unwrap().starts_with("JVBERi0"));
    rig.evaluate("green.style.height = '900000px'").await;
    rig.refused(json!({"action": "screenshot", "fullPage": true}), "payload_too_large").await;
}
