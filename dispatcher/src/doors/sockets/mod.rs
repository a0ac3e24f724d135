//! The door for CDP clients and the live view. A URL's token stands in for the API key.

mod live;
mod relay;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{RawQuery, State, WebSocketUpgrade, ws::rejection::WebSocketUpgradeRejection},
    http::{Method, header},
    response::Response,
    routing::get,
};
use drover_schemas::{
    Error, ErrorCode, SessionRef, Status,
    stream::{Closing, Purpose, SocketQuery},
};
use drover_store::record::now;

use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{
    handshake::client::generate_key,
    protocol::{Role, WebSocketConfig},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use uuid::Uuid;

use self::relay::Upstream;
use super::{EmbedOrigin, http::respond, segment::Segment};
use crate::{
    Dispatcher,
    delivery::{PATIENCE, Pace},
    streams::{accepted, out_of_reach},
    urls::{CDP_PATH, Pass, VIEW_PATH, no_urls},
};

/// How often a connection is tried. The session may move between a ticket and its use, or its worker may have died.
const TRIES: usize = 4;
/// Tungstenite clears this much before each read, so a large one would cost every small message.
const READ_BUFFER_BYTES: usize = 16 << 10;

pub struct Sockets {
    embed_origins: Vec<EmbedOrigin>,
    stop: CancellationToken,
    open: TaskTracker,
}

impl Sockets {
    pub fn new(embed_origins: Vec<EmbedOrigin>, stop: CancellationToken) -> Self {
        Self { embed_origins, stop, open: TaskTracker::new() }
    }

    /// Waits until each client has been told that the dispatcher stops, or cannot be.
    pub async fn closed(&self) {
        self.open.close();
        let _ = timeout(Duration::from_secs(2), self.open.wait()).await;
    }
}

type Upgrade = Result<WebSocketUpgrade, WebSocketUpgradeRejection>;

pub fn routes() -> Router<Arc<Dispatcher>> {
    Router::new().route(CDP_PATH, get(cdp)).route(VIEW_PATH, get(view))
}

fn parameter(query: &RawQuery, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(query.0.as_deref()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn limited(upgrade: WebSocketUpgrade, purpose: Purpose) -> WebSocketUpgrade {
    let largest = purpose.largest_message();
    upgrade.read_buffer_size(READ_BUFFER_BYTES).max_message_size(largest).max_frame_size(largest)
}

async fn cdp(
    State(dispatcher): State<Arc<Dispatcher>>,
    Segment(id): Segment,
    query: RawQuery,
    upgrade: Upgrade,
) -> Response {
    let connected = async {
        let (pass, _) = dispatcher.check_url(Purpose::Cdp, &id, &query).await?;
        let upgrade = upgrade.map_err(|_| Error::invalid("this URL takes only WebSocket connections"))?;
        Ok((limited(upgrade, Purpose::Cdp), dispatcher.connect(&pass).await?))
    };
    match connected.await {
        Ok((upgrade, upstream)) => {
            let Sockets { stop, open, .. } = &dispatcher.sockets;
            let (stop, open) = (stop.clone(), open.clone());
            upgrade.on_upgrade(move |client| open.track_future(relay::run(client, upstream, stop, None)))
        }
        Err(error) => respond(Err(error), Uuid::now_v7()),
    }
}

/// The page, and its socket. A page cannot learn why a handshake failed, so a refusal is a close code.
async fn view(
    State(dispatcher): State<Arc<Dispatcher>>,
    Segment(id): Segment,
    query: RawQuery,
    upgrade: Upgrade,
) -> Response {
    let admitted = dispatcher.check_url(Purpose::Live, &id, &query).await;
    let Ok(upgrade) = upgrade else { return live::serve(admitted.err(), &dispatcher.sockets.embed_origins) };
    let open = dispatcher.sockets.open.clone();
    let serve = async move |client| {
        let connected = match admitted {
            Ok((_, Status::Paused)) if parameter(&query, "resume").as_deref() == Some("false") => {
                return relay::refuse(client, Closing::Paused, None).await;
            }
            Ok((pass, _)) => dispatcher.connect(&pass).await.map(|upstream| (upstream, pass.expires)),
            Err(error) => Err(error),
        };
        match connected {
            Ok((upstream, expires)) => {
                let left = expires.map(|at| Duration::from_secs((at - now().timestamp()).try_into().unwrap_or(0)));
                relay::run(client, upstream, dispatcher.sockets.stop.clone(), left).await;
            }
            Err(error) => {
                let closing = match error.code {
                    ErrorCode::Unauthorized => Closing::Revoked,
                    ErrorCode::NotFound | ErrorCode::SessionEnded => Closing::Ended,
                    _ => Closing::TryLater,
                };
                relay::refuse(client, closing, Some(&error.message)).await;
            }
        }
    };
    limited(upgrade, Purpose::Live).on_upgrade(move |client| open.track_future(serve(client)))
}

impl Dispatcher {
    /// Comes before any delivery, so that a URL which was rotated resumes nothing.
    async fn check_url(&self, purpose: Purpose, id: &str, query: &RawQuery) -> Result<(Pass, Status), Error> {
        let token = parameter(query, "token").unwrap_or_default();
        let pass = Pass::read(&self.fleet.keyring, purpose, id, &token, now().timestamp())?;
        let record = self.record(&pass.namespace, &SessionRef::Id(pass.session)).await?;
        if record.status.is_ended() {
            return Err(no_urls(record.id, record.status));
        } else if record.url_rotations != pass.rotations {
            return Err(ErrorCode::Unauthorized.because("the URL was rotated; `live` gives the new one"));
        }
        Ok((pass, record.status))
    }

    async fn connect(&self, pass: &Pass) -> Result<Upstream, Error> {
        let _permit = self.in_flight.try_acquire().map_err(|_| {
            ErrorCode::Busy.because("the dispatcher is at its limit of commands in flight (--max-in-flight)")
        })?;
        let (mut pace, mut tries) = (Pace::CALM, 1);
        loop {
            let (session, path) = (SessionRef::Id(pass.session), pass.purpose.socket_path());
            let request = self.request_to_worker(&pass.namespace, session, pass.purpose, Method::GET, path).await?;
            let handshake = shake_hands(request.query(&SocketQuery { rotations: pass.rotations }));
            match timeout(PATIENCE, handshake).await.map_err(out_of_reach).flatten() {
                Err(error) if error.code == ErrorCode::Unavailable && tries < TRIES => pace.wait().await,
                done => return done,
            }
            tries += 1;
        }
    }
}

async fn shake_hands(request: reqwest::RequestBuilder) -> Result<Upstream, Error> {
    let request = request
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key());
    let socket = accepted(request.send().await).await?.upgrade().await.map_err(out_of_reach)?;
    // The worker bounds what it sends.
    let config =
        WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES).max_message_size(None).max_frame_size(None);
    Ok(Upstream::from_raw_socket(socket, Role::Client, Some(config)).await)
}
