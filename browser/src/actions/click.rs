//! `click` and `hover`: pointer input that is checked, as it arrives, to reach its element.

use std::sync::atomic::{AtomicU8, Ordering};

use drover_schemas::action::{ActionCode, Button, Click, Hover, Modifier, Place, Point};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::Page;
use super::fence::Fence;
use super::input::Inquiry;
use super::keyboard::Held;
use super::locate::{Locator, Setback, Try, disarm_on_drop};
use super::mouse;
use super::outcome::{Done, Failure, Outcome};
use crate::Undo;
use crate::cdp::Ignored;
use crate::page::World;

/// How often an element may slip from under a press before that counts as its nature. The page sees each press.
const MOST_SLIPS: u8 = 3;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Gesture {
    Press,
    Release,
    Hover,
}

/// See `guard.js`.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Verdict {
    Unseen,
    Missed,
    Hit,
    Pressed,
    Moved,
    Slipped,
    Cut,
}

#[derive(Deserialize)]
struct Ended {
    verdict: Verdict,
    pressed: Option<u64>,
    closing: bool,
}

/// How much of a stroke its element got.
pub(super) enum Landed {
    Whole,
    Press,
}

#[derive(Deserialize)]
struct Spot {
    x: f64,
    y: f64,
    scrolled: bool,
    #[serde(default)]
    opaque: bool,
}

/// A point of the tab's viewport at which the pointer reaches an element, with the guards that see to it.
pub(super) struct Aim {
    pub point: Point,
    world: World,
    /// The element is itself a frame, which is to get the input.
    opaque: bool,
    own_guard: Undo,
    _outer_guards: Vec<Undo>,
}

/// What to do with the pointer. No clicks make it a hover.
pub(super) struct Stroke<'a> {
    pub button: Button,
    pub clicks: u8,
    pub modifiers: &'a [Modifier],
}

pub(super) async fn click(page: &Page<'_>, click: &Click) -> Outcome {
    let stroke = Stroke { button: click.button, clicks: click.count.unwrap_or(1), modifiers: &click.modifiers };
    Ok(Done::new(match stroke.make(page, &click.place()?).await? {
        (name, Landed::Whole) => format!("Clicked {name}"),
        (name, Landed::Press) => format!("Pressed {name}, and the page's answer kept the `click` event from it"),
    }))
}

pub(super) async fn hover(page: &Page<'_>, hover: &Hover) -> Outcome {
    let stroke = Stroke { button: Button::Left, clicks: 0, modifiers: &hover.modifiers };
    Ok(Done::new(format!("Hovered over {}", stroke.make(page, &hover.place()?).await?.0)))
}

impl Stroke<'_> {
    /// Gives the place as a result's text names it.
    async fn make(&self, page: &Page<'_>, place: &Place) -> Outcome<(String, Landed)> {
        match place {
            Place::Point(point) => {
                let point = mouse::in_viewport(page, *point)?;
                if !mouse::is_dragging(page) {
                    self.send(page, point).await?;
                    page.input_handled().await?;
                }
                if mouse::is_dragging(page) {
                    self.carry(page, point).await?;
                }
                Ok((mouse::name(point), Landed::Whole))
            }
            Place::Selector(selector) => {
                let locator = Locator::new(page, selector)?;
                let landed = self.make_on(&locator, "aim").await?;
                Ok((locator.name, landed))
            }
        }
    }

    pub async fn make_on(&self, locator: &Locator<'_>, aimer: &str) -> Outcome<Landed> {
        let slips = AtomicU8::new(0);
        locator.page.persist(|| self.try_on(locator, aimer, &slips)).await
    }

    async fn try_on(&self, locator: &Locator<'_>, aimer: &str, slips: &AtomicU8) -> Try<Landed> {
        let page = locator.page;
        if mouse::is_dragging(page) {
            self.carry(page, aim(locator, aimer, None).await?.point).await?;
            return Ok(Landed::Whole);
        }
        let gesture = if self.clicks == 0 { Gesture::Hover } else { Gesture::Press };
        let (verdict, pressed) = self.strike(locator, aimer, gesture).await?;
        if let Some(pressed) = pressed {
            let release = async || judge(&pressed, self.strike(&pressed, "aim", Gesture::Release).await?.0);
            match page.persist(release).await {
                Err(Failure { code: ActionCode::StaleRef, .. }) => page.run.acting(),
                released => return Ok(released?),
            }
        }
        if verdict == Verdict::Slipped && slips.fetch_add(1, Ordering::Relaxed) + 1 >= MOST_SLIPS {
            let why = "it is replaced between each press and its release, so it got no click.";
            return Err(locator.failure(ActionCode::ElementCovered, why).into());
        }
        judge(locator, verdict)
    }

    /// Sends the input once. With the verdict comes the element that took a press and is owed the release, if one is.
    async fn strike<'a>(
        &self,
        locator: &Locator<'a>,
        aimer: &str,
        gesture: Gesture,
    ) -> Try<(Verdict, Option<Locator<'a>>)> {
        let page = locator.page;
        let Aim { point, world, opaque, own_guard, _outer_guards } = aim(locator, aimer, Some(gesture)).await?;
        let fence = if self.clicks > 0 && !opaque { Some(Fence::around(page, &world).await) } else { None };
        let sent = page.run.browser.model().tick();
        // A frame takes its events out of the guard's sight, and modifiers are released after the last click.
        let strokes = if opaque || !self.modifiers.is_empty() { 0 } else { self.clicks };
        let inquiry = Inquiry { world: &world, helper: "verdict", strokes, argument: Value::Null };
        let ended = page.send_guarded::<Ended>(self.send(page, point), sent, inquiry).await?;
        own_guard.cancel();
        let Some(Ended { verdict, pressed, closing }) = ended else {
            page.require_hit(locator, &world, sent)?;
            return Ok((Verdict::Hit, None));
        };
        page.follow_closing(closing).await;
        let strayed = match fence {
            Some(fence) => !fence.lift(page).await && page.with(|tab| !tab.subframes.is_empty()) == Some(true),
            None => false,
        };
        if verdict == Verdict::Unseen && strayed && !mouse::is_dragging(page) {
            let why = "it did not get the press, and a frame that came over it may have. Look at the page first.";
            return Err(locator.failure(ActionCode::ElementCovered, why).into());
        }
        Ok((verdict, pressed.map(|local| locator.pinned(world, local))))
    }

    /// During a drag and drop, a page gets none of the pointer's own events.
    async fn carry(&self, page: &Page<'_>, point: Point) -> Outcome<()> {
        if self.clicks > 0 {
            let why = "Nothing can be clicked during the drag that `mouse_down` began. `mouse_up` ends it.";
            return Err(Failure::new(ActionCode::ActionFailed, why));
        }
        page.run.acting();
        let held = Held::modifiers(page, self.modifiers);
        mouse::glide(page, point, 1, held.bits).await?;
        Ok(held.release().await?)
    }

    /// Chrome keeps input in order, so no event waits for the one before.
    async fn send(&self, page: &Page<'_>, point: Point) -> Outcome<()> {
        page.run.acting();
        let held = Held::modifiers(page, self.modifiers);
        let mut sent = vec![mouse::move_to(page, point, held.bits)];
        for count in 1..=self.clicks {
            sent.extend([true, false].map(|down| mouse::set_button(page, self.button, down, count, held.bits)));
        }
        futures::future::try_join_all(sent).await?;
        Ok(held.release().await?)
    }
}

fn judge(locator: &Locator<'_>, verdict: Verdict) -> Try<Landed> {
    let covered = |why| locator.failure(ActionCode::ElementCovered, why);
    match verdict {
        Verdict::Hit => Ok(Landed::Whole),
        Verdict::Pressed | Verdict::Moved => Ok(Landed::Press),
        Verdict::Cut => {
            Err(covered("the first click reached it, and then it moved or was covered. The rest were held back.")
                .into())
        }
        Verdict::Unseen | Verdict::Missed | Verdict::Slipped => {
            Err(Setback::Passing(covered("it moves, or something comes over it, as the pointer arrives."), None))
        }
    }
}

/// Scrolls to the element if need be, and finds where the pointer reaches it.
pub(super) async fn aim(locator: &Locator<'_>, aimer: &str, gesture: Option<Gesture>) -> Try<Aim> {
    let page = locator.page;
    let (aim, scrolled) = aim_once(locator, aimer, gesture).await?;
    if !scrolled || page.with(|tab| tab.subframes.is_empty()) == Some(true) {
        return Ok(aim);
    }
    // The browser picks the frame for an event by what was last drawn.
    drop(aim);
    page.read::<Ignored>("scrollEnded", json!([])).await?;
    Ok(aim_once(locator, aimer, gesture).await?.0)
}

async fn aim_once(locator: &Locator<'_>, aimer: &str, gesture: Option<Gesture>) -> Try<(Aim, bool)> {
    let page = locator.page;
    let (world, mut spot): (_, Spot) = locator.attempt(aimer, json!(gesture)).await?;
    let (own_guard, mut outer_guards) = (disarm_on_drop(page, &world), Vec::new());
    let (mut frame, mut scrolled, opaque) = (world.frame.clone(), spot.scrolled, spot.opaque);
    while frame != page.target {
        let (outer, handle) = page.leave(&frame).await?.ok_or_else(|| locator.document_gone())?;
        outer_guards.push(disarm_on_drop(page, &outer));
        let arguments = json!([handle, {"x": spot.x, "y": spot.y}, gesture]);
        spot = locator.accept(outer.call(page.connection(), "aimThrough", arguments).await?, &outer)?;
        scrolled |= spot.scrolled;
        frame = outer.frame;
    }
    Ok((Aim { point: Point { x: spot.x, y: spot.y }, world, opaque, own_guard, _outer_guards: outer_guards }, scrolled))
}
