//! A tab's pointer, and the drag and drop that it carries.

use chromiumoxide::cdp::browser_protocol::input::SetInterceptDragsParams;
use drover_schemas::action::Point;
use serde_json::{Value, json};

use crate::cdp::{Connection, Ignored};

#[derive(Default)]
pub(crate) struct Mouse {
    pub at: Point,
    /// As `MouseEvent.buttons`.
    pub buttons: i64,
    /// The data of a drag and drop that the page has begun, and whether it has entered the page yet.
    pub drag: Option<(Value, bool)>,
    takes_drags: bool,
}

impl Mouse {
    /// Whether Chrome hands over a drag and drop that the page begins, for lack of a desktop.
    pub fn take_drags(&mut self, connection: &Connection, session: &str, take: bool) {
        self.takes_drags = take;
        connection.send(Some(session), SetInterceptDragsParams::new(take));
    }

    pub fn drag_began(&mut self, connection: &Connection, session: &str, data: Value) {
        self.drag = Some((data, false));
        // The action that began it has failed since.
        if !self.takes_drags {
            self.abandon(connection, session);
        }
    }

    /// The `Input.dispatchDragEvent`s that bring the drag and drop to `at` as `kinds` say. None if there is no drag.
    pub fn drag_events(&mut self, at: Point, kinds: &[&str], modifiers: i64) -> Vec<Value> {
        let Some((data, entered)) = &mut self.drag else { return Vec::new() };
        let entering = (!std::mem::replace(entered, true)).then_some("dragEnter");
        let event = |kind| json!({"type": kind, "x": at.x, "y": at.y, "data": data, "modifiers": modifiers});
        entering.iter().chain(kinds).map(event).collect()
    }

    /// Lets go without a drop. Until its drag has ended, a tab takes no input, even on its next page.
    pub fn abandon(&mut self, connection: &Connection, session: &str) {
        if let Some(cancel) = self.drag_events(self.at, &["dragCancel"], 0).pop() {
            connection.call::<Ignored>(Some(session), "Input.dispatchDragEvent", cancel);
        }
        self.take_drags(connection, session, false);
        (self.drag, self.buttons) = (None, 0);
    }
}
