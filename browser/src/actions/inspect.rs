//! Looks at the current tab between actions: for a CAPTCHA, and for what a ref names. Nothing here changes the page.

use std::{ops::Range, pin::pin, time::Duration};

use drover_schemas::{Captcha, CaptchaKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::{Page, Run};
use super::locate::Locator;
use super::outcome::Outcome;
use crate::Browser;
use crate::model::{Model, Tab};

/// How long a busy page is waited for.
const PATIENCE: Duration = Duration::from_secs(5);
/// A page that loads sends events by the hundred, and its frames are not searched after each.
const SEARCH_AT_MOST_EVERY: Duration = Duration::from_millis(250);

/// The page is busy, or has a dialog open.
#[derive(Debug)]
pub struct NoAnswer;

#[derive(Deserialize)]
struct FrameFacts {
    shown: bool,
    solved: bool,
}

fn challenge_frames(tab: &Tab) -> impl Iterator<Item = (&String, CaptchaKind)> {
    tab.subframes.iter().filter_map(|(id, frame)| Some((id, CaptchaKind::of_frame(&frame.url)?)))
}

fn current(model: &Model) -> Option<&Tab> {
    model.tabs.get(model.current_index()?)
}

impl Page<'_> {
    /// Whether a frame is in view, with all that are around it, and has not been solved.
    async fn is_challenging(&self, challenge: &str) -> Outcome<bool> {
        let mut frame = challenge.to_owned();
        while frame != self.target {
            let Some((outer, handle)) = self.leave(&frame).await? else { return Ok(false) };
            let facts: Option<FrameFacts> = outer.call(self.connection(), "inspectFrame", json!([handle])).await?;
            if !facts.is_some_and(|facts| facts.shown && !(facts.solved && frame == challenge)) {
                return Ok(false);
            }
            frame = outer.frame;
        }
        Ok(true)
    }
}

impl Browser {
    async fn inspect<T>(&self, look: impl AsyncFnOnce(&Page<'_>) -> Outcome<T>) -> Result<T, NoAnswer> {
        let run = Run { browser: self, began: 0, earlier: 0, network_mark: 0, notes: Default::default() };
        let target = current(&self.model()).ok_or(NoAnswer)?.target.clone();
        let page = run.page_of(&target).map_err(|_| NoAnswer)?;
        tokio::time::timeout(PATIENCE, look(&page)).await.ok().and_then(Result::ok).ok_or(NoAnswer)
    }

    /// Waits until the current tab has the frame of a CAPTCHA, which may be hidden or solved.
    pub async fn until_captcha_frame(&self) {
        loop {
            let changed = pin!(self.core.changed.notified());
            if current(&self.model()).is_some_and(|tab| challenge_frames(tab).next().is_some()) {
                return;
            }
            changed.await;
            tokio::time::sleep(SEARCH_AT_MOST_EVERY).await;
        }
    }

    /// The CAPTCHA that the current tab shows. A page without such a frame is not asked.
    pub async fn captcha(&self) -> Result<Option<Captcha>, NoAnswer> {
        let candidates: Vec<_> = {
            let model = self.model();
            let Some(tab) = current(&model) else { return Ok(None) };
            let about = |kind| Captcha { kind, url: model.secrets.clean(&tab.main.url), tab_id: tab.id.clone() };
            challenge_frames(tab).map(|(frame, kind)| (frame.clone(), about(kind))).collect()
        };
        for (frame, captcha) in candidates {
            if self.inspect(async |page| page.is_challenging(&frame).await).await? {
                return Ok(Some(captcha));
            }
        }
        Ok(None)
    }

    /// Whether a ref names an element of a CAPTCHA.
    pub fn is_in_captcha(&self, number: u64) -> bool {
        let model = self.model();
        let Some(tab) = current(&model) else { return false };
        let holder = tab.subframes.values().find(|frame| frame.refs.local_of(number).is_some());
        let mut around = std::iter::successors(holder, |frame| tab.subframes.get(frame.parent.as_ref()?));
        around.any(|frame| CaptchaKind::of_frame(&frame.url).is_some())
    }

    /// Selectors that find a ref's element after the page has loaded again: one for each frame on the way, then its own.
    pub async fn lasting_selectors(&self, number: u64) -> Option<Vec<String>> {
        let found = self.inspect(async |page| {
            let locator = Locator::new(page, &format!("@e{number}"))?;
            let Ok((mut world, own)) = locator.attempt::<Option<String>>("selector", Value::Null).await else {
                return Ok(None);
            };
            let mut selectors = vec![own];
            while world.frame != page.target {
                let Some((outer, handle)) = page.leave(&world.frame).await? else { return Ok(None) };
                selectors.push(outer.call(page.connection(), "frameSelector", json!([handle])).await?.flatten());
                world = outer;
            }
            Ok(selectors.into_iter().rev().collect())
        });
        found.await.ok()?
    }

    /// Keeps a text out of events and errors, as if it had been typed into a password field.
    pub fn keep_secret(&self, text: &str) {
        self.model().secrets.named.add(text);
    }

    /// Something that finds what was lately typed into password and card fields: each place, and the secret's number.
    pub fn secret_finder(&self) -> impl Fn(&str) -> Vec<(Range<usize>, usize)> + use<> {
        let typed = self.model().secrets.typed.clone();
        move |text| typed.places_in(text)
    }
}
