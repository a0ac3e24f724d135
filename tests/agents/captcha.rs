//! The challenges here are stand-ins on loopback, with the paths and the markup of the real widgets.

use drover_testkit::{Fleet, Session, Site, eventually, within};
use futures::StreamExt;
use serde_json::{Value, json};

use crate::model::Model;

const ANCHOR: &str = "/recaptcha/api2/anchor";
const POPUP: &str = "/recaptcha/api2/bframe";
const HCAPTCHA: &str = "/captcha/v1/ab/static/hcaptcha.html";
const TURNSTILE: &str = "/cdn-cgi/challenge-platform/h/b/turnstile/if/normal";
const WIDGET: &str = "<label><input type=checkbox onchange='fetch(`/ticked`)'> I am a person</label>";

/// Each frame comes from another site, as the real ones do.
async fn site() -> Site {
    let page = |body: &str| {
        let frame =
            "(path) => Object.assign(document.createElement('iframe'), {src: `//localhost:${location.port}${path}`})";
        format!(
            "<button onclick='fetch(`/sent`)'>Send</button><div id=box></div><script>const frame = {frame}; {body}</script>"
        )
    };
    let recaptcha = page(&format!(
        "box.innerHTML = '<textarea name=g-recaptcha-response hidden></textarea>'; box.append(frame('{ANCHOR}?size=normal'))"
    ));
    let invisible = page(&format!(
        "box.style = 'visibility: hidden; position: absolute; top: -10000px'; box.append(frame('{POPUP}'));
        document.body.append(frame('{ANCHOR}?size=invisible'))"
    ));
    let hcaptcha = page(&format!("box.append(frame('{HCAPTCHA}#frame=checkbox'))"));
    let turnstile = page(&format!("box.attachShadow({{mode: 'closed'}}).append(frame('{TURNSTILE}'))"));
    let pages =
        [("/recaptcha", &*recaptcha), ("/invisible", &invisible), ("/hcaptcha", &hcaptcha), ("/turnstile", &turnstile)];
    Site::pages(&[pages, [ANCHOR, POPUP, HCAPTCHA, TURNSTILE].map(|path| (path, WIDGET))].concat()).await
}

async fn until_attention(session: &Session, kind: Value) -> Value {
    let attention = async || Some(session.get().await["attention"].take()).filter(|it| it["kind"] == kind);
    eventually(&format!("attention for {kind}"), attention).await
}

#[tokio::test]
async fn a_visible_challenge_sets_attention_until_it_is_solved_or_gone() {
    let (fleet, site) = (Fleet::start(&["--workers", "1"]).await, site().await);
    let mut events = fleet.nats.subscribe("drover.events.default.session.attention").await.unwrap();
    let session = fleet.create(json!({})).await;
    let brief = json!({"action": "waitForHuman", "timeoutMs": 3000});
    session.goto(&site.url("/recaptcha")).await;
    let attention = until_attention(&session, json!("recaptcha")).await;
    assert_eq!((&attention["type"], &attention["url"]), (&json!("captcha"), &json!(site.url("/recaptcha"))));
    let event: Value = serde_json::from_slice(&within("the event", events.next()).await.unwrap().payload).unwrap();
    assert!(event["data"]["liveUrl"].is_string() && event["data"]["reason"] == attention["reason"], "{event}");
    session.fails(json!({"action": "waitForHuman", "reason": "Help", "timeoutMs": 50}), "captcha_timeout").await;
    until_attention(&session, json!("recaptcha")).await;
    session.evaluate("document.querySelector('textarea').value = 'a token'").await;
    until_attention(&session, Value::Null).await;

    for kind in ["hcaptcha", "turnstile"] {
        session.goto(&site.url(&format!("/{kind}"))).await;
        until_attention(&session, json!(kind)).await;
    }
    session.goto(&site.url("/invisible")).await;
    until_attention(&session, Value::Null).await;
    session.fails(brief, "timeout").await;
    session.evaluate("box.style = ''").await;
    until_attention(&session, json!("recaptcha")).await;
    session.fails(json!({"action": "waitForHuman", "timeoutMs": 50}), "captcha_timeout").await;

    fleet.patch(&format!("/v1/sessions/{}", session.id), json!({"idleTimeout": 1})).await.ok();
    eventually("its expiry", async || (session.get().await["status"] == "COMPLETED").then_some(())).await;
}

#[tokio::test]
async fn a_step_waits_for_the_person_and_never_touches_the_challenge() {
    let ((model, fleet), site) = (Model::with_fleet("1").await, site().await);
    let session = fleet.create(json!({})).await;
    session.goto(&site.url("/hcaptcha")).await;
    until_attention(&session, json!("hcaptcha")).await;
    session.fails(json!({"action": "step", "instruction": "send", "timeoutMs": 100}), "captcha_timeout").await;
    assert!(model.requests().is_empty());

    model.clicks("Send");
    let batch = session.run(json!([{"action": "goto", "url": site.url("/turnstile")}, "send"]));
    tokio::join!(batch, async {
        until_attention(&session, json!("turnstile")).await;
        assert!(model.requests().is_empty());
        session.ok("handback").await
    });
    site.wait_for("/sent").await;

    // The page lets the person through by itself, so nobody presses Done.
    session.goto(&site.url("/recaptcha")).await;
    until_attention(&session, json!("recaptcha")).await;
    model.clicks("Send");
    session.run(json!([{"action": "evaluate", "expression": "setTimeout(() => box.remove(), 300)"}, "send"])).await;
    assert_eq!(session.get().await["attention"], Value::Null);

    model.clicks("I am a person").clicks("Send");
    let actions = json!([{"action": "goto", "url": site.url("/recaptcha")}, "tick the box", "send"]);
    let batch = json!({"actions": actions, "settings": {"captcha": "ignore"}, "continueOnError": true});
    let results = session.command("actions", batch).await.ok()["results"].take();
    assert_eq!((&results[1]["code"], &results[2]["ok"]), (&json!("policy_denied"), &json!(true)), "{results}");
    until_attention(&session, json!("recaptcha")).await;
    assert_eq!(site.hits("/ticked"), 0);
}
