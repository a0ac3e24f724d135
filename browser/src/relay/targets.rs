//! Keeps Drover's hidden tabs out of a client's sight.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::PATIENCE;
use super::events::body;
use super::sessions::Shared;
use crate::cdp::{CdpError, Ignored, decode};

/// Verdicts that are remembered. Those on targets whose end a client is not told of would otherwise pile up.
const MAX_VERDICTS: usize = 4096;

/// The fields of all the `Target` events.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Attached {
    pub session_id: String,
    pub target_info: TargetInfo,
    target_id: String,
    waiting_for_debugger: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TargetInfo {
    pub target_id: String,
    #[serde(rename = "type")]
    kind: String,
    parent_frame_id: String,
}

impl Shared {
    pub(super) async fn shows_target_event(&self, from: &str, method: &str, message: &[u8]) -> Option<bool> {
        let event: Attached = body(message)?;
        Some(match method {
            "Target.attachedToTarget" if self.is_hidden(&event.target_info).await => {
                self.tell(&event.session_id, "Runtime.runIfWaitingForDebugger", json!({}));
                self.tell(from, "Target.detachFromTarget", json!({"sessionId": event.session_id}));
                false
            }
            "Target.attachedToTarget" => {
                self.with(&event.session_id, |session| {
                    (session.shown, session.paused_at) = (true, event.waiting_for_debugger.then(Instant::now));
                });
                self.deadlines.notify_one();
                true
            }
            "Target.detachedFromTarget" => {
                let shown = self.with(&event.session_id, |session| session.shown);
                self.state.lock().forget(&event.session_id);
                shown?
            }
            "Target.targetCreated" | "Target.targetInfoChanged" => !self.is_hidden(&event.target_info).await,
            "Target.targetDestroyed" => self.state.lock().hidden.remove(&event.target_id) != Some(true),
            _ => self.state.lock().hidden.get(&event.target_id) != Some(&true),
        })
    }

    /// The result of `Target.getTargets`, for the client.
    pub(super) async fn without_hidden(&self, mut result: Value) -> Value {
        let mut shown = Vec::new();
        for target in result["targetInfos"].as_array_mut().map(std::mem::take).unwrap_or_default() {
            if !self.is_hidden(&TargetInfo::deserialize(&target).unwrap_or_default()).await {
                shown.push(target);
            }
        }
        json!({"targetInfos": shown})
    }

    async fn is_hidden(&self, target: &TargetInfo) -> bool {
        if let Some(&known) = self.state.lock().hidden.get(&target.target_id) {
            return known;
        }
        // A target that has gone by now is of no interest.
        let hidden = !matches!(timeout(PATIENCE, self.look_up(target)).await, Ok(Ok(false)));
        let mut state = self.state.lock();
        if state.hidden.len() >= MAX_VERDICTS {
            state.hidden.clear();
        }
        state.hidden.insert(target.target_id.clone(), hidden);
        hidden
    }

    async fn look_up(&self, target: &TargetInfo) -> Result<bool, CdpError> {
        let page = match &*target.kind {
            "page" => target.target_id.clone(),
            "iframe" => target.parent_frame_id.clone(),
            "tab" => self.page_of(&target.target_id).await?,
            _ => return Ok(false),
        };
        // Chrome announces a page before it says that it is the one which Drover asked for.
        self.browser.until(|model| model.unsorted.is_none().then(|| model.hidden.contains(&page))).await
    }

    /// Chrome names the page in a `tab` target only to a session on that tab.
    async fn page_of(&self, tab: &str) -> Result<String, CdpError> {
        let connection = self.browser.connection();
        let sideline = self.browser.attach_to(tab, None).await?;
        let page = Arc::new(OnceLock::new());
        let found = page.clone();
        let _listener = connection.listen(&sideline.id, move |_, params| {
            found.get_or_init(|| decode::<Attached>(params).unwrap_or_default().target_info.target_id);
        });
        let look = json!({"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true});
        sideline.call::<Ignored>("Target.setAutoAttach", look).await?;
        Ok(page.get().cloned().unwrap_or_default())
    }
}
