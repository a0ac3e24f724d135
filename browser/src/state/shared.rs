//! What the recorder's tasks and event listeners have in common.

use std::sync::Arc;

use drover_schemas::{Error, ErrorCode, SkipKind, Skipped};
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::area::web_origin;
use super::model::Model;
use crate::Browser;
pub(super) use crate::browser::PATIENCE as BROWSER_PATIENCE;
use crate::cdp::{CdpError, Connection, Ignored};
use crate::sideline::Sideline;

pub(super) const HIDDEN_TABS: usize = 4;

pub(super) struct Shared {
    pub browser: Browser,
    /// The session on the browser under which every tab is followed.
    pub tracking: String,
    /// The one under which [`Sideline`]s are opened, so that nobody takes them for new tabs.
    sidelines: String,
    /// Bounds the hidden tabs that are being opened at one time.
    pub hidden_tabs: Semaphore,
    pub changed: Notify,
    model: Mutex<Model>,
    /// `None` once the recorder is gone.
    tasks: Mutex<Option<JoinSet<()>>>,
}

/// Why a call to Chrome or to a page gave no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Cdp(#[from] CdpError),
    #[error("no answer came in time")]
    Timeout,
    /// Never the exception's own text, which may quote the page's data.
    #[error("the page refused")]
    Page,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        ErrorCode::Unavailable.because(format!("the browser's state is out of reach: {failure}"))
    }
}

impl Shared {
    pub async fn new(browser: &Browser) -> Result<Arc<Self>, Failure> {
        let open = || answer(browser.attach_to_browser());
        let (tracking, sidelines) = tokio::try_join!(open(), open())?;
        Ok(Arc::new(Self {
            browser: browser.clone(),
            tracking,
            sidelines,
            hidden_tabs: Semaphore::new(HIDDEN_TABS),
            changed: Notify::new(),
            model: Mutex::default(),
            tasks: Mutex::new(Some(JoinSet::new())),
        }))
    }

    pub fn connection(&self) -> &Connection {
        self.browser.connection()
    }

    pub async fn attach_to(&self, target: &str) -> Result<Sideline, Failure> {
        answer(self.browser.attach_to(target, Some(&self.sidelines))).await
    }

    pub fn model(&self) -> MutexGuard<'_, Model> {
        self.model.lock()
    }

    /// Changes the model, and wakes whoever waits on it.
    pub fn update<T>(&self, change: impl FnOnce(&mut Model) -> T) -> T {
        let result = change(&mut self.model());
        self.changed.notify_waiters();
        result
    }

    /// Waits until `find` finds something in the model.
    pub async fn until<T>(&self, deadline: Instant, mut find: impl FnMut(&Model) -> Option<T>) -> Result<T, Failure> {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = find(&self.model()) {
                return Ok(found);
            }
            timeout_at(deadline, changed).await.map_err(|_| Failure::Timeout)?;
        }
    }

    /// Runs a task for as long as the recorder lives.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(tasks) = self.tasks.lock().as_mut() {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(task);
        }
    }

    pub fn stop(&self) {
        let tasks = self.tasks.lock().take();
        drop(tasks);
        *self.model() = Model::default();
        for session in [&self.tracking, &self.sidelines] {
            tell(self.connection(), None, "Target.detachFromTarget", json!({"sessionId": session}));
        }
    }
}

/// Waits for a reply that no page can hold up.
pub(super) async fn answer<T>(reply: impl Future<Output = Result<T, CdpError>>) -> Result<T, Failure> {
    Ok(timeout(BROWSER_PATIENCE, reply).await.map_err(|_| Failure::Timeout)??)
}

/// Sends a call whose reply does not matter.
pub(super) fn tell(connection: &Connection, session: Option<&str>, method: &'static str, params: serde_json::Value) {
    drop(connection.call::<Ignored>(session, method, params));
}

pub(super) fn skipped(kind: SkipKind, url: &str, reason: impl Into<String>) -> Skipped {
    Skipped { kind, origin: web_origin(url), reason: reason.into() }
}
