//! Asks a tab's documents for what its picture does not show: the cursor, the selected text and an open menu.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::join_all;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Viewer;
use super::messages::{Menu, Output};
use crate::page::Evaluated;

const CALL: &str = concat!(
    "(name, given) => {\n",
    include_str!("../page/js/sensitive.js"),
    include_str!("probe.js"),
    "\nreturn VIEW_PROBE[name](given); }"
);
const AT_MOST_EVERY: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
struct Look {
    cursor: Option<String>,
    selection: Option<String>,
    menu: Option<Menu>,
}

impl Viewer {
    /// Calls a function of probe.js in each document, and gives the answers that come in time.
    async fn ask<T: DeserializeOwned>(&self, name: &str, given: Value) -> Vec<T> {
        let calls = self.with(|tab| {
            let worlds = tab.frames().filter_map(|(_, frame)| frame.world.as_ref()).filter(|_| tab.dialog.is_none());
            let calls = worlds.map(|world| {
                let call = json!({
                    "functionDeclaration": CALL, "arguments": [{"value": name}, {"value": given}],
                    "uniqueContextId": world.unique_id, "returnByValue": true, "silent": true,
                });
                self.browser.connection().call::<Evaluated>(Some(&world.session), "Runtime.callFunctionOn", call)
            });
            calls.collect::<Vec<_>>()
        });
        let answers = join_all(calls.into_iter().flatten().map(|call| self.unless_blocked(call))).await;
        answers.into_iter().filter_map(|answer| answer?.and_then(Evaluated::value).ok()).collect()
    }

    pub(super) async fn probe_after_input(&self) {
        let mut told = None;
        loop {
            self.acted.notified().await;
            let mut has_menu = self.has_menu.lock().await;
            let mut looks: Vec<Look> = self.ask("look", Value::Null).await;
            let mut first =
                |field: fn(&mut Look) -> &mut Option<String>| looks.iter_mut().find_map(|it| field(it).take());
            let cursor = first(|look| &mut look.cursor).unwrap_or_default();
            let selection = first(|look| &mut look.selection).unwrap_or_default();
            let page = Some((cursor.clone(), selection.clone()));
            if told != page {
                told = page;
                self.tell(Output::Page { cursor, selection }).await;
            }
            if let Some(menu) = looks.into_iter().find_map(|look| look.menu).filter(|_| !*has_menu) {
                *has_menu = true;
                self.tell(Output::Menu(menu)).await;
            }
            drop(has_menu);
            tokio::time::sleep(AT_MOST_EVERY).await;
        }
    }

    /// Notes a typed secret before its field is left or its form sent, so that logs and URLs are shown without it.
    pub(super) async fn keep_secret(&self) {
        if self.typed.swap(false, Ordering::Relaxed) {
            self.note_secrets("secret", Value::Null).await;
        }
    }

    /// Likewise before `text` goes in, since a form may send itself once a code is whole.
    pub(super) async fn expect_text(&self, text: &str) {
        self.typed.store(true, Ordering::Relaxed);
        if text.len() > 1 || text.starts_with(|first: char| first.is_ascii_digit()) {
            self.note_secrets("completedSecret", text.into()).await;
        }
    }

    async fn note_secrets(&self, name: &str, given: Value) {
        for secret in self.ask::<String>(name, given).await {
            self.browser.model().secrets.typed.add(&secret);
        }
    }

    /// True if the page has dealt with the paste by itself, as forms for one-time codes do.
    pub(super) async fn offer_paste(&self, text: &str) -> bool {
        self.ask("paste", text.into()).await.contains(&true)
    }

    /// Closes Chrome's own menu, which nobody can see, and picks the option.
    pub(super) async fn choose(&self, index: Option<u32>) {
        let mut has_menu = self.has_menu.lock().await;
        *has_menu = false;
        if self.ask("hasMenu", Value::Null).await.contains(&true) {
            let escape = json!({"type": "rawKeyDown", "key": "Escape", "code": "Escape", "windowsVirtualKeyCode": 27});
            self.dispatch("Input.dispatchKeyEvent", escape).await;
        }
        self.ask::<bool>("choose", index.into()).await;
    }
}
