//! What is never stored, and what is never stored in the clear.

use std::path::Path;

use drover_schemas::Engine;
use drover_testkit::{Fleet, Site};
use serde_json::json;

use crate::subject::{Local, Remote, Subject, Way, click, evaluate, fill, goto, kinds, traffic};

#[tokio::test]
async fn passwords_cards_and_codes_are_never_stored() {
    let page = "<input id=plain><input id=a type=password><input id=b autocomplete='billing cc-csc'>
        <input id=c autocomplete=one-time-code><input id=d name=cardNumber><input id=e><label>Verification code <input id=f></label>
        <input id=g style='-webkit-text-security: disc'>
        <p><input id=h type=password><button id=toggle onclick='h.type = `text`'>show</button></p>
        <p><input id=i type=password><script>i.type = 'text'</script></p>
        <p id=swap><input type=password><button onclick='swap.firstChild.outerHTML = `<input>`'>show</button></p>
        <div id=host></div><script>
        host.attachShadow({mode: 'open'}).innerHTML = '<input type=password><button onclick=\"previousSibling.type = `text`\">show</button>'
        </script>";
    let site = Site::pages(&[("/", page)]).await;
    let mut subject = Local::start().await;
    let mut actions = vec![goto(site.url("/")), fill("#plain", "harmless"), fill("#e", "4242 4242 4242 4242")];
    actions.extend([click("#swap button"), click("#host button")]);
    let fields = ["#a", "#b", "#c", "#d", "#f", "#g", "#h", "#i", "#swap input", "#host input"];
    actions.extend(fields.iter().enumerate().map(|(index, field)| fill(field, &format!("hunter{index}"))));
    actions.extend([click("#toggle"), fill("#h", "hunter shown")]);
    subject.run(actions.into()).await;
    // Four digits alone may be part of a port or of a tab's id.
    let stored = ["harmless", "hunter", "4242 4242", "42424242"].map(|text| subject.stores(text));
    assert_eq!(stored, [true, false, false, false], "{:?}", subject.parts);
    assert_eq!(kinds(&subject.recover().await), ["sensitiveField"]);
    assert_eq!(subject.evaluate("[plain.value, a.value]").await, json!(["harmless", ""]));
}

#[tokio::test]
async fn the_form_that_follows_a_login_is_not_taken_for_a_password() {
    let page = "<main id=app><input id=user><input id=word type=password>
        <button onclick='app.innerHTML = `<input id=city><input id=street>`'>in</button></main>";
    let site = Site::pages(&[("/", page)]).await;
    let mut subject = Local::start().await;
    let login = [fill("#user", "ada"), fill("#word", "hunter2"), click("button")];
    subject
        .run(json!([
            goto(site.url("/")),
            login[0],
            login[1],
            login[2],
            fill("#city", "Turin"),
            fill("#street", "Via Po")
        ]))
        .await;
    assert!(subject.stores("Turin") && subject.stores("Via Po"));
}

fn files_under(folder: &Path) -> Vec<u8> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| {
        if path.is_dir() { files_under(&path) } else { std::fs::read(path).unwrap_or_default() }
    };
    entries.flat_map(read).collect()
}

#[tokio::test]
async fn nothing_is_in_the_clear_in_redis_the_store_or_the_logs() {
    let site = Site::pages(&[("/", "<input id=note><input id=word type=password>")]).await;
    let fleet = Fleet::start_with(|dev| dev.env("DROVER_LOG", "debug")).await;
    let mut subject = Remote::create(&fleet, Engine::HeadlessShell).await;
    let write = "document.cookie = 'marker_name=marker_cookie'; localStorage.marker_key = 'marker_local';
        sessionStorage.k = 'marker_session'; caches.open('c').then((cache) => cache.put('/', new Response('marker_cache')))";
    subject
        .run(json!([
            goto(site.url("/")),
            evaluate(write),
            fill("#note", "marker_typed"),
            fill("#word", "marker_password")
        ]))
        .await;
    subject.carry(Way::Move).await;
    subject.carry(Way::Pause).await;
    assert_eq!(
        subject.evaluate("[note.value, localStorage.marker_key]").await,
        json!(["marker_typed", "marker_local"])
    );
    subject.session.ok("pause").await;

    // Redis's append-only file has every value that it was ever given.
    let places =
        [("Redis", files_under(&fleet.dir().join("redis"))), ("the store", files_under(&fleet.dir().join("store")))];
    for (place, bytes) in places.into_iter().chain([("the log", fleet.logs().into_bytes())]) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!bytes.is_empty(), "{place} is empty");
        assert_eq!(text.find("marker_").map(|at| text[at..].chars().take(40).collect::<String>()), None, "in {place}");
    }
}

#[tokio::test]
async fn a_page_that_a_frame_opened_is_acted_on_and_kept_like_any_other() {
    let framing = "<iframe></iframe><script>document.querySelector('iframe').src = `http://localhost:${location.port}/link`</script>";
    // Chrome gives a document its worlds as soon as a script runs, so these two have none.
    let login = "<input id=plain><input id=word type=password><button onclick='word.type = `text`'>show</button>
        <iframe src=/note></iframe>";
    let link = "<a href=/login target=_top>in</a>";
    let site = Site::pages(&[("/", framing), ("/link", link), ("/login", login), ("/note", "Notes <input>")]).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/")), click("iframe >> a"), {"action": "wait", "text": "Notes"}])).await;
    let typing = [fill("#plain", "harmless"), fill("iframe >> input", "framed"), fill("#word", "hunter2")];
    subject.run(json!([typing[0], typing[1], typing[2], click("button")])).await;
    assert!(subject.stores("harmless") && subject.stores("framed") && !subject.stores("hunter2"));
    subject.evaluate("localStorage.a = 'local'; sessionStorage.a = 'session'").await;
    assert_eq!(kinds(&subject.recover().await), ["sensitiveField"]);
    let kept = "[plain.value, frames[0].document.querySelector('input').value, localStorage.a, sessionStorage.a]";
    assert_eq!(subject.evaluate(kept).await, json!(["harmless", "framed", "local", "session"]));

    // With no capture in between, and nothing that waits for the page.
    let arrive = [goto(site.url("/")), click("iframe >> a")];
    subject.run(json!([arrive[0], arrive[1], fill("#plain", "at once"), typing[2], click("button")])).await;
    assert!(subject.stores("at once") && !subject.stores("hunter2"));
}

#[tokio::test]
async fn a_password_that_a_form_puts_in_a_url_is_in_no_result_and_is_not_stored() {
    let form = "<form action=/in><input name=user><input name=word type=password><button>in</button></form>";
    let inside = "<a href=#top>top</a> <a href='' target=_blank id=again>again</a>";
    let site = Site::pages(&[("/", form), ("/in", inside)]).await;
    let mut subject = Local::start().await;
    let login = [fill("[name=user]", "ada"), fill("[name=word]", "hunter 2&(é)+%"), click("button")];
    let mut results = subject
        .batch(json!([
            goto(site.url("/")), login[0], login[1], login[2],
            {"action": "content"}, {"action": "elements"}, {"action": "reload"}, {"action": "wait", "url": "/in"},
            click("#again"), {"action": "wait", "newTab": true}, {"action": "tabs"}, {"action": "closeTab", "index": 1},
            {"action": "wait", "url": "/never", "timeoutMs": 50}
        ]))
        .await;
    let all = json!(results).to_string();
    assert!(!all.contains("hunter"), "{all}");
    let shown = site.url("/in?user=ada&word=[redacted]");
    assert!(results.pop().unwrap()["error"].as_str().unwrap().contains(&shown), "{all}");
    assert_eq!(results[3]["effects"]["navigated"]["url"], shown);
    assert!(results[4]["value"]["content"].as_str().unwrap().contains(&format!("[top]({shown}#top)")), "{all}");
    assert_eq!(results[10]["value"]["tabs"][1]["url"], shown);

    // The site must not see a login with a wrong password.
    for _ in 0..2 {
        assert!(subject.stores(&shown) && !subject.stores("hunter"), "{:?}", subject.parts);
        site.take_requests();
        assert_eq!(kinds(&subject.recover().await), ["sensitiveField"]);
        assert_eq!(traffic(&site), [""; 0]);
    }
    subject.run(json!([{"action": "back"}])).await;
    subject.recover_whole().await;
}
