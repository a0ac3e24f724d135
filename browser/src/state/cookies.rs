//! The default browser context's cookies, one part each.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use drover_schemas::context::part_name;
use drover_schemas::{SkipKind, Skipped};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::format;
use super::shared::{Failure, answer};
use crate::cdp::{CdpError, Connection, Ignored, Reply};

/// `cookie/<domain>/<cookie>`
#[derive(Serialize, Deserialize)]
pub(super) struct Cookie {
    /// As Chrome gives it, with whatever attributes a later Chrome adds.
    cookie: Value,
    /// Older cookies come first in a request, and Chrome does not tell their age.
    #[serde(default)]
    order: u64,
}

impl Cookie {
    /// `http://localhost` may set a secure cookie, but Chrome takes one back only as from a secure source.
    fn to_set(&self) -> Value {
        let mut cookie = self.cookie.clone();
        if cookie["secure"] == true && cookie["sourceScheme"] == "NonSecure" {
            cookie["sourceScheme"] = "Secure".into();
        }
        cookie
    }

    fn has_expired(&self) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        self.cookie["expires"].as_f64().is_some_and(|expires| (0.0..=now + 1.0).contains(&expires))
    }

    fn refused(&self) -> Skipped {
        let text = |field: &str| self.cookie[field].as_str().unwrap_or_default();
        let scheme = if self.cookie["secure"] == true { "https" } else { "http" };
        let origin = Some(format!("{scheme}://{}", text("domain").trim_start_matches('.')));
        Skipped { kind: SkipKind::Cookie, origin, reason: "Chrome refused to take a cookie back".to_owned() }
    }
}

#[derive(Deserialize)]
pub(super) struct Listing {
    cookies: Box<RawValue>,
}

#[derive(Default)]
pub(super) struct Jar {
    cookies: BTreeMap<String, (Cookie, Bytes)>,
    /// Chrome's last answer. The same text again is not parsed.
    listing: Box<RawValue>,
}

impl Jar {
    pub fn adopt(&mut self, cookie: Cookie, bytes: Bytes) {
        self.cookies.insert(part_name::of_cookie(&cookie.cookie), (cookie, bytes));
    }

    pub fn parts(&self) -> impl Iterator<Item = (String, Bytes)> {
        self.cookies.iter().map(|(name, (_, bytes))| (name.clone(), bytes.clone()))
    }

    pub fn ask(connection: &Connection) -> Reply<Listing> {
        connection.call(None, "Storage.getCookies", json!({}))
    }

    /// Makes the jar what Chrome listed, and returns the cookies that are gone.
    pub fn take_in(&mut self, Listing { cookies: listing }: Listing) -> Result<Vec<Cookie>, Failure> {
        if listing.get() == self.listing.get() {
            return Ok(Vec::new());
        }
        let listed: Vec<Value> = serde_json::from_str(listing.get()).map_err(|_| Failure::Page)?;
        let mut before = std::mem::take(&mut self.cookies);
        let mut last = before.values().map(|(cookie, _)| cookie.order).max().unwrap_or_default();
        // A cookie of a throwaway partition would come back without one.
        for cookie in listed.into_iter().filter(|cookie| cookie["partitionKeyOpaque"] != true) {
            let name = part_name::of_cookie(&cookie);
            let entry = match before.remove(&name) {
                Some(old) if old.0.cookie == cookie => old,
                _ => {
                    last = last.saturating_add(1);
                    let cookie = Cookie { cookie, order: last };
                    let bytes = format::encode(&cookie);
                    (cookie, bytes)
                }
            };
            self.cookies.insert(name, entry);
        }
        self.listing = listing;
        Ok(before.into_values().map(|(cookie, _)| cookie).collect())
    }

    /// Gives the cookies to Chrome, and lists those that it does not have afterwards.
    pub async fn restore(&mut self, connection: &Connection) -> Result<Vec<Skipped>, Failure> {
        if self.cookies.is_empty() {
            return Ok(Vec::new());
        }
        let mut cookies: Vec<&Cookie> = self.cookies.values().map(|(cookie, _)| cookie).collect();
        cookies.sort_by_key(|cookie| cookie.order);
        let cookies: Vec<Value> = cookies.into_iter().map(Cookie::to_set).collect();
        // One invalid cookie fails the whole call, so a failed call is made again in halves.
        let mut batches = vec![&cookies[..]];
        while let Some(batch) = batches.pop() {
            match answer(connection.call::<Ignored>(None, "Storage.setCookies", json!({"cookies": batch}))).await {
                Ok(_) => {}
                Err(Failure::Cdp(CdpError::Refused(_))) if batch.len() == 1 => {}
                Err(Failure::Cdp(CdpError::Refused(_))) => {
                    let (older, newer) = batch.split_at(batch.len() / 2);
                    batches.extend([newer, older]);
                }
                Err(failure) => return Err(failure),
            }
        }
        let missing = self.take_in(answer(Self::ask(connection)).await?)?;
        Ok(missing.iter().filter(|cookie| !cookie.has_expired()).map(Cookie::refused).collect())
    }
}
