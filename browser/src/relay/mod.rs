//! Lets outside CDP clients share the pipe.
//!
//! Each client has a session of its own on the browser, which stands for its connection, and can address only the
//! sessions that were attached through it. `commands` decides what it may send, and `events` what it gets to see.

mod commands;
mod downloads;
mod events;
mod rules;
mod sessions;
mod targets;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use chromiumoxide::cdp::browser_protocol::emulation;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::downloads::tell_of_download;
pub(crate) use self::sessions::Shared;
use crate::browser::PATIENCE;
use crate::cdp::{CdpError, Ignored};
use crate::{Browser, settings};

/// Why a client is sent away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    /// It sent `Browser.close`.
    Asked,
    /// It left too much unread, or fell silent while it held a page up.
    Stalled,
}

/// One outside client. Dropping it ends its sessions, and frees whatever they held up.
pub struct Client {
    shared: Arc<Shared>,
    _duties: AbortOnDropHandle<()>,
}

/// What is to be sent to a client, in order.
pub struct Outbox {
    shared: Arc<Shared>,
    messages: mpsc::UnboundedReceiver<Bytes>,
}

impl Browser {
    pub async fn admit(&self) -> Result<(Client, Outbox), CdpError> {
        let root = self.attach_to_browser().await?;
        let (shared, arrivals, messages) = Shared::new(self.clone(), root);
        self.model().clients.push(Arc::downgrade(&shared));
        let duties = shared.clone();
        let duties = tokio::spawn(async move {
            tokio::join!(duties.pass_on(arrivals), duties.watch_for_stalls());
        });
        Ok((Client { shared: shared.clone(), _duties: AbortOnDropHandle::new(duties) }, Outbox { shared, messages }))
    }
}

impl Client {
    /// Takes one message from the client. Its answer, or its refusal, comes through the [`Outbox`].
    pub async fn send(&self, message: &[u8]) {
        self.heard_from();
        self.shared.take(message).await;
    }

    /// Notes a sign of life.
    pub fn heard_from(&self) {
        let mut state = self.shared.state.lock();
        (state.owes_since, state.overdue) = (None, false);
    }

    /// While this is set the client hears of no dialog, so it cannot answer one that is meant for a person.
    pub fn keep_dialogs(&self) -> &AtomicBool {
        &self.shared.keep_dialogs
    }

    pub async fn parting(&self) -> Parting {
        let parting = self.shared.parting.subscribe().wait_for(Option::is_some).await.ok().and_then(|why| *why);
        parting.unwrap_or(Parting::Stalled)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let Shared { browser, root, .. } = &*self.shared;
        let connection = browser.connection();
        connection.call::<Ignored>(None, "Target.detachFromTarget", json!({"sessionId": root}));
        let resized = self.shared.state.lock().resized;
        let mut model = browser.model();
        model.clients.retain(|client| client.as_ptr() != Arc::as_ptr(&self.shared));
        // A tab has one set of overrides, which a leaving session clears. Chrome ignores one that it takes to be set.
        for tab in &model.tabs {
            let session = Some(&*tab.session);
            connection.send(session, emulation::SetFocusEmulationEnabledParams::new(true));
            if resized {
                connection.send(session, emulation::ClearDeviceMetricsOverrideParams {});
                connection.send(session, settings::viewport(&model.settings));
            }
        }
    }
}

impl Outbox {
    /// Waits for the next message. There is no last one: [`Client::parting`] says when to stop.
    pub async fn next(&mut self) -> Bytes {
        match self.messages.recv().await {
            Some(message) => self.taken(message),
            None => std::future::pending().await,
        }
    }

    pub fn ready(&mut self) -> Option<Bytes> {
        self.messages.try_recv().ok().map(|message| self.taken(message))
    }

    fn taken(&self, message: Bytes) -> Bytes {
        self.shared.unread.fetch_sub(sessions::weight(&message), Ordering::Relaxed);
        message
    }
}
