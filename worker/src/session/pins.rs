//! Keeps sessions that share an outside Chrome off each other's pinned tabs.

use std::sync::Arc;

use drover_browser::Browser;
use drover_schemas::{
    Settings,
    action::{Action, ActionCode, ActionResult, Step},
};
use drover_store::redis::{Fenced, Lease, Redis};
use serde_json::json;

use super::Task;

pub struct Pins {
    redis: Redis,
    lease: Arc<Lease>,
    /// The session pins its own tab.
    pinning: bool,
}

impl Task {
    /// Only a session with an outside Chrome has any.
    pub(super) fn pins(&self, settings: &Settings) -> Option<Pins> {
        let (redis, pinning) = (&self.worker.fleet.redis, settings.pin_tab);
        settings.is_outside().then(|| Pins { redis: redis.clone(), lease: self.lease.clone(), pinning })
    }

    /// Has the session's pin follow its tab and its settings. If the tab is another's, its next action says so.
    pub(super) fn renew_pin(&self, settings: &Settings) -> impl Future<Output = Result<(), Fenced>> + use<> {
        let pins = self.pins(settings);
        let browser = self.live.as_ref().and_then(|live| live.browser().ok());
        let tab = browser.filter(|_| settings.is_outside() && settings.pin_tab).and_then(Browser::binding);
        async move {
            let Some(Pins { redis, lease, .. }) = pins else { return Ok(()) };
            redis.pin_tab(&lease, tab.as_ref().map(|tab| tab.target.as_str())).await.map(drop)
        }
    }
}

impl Pins {
    /// The result of an action that needs a tab which another session has pinned.
    pub async fn refusal(&self, browser: &Browser, step: &Step) -> Option<ActionResult> {
        let (index, id, takes) = match &step.action {
            Action::Tabs(_) | Action::NewTab(_) | Action::Cookies(_) | Action::SetCookies(_) => return None,
            Action::SwitchTab(tab) => (tab.index, tab.id.as_deref(), true),
            Action::CloseTab(tab) => (tab.index, tab.id.as_deref(), false),
            _ => (None, None, true),
        };
        let target = browser.find_tab(index, id)?;
        let free = match takes && self.pinning {
            true => self.redis.pin_tab(&self.lease, Some(&target)).await,
            false => self.redis.may_use_tab(&self.lease, &target).await,
        };
        let (code, message) = match free {
            Ok(true) => return None,
            Ok(false) => {
                (ActionCode::TabLocked, "Another session has pinned the tab. Go on with `newTab` or `switchTab`.")
            }
            Err(Fenced) => (ActionCode::Interrupted, "The session has left this worker."),
        };
        Some(ActionResult {
            data: Some(json!({"targetId": target})),
            ..ActionResult::failure(step.name(), code, message)
        })
    }
}
