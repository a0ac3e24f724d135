//! One try at a webhook: signed by the Standard Webhooks scheme, sent only to an address that passed the check.

use std::{collections::HashMap, error::Error as _, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
use drover_store::{
    Fleet,
    address::{AddressCheck, AddressError},
    redis::Post,
};
use parking_lot::Mutex;
use reqwest::{
    Client, StatusCode,
    dns::{Addrs, Name, Resolve, Resolving},
    header,
};
use ring::hmac;
use url::{Host, Url};

use super::outbox::bytes_of;

/// How long a receiver has to answer.
pub const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_CLIENTS: usize = 64;

pub struct Poster {
    fleet: Fleet,
    /// One for each port, with TLS or without: the check needs the port, and a resolver is told only the name.
    clients: Mutex<HashMap<(u16, bool), Client>>,
}

/// A try that did not deliver.
pub struct Missed {
    pub error: String,
    /// No later try would do better.
    pub lasting: bool,
    pub retry_after: Duration,
}

impl Missed {
    pub fn for_now(error: impl ToString) -> Self {
        Self { error: error.to_string(), lasting: false, retry_after: Duration::ZERO }
    }

    fn for_good(error: impl ToString) -> Self {
        Self { lasting: true, ..Self::for_now(error) }
    }

    /// Leaves the URL out, which may hold a token.
    fn of_request(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = Vec::from_iter(std::iter::successors(error.source(), |cause| (*cause).source()));
        match causes.iter().find_map(|cause| cause.downcast_ref()) {
            Some(refusal @ AddressError::Refused { .. }) => Self::for_good(refusal),
            Some(other) => Self::for_now(other),
            None if error.is_timeout() => Self::for_now(format!("no answer within {} s", TIMEOUT.as_secs())),
            None => Self::for_now(causes.last().map_or(error.to_string(), ToString::to_string)),
        }
    }
}

impl Poster {
    pub fn new(fleet: Fleet) -> Self {
        Self { fleet, clients: Mutex::default() }
    }

    pub async fn post(&self, post: &Post) -> Result<(), Missed> {
        let url = &post.webhook.url.0;
        refuse_literal(&self.fleet.addresses, url).await.map_err(Missed::for_good)?;
        let secret = match &post.webhook.secret {
            Some(secret) => secret.clone(),
            None => self.fleet.redis.webhook_secret(&post.namespace).await.map_err(Missed::for_now)?,
        };
        let body = bytes_of(self.fleet.spills.unstow(&post.body).await.map_err(Missed::for_now)?);
        let (id, timestamp) = (post.event.to_string(), Utc::now().timestamp());
        let request = (self.client(url).map_err(Missed::of_request)?.post(url.clone()))
            .header("webhook-signature", signature(&secret.key(), &id, timestamp, &body))
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header(header::CONTENT_TYPE, "application/json");
        let response = request.body(body).send().await.map_err(Missed::of_request)?;
        let (status, wait) = (response.status(), response.headers().get(header::RETRY_AFTER));
        let retry_after = wait.and_then(|wait| retry_after(wait.to_str().ok()?, Utc::now())).unwrap_or_default();
        let note = if status.is_redirection() { ", and redirects are not followed" } else { "" };
        let error = format!("the receiver answered {status}{note}");
        if status.is_success() {
            Ok(())
        } else {
            Err(Missed { error, lasting: status == StatusCode::GONE, retry_after })
        }
    }

    fn client(&self, url: &Url) -> reqwest::Result<Client> {
        let (port, tls) = (url.port_or_known_default().unwrap_or_default(), url.scheme() == "https");
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&(port, tls)) {
            return Ok(client.clone());
        }
        let builder = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .dns_resolver(Checked { addresses: self.fleet.addresses.clone(), port })
            .user_agent(concat!("Drover/", env!("CARGO_PKG_VERSION")))
            .pool_idle_timeout(Duration::from_secs(4))
            .timeout(TIMEOUT);
        let client = if tls { builder } else { builder.tls_certs_only([]) }.build()?;
        if clients.len() >= MOST_CLIENTS {
            clients.clear();
        }
        clients.insert((port, tls), client.clone());
        Ok(client)
    }
}

/// Resolves a name to those of its addresses that may be reached.
struct Checked {
    addresses: AddressCheck,
    port: u16,
}

impl Resolve for Checked {
    fn resolve(&self, name: Name) -> Resolving {
        let (addresses, port) = (self.addresses.clone(), self.port);
        Box::pin(async move { Ok(Box::new(addresses.resolve(name.as_str(), port).await?.into_iter()) as Addrs) })
    }
}

/// Checks a URL that has an address for its host. Such a one never reaches a resolver.
pub async fn refuse_literal(addresses: &AddressCheck, url: &Url) -> Result<(), AddressError> {
    let port = url.port_or_known_default().unwrap_or_default();
    match url.host() {
        Some(Host::Domain(_)) | None => Ok(()),
        Some(address) => addresses.resolve(&address.to_string(), port).await.map(drop),
    }
}

fn signature(key: &[u8], id: &str, timestamp: i64, body: &[u8]) -> String {
    let mut signing = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key));
    signing.update(format!("{id}.{timestamp}.").as_bytes());
    signing.update(body);
    format!("v1,{}", BASE64_STANDARD.encode(signing.sign()))
}

/// The header is seconds, or a date.
fn retry_after(header: &str, now: DateTime<Utc>) -> Option<Duration> {
    match header.trim().parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => (DateTime::parse_from_rfc2822(header.trim()).ok()?.to_utc() - now).to_std().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_as_seconds_or_as_a_date() {
        let now = "2026-10-21T07:27:00Z".parse().unwrap();
        assert_eq!(retry_after(" 90", now), Some(Duration::from_secs(90)));
        assert_eq!(retry_after("Wed, 21 Oct 2026 07:28:00 GMT", now), Some(Duration::from_secs(60)));
        for useless in ["Wed, 21 Oct 2026 07:00:00 GMT", "-1", "soon"] {
            assert_eq!(retry_after(useless, now), None);
        }
    }

    #[tokio::test]
    async fn an_address_is_checked_however_the_url_spells_it() {
        let check = AddressCheck::new(false);
        for url in ["http://127.0.0.1:9", "http://2130706433", "http://[::1]/", "https://[::ffff:10.0.0.1]"] {
            let checked = refuse_literal(&check, &url.parse().unwrap()).await;
            assert!(matches!(checked, Err(AddressError::Refused { .. })), "{url}");
        }
    }
}
