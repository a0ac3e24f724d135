//! Keeps a page from sending anything because a form value was put back.
//!
//! An app may save or submit on every change, and it did so when the value was first entered. Chrome says which
//! script began a request, across timers and promises, so the page's own requests pass. So does a script's GET,
//! which may bring the options of the next field.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::shared::{Failure, Shared, answer, tell};
use crate::cdp::{self, Ignored, Listener};
use crate::sideline::Sideline;

/// The function in replay.js that sets a value.
const CULPRIT: &str = "\"droverReplaysField\"";
/// A worker's request is never described on the page's session.
const DESCRIPTION_PATIENCE: Duration = Duration::from_millis(500);
const BACKLOG: usize = 1024;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RequestEvent {
    request_id: String,
    network_id: Option<String>,
    request: Request,
    #[serde(alias = "type")]
    resource_type: String,
    initiator: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    method: String,
}

impl RequestEvent {
    fn may_act(&self) -> bool {
        self.resource_type == "Document" || !matches!(self.request.method.as_str(), "GET" | "HEAD" | "OPTIONS")
    }
}

/// The two come from different processes, in either order.
enum News {
    Described { request: String, caused: bool },
    Paused { request: String, pause: String },
}

pub(super) struct Guard {
    session: Sideline,
    news: mpsc::Receiver<News>,
    _listener: Listener,
}

impl Guard {
    pub async fn raise(shared: &Shared, target: &str) -> Result<Self, Failure> {
        let session = shared.attach_to(target).await?;
        let connection = shared.connection();
        let (sender, news) = mpsc::channel(BACKLOG);
        let (replies, id) = (connection.clone(), session.id.clone());
        let _listener = connection.listen(&session.id, move |method, params| {
            let paused = method == "Fetch.requestPaused";
            let event = (paused || method == "Network.requestWillBeSent").then(|| cdp::decode::<RequestEvent>(params));
            let Some(Ok(event)) = event else { return };
            let (may_act, pause) = (event.may_act(), event.request_id);
            if !paused {
                let caused = event.initiator.is_some_and(|initiator| initiator.get().contains(CULPRIT));
                let _ = may_act.then(|| sender.try_send(News::Described { request: pause, caused }));
                return;
            }
            let news =
                event.network_id.filter(|_| may_act).map(|request| News::Paused { request, pause: pause.clone() });
            if news.is_none_or(|news| sender.try_send(news).is_err()) {
                tell(&replies, Some(&id), "Fetch.continueRequest", json!({"requestId": pause}));
            }
        });
        session.tell("Runtime.enable", json!({}));
        session.tell("Runtime.setAsyncCallStackDepth", json!({"maxDepth": 16}));
        session.tell("Network.enable", json!({"maxTotalBufferSize": 0, "maxPostDataSize": 1}));
        Ok(Self { session, news, _listener })
    }

    /// Judges the page's requests until `work` is done.
    pub async fn during<T>(mut self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let patterns = ["Document", "XHR", "Fetch", "Ping"].map(|kind| json!({"resourceType": kind}));
        answer(self.session.call::<Ignored>("Fetch.enable", json!({"patterns": patterns}))).await?;
        let mut work = std::pin::pin!(work);
        let mut verdicts: HashMap<String, bool> = HashMap::new();
        let mut paused: Vec<(String, String, Instant)> = Vec::new();
        loop {
            let next = paused.first().map(|(_, _, deadline)| *deadline);
            tokio::select! {
                result = &mut work => return result,
                Some(news) = self.news.recv() => match news {
                    News::Described { request, caused } => *verdicts.entry(request).or_default() |= caused,
                    News::Paused { request, pause } => paused.push((request, pause, Instant::now() + DESCRIPTION_PATIENCE)),
                },
                () = sleep_until(next.unwrap_or_else(Instant::now)), if next.is_some() => {}
            }
            paused.retain(|(request, pause, deadline)| {
                match verdicts.get(request) {
                    None if Instant::now() < *deadline => return true,
                    // An aborted navigation leaves the page where it is.
                    Some(true) => {
                        self.session.tell("Fetch.failRequest", json!({"requestId": pause, "errorReason": "Aborted"}))
                    }
                    _ => self.session.tell("Fetch.continueRequest", json!({"requestId": pause})),
                }
                false
            });
        }
    }
}
