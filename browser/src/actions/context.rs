//! What an action works with: its own progress, and the tab that it acts on.

use chromiumoxide::Command;
use drover_schemas::action::{ActionCode, Effects, Navigated};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::outcome::{Failure, Outcome};
use crate::Browser;
use crate::cdp::{Connection, Ignored, Reply};
use crate::model::{Current, Model, Moment, Tab};
use crate::page::{World, summon};

/// One action under way.
pub(super) struct Run<'a> {
    pub browser: &'a Browser,
    pub began: Moment,
    /// When the last action before it began that was not a `wait`.
    pub earlier: Moment,
    pub network_mark: u64,
    pub notes: Mutex<Notes>,
}

#[derive(Default)]
pub(super) struct Notes {
    /// The target of the tab that it acts on, and what to say if that closes.
    pub tab: Option<(String, Failure)>,
    /// The frame that it acts on.
    pub frame: Option<String>,
    /// All of its input is on its way. If the tab now closes or opens a dialog, that is its effect, and no failure.
    pub acted: bool,
    /// What it is waiting for, as the failure to report if time runs out.
    pub obstacle: Option<Failure>,
    /// It works on a crashed tab too.
    pub revives: bool,
}

impl<'a> Run<'a> {
    pub fn connection(&self) -> &'a Connection {
        self.browser.connection()
    }

    /// The current tab. A session whose tabs have all closed gets a new one.
    pub async fn page(&'a self) -> Outcome<Page<'a>> {
        loop {
            let current = self.browser.model().current.clone();
            match current {
                Current::Tab(target) => return self.page_of(&target),
                Current::Gone { id, last_url } => return Err(Failure::tab_gone(&id, &last_url)),
                Current::None => drop(self.browser.open_tab().await?),
            }
        }
    }

    /// Makes a tab the one that this action acts on.
    pub fn page_of(&'a self, target: &str) -> Outcome<Page<'a>> {
        let model = self.browser.model();
        let tab = model.tab(target).ok_or_else(|| Failure::tab_gone(target, ""))?;
        self.notes.lock().tab = Some((target.to_owned(), Failure::tab_gone(&tab.id, &tab.main.url)));
        match self.disturbance(&model) {
            Some(failure) => Err(failure),
            None => Ok(Page { run: self, target: target.to_owned(), session: tab.session.clone() }),
        }
    }

    /// The tab that it acts on, unless there is none or that has closed.
    pub fn tab<'m>(&self, model: &'m Model) -> Option<&'m Tab> {
        model.tab(&self.notes.lock().tab.as_ref()?.0)
    }

    /// Why the action's tab cannot go on with it.
    pub fn disturbance(&self, model: &Model) -> Option<Failure> {
        let notes = self.notes.lock();
        let (target, gone) = notes.tab.as_ref()?;
        let Some(tab) = model.tab(target) else { return Some(gone.clone()) };
        if tab.crashed && !notes.revives {
            return Some(Failure::tab_crashed());
        }
        // A popup may share its opener's process, which its dialog then holds up.
        let popups = model.tabs.iter().filter(|other| notes.acted && other.opener.as_ref() == Some(target));
        let raised = popups.filter(|_| model.last_dialog.as_ref().is_some_and(|(at, _)| *at > self.began));
        std::iter::once(tab).chain(raised).find_map(|tab| tab.dialog.as_ref()).map(Failure::dialog_open)
    }

    pub fn waiting_for(&self, what: impl std::fmt::Display) {
        self.notes.lock().obstacle = Some(Failure::new(ActionCode::Timeout, format!("Waited in vain for {what}.")));
    }

    /// Call this right before the last of the action's input is sent.
    pub fn acting(&self) {
        let mut notes = self.notes.lock();
        (notes.acted, notes.obstacle) = (true, None);
    }

    /// Whether the action did its part, however it ended.
    pub fn has_acted<T>(&self, outcome: &Outcome<T>) -> bool {
        // A helper that changes a control itself is held up by any dialog that this raises, but has told of its hit.
        let held_up = outcome.as_ref().is_err_and(|failure| failure.code == ActionCode::DialogOpen);
        let has_hit = held_up && self.tab(&self.browser.model()).is_some_and(|tab| tab.hit_at > self.began);
        has_hit || self.notes.lock().acted
    }

    pub fn effects(&self) -> Effects {
        let model = self.browser.model();
        let tab = self.tab(&model);
        Effects {
            navigated: tab.map(|tab| &tab.main).filter(|main| main.navigated_at > self.began).map(|main| Navigated {
                url: main.url.clone(),
                error: main.unreachable.then(|| super::navigate::why_unreachable(self, &main.fetched).message),
            }),
            new_tab: model.popups.iter().find(|popup| popup.at > self.began).map(|popup| model.popup_info(popup)),
            dialog: model.last_dialog.clone().filter(|(at, _)| *at > self.began).map(|(_, dialog)| dialog),
            download: model.downloads.iter().find(|it| it.began_at > self.began).map(|it| it.info.clone()),
            blocked: self.browser.core.options.network.blocked_since(self.network_mark),
        }
    }
}

/// The tab that an action acts on.
pub(super) struct Page<'a> {
    pub run: &'a Run<'a>,
    pub target: String,
    pub session: String,
}

impl Page<'_> {
    pub fn connection(&self) -> &Connection {
        self.run.connection()
    }

    pub fn send(&self, command: impl Command) -> Reply<Ignored> {
        self.ask(command)
    }

    pub fn ask<T: DeserializeOwned>(&self, command: impl Command) -> Reply<T> {
        self.connection().ask(Some(&self.session), command)
    }

    /// Reads or changes the tab, unless it has closed.
    pub fn with<T>(&self, visit: impl FnOnce(&mut Tab) -> T) -> Option<T> {
        self.run.browser.model().tab_mut(&self.target).map(visit)
    }

    /// Waits for something in the tab. If that closes first, the action is ended from outside.
    pub async fn until<T>(&self, mut check: impl FnMut(&Tab) -> Option<T>) -> Outcome<T> {
        Ok(self.run.browser.until(|model| check(model.tab(&self.target)?)).await?)
    }

    pub async fn main_world(&self) -> Outcome<World> {
        if self.with(|tab| tab.main.world.is_none()) == Some(true) {
            summon(self.connection(), &self.session, &self.target);
        }
        self.until(|tab| tab.main.world.clone()).await
    }

    /// Lets the model catch up with the news that a document has gone.
    pub async fn outlive(&self, world: &World) -> Outcome<()> {
        let replaced = self.until(|tab| (!tab.has_world(world)).then_some(()));
        tokio::time::timeout(super::RECHECK, replaced).await.unwrap_or(Ok(())).map(drop)
    }

    /// Reads from the main frame's document. If that goes first, for which `read` gives `None`, it reads the next.
    pub async fn in_main_world<T, F>(&self, read: impl Fn(World) -> F) -> Outcome<T>
    where
        F: Future<Output = Outcome<Option<T>>>,
    {
        loop {
            let world = self.main_world().await?;
            match read(world.clone()).await? {
                Some(value) => return Ok(value),
                None => self.outlive(&world).await?,
            }
        }
    }

    /// Calls a helper that changes nothing, in the main frame.
    pub async fn read<T: DeserializeOwned>(&self, helper: &'static str, arguments: Value) -> Outcome<T> {
        let arguments = &arguments;
        self.in_main_world(|world| async move { Ok(world.call(self.connection(), helper, arguments.clone()).await?) })
            .await
    }
}
