//! What Chrome sends a client: passed on, under the client's own ids, but for what is Drover's.
//!
//! Most messages are not parsed. Chrome writes the id or the method first, and the session last.

use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::rules::OWN_WORLDS;
use super::sessions::{Arrival, Dialog, Session, Shared, Then, weight};
use crate::cdp::decode;

/// How long a dialog is kept from a client that may still answer the one before it.
const LATE_ANSWER: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq)]
enum Head<'a> {
    /// With the rest of the message, from the comma on.
    Answer(i32, &'a [u8]),
    Event(&'a str),
}

fn head(message: &[u8]) -> Option<Head<'_>> {
    if let Some(rest) = message.strip_prefix(br#"{"id":"#) {
        let (id, rest) = rest.split_at(memchr::memchr(b',', rest)?);
        return Some(Head::Answer(std::str::from_utf8(id).ok()?.parse().ok()?, rest));
    }
    let rest = message.strip_prefix(br#"{"method":""#)?;
    Some(Head::Event(std::str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok()?))
}

/// An event's parameters, or an answer's result.
pub(super) fn body<T: DeserializeOwned>(message: &[u8]) -> Option<T> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        #[serde(borrow, alias = "result")]
        params: &'a RawValue,
    }
    decode(serde_json::from_slice::<Envelope>(message).ok()?.params).ok()
}

impl Shared {
    pub(super) async fn pass_on(&self, mut arrivals: UnboundedReceiver<Arrival>) {
        let root_tail = format!(r#","sessionId":"{}"}}"#, self.root);
        while let Some((session, message)) = arrivals.recv().await {
            self.unread.fetch_sub(weight(&message), Ordering::Relaxed);
            let shown = match head(&message) {
                Some(Head::Answer(id, rest)) => self.answer(&session, id, rest, &message).await,
                Some(Head::Event(method)) => self.shows(&session, method, &message).await.map(|()| message.clone()),
                None => None,
            };
            if let Some(shown) = shown {
                let unaddressed = shown.strip_suffix(root_tail.as_bytes()).map(|rest| [rest, b"}"].concat().into());
                self.deliver(unaddressed.unwrap_or(shown));
            }
        }
    }

    async fn answer(&self, session: &str, id: i32, rest: &[u8], message: &[u8]) -> Option<Bytes> {
        let call = self.state.lock().finish(id)?;
        let result = match (call.then, (call.then != Then::Pass).then(|| body::<Value>(message)).flatten()) {
            (Then::Succeed, _) => json!({}),
            (Then::FilterTargets, Some(result)) => self.without_hidden(result).await,
            (Then::AcceptDownloads, Some(result)) => {
                self.browser.core.accept_downloads(result["browserContextId"].as_str());
                result
            }
            _ => return Some([format!(r#"{{"id":{}"#, call.id).as_bytes(), rest].concat().into()),
        };
        Some(json!({"id": call.id, "result": result, "sessionId": session}).to_string().into())
    }

    /// `None` if the client is not to see the event.
    async fn shows(&self, session: &str, method: &str, message: &[u8]) -> Option<()> {
        self.with(session, |session| session.shown)?.then_some(())?;
        let shown = match method {
            _ if method.starts_with("Target.") => self.shows_target_event(session, method, message).await?,
            "Runtime.executionContextCreated" => {
                let context = &body::<Value>(message)?["context"];
                let (id, is_own) = (context["id"].as_i64()?, context["name"].as_str()?.starts_with(OWN_WORLDS));
                self.with(session, |it| if is_own { it.own_worlds.insert(id) } else { it.own_worlds.remove(&id) });
                !is_own
            }
            "Runtime.executionContextDestroyed" => {
                let id = body::<Value>(message)?["executionContextId"].as_i64()?;
                !self.with(session, |session| session.own_worlds.remove(&id))?
            }
            "Runtime.executionContextsCleared" => self.with(session, |session| session.own_worlds.clear()).is_some(),
            "Page.javascriptDialogOpening" => {
                self.shows_dialog(session, body::<Value>(message)?["type"].as_str()?).await?
            }
            "Page.javascriptDialogClosed" => {
                self.with(session, |session| {
                    if let Dialog::Open = session.dialog {
                        session.dialog = Dialog::Answered(Instant::now());
                    }
                });
                true
            }
            "Fetch.requestPaused" | "Fetch.authRequired" | "Network.requestIntercepted" | "Debugger.paused" => {
                self.state.lock().owes_since.get_or_insert_with(Instant::now);
                self.deadlines.notify_one();
                true
            }
            _ => true,
        };
        shown.then_some(())
    }

    pub(super) fn with<T>(&self, session: &str, change: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.state.lock().sessions.get_mut(session).map(change)
    }

    /// An answer names no dialog. One that is meant for a dialog which Drover has accepted must not reach the next.
    async fn shows_dialog(&self, session: &str, kind: &str) -> Option<bool> {
        if self.keep_dialogs.load(Ordering::Relaxed) {
            return Some(false);
        }
        let answered = self.dialog_answered.notified();
        if let Dialog::Answered(at) = self.with(session, |session| session.dialog)? {
            let _ = tokio::time::timeout_at(at + LATE_ANSWER, answered).await;
        }
        let is_accepted = self.browser.model().accepts_dialog(kind);
        self.with(session, |it| it.dialog = if is_accepted { Dialog::Answered(Instant::now()) } else { Dialog::Open })?;
        Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_a_message_says_what_it_is() {
        assert_eq!(
            head(br#"{"id":-7,"result":{"method":"a"}}"#),
            Some(Head::Answer(-7, br#","result":{"method":"a"}}"#))
        );
        assert_eq!(head(br#"{"method":"A.b","params":{"id":1}}"#), Some(Head::Event("A.b")));
        assert_eq!(head(br#"{"error":{"id":1,"code":2}}"#), None);
    }
}
