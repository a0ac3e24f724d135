//! The bare mouse: `move`, `mouse_down`, `mouse_up`, `drag`, `scroll` and `cursor`.

use chromiumoxide::cdp::browser_protocol::input::{DispatchMouseEventParams, DispatchMouseEventType, MouseButton};
use drover_schemas::action::{Button, Drag, Motion, Move, Place, Point, Scroll};
use serde_json::{Value, json};

use super::click::aim;
use super::context::Page;
use super::keyboard::Held;
use super::locate::Locator;
use super::outcome::{Done, Failure, Outcome};
use crate::Undo;
use crate::cdp::{Ignored, Reply};

/// Each button, with its bit in `MouseEvent.buttons`.
const BUTTONS: [(Button, i64, MouseButton); 5] = [
    (Button::Left, 1, MouseButton::Left),
    (Button::Right, 2, MouseButton::Right),
    (Button::Middle, 4, MouseButton::Middle),
    (Button::Back, 8, MouseButton::Back),
    (Button::Forward, 16, MouseButton::Forward),
];

pub(super) fn name(point: Point) -> String {
    format!("({}, {})", point.x.round(), point.y.round())
}

/// Whole coordinates are written as integers.
fn to_json(point: Point) -> Value {
    let number = |value: f64| if value.fract() == 0.0 { json!(value as i64) } else { json!(value) };
    json!({"x": number(point.x), "y": number(point.y)})
}

/// Outside the viewport, input would reach nothing.
pub(super) fn in_viewport(page: &Page<'_>, point: Point) -> Outcome<Point> {
    let viewport = page.run.browser.model().settings.viewport;
    let (width, height) = (f64::from(viewport.width), f64::from(viewport.height));
    if (0.0..width).contains(&point.x) && (0.0..height).contains(&point.y) {
        return Ok(point);
    }
    Err(Failure::invalid(format!(
        "{} is outside the viewport of {width}×{height}. `scroll` moves the page.",
        name(point)
    )))
}

fn pointer(page: &Page<'_>) -> Point {
    page.with(|tab| tab.mouse.at).unwrap_or_default()
}

fn event(page: &Page<'_>, kind: DispatchMouseEventType, modifiers: i64) -> DispatchMouseEventParams {
    let (at, buttons) = page.with(|tab| (tab.mouse.at, tab.mouse.buttons)).unwrap_or_default();
    DispatchMouseEventParams {
        modifiers: Some(modifiers),
        buttons: Some(buttons),
        button: BUTTONS.into_iter().find(|(_, bit, _)| buttons & bit != 0).map(|(.., button)| button),
        force: (buttons != 0).then_some(0.5),
        ..DispatchMouseEventParams::new(kind, at.x, at.y)
    }
}

pub(super) fn move_to(page: &Page<'_>, point: Point, modifiers: i64) -> Reply<Ignored> {
    page.with(|tab| tab.mouse.at = point);
    page.send(event(page, DispatchMouseEventType::MouseMoved, modifiers))
}

pub(super) fn set_button(page: &Page<'_>, button: Button, down: bool, count: u8, modifiers: i64) -> Reply<Ignored> {
    let (bit, button) = BUTTONS.into_iter().find(|it| it.0 == button).map(|(_, bit, button)| (bit, button)).unzip();
    let bit = bit.unwrap_or_default();
    page.with(|tab| tab.mouse.buttons = if down { tab.mouse.buttons | bit } else { tab.mouse.buttons & !bit });
    let kind = if down { DispatchMouseEventType::MousePressed } else { DispatchMouseEventType::MouseReleased };
    page.send(DispatchMouseEventParams { button, click_count: Some(count.into()), ..event(page, kind, modifiers) })
}

/// Presses a button that stays down.
async fn hold(page: &Page<'_>, button: Button, modifiers: i64) -> Outcome<()> {
    page.with(|tab| tab.mouse.take_drags(page.connection(), &tab.session, true));
    Ok(set_button(page, button, true, 1, modifiers).await.map(drop)?)
}

pub(super) fn is_dragging(page: &Page<'_>) -> bool {
    page.with(|tab| tab.mouse.drag.is_some()) == Some(true)
}

/// Sends an event of the drag and drop that is under way, if one is.
async fn drag_event(page: &Page<'_>, kind: &str, modifiers: i64) -> Outcome<bool> {
    let events = page.with(|tab| tab.mouse.drag_events(tab.mouse.at, &[kind], modifiers)).unwrap_or_default();
    for event in &events {
        page.connection().call::<Ignored>(Some(&page.session), "Input.dispatchDragEvent", event).await?;
    }
    Ok(!events.is_empty())
}

pub(super) async fn glide(page: &Page<'_>, to: Point, steps: u16, modifiers: i64) -> Outcome<()> {
    let from = pointer(page);
    for step in 1..=steps {
        let left = f64::from(steps - step) / f64::from(steps);
        let point = Point { x: to.x - (to.x - from.x) * left, y: to.y - (to.y - from.y) * left };
        page.with(|tab| tab.mouse.at = point);
        if !drag_event(page, "dragOver", modifiers).await? {
            move_to(page, point, modifiers).await?;
        }
    }
    Ok(())
}

async fn let_go(page: &Page<'_>, button: Button, modifiers: i64) -> Outcome<()> {
    // The news of a drag that the last move began may still be on its way.
    page.input_handled().await?;
    let dropping = drag_event(page, "dragOver", modifiers).await?;
    page.run.acting();
    if dropping {
        page.input_handled().await?;
        drag_event(page, "drop", modifiers).await?;
        page.with(|tab| (tab.mouse.drag, tab.mouse.buttons) = (None, 0));
    } else {
        set_button(page, button, false, 1, modifiers).await?;
    }
    page.with(|tab| tab.mouse.take_drags(page.connection(), &tab.session, false));
    page.input_handled().await.map(drop)
}

pub(super) fn cursor(page: &Page<'_>) -> Outcome {
    let at = pointer(page);
    Done::new(format!("The pointer is at {}", name(at))).with(to_json(at))
}

pub(super) async fn move_pointer(page: &Page<'_>, movement: &Move) -> Outcome {
    let from = pointer(page);
    let to = match movement.motion()? {
        Motion::To(point) => point,
        Motion::By(Point { x, y }) => Point { x: from.x + x, y: from.y + y },
    };
    glide(page, in_viewport(page, to)?, movement.steps.unwrap_or(1), 0).await?;
    Done::new(format!("Moved the pointer to {}", name(to))).with(to_json(to))
}

pub(super) async fn down(page: &Page<'_>, button: Button) -> Outcome {
    page.run.acting();
    hold(page, button, 0).await?;
    page.input_handled().await?;
    Ok(Done::new(format!("Pressed the button at {}", name(pointer(page)))))
}

pub(super) async fn up(page: &Page<'_>, button: Button) -> Outcome {
    let_go(page, button, 0).await?;
    Ok(Done::new(format!("Released the button at {}", name(pointer(page)))))
}

async fn point_of(page: &Page<'_>, place: &Place) -> Outcome<Point> {
    match place {
        Place::Point(point) => in_viewport(page, *point),
        Place::Selector(selector) => {
            let locator = Locator::new(page, selector)?;
            Ok(page.persist(|| aim(&locator, "aim", None)).await?.point)
        }
    }
}

pub(super) async fn drag(page: &Page<'_>, drag: &Drag) -> Outcome {
    let route = drag.route()?;
    // Nothing is picked up before it is known that there is somewhere to put it.
    for place in &route[1..] {
        match place {
            Place::Point(point) => drop(in_viewport(page, *point)?),
            Place::Selector(selector) => {
                drop(Locator::new(page, selector)?.perform::<Ignored>("attached", Value::Null).await?)
            }
        }
    }
    let steps = drag.steps.unwrap_or(if drag.path.is_some() { 1 } else { 10 });
    let from = point_of(page, route[0]).await?;
    let held = Held::modifiers(page, &drag.modifiers);
    move_to(page, from, held.bits);
    let abandon = abandon_on_drop(page, drag.button);
    hold(page, drag.button, held.bits).await?;
    if matches!(route[1], Place::Selector(_)) {
        // A drag must have begun before the page scrolls to its end, or it begins on whatever is there by then.
        let nudge = |at: f64| if at < 8.0 { at + 6.0 } else { at - 6.0 };
        glide(page, Point { x: nudge(from.x), ..from }, 1, held.bits).await?;
    }
    for place in &route[1..] {
        glide(page, point_of(page, place).await?, steps, held.bits).await?;
    }
    let_go(page, drag.button, held.bits).await?;
    abandon.cancel();
    held.release().await?;
    let to = pointer(page);
    Done::new(format!("Dragged from {} to {}", name(from), name(to)))
        .with(json!({"from": to_json(from), "to": to_json(to)}))
}

/// A drag that fails halfway leaves no button down, and drops nothing.
fn abandon_on_drop(page: &Page<'_>, button: Button) -> Undo {
    let mut release = event(page, DispatchMouseEventType::MouseReleased, 0);
    release.button = BUTTONS.into_iter().find(|it| it.0 == button).map(|(.., button)| button);
    let (core, target) = (page.run.browser.core.clone(), page.target.clone());
    Undo::new(move || {
        let mut model = core.model.lock();
        let Some(tab) = model.tab_mut(&target) else { return };
        tab.mouse.abandon(&core.connection, &tab.session);
        core.connection.send(Some(&tab.session), release);
    })
}

pub(super) async fn scroll(page: &Page<'_>, scroll: &Scroll) -> Outcome {
    let over = match scroll.place()? {
        Some(place) => Some(point_of(page, &place).await?),
        None => None,
    };
    if scroll.delta_x.or(scroll.delta_y).is_some() {
        // The wheel goes by what was last drawn, and a page that is not drawn yet does not scroll.
        page.read::<Ignored>("scrollEnded", json!([])).await?;
        let held = Held::modifiers(page, &scroll.modifiers);
        if let Some(point) = over {
            move_to(page, point, held.bits);
        }
        let (delta_x, delta_y) = (scroll.delta_x.or(Some(0.0)), scroll.delta_y.or(Some(0.0)));
        let wheel = event(page, DispatchMouseEventType::MouseWheel, held.bits);
        page.run.acting();
        page.send(DispatchMouseEventParams { delta_x, delta_y, ..wheel }).await?;
        held.release().await?;
    }
    Done::new("Scrolled").with(page.read::<Value>("scrollEnded", json!([])).await?)
}
