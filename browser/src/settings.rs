//! The settings that apply to a running browser.

use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::{emulation, network};
use drover_schemas::{Error, Settings};
use futures::future::join_all;
use url::Url;

use crate::Browser;
use crate::cdp::{CdpError, Connection, Ignored, Reply};
use crate::model::{Current, Model, Session, SessionKind, interception};

/// How long a change waits for busy pages. Each has it before its next command in any case.
const PATIENCE: Duration = Duration::from_secs(5);

/// The names of the settings that were sent, with Chrome's replies.
type Sent = Vec<(&'static str, Reply<Ignored>)>;

impl Browser {
    /// Applies the settings to every tab and frame, and to later ones before they run. A refusal changes nothing.
    pub async fn apply(&self, settings: &Settings) -> Result<(), Error> {
        let (before, sent) = self.replace_settings(settings);
        let replies = sent.into_iter().map(|(name, reply)| async move {
            match tokio::time::timeout(PATIENCE, reply).await {
                Ok(Err(error @ CdpError::Refused(_))) if !error.is_held_by_another_tab() => {
                    Some(Error::invalid(format!("{name}: {error}")))
                }
                _ => None,
            }
        });
        let Some(refusal) = join_all(replies).await.into_iter().flatten().next() else { return Ok(()) };
        self.replace_settings(&before);
        Err(refusal)
    }

    /// A locale or time zone belongs to a whole process, which loses it when the tab or frame that set it leaves.
    pub(crate) fn renew_emulation(&self, model: &Model) {
        let Settings { locale, timezone, .. } = &model.settings;
        if !model.has_had_company || locale.is_none() && timezone.is_none() {
            return;
        }
        let current = |session: &Session| matches!(&model.current, Current::Tab(tab) if *tab == session.tab);
        for (id, _) in model.sessions.iter().filter(|(_, it)| it.kind != SessionKind::Worker && current(it)) {
            send_regional(self.connection(), id, &Settings::default(), &model.settings);
        }
    }

    fn replace_settings(&self, settings: &Settings) -> (Settings, Sent) {
        let mut model = self.model();
        let before = std::mem::replace(&mut model.settings, settings.clone());
        if !settings.pin_tab && matches!(model.current, Current::Gone { .. }) {
            let last = model.tabs.last().filter(|_| !settings.is_outside());
            model.current = last.map_or(Current::None, |tab| Current::Tab(tab.target.clone()));
        }
        let mut awaited =
            Sent::from_iter(intercepting(interception::change(self.connection(), None, &before, settings)));
        for (id, session) in &model.sessions {
            let mut sent = send_changes(self.connection(), id, session.kind, &before, settings);
            sent.extend(intercepting(interception::catch_up(self.connection(), id, &before, settings)));
            let answers = model.tab(&session.tab).is_some_and(|tab| tab.dialog.is_none() && !tab.crashed);
            if answers && session.kind != SessionKind::Worker {
                awaited.extend(sent);
            }
        }
        (before, awaited)
    }
}

fn intercepting(reply: Option<Reply<Ignored>>) -> Option<(&'static str, Reply<Ignored>)> {
    reply.map(|reply| ("headers", reply))
}

pub(crate) fn viewport(settings: &Settings) -> emulation::SetDeviceMetricsOverrideParams {
    let (width, height) = (i64::from(settings.viewport.width), i64::from(settings.viewport.height));
    let metrics = emulation::SetDeviceMetricsOverrideParams::new(width, height, 1.0, false);
    emulation::SetDeviceMetricsOverrideParams { screen_width: Some(width), screen_height: Some(height), ..metrics }
}

/// Sends one session what differs between two sets of settings.
pub(crate) fn send_changes(
    connection: &Connection,
    id: &str,
    kind: SessionKind,
    old: &Settings,
    new: &Settings,
) -> Sent {
    let (session, mut sent) = (Some(id), Sent::new());
    if (&old.user_agent, &old.locale) != (&new.user_agent, &new.locale) {
        // An empty user agent is Chrome's own.
        let mut agent = network::SetUserAgentOverrideParams::new(new.user_agent.clone().unwrap_or_default());
        agent.accept_language.clone_from(&new.locale);
        sent.push(("userAgent", connection.send(session, agent)));
    }
    if kind == SessionKind::Worker {
        return sent;
    }
    sent.extend(send_regional(connection, id, old, new));
    if kind == SessionKind::Tab && old.viewport != new.viewport {
        sent.push(("viewport", connection.send(session, viewport(new))));
    }
    sent.extend(intercepting(interception::change(connection, session, old, new)));
    sent
}

fn send_regional(connection: &Connection, id: &str, old: &Settings, new: &Settings) -> Sent {
    let (session, mut sent) = (Some(id), Sent::new());
    if old.locale != new.locale {
        sent.push((
            "locale",
            connection.send(session, emulation::SetLocaleOverrideParams { locale: new.locale.clone() }),
        ));
    }
    if old.timezone != new.timezone {
        if old.timezone.is_some() {
            // Chrome checks a zone when it sets one, but not when it changes one.
            connection.send(session, emulation::SetTimezoneOverrideParams::new(""));
        }
        let zone = emulation::SetTimezoneOverrideParams::new(new.timezone.clone().unwrap_or_default());
        sent.push(("timezone", connection.send(session, zone)));
    }
    sent
}

/// Why the session's rules keep `url` out of its tabs, if they do.
pub(crate) fn why_not_in_a_tab(settings: &Settings, url: &Url) -> Option<String> {
    let host = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https"))?;
    (!settings.allowed_domains.as_ref()?.allows(host)).then(|| format!("{host} is not in allowedDomains"))
}
