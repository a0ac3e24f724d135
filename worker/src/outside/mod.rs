//! A session's connection to an outside Chrome.
//!
//! It goes through the session's egress. So its address is checked, and nothing is sent while the lease has lapsed.

mod dial;

use std::time::{Duration, Instant};

use drover_browser::{Binding, Browser, BrowserOptions, NetworkLog, jail::Home, state::Parts};
use drover_schemas::{Error, ErrorCode, Limits, Settings, SkipKind, Skipped};
use futures::{SinkExt, StreamExt, TryStreamExt};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream},
    time::timeout,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message},
};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    task::AbortOnDropHandle,
};

use crate::egress::Egress;

const PATIENCE: Duration = Duration::from_secs(20);
/// The one part of such a session's light state.
const TAB: &str = "outside-tab";

/// Dropping it disconnects, and leaves the Chrome and its tabs as they are.
pub struct Outside {
    pub browser: Browser,
    _bridge: AbortOnDropHandle<()>,
}

impl Outside {
    /// Connects, if the settings name a Chrome. It only lists the tabs, so it needs no lease.
    pub async fn connect(
        settings: &Settings,
        home: &Home,
        egress: &Egress,
        limits: &Limits,
    ) -> Result<Option<Self>, Error> {
        let Some(url) = &settings.cdp_url else { return Ok(None) };
        let options = BrowserOptions {
            workspace: home.workspace().into(),
            inner_workspace: home.inner_workspace().into(),
            profile: home.profile().into(),
            inner_profile: home.inner_profile().into(),
            network: NetworkLog::default(),
            limits: limits.clone(),
        };
        egress.open_until(Instant::now() + PATIENCE);
        let connected = timeout(PATIENCE, async {
            let socket = dial::open(url.expose(), egress, options.max_message_bytes()).await?;
            let (near, far) = tokio::io::duplex(256 << 10);
            let _bridge = AbortOnDropHandle::new(tokio::spawn(bridge(far, socket)));
            let (messages, commands) = tokio::io::split(near);
            Ok(Self { browser: Browser::connect_with(commands, messages, options, settings.clone()).await?, _bridge })
        });
        let connected = connected.await.unwrap_or_else(|_| Err(silence()));
        egress.open_until(Instant::now());
        // This may be logged, and the path of a debugging URL is what grants control of its browser.
        let origin = url.expose().origin().ascii_serialization();
        connected.map(Some).map_err(|error| error.code.because(format!("cdpUrl: cannot attach to {origin}: {error}")))
    }

    /// Goes back to the tab that the session had.
    pub async fn restore(&self, parts: &Parts) -> Result<Vec<Skipped>, Error> {
        let Some(part) = parts.get(TAB) else { return Ok(Vec::new()) };
        let binding: Binding = drover_store::parse("the session's tab", part)?;
        let origin = url::Url::parse(&binding.url).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
        let found = timeout(PATIENCE, self.browser.bind(binding)).await.map_err(|_| silence())?;
        if found.map_err(|error| ErrorCode::Unavailable.because(format!("cdpUrl: {error}")))? {
            return Ok(Vec::new());
        }
        let (origin, reason) = (origin.map(|it| it.ascii_serialization()), "the outside Chrome no longer has the tab");
        Ok(vec![Skipped { kind: SkipKind::Tab, origin, reason: reason.into() }])
    }

    pub fn capture(&self) -> Parts {
        self.browser
            .binding()
            .map(|binding| (TAB.to_owned(), drover_store::json(&binding).into()))
            .into_iter()
            .collect()
    }
}

fn silence() -> Error {
    ErrorCode::Unavailable.because(format!("the outside Chrome did not answer within {} s", PATIENCE.as_secs()))
}

/// Makes the socket look like Chrome's pipe, on which a zero byte ends each message.
pub async fn bridge(pipe: DuplexStream, socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>) {
    let ((commands, mut messages), (mut to_chrome, mut from_chrome)) = (tokio::io::split(pipe), socket.split());
    let mut commands = FramedRead::new(commands, AnyDelimiterCodec::new(vec![0], Vec::new()));
    let outward = async {
        while let Some(Ok(command)) = commands.next().await {
            to_chrome.send(Message::Text(command.try_into()?)).await?;
        }
        Ok::<_, tungstenite::Error>(())
    };
    let inward = async {
        while let Some(message) = from_chrome.try_next().await? {
            if let Message::Text(text) = message {
                messages.write_all(text.as_bytes()).await?;
                messages.write_u8(0).await?;
            }
        }
        Ok(())
    };
    let ended = tokio::select! {
        ended = outward => ended,
        ended = inward => ended,
    };
    if let Err(error) = ended {
        tracing::info!(%error, "the connection to an outside Chrome broke");
    }
}
