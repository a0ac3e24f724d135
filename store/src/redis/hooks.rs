//! The schedule of webhooks, and the secrets that sign them.

use std::{collections::HashMap, time::Duration};

use drover_schemas::{Error, Namespace, SigningSecret, Webhook, WebhookStatus};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{Redis, RedisError, jobs::fingerprint, script};
use crate::{events::Stowed, keyring::Keyring};

/// One event for one receiver. Every try sends the same bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Post {
    pub namespace: Namespace,
    pub event: Uuid,
    pub webhook: Webhook,
    pub body: Stowed,
}

/// A post that is due, and that no other dispatcher gets for a while.
pub struct Hook {
    name: String,
    nonce: Uuid,
    /// Names its receiver's origin, and its path there.
    pub receiver: [String; 2],
    pub post: Result<Post, Error>,
    /// How many tries have failed.
    pub tries: u32,
    /// Since it was first due.
    pub age: Duration,
}

/// How many more tries a dispatcher can make at once.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRoom<'a> {
    pub most: usize,
    pub per_origin: usize,
    pub per_path: usize,
    /// Its tries for each origin and each path.
    pub busy: &'a HashMap<String, usize>,
}

/// How a try came out.
#[derive(Debug, PartialEq)]
pub enum Tried {
    Delivered,
    Again { error: String, after: Duration },
    GivenUp(String),
}

impl Post {
    pub(super) fn receiver(&self) -> (String, String) {
        let url = &self.webhook.url.0;
        let origin = url.origin().ascii_serialization();
        (fingerprint(&self.namespace, &origin), fingerprint(&self.namespace, &format!("{origin}{}", url.path())))
    }
}

pub(super) fn sealed_as(name: &str) -> String {
    format!("hook/{name}")
}

const SECRETS: &str = "drover:webhook-secrets";

impl Redis {
    /// The hooks that are due. One that is not reported within `ttl` comes up again.
    pub async fn claim_hooks(&self, room: &HookRoom<'_>, ttl: Duration) -> Result<Vec<Hook>, RedisError> {
        type Row = (String, String, String, Vec<u8>, u32, u64);
        let (mut args, nonce) = (json!(room), Uuid::new_v4());
        (args["nonce"], args["ttl"]) = (json!(nonce), json!(ttl.as_millis() as u64));
        let rows: Vec<Row> = self.run(script!("hooks/schedule", "hooks/claim"), &args, &[]).await?;
        let open = |(name, origin, path, post, tries, age): Row| {
            let post = self.open("the webhook", &sealed_as(&name), &post);
            Hook { name, nonce, receiver: [origin, path], post, tries, age: Duration::from_millis(age) }
        };
        Ok(rows.into_iter().map(open).collect())
    }

    /// Waits for as long as Redis is away.
    pub async fn report_hook(&self, hook: &Hook, tried: &Tried) {
        let (status, error, delay) = match tried {
            Tried::Delivered => (WebhookStatus::Delivered, None, None),
            Tried::Again { error, after } => (WebhookStatus::Pending, Some(error), Some(after.as_millis() as u64)),
            Tried::GivenUp(error) => (WebhookStatus::Failed, Some(error), None),
        };
        let args = json!({"name": hook.name, "nonce": hook.nonce, "status": status, "error": error, "delay": delay});
        self.run_until_answered(script!("hooks/schedule", "hooks/report"), &args, &[]).await
    }

    /// It is derived from the encryption key, so it outlives Redis's data, and then stored, so it outlives that key.
    pub async fn webhook_secret(&self, namespace: &Namespace) -> Result<SigningSecret, Error> {
        let what = format!("webhook secret of {namespace}");
        let stored: Option<Vec<u8>> = self.query(redis::cmd("HGET").arg(SECRETS).arg(namespace.as_str())).await?;
        let secret = match &stored {
            Some(sealed) => self.open("the namespace's webhook secret", &what, sealed)?,
            None => SigningSecret::of_key(digest(&SHA256, self.keyring.sign(&what).as_bytes()).as_ref()),
        };
        if stored.as_deref().and_then(Keyring::sealed_with) != Some(self.keyring.current()) {
            let mut store = redis::cmd("HSET");
            self.query::<()>(store.arg(SECRETS).arg(namespace.as_str()).arg(self.seal(&what, &secret))).await?;
        }
        Ok(secret)
    }

    pub(crate) async fn namespaces_with_secrets(&self) -> Result<Vec<Namespace>, Error> {
        let names: Vec<String> = self.query(redis::cmd("HKEYS").arg(SECRETS)).await?;
        names.iter().map(|name| name.parse()).collect()
    }
}
