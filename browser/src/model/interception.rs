//! Decides on requests before they leave: which may fill a tab, and which headers each gets.
//!
//! Drover's own Chrome is intercepted as a whole, which covers every frame, worker and browser context from its first
//! request on. In an outside Chrome only the session's tabs are. Each hop of a redirect is a request of its own, and
//! Chrome takes back the headers that the one before was given.

use std::collections::BTreeMap;

use chromiumoxide::cdp::browser_protocol::{fetch, network, page};
use drover_schemas::{Headers, Settings};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::Model;
use crate::browser::Core;
use crate::cdp::{CdpError, Connection, Ignored, Reply, decode};
use crate::settings::why_not_in_a_tab;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Paused {
    request_id: String,
    frame_id: String,
    resource_type: String,
    request: Request,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    url: String,
    headers: BTreeMap<String, String>,
}

/// The requests that need a decision. With none, nothing is intercepted.
fn patterns(settings: &Settings) -> Vec<fetch::RequestPattern> {
    let urls = settings.headers.scopes().flat_map(|scope| match scope {
        Headers::EVERYWHERE => vec![scope.to_owned()],
        origin => vec![format!("{origin}/*"), format!("{}/*", origin.replacen("://", "://*@", 1))],
    });
    let mut patterns = Vec::from_iter(urls.map(|url| fetch::RequestPattern::builder().url_pattern(url).build()));
    // The egress proxy lets resource hosts through, and cannot tell a tab from a frame.
    if settings.allowed_domains.is_some() && settings.allowed_resource_domains.is_some() {
        patterns.push(fetch::RequestPattern::builder().resource_type(network::ResourceType::Document).build());
    }
    patterns
}

fn enable(connection: &Connection, session: Option<&str>, patterns: Vec<fetch::RequestPattern>) -> Reply<Ignored> {
    connection.send(session, fetch::EnableParams { patterns: Some(patterns), handle_auth_requests: None })
}

/// Tells the browser, or a tab or frame of an outside one, what differs between two sets of settings.
pub(crate) fn change(
    connection: &Connection,
    session: Option<&str>,
    old: &Settings,
    new: &Settings,
) -> Option<Reply<Ignored>> {
    let wanted = patterns(new);
    if session.is_some() != new.is_outside() || wanted == patterns(old) {
        None
    } else if wanted.is_empty() {
        Some(connection.send(session, fetch::DisableParams {}))
    } else {
        Some(enable(connection, session, wanted))
    }
}

/// A document or worker is intercepted only if the browser was when it started, or once its own session has asked.
pub(crate) fn catch_up(
    connection: &Connection,
    session: &str,
    old: &Settings,
    new: &Settings,
) -> Option<Reply<Ignored>> {
    if new.is_outside() || !patterns(old).is_empty() || patterns(new).is_empty() {
        return None;
    }
    enable(connection, Some(session), Vec::new());
    Some(connection.send(Some(session), fetch::DisableParams {}))
}

impl Core {
    pub(super) fn on_request_paused(
        &self,
        model: &Model,
        session: Option<&str>,
        params: &RawValue,
    ) -> Result<(), CdpError> {
        let Paused { request_id, frame_id, resource_type, request } = decode(params)?;
        let url = Url::parse(&request.url).ok();
        let fills_a_tab = resource_type == "Document" && model.is_page(&frame_id);
        if fills_a_tab && url.as_ref().is_some_and(|url| self.keeps_out(&model.settings, url)) {
            self.connection
                .send(session, fetch::FailRequestParams::new(request_id, network::ErrorReason::BlockedByClient));
            return Ok(());
        }
        let added = url.map(|url| model.settings.headers.for_url(&url)).unwrap_or_default();
        let own = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = own.filter(|(name, _)| !added.contains_key(name.to_ascii_lowercase().as_str()));
        let all = kept.chain(added.clone()).map(|(name, value)| fetch::HeaderEntry::new(name, value));
        let headers = (!added.is_empty()).then(|| all.collect());
        self.connection
            .send(session, fetch::ContinueRequestParams { headers, ..fetch::ContinueRequestParams::new(request_id) });
        Ok(())
    }

    /// Whether the session's rules keep `url` out of its tabs. If so, the action under way hears of it.
    pub(super) fn keeps_out(&self, settings: &Settings, url: &Url) -> bool {
        why_not_in_a_tab(settings, url).map(|reason| self.record_blocked(url, reason)).is_some()
    }

    /// Takes a tab off a page that came with no request: from a cache, a service worker or a frame's `blob:` URL.
    pub(super) fn expel(&self, model: &mut Model, target: &str) {
        let Model { settings, tabs, now, .. } = model;
        let Some(tab) = tabs.iter_mut().find(|tab| tab.target == target) else { return };
        // A muted tab shows only the stubs of a restore.
        if settings.allowed_domains.is_none() || tab.main.committed_at != *now || tab.main.unreachable || tab.muted > 0
        {
            return;
        }
        let address = tab.main.url.strip_prefix("blob:").unwrap_or(&tab.main.url);
        if Url::parse(address).is_ok_and(|url| self.keeps_out(settings, &url)) {
            (tab.main.fetched.url, tab.main.unreachable) = (address.to_owned(), true);
            self.connection.send(Some(&tab.session), page::NavigateParams::new("about:blank"));
        }
    }
}

impl Model {
    /// Chrome announces a page before its first request.
    fn is_page(&self, frame: &str) -> bool {
        self.tab(frame).is_some()
            || self.hidden.iter().any(|hidden| hidden == frame)
            || self.unsorted.iter().flatten().any(|page| page.target_info.target_id == frame)
    }
}
