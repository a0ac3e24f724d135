//! The sockets of CDP clients and viewers, as dispatchers relay them.

mod cdp;
mod live;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{
        Query, State, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket},
    },
    http::HeaderMap,
    response::Response,
    routing::get,
};
use drover_schemas::{
    ErrorCode,
    stream::{Closing, Purpose, SocketQuery},
};
use futures::{SinkExt, StreamExt};
use tokio::time::{Instant, Interval, MissedTickBehavior, timeout};

use crate::{
    Worker,
    http::Refusal,
    session::{
        access::{Access, Gone},
        guests::Guest,
    },
};

/// Keeps proxies from closing an idle socket, and shows each end that the other lives.
const HEARTBEAT: Duration = Duration::from_secs(4);
/// How long a socket's last messages may take.
const FAREWELL: Duration = Duration::from_secs(30);

/// How a socket's conversation ended.
enum End {
    /// The client chose to leave.
    Left,
    /// Its connection broke.
    Dropped,
    Close(Closing),
}

pub fn routes() -> Router<Arc<Worker>> {
    [Purpose::Cdp, Purpose::Live].into_iter().fold(Router::new(), |router, purpose| {
        let open =
            async move |State(worker), Query(query), headers, upgrade| open(worker, purpose, query, headers, upgrade);
        router.route(purpose.socket_path(), get(open))
    })
}

fn open(
    worker: Arc<Worker>,
    purpose: Purpose,
    query: SocketQuery,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let access = worker.access(&headers, purpose)?;
    if access.record.borrow().url_rotations != query.rotations {
        return Err(ErrorCode::Unauthorized.because(Closing::Revoked.reason()).into());
    }
    let (guest, largest) = (access.admit(purpose)?, purpose.largest_message());
    let upgrade = upgrade.read_buffer_size(16 << 10).max_message_size(largest).max_frame_size(largest);
    Ok(upgrade.on_upgrade(move |socket| serve(socket, access, guest, purpose, query.rotations)))
}

async fn serve(mut socket: WebSocket, access: Arc<Access>, guest: Guest, purpose: Purpose, rotations: u32) {
    let mut record = access.record.subscribe();
    let conversation = async {
        match (access.browser(), purpose) {
            (Ok(browser), Purpose::Live) => live::serve(&mut socket, &access, browser).await,
            (Ok(browser), _) => cdp::serve(&mut socket, &access, browser).await,
            (Err(_), _) => End::Close(Closing::Ended),
        }
    };
    let end = tokio::select! {
        biased;
        gone = access.gone() => End::Close(match gone {
            Gone::Moved => Closing::Moved,
            Gone::Paused => Closing::Paused,
            Gone::Ended => Closing::Ended,
            Gone::Relaunched => Closing::Relaunched,
            Gone::Crashed => Closing::Lost,
        }),
        _ = record.wait_for(|record| record.url_rotations != rotations) => End::Close(Closing::Revoked),
        end = conversation => end,
    };
    guest.leave(matches!(end, End::Left | End::Close(Closing::Normal)));
    // If this fails the session has gone, with a save of its own, or the next autosave carries the changes.
    let _ = timeout(FAREWELL, access.save()).await;
    drop(access);
    let _ = timeout(FAREWELL, async {
        if let End::Close(closing) = end {
            socket
                .send(Message::Close(Some(CloseFrame { code: closing as u16, reason: closing.reason().into() })))
                .await?;
            while socket.next().await.transpose()?.is_some() {}
        }
        socket.flush().await
    })
    .await;
}

fn heartbeat() -> Interval {
    let mut heartbeat = tokio::time::interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    heartbeat
}
