//! `connectUrl` and `liveUrl`. They are signed on the way out of a door, so that no record or stored outcome holds one.

use chrono::{DateTime, Utc};
use drover_schemas::{
    AttentionData, Endpoint, Error, ErrorCode, Event, EventType, Namespace, Session, SessionId, SessionRef,
    SessionUrls, Status, stream::Purpose,
};
use drover_store::{
    events::raw,
    keyring::Keyring,
    outcome::{Outcome, reply},
    record::now,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{Dispatcher, handler::Incoming};

pub const CDP_PATH: &str = Endpoint::Cdp.path();
pub const VIEW_PATH: &str = Endpoint::View.path();

/// What a URL's token says.
#[derive(Clone, Debug, PartialEq)]
pub struct Pass {
    pub purpose: Purpose,
    pub session: SessionId,
    pub namespace: Namespace,
    pub rotations: u32,
    /// In seconds since 1970.
    pub expires: Option<i64>,
}

impl Pass {
    fn signed_text(purpose: Purpose, session: SessionId, claims: &str) -> String {
        format!("url {purpose} {session} {claims}")
    }

    fn token(&self, keyring: &Keyring) -> String {
        let expires = self.expires.map(|at| at.to_string()).unwrap_or_default();
        let claims = format!("{}.{}.{expires}", self.namespace, self.rotations);
        format!("{claims}.{}", keyring.sign(Self::signed_text(self.purpose, self.session, &claims)))
    }

    /// Checks all but the rotations, which only the session's record can tell.
    pub fn read(keyring: &Keyring, purpose: Purpose, id: &str, token: &str, now: i64) -> Result<Self, Error> {
        let read = || {
            let (session, (claims, signature)) = (id.parse().ok()?, token.rsplit_once('.')?);
            keyring.verify(Self::signed_text(purpose, session, claims), signature).then_some(())?;
            let mut claims = claims.split('.');
            let (namespace, rotations) = (claims.next()?.parse().ok()?, claims.next()?.parse().ok()?);
            Some(Self { purpose, session, namespace, rotations, expires: claims.next()?.parse().ok() })
        };
        match read() {
            Some(pass) if pass.expires.is_none_or(|expires| now < expires) => Ok(pass),
            Some(_) => Err(ErrorCode::Unauthorized.because("the URL has expired; `live` gives a new one")),
            None => Err(ErrorCode::Unauthorized.because("the URL's token is missing or wrong")),
        }
    }
}

/// All of a [`Session`] that its URLs depend on. A replayed reply thus has the same URLs.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Signable {
    id: SessionId,
    url_rotations: u32,
    live_url_expires_at: DateTime<Utc>,
}

impl Dispatcher {
    /// `None` for a session that has ended, or has no browser.
    pub fn urls_of(&self, namespace: &Namespace, session: &Session) -> Option<SessionUrls> {
        let Session { id, url_rotations, live_url_expires_at, .. } = *session;
        Some(self.sign(namespace, Signable { id, url_rotations, live_url_expires_at: live_url_expires_at? }))
    }

    fn sign(&self, namespace: &Namespace, session: Signable) -> SessionUrls {
        let Signable { id, url_rotations: rotations, live_url_expires_at } = session;
        let url = |purpose, path: &str, expires| {
            let pass = Pass { purpose, session: id, namespace: namespace.clone(), rotations, expires };
            let (path, token) = (path.replace("{id}", &id.to_string()), pass.token(&self.fleet.keyring));
            format!("{}{path}?token={token}", self.public_url)
        };
        SessionUrls {
            connect_url: url(Purpose::Cdp, CDP_PATH, None).replacen("http", "ws", 1),
            live_url: url(Purpose::Live, VIEW_PATH, Some(live_url_expires_at.timestamp())),
            live_url_expires_at,
        }
    }

    pub async fn session_urls(&self, namespace: &Namespace, session: &SessionRef) -> Outcome {
        let session = self.record(namespace, session).await?.view();
        reply(&self.urls_of(namespace, &session).ok_or_else(|| no_urls(session.id, session.status))?)
    }

    /// Gives `session.attention` its `liveUrl`, in the place of the `urlRotations` that the worker put there.
    pub fn with_live_url(&self, namespace: &Namespace, event: Event) -> Event {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Asked {
            session_id: SessionId,
            reason: String,
            url_rotations: u32,
        }

        let asked = (event.kind == EventType::SessionAttention).then(|| serde_json::from_str(event.data.get()));
        let Some(Ok(Asked { session_id: id, reason, url_rotations })) = asked else { return event };
        let live_url_expires_at = now() + SessionUrls::LIVE_URL_LASTS;
        let live_url = self.sign(namespace, Signable { id, url_rotations, live_url_expires_at }).live_url;
        event.with(raw(&AttentionData { session_id: id, reason, live_url }))
    }

    /// Handles a command, and gives each session in its reply its URLs.
    pub async fn handle_and_sign(&self, incoming: Incoming<'_>) -> Outcome {
        let (namespace, route) = (incoming.namespace.clone(), incoming.route);
        let json = self.handle(incoming).await?;
        let (list, place) = match &*route.reply.name {
            "Session" => (None, ""),
            "Moved" => (None, "/session"),
            "SessionPage" => (Some("/data"), ""),
            _ => return Ok(json),
        };
        let Ok(mut whole) = serde_json::from_slice::<Value>(&json) else { return Ok(json) };
        let entries = match list {
            Some(list) => whole.pointer_mut(list).and_then(Value::as_array_mut).map_or(&mut [][..], Vec::as_mut_slice),
            None => std::slice::from_mut(&mut whole),
        };
        for session in entries.iter_mut().filter_map(|entry| entry.pointer_mut(place)) {
            if let Ok(signable) = Signable::deserialize(&*session) {
                let urls = self.sign(&namespace, signable);
                session["connectUrl"] = urls.connect_url.into();
                session["liveUrl"] = urls.live_url.into();
            }
        }
        reply(&whole)
    }
}

pub fn no_urls(id: SessionId, status: Status) -> Error {
    if status.is_ended() {
        ErrorCode::SessionEnded.because(format!("session {id} has ended"))
    } else {
        ErrorCode::BrowserDisabled.because(format!("session {id} has no browser"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_opens_one_session_for_one_purpose_until_it_expires_and_no_change_to_it_passes() {
        let keyring: Keyring = "ab".repeat(32).parse().unwrap();
        let (session, namespace) = (SessionId::generate(), "shop".parse().unwrap());
        let pass = Pass { purpose: Purpose::Live, session, namespace, rotations: 3, expires: Some(100) };
        let (id, token) = (session.to_string(), pass.token(&keyring));
        let read = |purpose, id: &str, token: &str, now| Pass::read(&keyring, purpose, id, token, now);
        assert_eq!(read(Purpose::Live, &id, &token, 99), Ok(pass));
        assert!(read(Purpose::Live, &id, &token, 100).unwrap_err().message.contains("expired"));
        assert!(read(Purpose::Cdp, &id, &token, 99).is_err());
        assert!(read(Purpose::Live, &SessionId::generate().to_string(), &token, 99).is_err());
        for at in 0..token.len() {
            let changed =
                format!("{}{}{}", &token[..at], if &token[at..=at] == "7" { "8" } else { "7" }, &token[at + 1..]);
            assert!(read(Purpose::Live, &id, &changed, 99).is_err(), "{changed}");
        }
    }
}
