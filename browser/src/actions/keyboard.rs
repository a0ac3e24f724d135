//! `type`, `press` and `key`.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use drover_schemas::action::{self, ActionCode, Modifier, Press, Strings, Type};
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::Page;
use super::keys::{Key, split_combination};
use super::locate::Locator;
use super::outcome::{Done, Failure, Outcome};
use crate::cdp::{CdpError, Ignored, Reply};
use crate::page::World;

/// Keys that are down. They come up when this is dropped, at the latest.
pub(super) struct Held<'a> {
    page: &'a Page<'a>,
    keys: Vec<Key>,
    sent: Vec<Reply<Ignored>>,
    /// The modifiers among them.
    pub bits: i64,
}

impl<'a> Held<'a> {
    pub fn new(page: &'a Page<'a>, keys: Vec<Key>) -> Self {
        let mut bits = 0;
        let press = |key: &Key| {
            bits |= key.bit();
            page.send(key.event(true, bits))
        };
        Self { page, sent: keys.iter().map(press).collect(), keys, bits }
    }

    pub fn modifiers(page: &'a Page<'a>, modifiers: &[Modifier]) -> Self {
        Self::new(page, modifiers.iter().copied().filter_map(Key::modifier).collect())
    }

    /// Lets go, and waits until the page has had every event.
    pub async fn release(mut self) -> Result<(), CdpError> {
        self.lift();
        try_join_all(std::mem::take(&mut self.sent)).await.map(drop)
    }

    fn lift(&mut self) {
        while let Some(key) = self.keys.pop() {
            self.bits &= !key.bit();
            self.sent.push(self.page.send(key.event(false, self.bits)));
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.lift();
    }
}

#[derive(Deserialize)]
struct Focused {
    secret: bool,
    /// It is a text field, and the page's helpers will tell whether it took any of the text.
    watched: bool,
}

/// A field whose page has gone, or is going, has acted on its keys.
async fn took_text(page: &Page<'_>, world: &World) -> bool {
    let leaving = page.until(|tab| {
        (tab.main.is_leaving() || tab.frame(&world.frame).is_none_or(|frame| frame.is_leaving())).then_some(())
    });
    tokio::select! {
        biased;
        took = world.call::<bool>(page.connection(), "endTyping", json!([])) => !matches!(took, Ok(Some(false))),
        _ = leaving => true,
    }
}

pub(super) async fn type_text(page: &Page<'_>, typing: &Type) -> Outcome {
    let text = typing.text.expose().replace("\r\n", "\n");
    let (secret, field) = match &typing.selector {
        Some(selector) => {
            let locator = Locator::new(page, selector)?;
            let (world, Focused { secret, watched }) = locator.perform("focus", json!(text)).await?;
            (secret, watched.then_some((locator, world)))
        }
        None => (page.input_handled().await?, None),
    };
    if secret {
        page.run.browser.model().secrets.typed.add(text.trim_end_matches(['\n', '\t']));
    }
    let count = text.chars().count();
    for (index, character) in text.chars().enumerate() {
        if let Some(delay) = typing.delay_ms.filter(|&delay| index > 0 && delay > 0) {
            tokio::time::sleep(Duration::from_millis(delay)).await;
        }
        page.run.waiting_for(format_args!("the page to take the text. It has had {index} of {count} characters"));
        if index + 1 == count {
            page.run.acting();
        }
        match Key::named(character.encode_utf8(&mut [0; 4])).filter(Key::is_on_keyboard) {
            Some(key) => Held::new(page, vec![key]).release().await?,
            None => drop(page.send(InsertTextParams::new(character)).await?),
        }
    }
    page.input_handled().await?;
    if let Some((locator, world)) = field
        && !took_text(page, &world).await
    {
        let why = "the keys were sent, and the field took none of the text. Check its type and its maxlength.";
        return Err(locator.failure(ActionCode::InvalidValue, why));
    }
    Ok(Done::new("Typed the text"))
}

fn combination<'a>(names: impl IntoIterator<Item = &'a str>) -> Outcome<Vec<Key>> {
    // The name is not quoted: it may be text that was meant for `type`.
    const UNKNOWN: &str =
        "A key has an unknown name. Names are like Enter, ArrowLeft, F5, a and Control+A; `type` enters text.";
    let keys: Vec<_> = names.into_iter().map(Key::named).collect::<Option<_>>().ok_or(UNKNOWN)?;
    if keys.len() > 8 { Err(Failure::invalid("At most 8 keys can be held together.")) } else { Ok(keys) }
}

async fn strike(page: &Page<'_>, combinations: Vec<Vec<Key>>, hold_ms: u64) -> Outcome {
    let count = combinations.len();
    for (index, keys) in combinations.into_iter().enumerate() {
        if index + 1 == count {
            page.run.acting();
        }
        let held = Held::new(page, keys);
        if hold_ms > 0 {
            tokio::time::sleep(Duration::from_millis(hold_ms)).await;
        }
        held.release().await?;
    }
    page.input_handled().await?;
    Ok(Done::new(if count == 1 { "Pressed the key".into() } else { format!("Pressed {count} keys") }))
}

pub(super) async fn press(page: &Page<'_>, press: &Press) -> Outcome {
    let keys = combination(split_combination(&press.key))?;
    if let Some(selector) = &press.selector {
        Locator::new(page, selector)?.perform::<Ignored>("focus", Value::Null).await?;
    }
    strike(page, vec![keys], 0).await
}

pub(super) async fn key(page: &Page<'_>, key: &action::Key) -> Outcome {
    let combinations = match &key.keys {
        Strings::Many(names) => vec![combination(names.iter().flat_map(|name| split_combination(name)))?],
        Strings::One(space) if space.trim().is_empty() => vec![combination([space.as_str()])?],
        Strings::One(line) => {
            line.split_whitespace().map(|it| combination(split_combination(it))).collect::<Outcome<_>>()?
        }
    };
    strike(page, combinations, key.hold_ms.unwrap_or(0)).await
}
