//! Follows a tab's requests and its console.

use chromiumoxide::cdp::js_protocol::runtime::ReleaseObjectGroupParams;
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::frames::Fetched;
use super::{Model, Tab, push_bounded};
use crate::BrowserEvent;
use crate::browser::Core;
use crate::cdp::{CdpError, decode};
use crate::events::shorten;
use crate::page::{Exception, Remote};

/// The fields of all the events about one request.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct RequestEvent {
    request_id: String,
    loader_id: String,
    frame_id: String,
    #[serde(alias = "response")]
    request: Exchange,
    error_text: String,
    canceled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exchange {
    url: String,
    status: u16,
    method: String,
}

#[derive(Deserialize)]
struct ConsoleCall {
    #[serde(rename = "type")]
    level: String,
    args: Vec<Remote>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thrown {
    exception_details: Exception,
}

impl Core {
    pub(super) fn report(&self, tab: &Tab, event: impl FnOnce(String) -> BrowserEvent) {
        if tab.muted == 0 && self.events.receiver_count() > 0 {
            let _ = self.events.send(event(tab.id.clone()));
        }
    }

    pub(super) fn on_report(
        &self,
        model: &mut Model,
        session: &str,
        index: usize,
        method: &str,
        params: &RawValue,
    ) -> Result<(), CdpError> {
        let (tab, secrets) = (&mut model.tabs[index], &model.secrets);
        match method {
            "Network.requestWillBeSent"
            | "Network.responseReceived"
            | "Network.loadingFinished"
            | "Network.loadingFailed" => {
                if let Some((url, error)) = tab.request_changed(method, decode(params)?) {
                    self.report(tab, |tab| BrowserEvent::RequestFailed { tab, url: secrets.clean(&url), error });
                }
            }
            "Runtime.consoleAPICalled" => {
                let ConsoleCall { level, args } = decode(params)?;
                let text = || secrets.clean(&args.iter().map(Remote::to_text).collect::<Vec<_>>().join(" "));
                self.report(tab, |tab| BrowserEvent::Console { tab, level, text: text() });
                self.release_logged_objects(tab, session);
            }
            "Runtime.exceptionThrown" => {
                let message = secrets.clean(&decode::<Thrown>(params)?.exception_details.to_text());
                self.report(tab, |tab| BrowserEvent::PageError { tab, message });
                self.release_logged_objects(tab, session);
            }
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn record_blocked(&self, url: &Url, reason: String) {
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        self.options.network.record(host, port, true, reason);
    }

    /// Chrome keeps each logged object alive for as long as it could be asked about.
    fn release_logged_objects(&self, tab: &mut Tab, session: &str) {
        tab.console_calls += 1;
        if tab.console_calls.is_multiple_of(64) {
            self.connection.send(Some(session), ReleaseObjectGroupParams::new("console"));
        }
    }
}

impl Tab {
    /// Gives the URL and the error of a request that has failed.
    fn request_changed(&mut self, method: &str, event: RequestEvent) -> Option<(String, String)> {
        let RequestEvent { request_id: id, request, .. } = event;
        let known = self.requests.iter().rposition(|(known, _)| *known == id);
        // A document's request has the id of its loader. Only the main frame's is ever asked about.
        if method == "Network.requestWillBeSent" && id == event.loader_id && event.frame_id == self.target {
            let (loader, url, posted) = (id.clone(), request.url.clone(), request.method != "GET");
            self.main.fetching = Fetched { loader, url, posted, ..Fetched::default() };
        }
        let documents = [&mut self.main.fetching, &mut self.main.fetched].into_iter().filter(|it| it.loader == id);
        match method {
            "Network.requestWillBeSent" => {
                known.and_then(|redirected| self.requests.remove(redirected));
                push_bounded(&mut self.requests, 512, (id, shorten(&request.url, 4096)));
                None
            }
            "Network.responseReceived" => {
                for document in documents {
                    document.status = request.url.starts_with("http").then_some(request.status);
                }
                let failed = known.filter(|_| request.status >= 400)?;
                Some((self.requests.remove(failed)?.1, format!("HTTP {}", request.status)))
            }
            _ => {
                let failed = method == "Network.loadingFailed";
                documents.filter(|_| failed).for_each(|document| document.error = Some(event.error_text.clone()));
                let (_, url) = self.requests.remove(known?)?;
                (failed && !event.canceled).then_some((url, event.error_text))
            }
        }
    }
}
