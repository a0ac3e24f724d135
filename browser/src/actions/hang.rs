//! Gets a tab working again after an action on it was given up.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::emulation::SetScriptExecutionDisabledParams;
use chromiumoxide::cdp::js_protocol::runtime::{EvaluateParams, TerminateExecutionParams};
use drover_schemas::action::{Action, ActionCode, Wait};
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::context::{Page, Run};
use super::navigate::is_navigation;
use super::outcome::{Failure, Outcome};

use crate::browser::Core;
use crate::cdp::{Connection, Ignored, Reply};
use crate::model::SessionKind;
use crate::{Browser, Undo};

/// How long the caller's own script may go on after its action has ended.
const OWN_SCRIPT: Duration = Duration::from_millis(100);

/// How much longer a page may stay busy after it has cost an action. Stopping a script that is only slow breaks a page.
const PAGE_SCRIPT: Duration = Duration::from_secs(3);

/// For how long an answer shows that a page is not hung.
const FRESH: Duration = Duration::from_millis(10);

/// The failure of an action that got no answer from its page.
pub(super) fn explain(run: &Run<'_>) -> Failure {
    let model = run.browser.model();
    let tab = run.tab(&model);
    let message = match (tab, model.tabs.iter().position(|tab| tab.dialog.is_some())) {
        (Some(tab), _) if tab.main.is_leaving() => {
            "The tab is still waiting for its next page. `goto` leaves it.".into()
        }
        (_, Some(index)) => {
            format!("The page did not answer, and tab {index} has a dialog open. Answer it with `dialog`.")
        }
        _ => "The page did not answer. If a script keeps it busy for 3 s more, that script is stopped.".into(),
    };
    Failure::new(ActionCode::Timeout, message)
}

/// Stops the scripts that keep the action's tab from answering.
pub(super) async fn recover(run: &Run<'_>, action: &Action) {
    let Some((target, _)) = run.notes.lock().tab.clone() else { return };
    let core = run.browser.core.clone();
    let (sessions, main, loader): (Vec<_>, _, _) = {
        let model = core.model.lock();
        let frames = model.sessions.iter().filter(|(_, it)| it.tab == target && it.kind != SessionKind::Worker);
        let Some(tab) = model.tab(&target) else { return };
        (frames.map(|(id, _)| id.clone()).collect(), tab.session.clone(), tab.main.loader.clone())
    };
    let watch = Watch { core, target, loader };
    if matches!(action, Action::Evaluate(_) | Action::Wait(Wait { expression: Some(_), .. })) {
        let patience = if matches!(action, Action::Evaluate(_)) { OWN_SCRIPT } else { OWN_SCRIPT * 10 };
        watch.stop_if_busy(&main, patience).await;
    }
    run.browser.core.spawn(async move {
        let watch = &watch;
        let rounds = sessions.into_iter().map(|session| async move {
            // Each event that was waiting may run into the same loop.
            for _ in 0..3 {
                if !watch.stop_if_busy(&session, PAGE_SCRIPT).await {
                    break;
                }
            }
        });
        futures::future::join_all(rounds).await;
    });
}

/// One page of a tab, under suspicion.
struct Watch {
    core: Arc<Core>,
    target: String,
    loader: String,
}

impl Watch {
    /// Tells whether it had to stop a script.
    async fn stop_if_busy(&self, session: &str, patience: Duration) -> bool {
        if timeout(patience, knock(&self.core.connection, session)).await.is_ok() {
            return false;
        }
        let model = self.core.model.lock();
        // A dialog or a navigation holds answers back too, with no script to blame.
        let to_blame = model.tabs.iter().all(|tab| tab.dialog.is_none())
            && model.tab(&self.target).is_some_and(|tab| tab.main.loader == self.loader && !tab.main.is_leaving());
        if to_blame {
            stop_script(&self.core.connection, session);
        }
        to_blame
    }
}

/// A page that is not busy answers at once.
fn knock(connection: &Connection, session: &str) -> Reply<Ignored> {
    connection.send(Some(session), EvaluateParams::new("0"))
}

impl Browser {
    /// Begins what `action` would do first and changes nothing, so that it is done while the caller gets ready.
    pub fn expect(&self, action: &Action) {
        let model = &mut *self.model();
        if let Some(index) = model.current_index().filter(|_| is_navigation(action)) {
            let (now, tab) = (model.tick(), &mut model.tabs[index]);
            tab.knock = Some((now, Instant::now(), knock(self.connection(), &tab.session)));
        }
    }
}

fn stop_script(connection: &Connection, session: &str) {
    connection.send(Some(session), TerminateExecutionParams {});
    // If the script has just ended by itself, this one is stopped in place of the page's next.
    connection.send(Some(session), EvaluateParams::new("0"));
}

/// A hung page cannot be left, so this stops its script, and the timers that would hang it again.
pub(super) async fn let_go(page: &Page<'_>) -> Outcome<()> {
    let (connection, session) = (page.connection().clone(), page.session.clone());
    let may_hang = page.with(|tab| tab.main.committed_at > 0 && !tab.crashed && !tab.main.is_leaving());

    if may_hang != Some(true) {
        return Ok(());
    }
    let reply = match page.with(|tab| tab.knock.take()).flatten() {
        Some((moment, at, reply)) if moment > page.run.earlier && at.elapsed() < FRESH => reply,
        _ => knock(&connection, &session),
    };
    if timeout(PAGE_SCRIPT, reply).await.is_ok() {
        return Ok(());
    }
    // Like the next command, this one interrupts a running script.
    page.send(SetScriptExecutionDisabledParams::new(true));
    stop_script(&connection, &session);
    let _enable =
        Undo::new(move || drop(connection.send(Some(&session), SetScriptExecutionDisabledParams::new(false))));
    page.read::<Ignored>("stopTimers", json!([])).await.map(drop)
}
