//! Empty pages that the worker serves in a site's name. They reach its storage, and stand in a tab's history,
//! without a request to the site.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::area::Area;
use super::script::{self, STUB, literal};
use super::shared::{Failure, Shared, answer, tell};
use super::storage::{Delta, Digest};
use super::text::Text;
use super::tracker;
use crate::cdp::{self, Connection, Listener};
use crate::replies::Navigated;
use crate::sideline::Sideline;

const PAGE: &str = "<!doctype html><link rel=icon href=data:,>";
static TOP_PAGE: LazyLock<String> = LazyLock::new(|| BASE64_STANDARD.encode(PAGE));
static FRAME_PAGE: LazyLock<String> =
    LazyLock::new(|| BASE64_STANDARD.encode(format!("{PAGE}<script>{}</script>", *STUB)));

/// `StubOrder` in stub.js.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Order {
    pub origin: String,
    pub local: Vec<(Text, Text)>,
    pub session: Vec<(Text, Text)>,
    pub known: Option<Digest>,
    pub wait_ms: Option<u64>,
}

/// While this lives, every page that its tab opens is a stub, and nothing leaves the tab.
pub(super) struct Stubs {
    pub session: Sideline,
    _listener: Listener,
}

impl Stubs {
    pub async fn serve(shared: &Shared, target: &str) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Paused {
            request_id: String,
            frame_id: String,
        }
        let session = shared.attach_to(target).await?;
        let connection = shared.connection();
        let (replies, id, target) = (connection.clone(), session.id.clone(), target.to_owned());
        let _listener = connection.listen(&session.id, move |method, params| {
            let paused = (method == "Fetch.requestPaused").then(|| cdp::decode::<Paused>(params));
            if let Some(Ok(Paused { request_id, frame_id })) = paused {
                let headers = [("content-type", "text/html; charset=utf-8"), ("cache-control", "no-store")]
                    .map(|(name, value)| json!({"name": name, "value": value}));
                let body = if frame_id == target { &*TOP_PAGE } else { &*FRAME_PAGE };
                let stub =
                    json!({"requestId": request_id, "responseCode": 200, "responseHeaders": headers, "body": body});
                tell(&replies, Some(&id), "Fetch.fulfillRequest", stub);
            }
        });
        // A service worker would answer before `Fetch` is asked. Calls take effect in order.
        session.tell("Network.enable", json!({}));
        session.tell("Network.setBypassServiceWorker", json!({"bypass": true}));
        session.tell("Fetch.enable", json!({}));
        Ok(Self { session, _listener })
    }

    /// Starts a navigation. Later calls reach the new page.
    pub async fn go(&self, url: &str) -> Result<(), Failure> {
        let navigated: Navigated = answer(self.session.call("Page.navigate", json!({"url": url}))).await?;
        navigated.error_text.map_or(Ok(()), |_| Err(Failure::Page))
    }

    /// Reads or writes an area that the present page can reach.
    pub async fn run(&self, area: &Area, order: Order) -> Result<Option<Delta>, Failure> {
        let order = literal(&Order { origin: area.origin.clone(), ..order });
        let call = match area.partition {
            None => format!("run({order})"),
            Some(_) => format!("runFramed({}, {order})", literal(&format!("{}/", area.origin))),
        };
        self.call(&call).await
    }

    /// Calls a method of the present page's `StubPage`.
    pub async fn call<T: DeserializeOwned>(&self, call: &str) -> Result<Option<T>, Failure> {
        answer(script::evaluate(&self.session.connection, &self.session.id, None, &format!("{}.{call}", *STUB)))
            .await?
            .value()
    }
}

/// A tab for stubs that no user sees. Dropping it closes it.
pub(super) struct HiddenTab {
    // Closed first, so that it is never open without its stubs.
    _target: OpenTarget,
    pub stubs: Stubs,
}

pub(super) struct OpenTarget(Connection, pub String);

impl OpenTarget {
    pub async fn hidden(shared: &Shared) -> Result<Self, Failure> {
        let target = Self(shared.connection().clone(), answer(shared.browser.open_hidden()).await?);
        tracker::ignore(shared, &target.1);
        Ok(target)
    }
}

impl HiddenTab {
    pub async fn open(shared: &Shared) -> Result<Self, Failure> {
        let target = OpenTarget::hidden(shared).await?;
        Ok(Self { stubs: Stubs::serve(shared, &target.1).await?, _target: target })
    }
}

impl Drop for OpenTarget {
    fn drop(&mut self) {
        tell(&self.0, None, "Target.closeTarget", json!({"targetId": self.1}));
    }
}
