//! Casts the tab that is shown, at the pace at which the person's page draws it.
//!
//! Chrome encodes no more while a few frames are unacknowledged, and a frame is acknowledged when it is sent on or
//! replaced. The frames that Chrome skips meanwhile may include the last, so a burst ends with a fresh start.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::messages::Output;
use super::{FRAMES_IN_FLIGHT, PATIENCE, Viewer};
use crate::cdp::decode;

/// Chrome skips a frame only when this many are unacknowledged.
const BURST: usize = 3;
/// A burst is over after this long.
const QUIET: Duration = Duration::from_millis(150);
/// A tab that is navigating or hung refuses to start, or starts and sends nothing.
const TRY_AGAIN: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frame {
    data: String,
    metadata: Metadata,
    session_id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    device_width: f64,
    device_height: f64,
    page_scale_factor: f64,
}

#[derive(Default)]
struct Newest {
    /// With the number of frames that it stands for.
    frame: Mutex<Option<(Frame, usize)>>,
    arrived: Notify,
}

impl Viewer {
    pub(super) async fn cast(&self) {
        let mut shown = self.shown.subscribe();
        loop {
            let target = shown.borrow_and_update().clone();
            let casting = async {
                if let Some(target) = target {
                    self.cast_tab(&target).await;
                }
                tokio::time::sleep(TRY_AGAIN).await;
            };
            tokio::select! {
                _ = shown.changed() => {}
                () = casting => {}
            }
        }
    }

    async fn cast_tab(&self, target: &str) -> Option<()> {
        let sideline = timeout(PATIENCE, self.browser.attach_to(target, None)).await.ok()?.ok()?;
        let newest = Arc::new(Newest::default());
        let kept = newest.clone();
        let _listener = sideline.connection.listen(&sideline.id, move |method, params| {
            if let Some(Ok(frame)) = (method == "Page.screencastFrame").then(|| decode::<Frame>(params)) {
                let mut newest = kept.frame.lock();
                *newest = Some((frame, newest.as_ref().map_or(1, |(_, count)| count + 1)));
                kept.arrived.notify_one();
            }
        });
        let (mut in_flight, mut size) = (self.in_flight.subscribe(), None);
        loop {
            sideline.tell(
                "Page.startScreencast",
                json!({"format": "jpeg", "quality": 80, "maxWidth": 2560, "maxHeight": 2560}),
            );
            let mut frames = 0;
            loop {
                in_flight.wait_for(|frames| *frames < FRAMES_IN_FLIGHT).await.ok()?;
                let patience = match frames {
                    0 => TRY_AGAIN,
                    1..BURST => Duration::MAX,
                    _ => QUIET,
                };
                if timeout(patience, newest.arrived.notified()).await.is_err() {
                    break;
                }
                let Some((frame, count)) = newest.frame.lock().take() else { continue };
                frames += count;
                (0..count)
                    .for_each(|_| sideline.tell("Page.screencastFrameAck", json!({"sessionId": frame.session_id})));
                self.send_frame(frame, &mut size).await?;
            }
            sideline.tell("Page.stopScreencast", json!({}));
        }
    }

    async fn send_frame(&self, frame: Frame, told: &mut Option<(f64, f64)>) -> Option<()> {
        let Metadata { device_width, device_height, page_scale_factor } = frame.metadata;
        let scale = if page_scale_factor > 0.0 { page_scale_factor } else { 1.0 };
        let (width, height) = (device_width / scale, device_height / scale);
        if told.replace((width, height)) != Some((width, height)) {
            self.tell(Output::Size { width, height }).await;
        }
        let jpeg = BASE64_STANDARD.decode(frame.data).ok()?;
        // Counted and sent in one step: this future is dropped when another tab is shown.
        let place = self.output.reserve().await.ok()?;
        self.in_flight.send_modify(|frames| *frames += 1);
        place.send(Output::Frame(jpeg.into()));
        Some(())
    }
}
