//! Who is connected to a session, and the rule by which it expires once its CDP clients have left.

use std::{sync::Arc, time::Duration};

use drover_schemas::{Error, ErrorCode, stream::Purpose};
use tokio::time::Instant;

use super::{Task, access::Access};

/// How long a session without `keepAlive` outlasts its last CDP client.
const AFTER_LAST_CLIENT: Duration = Duration::from_secs(5);
/// Of CDP clients, and again of viewers.
const MOST: usize = 16;

#[derive(Default)]
pub(super) struct Guests {
    clients: usize,
    viewers: usize,
    /// When a CDP client chose to leave, and nobody was left.
    deserted_at: Option<Instant>,
}

impl Guests {
    fn count(&mut self, purpose: Purpose) -> &mut usize {
        if purpose == Purpose::Live { &mut self.viewers } else { &mut self.clients }
    }
}

/// One connected client or viewer.
pub struct Guest {
    access: Arc<Access>,
    purpose: Purpose,
    by_choice: bool,
}

impl Access {
    pub fn admit(self: &Arc<Self>, purpose: Purpose) -> Result<Guest, Error> {
        let mut guests = self.guests.lock();
        if *guests.count(purpose) >= MOST {
            return Err(ErrorCode::Busy.because(format!("the session is at its limit of {MOST} such connections")));
        }
        *guests.count(purpose) += 1;
        guests.deserted_at = None;
        Ok(Guest { access: self.clone(), purpose, by_choice: false })
    }
}

impl Guest {
    pub fn leave(mut self, by_choice: bool) {
        self.by_choice = by_choice;
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let mut guests = self.access.guests.lock();
        *guests.count(self.purpose) -= 1;
        if self.by_choice && self.purpose == Purpose::Cdp && guests.clients + guests.viewers == 0 {
            guests.deserted_at = Some(Instant::now());
            self.access.wake();
        }
    }
}

impl Task {
    /// When the session expires for want of a CDP client, if nothing has happened since `active`.
    pub(super) fn desertion(&self, active: Instant) -> Option<Instant> {
        let deserted_at = self.host()?.0.guests.lock().deserted_at?;
        (active <= deserted_at && !self.record.settings.keep_alive && self.record.shell.is_none())
            .then_some(deserted_at + AFTER_LAST_CLIENT)
    }
}
