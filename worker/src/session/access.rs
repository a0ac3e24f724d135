//! What a stream's handler may do with a session, from outside the session's task.

use std::sync::{Arc, Weak};

use drover_browser::{Browser, jail::Home};
use drover_schemas::{Error, ErrorCode};
use drover_store::record::Record;
use parking_lot::Mutex;
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};

use super::{Mailbox, jails::Jails, live::Live};
use crate::{egress::Egress, tenure::Trust};

/// Why a browser no longer serves its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gone {
    /// By a move or a takeover.
    Moved,
    Paused,
    Ended,
    Relaunched,
    Crashed,
}

/// One run of a session: from a start or restore to the next move, pause, relaunch or end.
///
/// It keeps the run's folders on disk, so drop it once [`Access::gone`] returns.
pub struct Access {
    browser: Option<Browser>,
    pub home: Home,
    pub egress: Egress,
    pub jails: Jails,
    pub uploads: crate::workspace::uploads::Uploads,
    pub transcript: watch::Sender<crate::shell::transcript::Transcript>,
    /// The record as last committed.
    pub record: watch::Sender<Record>,
    pub(super) guests: Mutex<super::guests::Guests>,
    pub(super) attention: Mutex<Vec<super::handover::Call>>,
    mailbox: Weak<Mailbox>,
    gone: watch::Sender<Option<Gone>>,
    state: Mutex<State>,
}

struct State {
    trust: Trust,
    active: Instant,
    holds: usize,
    /// One for each handler that waits.
    saves: Vec<oneshot::Sender<Result<(), Error>>>,
}

/// While one exists, the session does not expire.
pub struct Hold(Arc<Access>);

impl Access {
    pub fn browser(&self) -> Result<&Browser, Error> {
        self.browser.as_ref().ok_or_else(Error::browser_disabled)
    }

    /// Puts off `idleTimeout`.
    pub fn touch(&self) {
        self.state.lock().active = Instant::now();
    }

    pub fn hold(self: &Arc<Self>) -> Hold {
        self.state.lock().holds += 1;
        Hold(self.clone())
    }

    /// Until when nobody else can hold the session's lease.
    pub fn trust(&self) -> Trust {
        self.state.lock().trust.clone()
    }

    /// Returns once all that has changed so far is committed. It does not wait for a batch.
    pub async fn save(&self) -> Result<(), Error> {
        let (done, saved) = oneshot::channel();
        self.state.lock().saves.push(done);
        self.wake();
        tokio::select! {
            biased;
            Ok(saved) = saved => saved,
            _ = self.gone() => Err(ErrorCode::OutcomeUnknown
                .because("the session moved, paused or ended meanwhile, with or without the change")),
        }
    }

    pub async fn gone(&self) -> Gone {
        let gone = self.gone.subscribe().wait_for(Option::is_some).await.ok().and_then(|gone| *gone);
        gone.unwrap_or(Gone::Moved)
    }

    /// Has the session's task look at this again.
    pub(super) fn wake(&self) {
        if let Some(mailbox) = self.mailbox.upgrade() {
            mailbox.wake();
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.touch();
        self.0.state.lock().holds -= 1;
        self.0.wake();
    }
}

/// The task's side of an [`Access`]. It lives as long as the run.
pub(super) struct Host(pub Arc<Access>);

impl Host {
    pub fn new(live: &Live, record: &Record, mailbox: &Arc<Mailbox>, trust: Trust) -> Self {
        let access = Arc::new(Access {
            browser: live.browser().ok().cloned(),
            home: live.home.clone(),
            egress: live.egress.clone(),
            jails: live.jails.clone(),
            uploads: Default::default(),
            transcript: Default::default(),
            record: watch::Sender::new(record.clone()),
            guests: Mutex::default(),
            attention: Mutex::default(),
            mailbox: Arc::downgrade(mailbox),
            gone: watch::Sender::new(None),
            state: Mutex::new(State { trust, active: Instant::now(), holds: 0, saves: Vec::new() }),
        });
        *mailbox.access.lock() = Arc::downgrade(&access);
        Self(access)
    }

    /// The first reason stands.
    pub fn close(&self, why: Gone) {
        self.0.gone.send_modify(|gone| *gone = gone.or(Some(why)));
    }

    pub fn trust_anew(&self, trust: Trust) {
        self.0.state.lock().trust = trust;
    }

    /// When a stream was last active. `None` while one holds the session.
    pub fn active(&self) -> Option<Instant> {
        let state = self.0.state.lock();
        (state.holds == 0).then_some(state.active)
    }

    pub fn take_saves(&self) -> Vec<oneshot::Sender<Result<(), Error>>> {
        std::mem::take(&mut self.0.state.lock().saves)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.close(if self.0.browser().is_ok_and(Browser::is_closed) { Gone::Crashed } else { Gone::Relaunched });
    }
}
