//! The handle on one running Chrome.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::browser::GetVersionParams;
use drover_schemas::{Error, ErrorCode, Limits, Settings};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Notify, broadcast};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::cdp::{CdpError, Connection, Listener};
use crate::model::{Model, auto_attach, discover};
use crate::{BrowserEvent, NetworkLog};

/// How long Chrome gets for a call that no page can hold up.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);

/// How long a Chrome that has started may take to show its first tab.
const READY_WITHIN: Duration = Duration::from_secs(60);

/// Events that a slow reader may fall behind by before it loses the oldest.
const EVENT_BACKLOG: usize = 256;

/// Each folder is given twice: as this process sees it, and as Chrome does.
#[derive(Debug, Clone)]
pub struct BrowserOptions {
    pub workspace: PathBuf,
    pub inner_workspace: PathBuf,
    /// Holds unfinished downloads, so it must be on the workspace's file system.
    pub profile: PathBuf,
    pub inner_profile: PathBuf,
    pub network: NetworkLog,
    pub limits: Limits,
}

impl BrowserOptions {
    /// Chrome escapes all but ASCII, which can make a value three times as long.
    pub fn max_message_bytes(&self) -> usize {
        self.limits.max_value_bytes.saturating_mul(3).max(192 << 20)
    }
}

/// One Chrome. The pipe closes, and with it Chrome, when the last clone is dropped.
#[derive(Clone)]
pub struct Browser {
    pub(crate) core: Arc<Core>,
    _owned: Arc<Owned>,
}

/// What the handles share with event listeners and background duties.
pub(crate) struct Core {
    pub connection: Connection,
    pub options: BrowserOptions,
    pub model: Mutex<Model>,
    pub changed: Notify,
    pub events: broadcast::Sender<BrowserEvent>,
    /// Held while Drover creates a tab.
    pub creating: tokio::sync::Mutex<()>,
    version: OnceLock<String>,
    duties: Mutex<JoinSet<()>>,
}

struct Owned {
    core: Arc<Core>,
    _listener: Listener,
    _pipe: AbortOnDropHandle<()>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.core.duties.lock().abort_all();
    }
}

impl Core {
    /// Runs a duty that outlasts its caller, but not the browser.
    pub fn spawn(&self, duty: impl Future<Output = ()> + Send + 'static) {
        let mut duties = self.duties.lock();
        while duties.try_join_next().is_some() {}
        duties.spawn(duty);
    }

    /// Waits until `check` finds what it wants in the model. The caller sets the deadline.
    pub async fn until<T>(&self, mut check: impl FnMut(&mut Model) -> Option<T>) -> Result<T, CdpError> {
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(found) = check(&mut self.model.lock()) {
                return Ok(found);
            }
            tokio::select! {
                biased;
                () = changed => {}
                () = self.connection.closed() => return Err(CdpError::Closed),
            }
        }
    }
}

impl Browser {
    /// Takes charge of a Chrome that was started with `--remote-debugging-pipe`, and waits for its first tab.
    pub async fn connect(
        commands: impl AsyncWrite + Send + Unpin + 'static,
        messages: impl AsyncRead + Send + Unpin + 'static,
        options: BrowserOptions,
    ) -> Result<Self, Error> {
        Self::connect_with(commands, messages, options, Settings::default()).await
    }

    /// With a `cdpUrl` in the settings, the Chrome is an outside one: its tabs are listed, and none is touched.
    pub async fn connect_with(
        commands: impl AsyncWrite + Send + Unpin + 'static,
        messages: impl AsyncRead + Send + Unpin + 'static,
        options: BrowserOptions,
        settings: Settings,
    ) -> Result<Self, Error> {
        let (connection, _pipe) = Connection::open(commands, messages, options.max_message_bytes());
        let core = Arc::new(Core {
            connection,
            options,
            model: Mutex::new(Model { next_ref: 1, settings, ..Model::default() }),
            changed: Notify::new(),
            events: broadcast::Sender::new(EVENT_BACKLOG),
            creating: tokio::sync::Mutex::default(),
            version: OnceLock::new(),
            duties: Mutex::default(),
        });
        let weak = Arc::downgrade(&core);
        let _listener = core.connection.listen_to_browser(move |method, params| {
            if let Some(core) = weak.upgrade() {
                core.on_event(None, method, params);
            }
        });
        let browser = Self { core: core.clone(), _owned: Arc::new(Owned { core, _listener, _pipe }) };
        let problem = match tokio::time::timeout(READY_WITHIN, browser.start()).await {
            Ok(Ok(())) => return Ok(browser),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("it showed no tab within {} s", READY_WITHIN.as_secs()),
        };
        Err(ErrorCode::Unavailable.because(format!("Chrome did not become ready: {problem}")))
    }

    async fn start(&self) -> Result<(), CdpError> {
        #[derive(Deserialize)]
        struct Version {
            product: String,
        }

        if self.model().settings.is_outside() {
            return discover(self.connection()).await.map(drop);
        }
        let version = self.connection().ask::<Version>(None, GetVersionParams {});
        let (version, ..) =
            tokio::try_join!(version, self.core.accept_downloads(None), auto_attach(self.connection(), None))?;
        self.core.version.get_or_init(|| version.product.rsplit('/').next().unwrap_or_default().to_owned());
        if self.model().tabs.is_empty() {
            self.open_tab().await?;
        }
        self.until(|model| {
            model.popups.clear();
            model.tabs.first()?.main.world.as_ref().map(drop)
        })
        .await
    }

    /// Chrome's version, such as `140.0.7339.80`.
    pub fn version(&self) -> &str {
        self.core.version.get().map_or("", String::as_str)
    }

    pub fn major_version(&self) -> u32 {
        self.version().split('.').next().and_then(|major| major.parse().ok()).unwrap_or_default()
    }

    /// What pages do from now on. A reader that falls behind loses the oldest events.
    pub fn events(&self) -> broadcast::Receiver<BrowserEvent> {
        self.core.events.subscribe()
    }

    /// Waits until Chrome has closed its pipe.
    pub async fn closed(&self) {
        self.connection().closed().await;
    }

    pub fn is_closed(&self) -> bool {
        self.connection().is_closed()
    }

    /// The pipe, for those who open sessions of their own on it with `Target.attachToBrowserTarget`.
    pub fn connection(&self) -> &Connection {
        &self.core.connection
    }

    pub(crate) fn model(&self) -> MutexGuard<'_, Model> {
        self.core.model.lock()
    }

    pub(crate) async fn until<T>(&self, check: impl FnMut(&mut Model) -> Option<T>) -> Result<T, CdpError> {
        self.core.until(check).await
    }
}
