//! What the recorder's tasks and event listeners have in common.

use std::sync::Arc;
use std::time::Duration;

use drover_schemas::{Error, ErrorCode, SkipKind, Skipped};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::area::web_origin;
use super::model::Model;
use crate::Browser;
use crate::cdp::{CdpError, Connection, Ignored, Reply};

/// How long Chrome gets for a call that no page can hold up.
pub(super) const BROWSER_PATIENCE: Duration = Duration::from_secs(15);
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
        let open = || answer::<Attached>(browser.connection().call(None, "Target.attachToBrowserTarget", json!({})));
        let (tracking, sidelines) = tokio::try_join!(open(), open())?;
        Ok(Arc::new(Self {
            browser: browser.clone(),
            tracking: tracking.session_id,
            sidelines: sidelines.session_id,
            hidden_tabs: Semaphore::new(HIDDEN_TABS),
            changed: Notify::new(),
            model: Mutex::default(),
            tasks: Mutex::new(Some(JoinSet::new())),
        }))
    }

    pub fn connection(&self) -> &Connection {
        self.browser.connection()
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
pub(super) async fn answer<T: DeserializeOwned>(reply: Reply<T>) -> Result<T, Failure> {
    Ok(timeout(BROWSER_PATIENCE, reply).await.map_err(|_| Failure::Timeout)??)
}

/// Sends a call whose reply does not matter.
pub(super) fn tell(connection: &Connection, session: Option<&str>, method: &'static str, params: serde_json::Value) {
    drop(connection.call::<Ignored>(session, method, params));
}

pub(super) fn skipped(kind: SkipKind, url: &str, reason: impl Into<String>) -> Skipped {
    Skipped { kind, origin: web_origin(url), reason: reason.into() }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attached {
    pub session_id: String,
}

/// A session on a target for one job. Dropping it undoes whatever was enabled on it.
pub(super) struct Sideline {
    pub connection: Connection,
    parent: String,
    pub id: String,
}

impl Sideline {
    pub async fn attach(shared: &Shared, target: &str) -> Result<Self, Failure> {
        let (connection, parent) = (shared.connection().clone(), shared.sidelines.clone());
        let params = json!({"targetId": target, "flatten": true});
        let attached: Attached = answer(connection.call(Some(&parent), "Target.attachToTarget", params)).await?;
        Ok(Self { connection, parent, id: attached.session_id })
    }

    pub fn call<T: DeserializeOwned>(&self, method: &'static str, params: serde_json::Value) -> Reply<T> {
        self.connection.call(Some(&self.id), method, params)
    }

    pub fn tell(&self, method: &'static str, params: serde_json::Value) {
        tell(&self.connection, Some(&self.id), method, params);
    }
}

impl Drop for Sideline {
    fn drop(&mut self) {
        tell(&self.connection, Some(&self.parent), "Target.detachFromTarget", json!({"sessionId": self.id}));
    }
}
