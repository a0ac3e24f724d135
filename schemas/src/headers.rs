//! HTTP headers that a session adds to its pages' requests.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::{Secret, decode::clip};

const MOST_BYTES: usize = 64 << 10;

/// They describe the connection or the body, and Chrome fails a request that sets one.
const CHROMES_OWN: [&str; 9] = [
    "connection",
    "content-length",
    "cookie2",
    "host",
    "keep-alive",
    "set-cookie",
    "te",
    "trailer",
    "transfer-encoding",
];

type Fields = BTreeMap<String, Secret>;

/// Headers by lower-case name, for each origin in its canonical spelling and for [`Headers::EVERYWHERE`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Headers(Arc<BTreeMap<String, Fields>>);

impl Headers {
    pub const EVERYWHERE: &str = "*";

    /// The origins that get a header, and [`Self::EVERYWHERE`] if all do.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, fields)| !fields.is_empty()).map(|(scope, _)| scope.as_str())
    }

    /// The headers of one request. An origin's own win over those for all.
    pub fn for_url(&self, url: &Url) -> BTreeMap<&str, &str> {
        let origin = url.origin().ascii_serialization();
        let scopes = [Self::EVERYWHERE, &origin].into_iter().filter_map(|scope| self.0.get(scope));
        scopes.flatten().map(|(name, value)| (name.as_str(), value.expose())).collect()
    }

    pub fn redacted(&self) -> Self {
        let mut shown = BTreeMap::clone(&self.0);
        shown.values_mut().flat_map(Fields::values_mut).for_each(|value| *value = Secret::redacted());
        Self(Arc::new(shown))
    }
}

/// No refusal repeats a header's value.
impl TryFrom<Map<String, Value>> for Headers {
    type Error = String;

    fn try_from(given: Map<String, Value>) -> Result<Self, String> {
        let (mut scopes, mut bytes) = (BTreeMap::<String, Fields>::new(), 0);
        for (key, fields) in given {
            let (scope, Value::Object(fields)) = (scope(&key)?, fields) else {
                return Err(format!("`{}` must hold an object of header names and values", clip(&key)));
            };
            bytes += scope.len();
            let known = scopes.entry(scope).or_default();
            for (name, value) in fields {
                let refused = |why: &str| format!("the header {:?} {why}", clip(&name));
                let lower = name.to_ascii_lowercase();
                let value = check(&lower, &value, key == Self::EVERYWHERE).map_err(refused)?;
                bytes += name.len() + value.len();
                if known.insert(lower, value.into()).is_some() {
                    return Err(refused("is given twice for one origin"));
                }
            }
        }
        if bytes > MOST_BYTES {
            return Err("they are larger than the limit of 64 KiB".into());
        }
        Ok(Self(Arc::new(scopes)))
    }
}

fn scope(key: &str) -> Result<String, String> {
    if key == Headers::EVERYWHERE {
        return Ok(key.into());
    }
    let is_bare = |url: &Url| url.as_str() == url.origin().ascii_serialization() + "/" && !key.contains('*');
    match Url::parse(key) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && is_bare(&url) => Ok(url.origin().ascii_serialization()),
        _ => Err(format!(
            "`{}` is neither `*` nor an origin such as https://example.com:8443, with no path and no wildcard",
            clip(key.rsplit('@').next().unwrap_or(key))
        )),
    }
}

fn check<'a>(name: &str, value: &'a Value, everywhere: bool) -> Result<&'a str, &'static str> {
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte)) {
        return Err("has no valid name");
    }
    if CHROMES_OWN.contains(&name) || name == "upgrade" || name.starts_with("proxy-") {
        return Err("is Chrome's own to set");
    }
    if name == "referer" && !everywhere {
        return Err("would follow a redirect to another origin, so it can only be set for `*`");
    }
    match value.as_str() {
        Some(Secret::REDACTED) => Err("has the placeholder that replies show, and not its value"),
        Some(text) if text.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~')) => Ok(text),
        _ => Err("must be one line of ASCII text"),
    }
}

impl JsonSchema for Headers {
    fn schema_name() -> Cow<'static, str> {
        "Headers".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Header names and values, under an origin such as `https://example.com`, or under `*` for all.",
            "type": "object",
            "additionalProperties": {"type": "object", "additionalProperties": {"type": "string"}},
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_origins_headers_go_to_that_scheme_host_and_port_alone() {
        let given = json!({"*": {"X-Role": "any", "X-All": "1"}, "HTTPS://München.test:443/": {"x-role": "admin"}});
        let headers: Headers = serde_json::from_value(given).unwrap();
        let role = |url: &str| headers.for_url(&url.parse().unwrap())["x-role"];
        assert_eq!([role("https://xn--mnchen-3ya.test/a?b"), role("https://me@münchen.test")], ["admin"; 2]);
        for other in
            ["http://münchen.test", "https://münchen.test:444", "https://a.münchen.test", "https://münchen.test@b.test"]
        {
            assert_eq!(role(other), "any", "{other}");
        }
        assert_eq!(serde_json::from_value::<Headers>(json!(headers)).unwrap(), headers);
    }

    #[test]
    fn bad_headers_are_refused_by_name_and_without_their_value() {
        for (given, named) in [
            (json!({"Authorization": "hunter2"}), "Authorization"),
            (json!({"https://a.test": "hunter2"}), "a.test"),
            (json!({"https://a.test/api": {}}), "a.test/api"),
            (json!({"https://*.a.test": {}}), "*.a.test"),
            (json!({"https://me:hunter2@a.test": {}}), "a.test"),
            (json!({"*": {"X-A": "hunter2\r\nX-B: 1"}}), "X-A"),
            (json!({"*": {"X A": "hunter2"}}), "X A"),
            (json!({"*": {"Host": "hunter2"}}), "Host"),
            (json!({"*": {"x-a": "1", "X-A": "hunter2"}}), "X-A"),
            (json!({"*": {"X-A": "[redacted]"}}), "placeholder"),
            (json!({"https://a.test": {"Referer": "hunter2"}}), "Referer"),
            (json!({"*": {"X-A": "hunter2".repeat(10_000)}}), "64 KiB"),
        ] {
            let message = serde_json::from_value::<Headers>(given).unwrap_err().to_string();
            assert!(message.contains(named) && !message.contains("hunter2"), "{message}");
        }
    }
}
