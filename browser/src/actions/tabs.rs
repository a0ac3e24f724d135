//! `tabs`, `newTab`, `switchTab`, `closeTab` and `dialog`.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use chromiumoxide::cdp::browser_protocol::target::{CloseTargetParams, GetTargetsParams};
use drover_schemas::action::{ActionCode, CloseTab, Dialog, NewTab, SwitchTab, TabInfo};
use serde_json::{Value, json};

use super::context::Run;
use super::navigate;
use super::outcome::{Done, Failure, Outcome};
use crate::Undo;
use crate::model::Progress;
use crate::replies::Titles;

/// How long to wait for a popup's page before going on with the popup as it is.
const FIRST_PAGE: Duration = Duration::from_secs(10);

/// The tabs. Their titles come from the browser's own process, so a hung page holds nothing up.
pub(super) async fn describe(run: &Run<'_>) -> Outcome<Vec<TabInfo>> {
    let titles: Titles = run.connection().ask(None, GetTargetsParams::default()).await?;
    let tabs = run.browser.tab_list().tabs.into_iter().enumerate().map(|(index, tab)| TabInfo {
        index,
        title: titles.of(&tab.target).to_owned(),
        id: tab.id,
        url: tab.url,
    });
    Ok(tabs.collect())
}

async fn listing(run: &Run<'_>) -> Outcome<Value> {
    let tabs = describe(run).await?;
    Ok(json!({"current": run.browser.model().current_index(), "tabs": tabs}))
}

pub(super) async fn list(run: &Run<'_>) -> Outcome {
    Done::new("Listed the tabs").with(listing(run).await?)
}

/// A popup exists before its page does.
pub(super) async fn await_first_page(run: &Run<'_>, target: &str) -> Outcome<()> {
    run.waiting_for("the tab's page to load");
    let loaded = run.browser.until(|model| {
        let settled =
            |tab: &crate::model::Tab| tab.main.has_reached(Progress::Parsed) || tab.dialog.is_some() || tab.crashed;
        model.tab(target).is_none_or(settled).then_some(())
    });
    Ok(tokio::time::timeout(FIRST_PAGE, loaded).await.unwrap_or(Ok(()))?)
}

pub(super) async fn open(run: &Run<'_>, new: &NewTab) -> Outcome {
    let url = new.url.as_deref().map(|url| navigate::allowed(run, url)).transpose()?;
    let (before, most) = (run.browser.tab_list(), run.browser.core.options.limits.max_tabs);
    if before.tabs.len() >= most {
        let message = format!("A session may have {most} tabs (--max-tabs). Close one with `closeTab`.");
        return Err(Failure::new(ActionCode::TooManyTabs, message));
    }
    let target = run.browser.open_tab().await?;
    // A tab whose page cannot be opened is not left behind.
    let (core, new_target) = (run.browser.core.clone(), target.clone());
    let discard = Undo::new(move || {
        let mut model = core.model.lock();
        if model.tab(&new_target).is_some_and(|tab| tab.dialog.is_none()) {
            if let Some(earlier) = before.current.filter(|&index| model.tab(&before.tabs[index].target).is_some()) {
                model.current = crate::model::Current::Tab(before.tabs[earlier].target.clone());
            }
            model.remove_tab(&new_target);
            core.connection.send(None, CloseTargetParams::new(new_target));
        }
    });
    run.browser.set_current(&target);
    if let Some(url) = url {
        navigate::open(&run.page_of(&target)?, &url, new.wait_until).await?;
    }
    discard.cancel();
    Done::new("Opened a tab").with(listing(run).await?)
}

fn find(run: &Run<'_>, index: Option<usize>, id: Option<&str>) -> Outcome<String> {
    run.browser.find_tab(index, id).ok_or_else(|| {
        let open = run.browser.model().tabs.len();
        Failure::new(
            ActionCode::TabGone,
            format!("There is no such tab among the {open} that are open. `tabs` lists them."),
        )
    })
}

pub(super) async fn switch(run: &Run<'_>, switch: &SwitchTab) -> Outcome {
    let target = find(run, switch.index, switch.id.as_deref())?;
    run.browser.core.take_tab(&target).await?;
    run.browser.set_current(&target);
    await_first_page(run, &target).await?;
    Done::new("Switched tabs").with(listing(run).await?)
}

pub(super) async fn close(run: &Run<'_>, close: &CloseTab) -> Outcome {
    let target = find(run, close.index, close.id.as_deref())?;
    if run.browser.model().tabs.len() == 1 {
        // Full Chromium would end with its last tab.
        run.browser.open_tab().await?;
    }
    crate::page::unless_gone(run.connection().send(None, CloseTargetParams::new(target.clone())).await)?;
    run.waiting_for("the tab to close");
    run.browser.until(|model| model.tab(&target).is_none().then_some(())).await?;
    Done::new("Closed the tab").with(listing(run).await?)
}

/// Answers the current tab's dialog or, if it has none, another tab's.
pub(super) async fn dialog(run: &Run<'_>, answer: &Dialog) -> Outcome {
    let (target, dialog, answered) = {
        let mut model = run.browser.model();
        let has_dialog = |index: &usize| model.tabs[*index].dialog.is_some();
        let index = model.current_index().into_iter().chain(0..model.tabs.len()).find(has_dialog);
        let open = index.map(|index| &mut model.tabs[index]).and_then(|tab| Some((tab.dialog.take()?, tab)));
        let (dialog, tab) = open.ok_or_else(|| Failure::new(ActionCode::NoDialog, "No dialog is open."))?;
        let prompt_text = answer.text.as_ref().map(|text| text.expose().to_owned()).or(dialog.default_value.clone());
        let command = HandleJavaScriptDialogParams { accept: answer.accept, prompt_text };
        // What the page does next follows from this action, though it was set off by an earlier one.
        if let Some(navigation) = &mut tab.main.navigation {
            navigation.since = run.began + 1;
        }
        (tab.target.clone(), dialog, run.connection().send(Some(&tab.session), command))
    };
    run.acting();
    answered.await?;
    run.page_of(&target)?.input_handled().await?;
    Ok(Done::new(format!("{} the {} dialog", if answer.accept { "Accepted" } else { "Dismissed" }, dialog.kind)))
}
