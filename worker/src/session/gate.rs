//! The one way by which an action reaches a session's browser.

use std::sync::Arc;

use drover_browser::Browser;
use drover_schemas::{
    Ruling, Settings,
    action::{ActionCode, ActionResult, Step},
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Task, pins::Pins};
use crate::tenure::Trust;

/// Stands before the actions of one batch, and before those that they give rise to. Clones share what is held.
#[derive(Clone)]
pub struct Gate(Arc<Shared>);

struct Shared {
    browser: Browser,
    settings: Settings,
    trust: Trust,
    pins: Option<Pins>,
    state: Mutex<State>,
}

struct State {
    /// The next action has been approved.
    approved: bool,
    held: Option<Pending>,
}

/// An action that waits for a confirmation.
pub struct Pending {
    pub id: String,
    pub step: Step,
}

impl Task {
    /// With `approved`, the first action needs no confirmation.
    pub(super) fn gate(&self, browser: &Browser, approved: bool) -> Gate {
        Gate(Arc::new(Shared {
            browser: browser.clone(),
            settings: self.record.settings.clone(),
            trust: self.tenure.trust.clone(),
            pins: self.pins(&self.record.settings),
            state: Mutex::new(State { approved, held: None }),
        }))
    }
}

impl Gate {
    /// Runs an action, if the lease, the policy and other sessions' pins let it.
    pub async fn run(&self, step: &Step, deadline: Option<Instant>, cancel: &CancellationToken) -> ActionResult {
        match self.refusal(step).await {
            Some(refusal) => refusal,
            None => self.0.browser.run(step, deadline, cancel).await,
        }
    }

    /// The result of an action that may not run now. Ask once, right before it would.
    ///
    /// After a `confirmation_required` the batch must end. Approval runs this action, and then the batch's later ones.
    pub async fn refusal(&self, step: &Step) -> Option<ActionResult> {
        self.0.trust.clone().assured().await;
        let name = step.name();
        let approved = std::mem::take(&mut self.0.state.lock().approved);
        match self.0.settings.ruling(step.action.kind()) {
            Ruling::Deny(rule) => {
                Some(ActionResult::failure(name, ActionCode::PolicyDenied, format!("`{name}` is denied: {rule}.")))
            }
            Ruling::Confirm if !approved => Some(self.hold(step)),
            Ruling::Confirm | Ruling::Allow => self.0.pins.as_ref()?.refusal(&self.0.browser, step).await,
        }
    }

    fn hold(&self, step: &Step) -> ActionResult {
        let (id, name) = (Uuid::new_v4().to_string(), step.name());
        let message = format!("`{name}` is in confirmActions, and has not run. Answer with the `confirm` command.");
        let data = Some(json!({"confirmationId": id}));
        self.0.state.lock().held = Some(Pending { id, step: step.clone() });
        ActionResult { data, ..ActionResult::failure(name, ActionCode::ConfirmationRequired, message) }
    }

    pub fn is_holding(&self) -> bool {
        self.0.state.lock().held.is_some()
    }

    pub(super) fn take_held(&self) -> Option<Pending> {
        self.0.state.lock().held.take()
    }
}
