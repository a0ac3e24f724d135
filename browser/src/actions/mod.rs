//! Runs actions.
//!
//! An action is a future that is simply dropped when its time runs out, when it is cancelled, or when its tab closes,
//! crashes or opens a dialog. So whatever it must undo, it undoes in a guard's `drop`.

mod click;
mod context;
mod cookies;
mod evaluate;
mod fence;
mod forms;
mod frames;
mod hang;
mod input;
mod inspect;
mod keyboard;
mod keys;
mod locate;
mod mouse;
mod navigate;
mod outcome;
mod picture;
mod read;
mod redact;
mod settle;
mod tabs;
mod wait;

use std::time::Duration;

use drover_schemas::action::{Action, ActionCode, ActionResult, Step};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::context::Run;
use self::outcome::{Done, Failure, Outcome};
use crate::Browser;

/// The longest pause between two looks at something that may change without an event, such as layout.
const RECHECK: Duration = Duration::from_millis(100);

impl Browser {
    /// Runs one action on the current tab. It ends by its own timeout or by `deadline`, whichever is sooner.
    pub async fn run(&self, step: &Step, deadline: Option<Instant>, cancel: &CancellationToken) -> ActionResult {
        let started = Instant::now();
        let (run, default_ms) = self.begin(&step.action);
        let allowed_ms = step.timeout_ms.unwrap_or(default_ms.saturating_add(pauses_ms(&step.action)));
        let own_deadline = started + Duration::from_millis(allowed_ms.min(u64::from(u32::MAX)));
        let bounds = Bounds { started, deadline: own_deadline.min(deadline.unwrap_or(own_deadline)), cancel };
        let outcome = bounds.complete(&run, &step.action).await.and_then(|done| self.within_limit(done));
        let result = match outcome {
            Ok(Done { text, value }) => ActionResult { text: Some(text), value, ..ActionResult::success(step.name()) },
            Err(Failure { code, message, data }) => {
                let message = self.model().secrets.clean(&message);
                ActionResult { data: data.map(|data| *data), ..ActionResult::failure(step.name(), code, message) }
            }
        };
        let effects = run.effects();
        self.core.leave_other_tabs();
        let typed = self.model().secrets.typed.clone();
        let result = redact::result(&typed, &step.action, ActionResult { effects, ..result });
        ActionResult { ms: started.elapsed().as_millis() as u64, ..result }
    }

    fn begin(&self, action: &Action) -> (Run<'_>, u64) {
        let mut model = self.model();
        let (began, earlier) = (model.tick(), model.last_action);
        if !matches!(action, Action::Wait(_)) {
            model.last_action = began;
        }
        self.core.emulate_again(&mut model);
        self.renew_emulation(&model);
        let network_mark = self.core.options.network.mark();
        (
            Run { browser: self, began, earlier, network_mark, notes: Default::default() },
            model.settings.action_timeout_ms,
        )
    }

    fn within_limit(&self, done: Done) -> Outcome {
        let (size, limit) =
            (done.value.as_ref().map_or(0, |it| it.get().len()), self.core.options.limits.max_value_bytes);
        if size <= limit {
            return Ok(done);
        }
        let message = format!("The value has {size} bytes, and the limit is {limit} (--max-value-bytes).");
        Err(Failure::new(ActionCode::PayloadTooLarge, message))
    }
}

/// The time that an action is told to spend doing nothing. The session's timeout comes on top of it.
fn pauses_ms(action: &Action) -> u64 {
    match action {
        Action::Wait(wait) => wait.ms.unwrap_or(0),
        Action::Type(typing) => typing.delay_ms.unwrap_or(0).saturating_mul(typing.text.expose().len() as u64),
        Action::Key(key) => key.hold_ms.unwrap_or(0),
        _ => 0,
    }
}

struct Bounds<'a> {
    started: Instant,
    deadline: Instant,
    cancel: &'a CancellationToken,
}

impl Bounds<'_> {
    /// Performs the action, and waits for what follows from it.
    async fn complete(&self, run: &Run<'_>, action: &Action) -> Outcome {
        use ActionCode::{DialogOpen, TabGone};

        if self.cancel.is_cancelled() {
            return Err(Failure::new(ActionCode::Interrupted, "The action was interrupted before it began."));
        }
        if self.deadline <= self.started {
            return Err(Failure::new(ActionCode::Timeout, "The batch's time ran out before the action began."));
        }
        // Boxed, or else every caller's future would be as large as that of the largest action.
        let performed = self.bound(run, action, Box::pin(perform(run, action))).await;
        if !run.has_acted(&performed) {
            return performed;
        }
        match performed {
            Err(Failure { code: DialogOpen, .. }) if navigate::is_navigation(action) => navigate::held_up(run),
            Err(Failure { code: DialogOpen, .. }) => Ok(Done::new("A dialog opened")),
            Err(Failure { code: TabGone, .. }) if !matches!(action, Action::Evaluate(_)) => {
                Ok(Done::new("The tab closed"))
            }
            Err(failure) => Err(failure),
            Ok(done) => match self.bound(run, action, settle::settle(run)).await {
                Err(Failure { code: DialogOpen | TabGone, .. }) | Ok(()) => Ok(done),
                // The next page has arrived, and is only slow to finish.
                Err(Failure { code: ActionCode::Timeout, .. }) if !settle::is_leaving(run) => Ok(done),
                Err(failure) => Err(failure),
            },
        }
    }

    async fn bound<T>(&self, run: &Run<'_>, action: &Action, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let failure = tokio::select! {
            biased;
            () = self.cancel.cancelled() => Failure::new(ActionCode::Interrupted, "The action was interrupted."),
            outcome = work => return outcome,
            disturbance = run.browser.until(|model| run.disturbance(model)) => return Err(disturbance?),
            () = tokio::time::sleep_until(self.deadline) => {
                let obstacle = run.notes.lock().obstacle.take();
                let mut failure = obstacle.unwrap_or_else(|| hang::explain(run));
                failure.message += &format!(" Gave up after {} ms.", (self.deadline - self.started).as_millis());
                failure
            }
        };
        hang::recover(run, action).await;
        Err(failure)
    }
}

async fn perform(run: &Run<'_>, action: &Action) -> Outcome {
    match action {
        Action::Goto(goto) => navigate::goto(run, goto).await,
        Action::Back(history) => navigate::travel(run, -1, history.wait_until).await,
        Action::Forward(history) => navigate::travel(run, 1, history.wait_until).await,
        Action::Reload(history) => navigate::reload(run, history.wait_until).await,
        Action::Evaluate(script) => evaluate::evaluate(&run.page().await?, &script.expression).await,
        Action::Click(click) => click::click(&run.page().await?, click).await,
        Action::Hover(hover) => click::hover(&run.page().await?, hover).await,
        Action::Fill(fill) => forms::fill(&run.page().await?, fill).await,
        Action::Select(select) => forms::select(&run.page().await?, select).await,
        Action::Check(check) => forms::check(&run.page().await?, check).await,
        Action::Upload(_) if run.browser.model().settings.is_outside() => {
            Err(Failure::new(ActionCode::ActionFailed, "An outside Chrome cannot read the session's workspace."))
        }
        Action::Upload(upload) => forms::upload(&run.page().await?, upload).await,
        Action::Type(typing) => keyboard::type_text(&run.page().await?, typing).await,
        Action::Press(press) => keyboard::press(&run.page().await?, press).await,
        Action::Key(key) => keyboard::key(&run.page().await?, key).await,
        Action::Scroll(scroll) => mouse::scroll(&run.page().await?, scroll).await,
        Action::Move(movement) => mouse::move_pointer(&run.page().await?, movement).await,
        Action::MouseDown(mouse) => mouse::down(&run.page().await?, mouse.button).await,
        Action::MouseUp(mouse) => mouse::up(&run.page().await?, mouse.button).await,
        Action::Drag(drag) => mouse::drag(&run.page().await?, drag).await,
        Action::Cursor(_) => mouse::cursor(&run.page().await?),
        Action::Wait(wait) => wait::wait(run, wait).await,
        Action::Content(content) => read::content(&run.page().await?, content).await,
        Action::Elements(_) => read::elements(&run.page().await?).await,
        Action::Screenshot(shot) => picture::screenshot(&run.page().await?, shot).await,
        Action::Pdf(pdf) => picture::pdf(&run.page().await?, pdf).await,
        Action::Tabs(_) => tabs::list(run).await,
        Action::NewTab(new) => tabs::open(run, new).await,
        Action::SwitchTab(switch) => tabs::switch(run, switch).await,
        Action::CloseTab(close) => tabs::close(run, close).await,
        Action::Dialog(answer) => tabs::dialog(run, answer).await,
        Action::WaitForHuman(_) => Err(Failure::new(ActionCode::ActionFailed, "Only a session can be handed over.")),
        Action::Step(_) | Action::Extract(_) => {
            Err(Failure::new(ActionCode::ModelNotConfigured, "Only a session has a model."))
        }
        Action::Cookies(request) => cookies::read(run, request).await,
        Action::SetCookies(request) => cookies::write(run, request).await,
    }
}
