//! A form value goes back to the record that it was entered for, or nowhere.

use drover_testkit::Site;
use drover_testkit::axum::Router;
use drover_testkit::axum::response::Html;
use drover_testkit::axum::routing::get;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::subject::{Local, Subject, click, evaluate, fill, goto, kinds};

/// Acts on one page, and restores into another at the same address. Gives the kinds skipped, and what `read` finds.
async fn carry(subject: &mut Local, before: String, actions: &[Value], after: String, read: &str) -> Value {
    let (page, shown) = watch::channel(before);
    let serve = move || std::future::ready(Html(shown.borrow().clone()));
    let site = Site::serve(Router::new().route("/", get(serve))).await;
    subject.run([&[goto(site.url("/"))], actions].concat().into()).await;
    page.send_replace(after);
    let skipped = subject.recover().await;
    json!([kinds(&skipped), subject.evaluate(read).await])
}

#[tokio::test]
async fn a_value_follows_its_row_or_is_reported() {
    let mut subject = Local::start().await;
    let read = "[...document.querySelectorAll('[name=amount]')].map((field) => field.value).join()";
    let actions = [fill("[data-who=bob]", "500")];
    let page = |row: &str, names: &[&str]| -> String {
        let row = row.replace("FIELD", "<input name=amount data-who=WHO oninput='nextSibling.append(value)'><b></b>");
        names.iter().map(|name| row.replace("WHO", name)).collect()
    };
    let rows = [
        "<form><input type=hidden name=who value=WHO>FIELD</form>",
        "<form action=/pay/WHO>FIELD</form>",
        "<div>WHO FIELD</div>",
        "<div><input name=who value=WHO>FIELD</div>",
    ];
    for row in rows {
        let (before, after) = (page(row, &["alice", "bob"]), page(row, &["zed", "alice", "bob"]));
        assert_eq!(carry(&mut subject, before, &actions, after, read).await, json!([[], ",,500"]), "{row}");
    }
    let (before, after) = (page(rows[2], &["alice", "bob"]), page(rows[2], &["zed", "alice"]));
    assert_eq!(carry(&mut subject, before, &actions, after, read).await, json!([["formValue"], ","]));
}

#[tokio::test]
async fn a_reply_stays_with_its_ticket_whatever_the_tokens() {
    let mut subject = Local::start().await;
    let page = |ticket: u8, load: u8| {
        format!(
            "<form action='/reply?nonce={load}'><input type=hidden name=ticket value={ticket}><textarea id=reply></textarea>
            <input type=hidden id=csrf name=_csrf value=t{load}><input type=hidden name=k value=9f86d081884c7d65{load}></form>"
        )
    };
    let (actions, read) = ([fill("#reply", "for 1")], "reply.value + csrf.value");
    assert_eq!(carry(&mut subject, page(1, 1), &actions, page(1, 2), read).await, json!([[], "for 1t2"]));
    assert_eq!(carry(&mut subject, page(1, 1), &actions, page(2, 2), read).await, json!([["formValue"], "t2"]));
}

#[tokio::test]
async fn a_hidden_input_that_a_picker_set_is_kept_or_reported() {
    let page = "<form><input id=note oninput='count.value = value.length'><input type=hidden id=count name=count value=0>
        <input type=hidden id=day name=day><input type=hidden id=colour name=colour value=red>
        <input type=password id=word oninput='copy.value = value'><input type=hidden id=copy name=copy></form>
        <button id=pick onclick='day.value = `friday`'>Day</button><button id=paint onclick='colour.value = `blue`'>Blue</button>";
    let site = Site::pages(&[("/", page)]).await;
    let mut subject = Local::start().await;
    let read = "[note, count, day, colour].map((field) => field.value).join()";
    subject.run(json!([goto(site.url("/")), click("#pick"), fill("#note", "abc")])).await;
    for _ in 0..2 {
        subject.recover_whole().await;
        assert_eq!(subject.evaluate(read).await, "abc,3,friday,red");
    }
    subject.run(json!([click("#paint")])).await;
    assert_eq!(kinds(&subject.recover().await), ["formValue"]);
    assert_eq!(subject.evaluate(read).await, "abc,3,friday,red");
    subject.run(json!([fill("#word", "hunter2")])).await;
    assert!(!subject.stores("hunter2"));
}

#[tokio::test]
async fn a_draft_stays_with_the_record_that_only_the_pages_text_names() {
    let mut subject = Local::start().await;
    let form = "<form action=/reply><input type=hidden name=user_id value=7><b id=count>0 letters</b>
        <textarea id=reply oninput='count.textContent = `${value.length} letters`'></textarea><input id=cc>
        <button type=button id=check onclick='this.after(Object.assign(document.createElement(`i`), {innerText: `Checked`}))'>
        Check</button></form>";
    let (actions, read) = ([fill("#reply", "Yes"), fill("#cc", "eve")], "reply.value + cc.value");
    for page in ["<h1>For WHO</h1>FORM", "FORM<p>Customer: <b>WHO</b></p>", "<input readonly value=WHO>FORM"] {
        let page = |who| page.replace("WHO", who).replace("FORM", form);
        assert_eq!(carry(&mut subject, page("Ada"), &actions, page("Bob"), read).await, json!([["formValue"], ""]));
    }
    let page = |noise: u8| {
        format!("<nav>{noise} new</nav><h1>For Ada</h1><p>Seen {noise} minutes ago, at 9:0{noise}</p>{form}")
    };
    let actions = [fill("#reply", "Yes"), click("#check"), fill("#cc", "eve"), fill("#reply", "Yes, do")];
    assert_eq!(carry(&mut subject, page(1), &actions, page(2) + "<p>More", read).await, json!([[], "Yes, doeve"]));
}

#[tokio::test]
async fn a_hidden_input_that_a_callers_script_set_is_kept() {
    let mut subject = Local::start().await;
    let page = || "<form><input type=hidden id=day name=day><input id=note></form>".to_owned();
    let actions = [evaluate("day.value = 'friday'"), fill("#note", "tea")];
    assert_eq!(carry(&mut subject, page(), &actions, page(), "day.value + note.value").await, json!([[], "fridaytea"]));
}
