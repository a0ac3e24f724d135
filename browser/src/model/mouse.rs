//! A tab's pointer, and the drag and drop that it carries.

use chromiumoxide::cdp::browser_protocol::input::SetInterceptDragsParams;
use drover_schemas::action::Point;
use serde_json::{Value, json};

use crate::cdp::{Connection, Ignored, Reply};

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

    /// Sends an event of the drag and drop that is under way, if one is.
    pub fn send_drag(
        &self,
        connection: &Connection,
        session: &str,
        kind: &str,
        modifiers: i64,
    ) -> Option<Reply<Ignored>> {
        let (data, _) = self.drag.as_ref()?;
        let event = json!({"type": kind, "x": self.at.x, "y": self.at.y, "data": data, "modifiers": modifiers});
        Some(connection.call(Some(session), "Input.dispatchDragEvent", event))
    }

    /// Lets go without a drop. Until its drag has ended, a tab takes no input, even on its next page.
    pub fn abandon(&mut self, connection: &Connection, session: &str) {
        self.send_drag(connection, session, "dragCancel", 0);
        self.take_drags(connection, session, false);
        (self.drag, self.buttons) = (None, 0);
    }
}
