//! Carries out what the person does, in order.

use std::sync::atomic::Ordering;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::target::CloseTargetParams;
use drover_schemas::action::Point;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use tokio::time::timeout;
use url::Url;

use super::messages::{Input, Key, Mouse, MouseKind, Output};
use super::{PATIENCE, Viewer};
use crate::cdp::Ignored;
use crate::settings::why_not_in_a_tab;

/// How long input waits for the page to take the input before it. Keys and clicks reach a page by different ways.
const IN_TURN: Duration = Duration::from_secs(2);
const SHIFT: u8 = 8;

impl Input {
    /// Takes in the input that follows, if one event can stand for both.
    fn absorb(&mut self, next: &Self) -> bool {
        let (Self::Mouse(first), Self::Mouse(next)) = (self, next) else { return false };
        let alike = (first.kind, first.buttons, first.modifiers) == (next.kind, next.buttons, next.modifiers);
        let merges = alike && matches!(first.kind, MouseKind::Moved | MouseKind::Wheel);
        if merges {
            *first =
                Mouse { delta_x: first.delta_x + next.delta_x, delta_y: first.delta_y + next.delta_y, ..next.clone() };
        }
        merges
    }
}

impl Key {
    fn event(&self) -> Value {
        let typed = if self.key == "Enter" { Some('\r') } else { self.key.parse().ok() };
        let text = typed.filter(|_| self.down && self.modifiers & !SHIFT == 0).map(String::from).unwrap_or_default();
        let kind = match (self.down, text.is_empty()) {
            (true, false) => "keyDown",
            (true, true) => "rawKeyDown",
            (false, _) => "keyUp",
        };
        json!({
            "type": kind, "key": self.key, "code": self.code, "windowsVirtualKeyCode": self.key_code,
            "text": text, "unmodifiedText": text, "modifiers": self.modifiers, "autoRepeat": self.repeat,
            "location": self.location % 3, "isKeypad": self.location == 3,
        })
    }
}

impl Viewer {
    pub(super) async fn carry_out(&self, mut inputs: Receiver<Input>) {
        let mut waiting = Vec::new();
        while inputs.recv_many(&mut waiting, 256).await > 0 {
            waiting.dedup_by(|next, first| first.absorb(next));
            for input in waiting.drain(..) {
                if let Err(text) = self.perform(input).await {
                    self.tell(Output::Notice { text }).await;
                }
                self.acted.notify_one();
            }
        }
    }

    async fn perform(&self, input: Input) -> Result<(), String> {
        match &input {
            Input::Key(Key { key, .. }) if key == "Enter" || key == "Tab" => self.keep_secret().await,
            Input::Mouse(Mouse { kind: MouseKind::Pressed, .. }) => self.keep_secret().await,
            Input::Key(Key { key, down: true, .. }) if key.len() == 1 => self.expect_text(key).await,
            Input::Text { text } | Input::Paste { text } => self.expect_text(text).await,
            Input::Key(_) => self.typed.store(true, Ordering::Relaxed),
            _ => {}
        }
        match input {
            Input::Mouse(mouse) => self.point(mouse).await,
            Input::Key(key) => self.dispatch("Input.dispatchKeyEvent", key.event()).await,
            Input::Paste { text } if self.offer_paste(&text).await => {}
            Input::Text { text } | Input::Paste { text } => {
                self.dispatch("Input.insertText", json!({"text": text})).await
            }
            Input::Choose { index } => self.choose(index).await,
            Input::Dialog { accept, text } => {
                if self.with(|tab| tab.dialog.take()).flatten().is_some() {
                    let answer = json!({"accept": accept, "promptText": text.unwrap_or_default()});
                    self.dispatch("Page.handleJavaScriptDialog", answer).await;
                }
            }
            Input::Navigate { url } => self.navigate(&url).await?,
            Input::History { by } => {
                if let Some(entry) = self.history().await.entry(by.into()) {
                    self.command("Page.navigateToHistoryEntry", json!({"entryId": entry.id}));
                }
            }
            Input::Reload => self.command("Page.reload", json!({})),
            Input::NewTab => self.open_tab().await?,
            Input::ShowTab { id } => self.target_of(&id).into_iter().for_each(|target| self.show(Some(target))),
            Input::CloseTab { id } => self.close_tab(&id).await?,
            Input::Drawn => self.drawn(),
            Input::Done => self.reached_done.notify_waiters(),
        }
        Ok(())
    }

    fn command(&self, method: &str, params: Value) {
        self.with(|tab| drop(self.browser.connection().call::<Ignored>(Some(&tab.session), method, params)));
    }

    /// Sends input to the page, unless a dialog is in its way, and waits until the page has had it.
    pub(super) async fn dispatch(&self, method: &str, params: impl Serialize) {
        let sent = self.with(|tab| {
            let call = || self.browser.connection().call::<Ignored>(Some(&tab.session), method, params);
            tab.dialog.is_none().then(call)
        });
        if let Some(sent) = sent.flatten() {
            self.unless_blocked(sent).await;
        }
    }

    /// Waits for what needs the page to answer, but not for a page that has a dialog open, or hangs.
    pub(super) async fn unless_blocked<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let shown = self.shown.borrow().clone()?;
        let blocked =
            self.browser.until(|model| model.tab(&shown).is_none_or(|tab| tab.dialog.is_some()).then_some(()));
        tokio::select! {
            biased;
            _ = timeout(IN_TURN, blocked) => None,
            done = work => Some(done),
        }
    }

    /// With no desktop to carry a drag and drop, Chrome hands it over, and the pointer's events become the drag's.
    async fn point(&self, mouse: Mouse) {
        let take_drags = |take| self.with(|tab| tab.mouse.take_drags(self.browser.connection(), &tab.session, take));
        if mouse.kind == MouseKind::Released {
            // The news of a drag that the last move began may still be on its way, and comes before this answer.
            self.dispatch("Runtime.evaluate", json!({"expression": "0"})).await;
        }
        let (at, released) = (Point { x: mouse.x, y: mouse.y }, mouse.buttons == 0);
        let kinds: &[_] = if released { &["dragOver", "drop"] } else { &["dragOver"] };
        let events = self.with(|tab| tab.mouse.drag_events(at, kinds, mouse.modifiers.into())).unwrap_or_default();
        if events.is_empty() {
            if mouse.kind == MouseKind::Pressed {
                take_drags(true);
            }
            self.dispatch("Input.dispatchMouseEvent", &mouse).await;
        } else {
            for event in events {
                self.dispatch("Input.dispatchDragEvent", event).await;
            }
            self.with(|tab| tab.mouse.drag.take_if(|_| released));
        }
        if released && mouse.kind == MouseKind::Released {
            take_drags(false);
        }
    }

    async fn navigate(&self, address: &str) -> Result<(), String> {
        let is_web = |url: &Url| matches!((url.scheme(), url.path()), ("http" | "https", _) | ("about", "blank"));
        let url = Url::parse(address).ok().filter(is_web).ok_or("Only http and https addresses can be opened.")?;
        if let Some(reason) = why_not_in_a_tab(&self.browser.model().settings, &url) {
            return Err(format!("This session may not open that address: {reason}."));
        }
        if self.with(|_| ()).is_none() {
            self.open_tab().await?;
        }
        self.command("Page.navigate", json!({"url": url, "transitionType": "typed"}));
        Ok(())
    }

    fn target_of(&self, id: &str) -> Option<String> {
        self.browser.model().tabs.iter().find(|tab| tab.id == id && tab.is_attached()).map(|tab| tab.target.clone())
    }

    async fn open_tab(&self) -> Result<(), String> {
        let most = self.browser.core.options.limits.max_tabs;
        if self.browser.model().tabs.len() >= most {
            return Err(format!("This session may have {most} tabs. Close one first."));
        }
        let opened = timeout(PATIENCE, self.browser.open_tab()).await.ok().and_then(Result::ok);
        self.show(Some(opened.ok_or("The tab could not be opened.")?));
        Ok(())
    }

    async fn close_tab(&self, id: &str) -> Result<(), String> {
        let Some(target) = self.target_of(id) else { return Ok(()) };
        if self.browser.model().tabs.len() == 1 {
            timeout(PATIENCE, self.browser.open_tab()).await.ok().ok_or("The tab could not be closed.")?.ok();
        }
        self.browser.connection().send(None, CloseTargetParams::new(target.clone()));
        let _ = timeout(IN_TURN, self.browser.until(|model| model.tab(&target).is_none().then_some(()))).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mouse(kind: MouseKind, x: f64) -> Input {
        let button = "none".into();
        Input::Mouse(Mouse {
            kind,
            x,
            y: 0.0,
            button,
            buttons: 0,
            click_count: 0,
            modifiers: 0,
            delta_x: 0.0,
            delta_y: 1.0,
        })
    }

    #[test]
    fn moves_and_wheel_turns_that_pile_up_merge_and_presses_never_do() {
        use MouseKind::{Moved, Pressed, Wheel};
        let mut inputs: Vec<_> = [Moved, Moved, Pressed, Pressed, Wheel, Wheel]
            .into_iter()
            .zip(0..)
            .map(|(kind, x)| mouse(kind, x.into()))
            .collect();
        inputs.dedup_by(|next, first| first.absorb(next));
        let seen = inputs.iter().map(|input| match input {
            Input::Mouse(mouse) => (mouse.kind, mouse.x),
            other => panic!("{other:?}"),
        });
        assert_eq!(seen.collect::<Vec<_>>(), [(Moved, 1.0), (Pressed, 2.0), (Pressed, 3.0), (Wheel, 5.0)]);
        assert!(matches!(&inputs[3], Input::Mouse(wheel) if wheel.delta_y == 2.0));
    }
}
