//! Finds a selector's element, through frames, and tries again whenever the page changes until it can be acted on.

use std::time::Duration;

use drover_schemas::action::ActionCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::RECHECK;
use super::context::Page;
use super::outcome::{Failure, Outcome};
use crate::Undo;
use crate::cdp::Ignored;
use crate::events::shorten;
use crate::page::selector::{Part, Selector};
use crate::page::{Call, World};

/// A helper's answer about an element.
#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub(super) enum Answer<T> {
    Ready {
        value: T,
    },
    Blocked {
        code: ActionCode,
        message: String,
        lasting: bool,
    },
    /// The first `used` parts lead to a frame.
    Frame {
        handle: u32,
        used: usize,
    },
}

/// Why a try came to nothing.
pub(super) enum Setback {
    /// A change in this document, or in any if there is none, may clear the way.
    Passing(Failure, Option<Box<World>>),
    Lasting(Failure),
}

impl<E: Into<Failure>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Lasting(error.into())
    }
}

pub(super) type Try<T> = Result<T, Setback>;

/// A selector on a tab.
pub(super) struct Locator<'a> {
    pub page: &'a Page<'a>,
    /// The selector as messages show it.
    pub name: String,
    sought: Sought,
}

enum Sought {
    Selector(Selector),
    /// One element, by its document's own number for it.
    Element(World, u64),
}

impl<'a> Locator<'a> {
    pub fn new(page: &'a Page<'a>, source: &str) -> Outcome<Self> {
        let name = format!("`{}`", shorten(source, 200));
        match Selector::parse(source) {
            Ok(selector) => Ok(Self { page, name, sought: Sought::Selector(selector) }),
            Err(why) => Err(Failure::new(ActionCode::InvalidSelector, format!("{name}: {why}."))),
        }
    }

    /// Keeps to an element that was found, whatever the selector finds by now.
    pub fn pinned(&self, world: World, local: u64) -> Self {
        Self { page: self.page, name: self.name.clone(), sought: Sought::Element(world, local) }
    }

    pub fn failure(&self, code: ActionCode, why: &str) -> Failure {
        Failure::new(code, format!("{}: {why}", self.name))
    }

    pub fn document_gone(&self) -> Setback {
        Setback::Passing(self.failure(ActionCode::ElementNotFound, "its page or frame has not loaded."), None)
    }

    /// Runs one of the helpers' `ON_ELEMENT` on the element, as soon as that works.
    pub async fn perform<T: DeserializeOwned>(&self, operation: &str, given: Value) -> Outcome<(World, T)> {
        self.page.persist(|| self.attempt(operation, given.clone())).await
    }

    /// Runs one of the helpers' `ON_ELEMENT` on the element, if that works now.
    pub async fn attempt<T: DeserializeOwned>(&self, operation: &str, given: Value) -> Try<(World, T)> {
        let (mut world, mut parts) = self.origin().await?;
        loop {
            self.page.run.notes.lock().frame = Some(world.frame.clone());
            // If the action ends while a busy page has yet to run this call, no guard may stay armed.
            let unanswered = disarm_on_drop(self.page, &world);
            let answer = world.call(self.page.connection(), "attempt", json!([parts, operation, given])).await?;
            unanswered.cancel();
            let Some(Answer::Frame { handle, used }) = answer else {
                return self.accept(answer, &world).map(|value| (world, value));
            };
            world = self.page.enter(&world, handle).await?.ok_or_else(|| self.document_gone())?;
            parts = parts.split_off(used.min(parts.len()));
        }
    }

    pub fn accept<T>(&self, answer: Option<Answer<T>>, world: &World) -> Try<T> {
        match answer {
            Some(Answer::Ready { value }) => Ok(value),
            Some(Answer::Blocked { code, message, lasting: true }) => Err(self.failure(code, &message).into()),
            Some(Answer::Blocked { code, message, .. }) => {
                Err(Setback::Passing(self.failure(code, &message), Some(world.clone().into())))
            }
            Some(Answer::Frame { .. }) | None => Err(self.document_gone()),
        }
    }

    /// The document to start in, and the parts to look for there.
    async fn origin(&self) -> Outcome<(World, Vec<Part>)> {
        let selector = match &self.sought {
            Sought::Selector(selector) => selector,
            Sought::Element(world, local) if self.page.with(|tab| tab.has_world(world)) == Some(true) => {
                return Ok((world.clone(), vec![Part::Ref { local: *local }]));
            }
            Sought::Element(..) => return Err(self.failure(ActionCode::StaleRef, "its page is no longer open.")),
        };
        let mut parts = selector.parts.clone();
        let Some(number) = selector.start else { return Ok((self.page.main_world().await?, parts)) };
        let model = self.page.run.browser.model();
        let mut frames =
            model.tabs.iter().enumerate().flat_map(|(index, tab)| tab.frames().map(move |(_, it)| (index, it)));
        let why =
            match frames.find_map(|(index, frame)| Some((index, frame.refs.local_of(number)?, frame.world.clone()?))) {
                Some((index, local, world)) if model.tabs[index].target == self.page.target => {
                    parts.insert(0, Part::Ref { local });
                    return Ok((world, parts));
                }
                Some((index, ..)) => format!("it belongs to tab {index}. Go there with `switchTab`."),
                None => "its page is no longer open. Call `elements` for fresh refs.".into(),
            };
        Err(self.failure(ActionCode::StaleRef, &why))
    }
}

pub(super) fn disarm_on_drop(page: &Page<'_>, world: &World) -> Undo {
    let (connection, world) = (page.connection().clone(), world.clone());
    Undo::new(move || drop(world.start(&connection, "disarm", json!([]), Call::ForValue)))
}

impl Page<'_> {
    /// Tries until it works, or cannot. If time runs out, the last setback is the action's failure.
    pub async fn persist<T, F: Future<Output = Try<T>>>(&self, mut attempt: impl FnMut() -> F) -> Outcome<T> {
        let mut pause = RECHECK / 8;
        loop {
            let (began, seen) = (Instant::now(), self.with(|tab| tab.worlds_made));
            let (obstacle, world) = match attempt().await {
                Ok(value) => {
                    self.run.notes.lock().obstacle = None;
                    return Ok(value);
                }
                Err(Setback::Lasting(failure)) => return Err(failure),
                Err(Setback::Passing(obstacle, world)) => (obstacle, world),
            };
            {
                let mut notes = self.run.notes.lock();
                (notes.acted, notes.obstacle) = (false, Some(obstacle));
            }
            // However often the page changes, it keeps half of its time for itself.
            let rested = Instant::now() + began.elapsed().clamp(Duration::from_millis(1), RECHECK * 2);
            let mutated = async {
                match &world {
                    Some(world) => drop(world.call::<Ignored>(self.connection(), "changed", json!([])).await),
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = mutated => {}
                loaded = self.until(|tab| (Some(tab.worlds_made) != seen).then_some(())) => loaded?,
                () = sleep(pause) => pause = RECHECK.min(pause * 2),
            }
            sleep_until(rested).await;
        }
    }
}
