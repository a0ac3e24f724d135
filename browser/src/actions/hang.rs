//! Gets a tab working again after an action on it was given up.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::emulation::SetScriptExecutionDisabledParams;
use chromiumoxide::cdp::js_protocol::runtime::{EvaluateParams, TerminateExecutionParams};
use drover_schemas::action::{Action, ActionCode};
use serde_json::json;
use tokio::time::timeout;

use super::context::{Page, Run};
use super::outcome::{Failure, Outcome};
use crate::Undo;
use crate::browser::Core;
use crate::cdp::Ignored;
use crate::model::SessionKind;

/// How long the caller's own script may go on after its action has ended.
const OWN_SCRIPT: Duration = Duration::from_millis(100);

/// How much longer a page may stay busy after it has cost an action. Stopping a script that is only slow breaks a page.
const PAGE_SCRIPT: Duration = Duration::from_secs(3);

/// The failure of an action that got no answer from its page.
pub(super) fn explain(run: &Run<'_>) -> Failure {
    let model = run.browser.model();
    let tab = run.notes.lock().tab.as_ref().and_then(|(target, _)| model.tab(target));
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
    match action {
        Action::Evaluate(_) => stop_busy_scripts(&core, &target, OWN_SCRIPT).await,
        Action::Wait(wait) if wait.expression.is_some() => stop_busy_scripts(&core, &target, OWN_SCRIPT * 10).await,
        _ => run.browser.core.spawn(async move { stop_busy_scripts(&core, &target, PAGE_SCRIPT).await }),
    }
}

async fn stop_busy_scripts(core: &Core, target: &str, patience: Duration) {
    let sessions: Vec<_> = {
        let model = core.model.lock();
        let pages = model.sessions.iter().filter(|(_, it)| it.tab == target && it.kind != SessionKind::Worker);
        pages.map(|(id, _)| id.clone()).collect()
    };
    let probes = sessions.iter().map(|session| async move {
        let probe = || core.connection.send(Some(session), EvaluateParams::new("0"));
        let mut answer = probe();
        if timeout(patience, &mut answer).await.is_ok() {
            return;
        }
        let mut model = core.model.lock();
        // A dialog or a navigation holds answers back too, with no script to blame.
        let in_dialog = model.tabs.iter().any(|tab| tab.dialog.is_some());
        if let Some(tab) = model.tab_mut(target).filter(|tab| !in_dialog && !tab.main.is_leaving()) {
            tab.hung = true;
            core.connection.send(Some(session), TerminateExecutionParams {});
            // If the script has just ended by itself, this one is stopped in place of the page's next.
            probe();
        }
    });
    futures::future::join_all(probes).await;
}

/// Lets a tab that has hung before leave its page, which may have hung again, and would do so whenever it is freed.
pub(super) async fn silence(page: &Page<'_>) -> Outcome<()> {
    if page.with(|tab| std::mem::take(&mut tab.hung) && !tab.crashed && !tab.main.is_leaving()) != Some(true) {
        return Ok(());
    }
    // Both commands interrupt a running script.
    page.send(SetScriptExecutionDisabledParams::new(true));
    let (connection, session) = (page.connection().clone(), page.session.clone());
    let _enable =
        Undo::new(move || drop(connection.send(Some(&session), SetScriptExecutionDisabledParams::new(false))));
    page.send(TerminateExecutionParams {});
    page.send(EvaluateParams::new("0"));
    page.read::<Ignored>("stopTimers", json!([])).await.map(drop)
}
