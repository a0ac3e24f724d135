//! Waits until a page has handled input. Chrome acknowledges an event before what it sets off has begun.

use std::time::Duration;

use drover_schemas::action::ActionCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::context::Page;
use super::locate::Locator;
use super::outcome::Outcome;
use crate::model::{Moment, Progress};
use crate::page::{Call, Evaluated, World, unless_gone};

/// How long a tab that has asked to close may take to do so. It can still refuse, by `beforeunload`.
const CLOSING: Duration = Duration::from_secs(5);

/// How long after Chrome has acknowledged input its guard usually takes to answer. This decides nothing but a call.
const LAST_STROKE: Duration = Duration::from_millis(3);

#[derive(Deserialize)]
struct Focus {
    frame: Option<u32>,
    secret: bool,
    closing: bool,
}

/// The call that asks a guard what came of its input. The helper's first argument is `strokes`.
pub(super) struct Inquiry<'a> {
    pub world: &'a World,
    pub helper: &'static str,
    /// How many releases or insertions the guard should see. If that is known, the call travels with the input and waits
    /// for them in the page, which saves a round trip. With 0 it follows the input.
    pub strokes: u8,
    pub argument: Value,
}

impl Page<'_> {
    /// Sends input to a guarded element, and asks what came of it. `None` means that its document is gone, or going.
    pub async fn send_guarded<T: DeserializeOwned>(
        &self,
        input: impl Future<Output = Outcome<()>>,
        sent: Moment,
        Inquiry { world, helper, strokes, argument }: Inquiry<'_>,
    ) -> Outcome<Option<T>> {
        let ask = || world.start(self.connection(), helper, json!([strokes, argument]), Call::ForValue);
        let early = (strokes > 0).then(ask);
        input.await?;
        let mut answer = early.unwrap_or_else(ask);
        let answer = async {
            if let Ok(answer) = timeout(LAST_STROKE, &mut answer).await {
                return answer;
            }
            // Chrome has delivered all of the input, so a stroke that the guard has not seen went elsewhere.
            if strokes > 0 {
                world.start(self.connection(), "allSent", json!([]), Call::ForValue);
            }
            answer.await
        };
        // Chrome holds calls back while a navigation is under way.
        let leaving = self.until(|tab| (tab.hit_at > sent && tab.frame(&world.frame)?.is_leaving()).then_some(()));
        tokio::select! {
            biased;
            answer = answer => Ok(unless_gone(answer.and_then(Evaluated::value))?),
            leaving = leaving => leaving.map(|()| None),
        }
    }

    /// Decides for a document that could not give its verdict.
    pub fn require_hit(&self, locator: &Locator<'_>, world: &World, sent: Moment) -> Outcome<()> {
        if self.with(|tab| tab.hit_at > sent || tab.frame(&world.frame).is_none()) != Some(false) {
            return Ok(());
        }
        let why = "the page went away just as the input was sent, and did not confirm it. Look at the new page first.";
        Err(locator.failure(ActionCode::ElementNotFound, why))
    }

    /// Waits until the frame that has the focus has handled all input. Tells whether a secret field has the focus.
    pub async fn input_handled(&self) -> Outcome<bool> {
        let follow_focus = async {
            if self.with(|tab| tab.main.world.is_none() && tab.main.has_reached(Progress::Parsed)) == Some(true) {
                self.main_world().await?;
            }
            let mut next = self.with(|tab| tab.main.world.clone()).flatten();
            while let Some(world) = next {
                self.run.notes.lock().frame = Some(world.frame.clone());
                let Some(focus) = world.call::<Focus>(self.connection(), "focusAfterInput", json!([])).await? else {
                    break;
                };
                self.follow_closing(focus.closing).await;
                let Some(handle) = focus.frame else { return Ok(focus.secret) };
                next = self.enter(&world, handle).await?;
            }
            Ok(false)
        };
        tokio::select! {
            biased;
            secret = follow_focus => secret,
            leaving = self.until(|tab| tab.main.is_leaving().then_some(false)) => leaving,
        }
    }

    /// The next action must not begin on a tab that is about to close.
    pub async fn follow_closing(&self, closing: bool) {
        if closing {
            let closed = self.run.browser.until(|model| model.tab(&self.target).is_none().then_some(()));
            let _ = timeout(CLOSING, closed).await;
        }
    }
}
