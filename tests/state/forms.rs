//! Form values.

use drover_testkit::Site;
use serde_json::json;

use crate::subject::{Local, Subject, click, evaluate, fill, goto, kinds, traffic};

#[tokio::test]
async fn every_kind_of_field_comes_back_and_untouched_ones_follow_the_site() {
    let page = "<input id=text><input id=cleared value=default><input id=date type=date><input id=range type=range>
        <input id=scripted><input id=off type=checkbox checked><input id=fresh><input id=token type=hidden>
        <select id=many multiple><option>a<option>b<option>c</select><div id=rich contenteditable></div>
        <input class=row><input class=row><input class=row>
        <script>token.value = fresh.defaultValue = Math.random()</script>";
    let site = Site::pages(&[("/", page)]).await;
    let mut subject = Local::start().await;
    let script = "scripted.value = 'no event \\ud800'; range.value = 7; many[0].selected = many[2].selected = true";
    let read = "[...document.querySelectorAll('input:not(#fresh, #token)')].map((input) => escape(input.value) + input.checked)
        .concat([...many.selectedOptions].map((option) => option.value), rich.innerHTML, document.activeElement.id, text.selectionStart)";
    let actions = json!([
        goto(site.url("/")), fill("#cleared", ""), fill("#date", "2031-02-03"), click("#off"), fill("#rich", "<b> is text"),
        fill(".row:nth-of-type(10)", "second row"), evaluate(script), fill("#text", "Ada"), {"action": "press", "key": "ArrowLeft"},
        evaluate(read),
    ]);
    let before = subject.run(actions).await;
    let made_up = subject.evaluate("token.value").await;
    assert!(!subject.stores(made_up.as_str().unwrap()));
    for _ in 0..2 {
        subject.recover_whole().await;
        assert_eq!(subject.evaluate(read).await, before);
    }
}

#[tokio::test]
async fn values_come_back_in_every_frame_and_shadow_root() {
    let page = "<iframe id=same src=/inner></iframe><iframe id=twin src=/inner></iframe><iframe id=doc srcdoc='<input>'></iframe>
        <iframe id=cross></iframe><x-outer id=first></x-outer><x-outer id=last></x-outer><script>
        cross.src = `http://localhost:${location.port}/middle`;
        const define = (tag, html) => customElements.define(tag, class extends HTMLElement {
            constructor() { super(); this.attachShadow({mode: 'open'}).innerHTML = html; } });
        setTimeout(() => { define('x-inner', '<input>'); define('x-outer', '<x-inner></x-inner>'); }, 100);
        </script>";
    let inner = "<input oninput='top.postMessage(value, `*`)'>";
    let middle = "<iframe></iframe><script>document.querySelector('iframe').src = `http://127.0.0.1:${location.port}/inner`</script>";
    let page = format!("<script>heard = []; onmessage = ({{data}}) => heard.push(data)</script>{page}");
    let site = Site::pages(&[("/", &page), ("/inner", inner), ("/middle", &format!("{inner}{middle}"))]).await;
    let mut subject = Local::start().await;
    let fills = [
        ("#twin >> input", "twin"),
        ("#doc >> input", "doc"),
        ("#cross >> input", "cross"),
        ("#cross >> iframe >> input", "deep"),
        ("#last >> input", "shadow"),
    ];
    subject.run(json!([goto(site.url("/"))])).await;
    subject.run(fills.iter().map(|(selector, value)| fill(selector, value)).collect()).await;
    subject.recover_whole().await;
    subject.until("heard.toSorted().join() === 'cross,deep,twin'").await;
    let read =
        "[same.contentDocument, twin.contentDocument, doc.contentDocument, first.shadowRoot.firstChild.shadowRoot,
        last.shadowRoot.firstChild.shadowRoot].map((root) => root.querySelector('input').value)";
    assert_eq!(subject.evaluate(read).await, json!(["", "twin", "doc", "", "shadow"]));
}

#[tokio::test]
async fn a_page_that_sends_on_every_change_sends_nothing_for_a_restore() {
    let page = "<form method=post action=/submitted>
        <input id=a oninput='armed && form.submit()'><input id=b oninput='armed && form.requestSubmit()'>
        <input id=c oninput='armed && setTimeout(() => { form.submit(); navigator.sendBeacon(`/own`); fetch(`/late`); }, 50)'>
        <input id=d oninput='armed && (saving = fetch(`/saved`, {method: `POST`}).then(() => `sent`, () => `stopped`))'>
        <input id=e oninput='armed && navigator.sendBeacon(`/saved`, value)'></form>
        <script>armed = !!sessionStorage.armed</script>";
    let site = Site::pages(&[("/", page), ("/submitted", ""), ("/saved", ""), ("/own", "")]).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/")), evaluate("sessionStorage.armed = 1")])).await;
    subject.run(["#a", "#b", "#d", "#e", "#c"].iter().map(|field| fill(field, "x")).collect()).await;
    site.take_requests();
    subject.recover_whole().await;
    site.wait_for("/late").await;
    assert_eq!(subject.evaluate("saving").await, "stopped");
    assert_eq!(
        subject
            .evaluate(
                "fetch('/own', {method: 'POST'}).then(() => [a, b, c, d, e].map((field) => field.value).join(''))"
            )
            .await,
        "xxxxx"
    );
    assert_eq!(traffic(&site), ["GET /", "GET /late", "POST /own"]);
    subject.run(json!([fill("#a", "now")])).await;
    site.wait_for("/submitted").await;
}

#[tokio::test]
async fn a_field_that_does_not_appear_is_reported_and_filled_when_it_does() {
    let site = Site::pages(&[("/", "<input id=other><script>show = () => other.after(Object.assign(document.createElement('input'), {id: 'note'}))</script>")]).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/")), evaluate("show()"), fill("#note", "draft")])).await;
    for _ in 0..2 {
        assert_eq!(kinds(&subject.recover().await), ["formValue"]);
    }
    subject.evaluate("show()").await;
    subject.until("note.value === 'draft' && other.value === ''").await;

    subject.recover().await;
    subject.run(json!([fill("#other", "moved on")])).await;
    assert!(!subject.stores("draft"));
}

#[tokio::test]
async fn values_stay_with_their_page() {
    let site = Site::pages(&[("/a", "<input id=note>"), ("/b", "<input id=note>")]).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/a")), fill("#note", "for a")])).await;
    subject.recover_whole().await;
    subject.run(json!([{"action": "reload"}, goto(site.url("/b"))])).await;
    assert!(!subject.stores("for a"));
    assert_eq!(subject.evaluate("note.value").await, "");
}

#[tokio::test]
async fn file_inputs_and_closed_shadow_roots_are_reported() {
    let page = "<input type=file><div id=host></div><script>
        inner = host.attachShadow({mode: 'closed'}).appendChild(document.createElement('input'))</script>";
    let site = Site::pages(&[("/", page)]).await;
    let mut subject = Local::start().await;
    std::fs::write(subject.instance.home.workspace().join("a.txt"), "a").unwrap();
    let upload = json!({"action": "upload", "selector": "input", "path": "a.txt"});
    subject.run(json!([goto(site.url("/")), upload, evaluate("inner.focus()"), {"action": "type", "text": "x"}])).await;
    assert_eq!(kinds(&subject.recover().await), ["formValue", "formValue"]);
}

#[tokio::test]
async fn a_page_that_hydrates_after_the_restore_gets_its_value_again() {
    let page = "<input id=note><script>if (sessionStorage.again) note.oninput = () => setTimeout(() => {
        note.value = '';
        note.oninput = () => fetch(`/state?value=${note.value}`);
    }, 200)</script>";
    let site = Site::pages(&[("/", page), ("/state", "")]).await;
    let mut subject = Local::start().await;
    subject.run(json!([goto(site.url("/")), fill("#note", "typed"), evaluate("sessionStorage.again = 1")])).await;
    subject.recover_whole().await;
    assert_eq!(site.wait_for("/state").await.param("value").unwrap(), "typed");
}
