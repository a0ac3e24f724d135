//! The browser as a person sees and drives it in the live view.
//!
//! A viewer shows one tab, which need not be the session's current one. Three duties run for it: `state` follows the
//! tabs, `screen` casts the tab that is shown, and `input` carries out what the person does. With no viewer, nothing runs.

mod input;
pub mod messages;
mod probe;
mod screen;
mod state;

use std::sync::atomic::AtomicBool;

use tokio::sync::{Notify, mpsc, watch};

use self::messages::{Input, Output};
use crate::Browser;
use crate::browser::PATIENCE;

/// Frames that may be on their way to the person. Newer ones replace each other meanwhile.
const FRAMES_IN_FLIGHT: u32 = 2;

pub struct Viewer {
    browser: Browser,
    output: mpsc::Sender<Output>,
    /// The target of the tab that is shown.
    shown: watch::Sender<Option<String>>,
    /// Frames that were sent, and that the person's page has not drawn yet.
    in_flight: watch::Sender<u32>,
    /// Input has been handled, so the cursor, the selection or a menu may have changed.
    acted: Notify,
    reached_done: Notify,
    /// Whether the person has a menu before them. Held while documents are asked, so that a stale answer opens none.
    has_menu: tokio::sync::Mutex<bool>,
    /// Text has been entered since a password field was last looked for.
    typed: AtomicBool,
}

impl Viewer {
    pub fn new(browser: Browser, output: mpsc::Sender<Output>) -> Self {
        let (shown, in_flight) = (watch::Sender::new(None), watch::Sender::new(0));
        Self {
            browser,
            output,
            shown,
            in_flight,
            acted: Notify::new(),
            reached_done: Notify::new(),
            has_menu: Default::default(),
            typed: AtomicBool::new(false),
        }
    }

    /// Serves until the browser or `input` closes.
    pub async fn run(&self, input: mpsc::Receiver<Input>) {
        tokio::select! {
            biased;
            () = self.carry_out(input) => {}
            () = self.cast() => {}
            () = self.follow_tabs() => {}
            () = self.probe_after_input() => {}
        }
    }

    /// The person's page has drawn a frame.
    pub fn drawn(&self) {
        self.in_flight.send_modify(|frames| *frames = frames.saturating_sub(1));
    }

    /// Waits until all that has been put into `inputs` is carried out.
    pub async fn caught_up(&self, inputs: &mpsc::Sender<Input>) {
        let reached = self.reached_done.notified();
        if inputs.send(Input::Done).await.is_ok() {
            reached.await;
        }
    }

    async fn tell(&self, output: Output) {
        let _ = self.output.send(output).await;
    }

    /// Reads the tab that is shown.
    fn with<T>(&self, read: impl FnOnce(&mut crate::model::Tab) -> T) -> Option<T> {
        let shown = self.shown.borrow().clone()?;
        self.browser.model().tab_mut(&shown).map(read)
    }

    fn show(&self, target: Option<String>) {
        self.shown.send_if_modified(|shown| std::mem::replace(shown, target.clone()) != target);
    }
}
