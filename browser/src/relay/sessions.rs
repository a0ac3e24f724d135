//! A client's sessions, the calls that it waits for, and the queues between it and the pipe.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::Instant;

use super::Parting;
use crate::Browser;
use crate::cdp::Listener;

/// What may wait for one client, in both queues together. Chrome cannot be asked to slow down for one session.
const MAX_UNREAD_BYTES: usize = 256 << 20;
/// How long a new tab or frame waits for a client that has asked to see it first.
const FIRST_LOOK: Duration = Duration::from_secs(5);
/// How long a client may show no sign of life while a request or a script waits for it.
const SILENCE: Duration = Duration::from_secs(15);
/// The id of calls that are made in a client's sessions, but not by it.
const UNHEARD: i32 = i32::MIN;

pub(crate) struct Shared {
    pub(super) browser: Browser,
    /// The session that stands for the client's connection.
    pub(super) root: String,
    pub(super) state: Mutex<State>,
    pub(super) unread: AtomicUsize,
    pub(super) keep_dialogs: AtomicBool,
    pub(super) parting: watch::Sender<Option<Parting>>,
    /// A deadline has been set in `state`.
    pub(super) deadlines: Notify,
    pub(super) dialog_answered: Notify,
    arrivals: mpsc::UnboundedSender<Arrival>,
    outbox: mpsc::UnboundedSender<Bytes>,
}

/// A message from Chrome, and the session that it came from.
pub(super) type Arrival = (Arc<str>, Bytes);

#[derive(Default)]
pub(super) struct State {
    pub sessions: HashMap<String, Session>,
    /// By the id that Chrome knows. Those are negative: an error may come with no session, and must not be taken for
    /// the answer to one of Drover's own calls.
    pub calls: HashMap<i32, Call>,
    pub last_id: i32,
    pub unanswered_bytes: usize,
    /// Whether each target that the client could have heard of is hidden.
    pub hidden: HashMap<String, bool>,
    /// The tabs that it has asked to close.
    pub closing: HashSet<String>,
    pub wants_downloads: bool,
    pub resized: bool,
    pub owes_since: Option<Instant>,
    /// It has let a new target wait too long, and has not been heard from since.
    pub overdue: bool,
}

pub(super) struct Session {
    pub parent: Option<Arc<str>>,
    pub target: String,
    /// The client has been told of it.
    pub shown: bool,
    /// Since when its target has been waiting for the client's word to run.
    pub paused_at: Option<Instant>,
    pub dialog: Dialog,
    /// The execution contexts of Drover's scripts.
    pub own_worlds: HashSet<i64>,
    _listener: Listener,
}

/// The last dialog that a session was told of, until the client answers it.
#[derive(Clone, Copy, Default)]
pub(super) enum Dialog {
    #[default]
    None,
    Open,
    /// By somebody else.
    Answered(Instant),
}

pub(super) struct Call {
    pub id: i64,
    pub session: String,
    pub bytes: usize,
    pub then: Then,
}

/// What becomes of a call's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Then {
    Pass,
    FilterTargets,
    AcceptDownloads,
    /// It fails only if somebody else was quicker.
    Succeed,
}

/// What a message counts for in a queue.
pub(super) fn weight(message: &Bytes) -> usize {
    message.len() + 128
}

impl Shared {
    pub(super) fn new(
        browser: Browser,
        root: String,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Arrival>, mpsc::UnboundedReceiver<Bytes>) {
        let ((arrivals, arrived), (outbox, messages)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let shared = Arc::new(Self {
            browser,
            root,
            state: Mutex::default(),
            unread: AtomicUsize::new(0),
            keep_dialogs: AtomicBool::new(false),
            parting: watch::Sender::new(None),
            deadlines: Notify::new(),
            dialog_answered: Notify::new(),
            arrivals,
            outbox,
        });
        shared.follow(&shared.root, None, String::new());
        (shared, arrived, messages)
    }

    fn follow(self: &Arc<Self>, id: &str, parent: Option<Arc<str>>, target: String) {
        let (shared, own_id) = (Arc::downgrade(self), Arc::<str>::from(id));
        let _listener = self.browser.connection().listen_raw(id, move |message| {
            if let Some(shared) = shared.upgrade() {
                shared.arrive(own_id.clone(), message);
            }
        });
        let (shown, dialog, own_worlds) = (parent.is_none(), Dialog::None, HashSet::new());
        let session = Session { parent, target, shown, paused_at: None, dialog, own_worlds, _listener };
        self.state.lock().sessions.insert(id.to_owned(), session);
    }

    /// Runs in the pipe's reader, so a new session is followed before its first message is read.
    pub(super) fn arrive(self: &Arc<Self>, from: Arc<str>, message: Bytes) {
        #[derive(Deserialize)]
        struct Event {
            params: super::targets::Attached,
        }

        if message.starts_with(br#"{"method":"Target.attachedToTarget""#)
            && let Ok(Event { params }) = serde_json::from_slice(&message)
        {
            self.follow(&params.session_id, Some(from.clone()), params.target_info.target_id);
        }
        if self.has_room_for(&message) {
            let _ = self.arrivals.send((from, message));
        }
    }

    pub(super) fn deliver(&self, message: Bytes) {
        if self.has_room_for(&message) {
            let _ = self.outbox.send(message);
        }
    }

    /// Once one message has been lost, no other may follow it.
    fn has_room_for(&self, message: &Bytes) -> bool {
        if self.unread.fetch_add(weight(message), Ordering::Relaxed) > MAX_UNREAD_BYTES {
            self.part(Parting::Stalled);
        }
        self.parting.borrow().is_none()
    }

    pub(super) fn part(&self, why: Parting) {
        self.parting.send_modify(|parting| *parting = parting.or(Some(why)));
    }

    /// Makes a call in one of the client's sessions, which it does not hear of.
    pub(super) fn tell(&self, session: &str, method: &str, params: Value) {
        let call = json!({"id": UNHEARD, "method": method, "params": params, "sessionId": session});
        let _ = self.browser.connection().send_raw(call.to_string().into_bytes());
    }

    /// Keeps a client that has stopped from stopping the session's pages with it.
    pub(super) async fn watch_for_stalls(&self) {
        loop {
            match self.end_stalls(Instant::now()) {
                Some(next) => drop(tokio::time::timeout_at(next, self.deadlines.notified()).await),
                None => self.deadlines.notified().await,
            }
        }
    }

    /// Gives the next deadline.
    fn end_stalls(&self, now: Instant) -> Option<Instant> {
        let state = &mut *self.state.lock();
        if state.owes_since.take_if(|since| *since + SILENCE <= now).is_some() {
            self.part(Parting::Stalled);
        }
        for (id, session) in &mut state.sessions {
            if session.paused_at.take_if(|since| state.overdue || *since + FIRST_LOOK <= now).is_some() {
                self.tell(id, "Runtime.runIfWaitingForDebugger", json!({}));
                state.overdue = true;
            }
        }
        let paused = state.sessions.values().filter_map(|session| Some(session.paused_at? + FIRST_LOOK));
        paused.chain(state.owes_since.map(|since| since + SILENCE)).min()
    }
}

impl State {
    pub fn finish(&mut self, id: i32) -> Option<Call> {
        self.calls.remove(&id).inspect(|call| self.unanswered_bytes -= call.bytes)
    }

    /// Forgets a session and those that were attached through it. Chrome answers none of their calls.
    pub fn forget(&mut self, id: &str) {
        let mut ended = vec![id.to_owned()];
        while let Some(id) = ended.pop() {
            if let Some(session) = self.sessions.remove(&id) {
                self.closing.remove(&session.target);
            }
            self.unanswered_bytes -=
                self.calls.extract_if(|_, call| call.session == id).map(|(_, call)| call.bytes).sum::<usize>();
            let children = self.sessions.iter().filter(|(_, child)| child.parent.as_deref() == Some(&id));
            ended.extend(children.map(|(child, _)| child.clone()));
        }
    }
}
