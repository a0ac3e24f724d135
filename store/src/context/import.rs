//! From a state file to a context's parts.

use bytes::Bytes;
use drover_schemas::{
    Error, SkipKind, Skipped,
    context::{CookiePartition, ItemValue, StateCookie, StateOrigin, StorageState, part_name},
    decode::{self, clip},
    domains::canonical_host,
};
use serde::Serialize;
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};
use url::{Host, Url};

use crate::{record::now, snapshot::Parts};

/// The last second of the year 9999. A larger expiry is in milliseconds.
const LATEST_EXPIRY: f64 = 253_402_300_799.0;
/// What Chrome allows one origin, in UTF-16 units.
const LOCAL_STORAGE_QUOTA: usize = 5 << 20;
const MOST_SKIPPED: usize = 200;

/// The parts, and what was left out. A state that is malformed anywhere is refused whole.
pub fn import(state: &StorageState) -> Result<(Parts, Vec<Skipped>), Error> {
    if state.cookies.is_none() && state.origins.is_none() {
        return Err(Error::invalid("storageState: has neither `cookies` nor `origins`"));
    }
    let mut import = Import::default();
    for (index, cookie) in state.cookies.iter().flatten().enumerate() {
        import.cookie(cookie, index).map_err(|why| Error::invalid(format!("storageState.cookies[{index}].{why}")))?;
    }
    for (index, origin) in state.origins.iter().flatten().enumerate() {
        import.origin(origin).map_err(|why| Error::invalid(format!("storageState.origins[{index}].{why}")))?;
    }
    if state.credentials.as_ref().is_some_and(|passkeys| !passkeys.is_empty()) {
        import.skip(SkipKind::SensitiveField, None, "passkeys are not imported".into());
    }
    Ok((import.parts, import.skipped))
}

#[derive(Default)]
struct Import {
    parts: Parts,
    skipped: Vec<Skipped>,
}

impl Import {
    fn skip(&mut self, kind: SkipKind, origin: Option<&str>, reason: String) {
        if self.skipped.len() < MOST_SKIPPED {
            self.skipped.push(Skipped { kind, origin: origin.map(str::to_owned), reason });
        }
    }

    fn cookie(&mut self, given: &StateCookie, index: usize) -> Result<(), String> {
        let cookie = spell(given)?;
        let expires = cookie["expires"].as_f64().unwrap_or_default();
        let fault = match (0.0..=now().timestamp() as f64).contains(&expires) {
            true => Some("it has expired"),
            false => refusal(given, &cookie),
        };
        if let Some(fault) = fault {
            let scheme = if cookie["secure"] == true { "https" } else { "http" };
            let origin = format!("{scheme}://{}", given.host().unwrap_or_default());
            self.skip(SkipKind::Cookie, Some(&origin), format!("the cookie {:?}: {fault}", clip(&given.name)));
        } else {
            self.parts.insert(part_name::of_cookie(&cookie), encode(json!({"cookie": cookie, "order": index + 1})));
        }
        Ok(())
    }

    fn origin(&mut self, given: &StateOrigin) -> Result<(), String> {
        let url = Url::parse(&given.origin).ok().filter(|url| !url.cannot_be_a_base() || url.scheme() == "about");
        if url.is_none() && given.origin != "null" {
            return Err(format!("origin: {:?} is not an origin such as https://example.com", clip(&given.origin)));
        }
        let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            self.skip(SkipKind::LocalStorage, Some(&clip(&given.origin)), "it is not an http or https origin".into());
            return Ok(());
        };
        let origin = url.origin().ascii_serialization();
        for (items, kind, reason) in [
            (
                &given.session_storage,
                SkipKind::SessionStorage,
                "sessionStorage belongs to a tab, and a context has none",
            ),
            (&given.indexed_db, SkipKind::File, "IndexedDB is not imported: save the context from a session instead"),
            (&given.opfs, SkipKind::File, "OPFS is not imported: save the context from a session instead"),
        ] {
            if items.as_ref().is_some_and(|items| !items.is_empty()) {
                self.skip(kind, Some(&origin), reason.into());
            }
        }
        let items = given.local_storage.as_deref().unwrap_or_default();
        let texts = items.iter().flat_map(|item| match &item.value {
            ItemValue::Text(text) => [&item.name, text.expose()],
            ItemValue::Escaped { .. } => [&item.name, ""],
        });
        // Chrome stores Latin-1 text in half the room.
        let size = |text: &str| text.encode_utf16().count() / if text.chars().all(|c| c <= '\u{ff}') { 2 } else { 1 };
        if texts.map(size).sum::<usize>() > LOCAL_STORAGE_QUOTA {
            self.skip(SkipKind::LocalStorage, Some(&origin), "it is larger than Chrome allows one origin".into());
            return Ok(());
        }
        let area = part_name::segment(&json!({"origin": origin}));
        for (index, item) in items.iter().enumerate() {
            let value = match &item.value {
                ItemValue::Text(text) => to_raw_value(text).ok(),
                ItemValue::Escaped { literal } => RawValue::from_string(literal.expose().to_owned()).ok(),
            };
            let value = value.filter(|value| value.get().starts_with('"'));
            let value = value.ok_or_else(|| format!("localStorage[{index}].value: `literal` is not a JSON string"))?;
            let name = format!("local/{area}/{}", part_name::segment(&item.name));
            self.parts.insert(name, encode(Item { origin: &origin, key: &item.name, value }));
        }
        Ok(())
    }
}

#[derive(Serialize)]
struct Item<'a> {
    origin: &'a str,
    key: &'a str,
    value: Box<RawValue>,
}

fn encode(part: impl Serialize) -> Bytes {
    crate::json(&part).into()
}

/// The cookie as Chrome will list it once it has it.
fn spell(given: &StateCookie) -> Result<Value, String> {
    let host = given.host().ok_or("domain: give `domain` or `url`")?;
    let host = canonical_host(&host).ok_or_else(|| format!("domain: {:?} is not a host", clip(&host)))?;
    let is_wide = given.domain.as_ref().is_some_and(|domain| domain.starts_with('.'));
    // Chrome keeps a cookie for an address, or for a name of one label, to that host alone.
    let dot = if is_wide && matches!(&host, Host::Domain(name) if name.contains('.')) { "." } else { "" };
    let path = given.path.as_deref().filter(|path| !path.is_empty()).unwrap_or("/");
    if !path.starts_with('/') {
        return Err(format!("path: {:?} does not begin with a slash", clip(path)));
    }
    let expires = given.expires.filter(|at| *at > 0.0 && given.session != Some(true)).unwrap_or(-1.0);
    if expires > LATEST_EXPIRY {
        return Err(format!("expires: {expires} is past the year 9999; give seconds, not milliseconds"));
    }
    let secure = given.secure.unwrap_or_else(|| given.url.as_ref().is_some_and(|url| url.starts_with("https:")));
    let mut cookie = json!({
        "name": given.name.trim_matches(' '), "value": given.value.expose().trim_matches(' '),
        "domain": format!("{dot}{host}"), "path": path,
        "expires": expires, "httpOnly": given.http_only == Some(true), "secure": secure,
    });
    if let Some(word) = given.same_site.as_deref().filter(|word| !word.is_empty()) {
        const WORDS: [&str; 3] = ["Strict", "Lax", "None"];
        let known = WORDS.into_iter().find(|known| known.eq_ignore_ascii_case(word));
        let known = known.ok_or_else(|| format!("sameSite: {}", decode::unknown("value", word, WORDS)))?;
        // Firefox and WebKit say `None` of a cookie that says nothing, and Chrome takes that only with `secure`.
        if known != "None" || secure {
            cookie["sameSite"] = known.into();
        }
    }
    if let Some(partition) = &given.partition_key {
        let (site, foreign) = match partition {
            CookiePartition::Site(site) => (site, given.has_cross_site_ancestor),
            CookiePartition::Key { top_level_site, has_cross_site_ancestor } => {
                (top_level_site, *has_cross_site_ancestor)
            }
        };
        Url::parse(site)
            .map_err(|_| format!("partitionKey: {:?} is not a site such as https://example.com", clip(site)))?;
        cookie["partitionKey"] = json!({"topLevelSite": site, "hasCrossSiteAncestor": foreign != Some(false)});
    }
    Ok(cookie)
}

/// Why Chrome would refuse a cookie, which would make every restore of the context a partial one.
fn refusal(given: &StateCookie, cookie: &Value) -> Option<&'static str> {
    let (name, value) = (cookie["name"].as_str()?.to_ascii_lowercase(), cookie["value"].as_str()?);
    let is_bad = |text: &str| text.contains(|c: char| c == ';' || c.is_ascii_control());
    let is_host_wide = cookie["path"] == "/" && !cookie["domain"].as_str()?.starts_with('.');
    let needs_secure = name.starts_with("__secure-") || name.starts_with("__host-") || given.partition_key.is_some();
    if is_bad(&name) || name.contains('=') || is_bad(value) || name.len() + value.len() == 0 {
        Some("its name or value has a character that a cookie cannot have")
    } else if name.len() + value.len() > 4096 {
        Some("it is larger than 4,096 bytes")
    } else if needs_secure && cookie["secure"] != true {
        Some("its prefix or partition needs `secure`")
    } else if name.starts_with("__host-") && !is_host_wide {
        Some("its prefix needs the path `/` and a domain with no leading dot")
    } else {
        (given.partition_key_opaque == Some(true)).then_some("its partition was a throwaway one")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn imported(state: Value) -> Result<(Parts, Vec<Skipped>), Error> {
        import(&decode::from_value(state)?)
    }

    fn with_cookie(fields: Value) -> Result<(Parts, Vec<Skipped>), Error> {
        let mut cookie = json!({"name": "a", "value": "hunter2", "domain": "a.test"});
        cookie.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        imported(json!({"cookies": [cookie]}))
    }

    #[test]
    fn other_spellings_of_a_cookie_give_the_same_part() {
        let plain = with_cookie(json!({})).unwrap();
        for spelling in [
            json!({"name": " a ", "domain": "A.Test", "path": "/", "expires": -1, "httpOnly": false}),
            json!({"domain": null, "url": "http://a.test/", "sameSite": "none"}),
            json!({"expires": 4e9, "session": true, "size": 8, "priority": "Medium"}),
        ] {
            assert_eq!(with_cookie(spelling).unwrap(), plain);
        }
    }

    #[test]
    fn a_malformed_state_is_refused_by_the_name_of_its_field() {
        for (result, cause) in [
            (with_cookie(json!({"domain": "a b"})), "cookies[0].domain"),
            (with_cookie(json!({"domain": null})), "cookies[0].domain"),
            (with_cookie(json!({"path": "x"})), "cookies[0].path"),
            (with_cookie(json!({"expires": 4e12})), "not milliseconds"),
            (with_cookie(json!({"sameSite": "Lux"})), "`Lax`"),
            (with_cookie(json!({"httponly": true})), "`httpOnly`"),
            (imported(json!({"origins": [{"origin": "a.test"}]})), "origins[0].origin"),
            (imported(json!({"origins": [{"origin": "localhost:80"}]})), "origins[0].origin"),
            (imported(json!({})), "neither"),
        ] {
            let message = result.unwrap_err().message;
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_cookie_that_chrome_would_not_keep_is_reported() {
        for fields in
            [json!({"expires": 5}), json!({"value": "a;b"}), json!({"name": "__Host-a"}), json!({"name": "a=b"})]
        {
            let (parts, skipped) = with_cookie(fields).unwrap();
            assert_eq!((parts.len(), skipped[0].origin.as_deref()), (0, Some("http://a.test")));
        }
    }
}
