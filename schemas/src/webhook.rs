//! Where events are posted.

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{EventType, Secret};

const LONGEST_URL: usize = 4096;

/// A receiver of events. Each is POSTed, and signed by the Standard Webhooks scheme.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: WebhookUrl,
    /// Unless given, the namespace's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<SigningSecret>,
    /// Unless given, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Vec<EventType>>,
}

impl Webhook {
    pub fn wants(&self, kind: EventType) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&kind))
    }
}

/// An `http` or `https` URL.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct WebhookUrl(#[schemars(with = "String")] pub Url);

impl TryFrom<String> for WebhookUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Url::parse(&text) {
            _ if text.len() > LONGEST_URL => Err(format!("is longer than the limit of {LONGEST_URL} bytes")),
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            Ok(_) => Err("must begin with http:// or https://".into()),
            Err(error) => Err(format!("is not a URL: {error}")),
        }
    }
}

/// The path and the query may hold a token.
impl std::fmt::Debug for WebhookUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

/// `whsec_`, and then a key in base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct SigningSecret(Secret);

impl SigningSecret {
    const PREFIX: &str = "whsec_";

    pub fn of_key(key: &[u8]) -> Self {
        Self(format!("{}{}", Self::PREFIX, BASE64_STANDARD.encode(key)).into())
    }

    /// Empty only if the text is malformed, which construction rules out.
    pub fn key(&self) -> Vec<u8> {
        let encoded = self.0.expose().strip_prefix(Self::PREFIX);
        encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()).unwrap_or_default()
    }
}

impl TryFrom<String> for SigningSecret {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let secret = Self(text.into());
        match secret.key().len() {
            1..=256 => Ok(secret),
            _ => Err("must be `whsec_` and then a key of up to 256 bytes in base64"),
        }
    }
}

/// The secret that signs a namespace's webhooks which have none of their own.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WebhookSecret {
    pub secret: SigningSecret,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::decode;

    #[test]
    fn a_bad_webhook_is_refused_with_its_cause_and_without_its_secret() {
        for (webhook, cause) in [
            (json!({"url": "file:///hunter2"}), "url: must begin with http"),
            (json!({"url": "hunter2"}), "url: is not a URL"),
            (json!({"url": "http://a.test", "secret": "hunter2"}), "secret: must be `whsec_`"),
            (json!({"url": "http://a.test", "secret": "whsec_"}), "secret: must be `whsec_`"),
            (json!({"url": "http://a.test", "events": ["job.faild"]}), "`job.failed`"),
        ] {
            let message = decode::from_value::<Webhook>(webhook).unwrap_err().message;
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
    }
}
