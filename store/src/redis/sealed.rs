//! Which key each record needs, which shows without the key.

use std::{collections::BTreeMap, fmt, time::Duration};

use drover_schemas::{Error, Namespace, SessionId};
use serde_json::json;

use super::{Redis, RedisError, script};
use crate::keyring::{KeyId, Keyring};

/// A record of a session, a context or a job.
pub(crate) struct Sealed {
    /// `session`, `context` or `job`.
    pub kind: String,
    pub namespace: Namespace,
    pub id: String,
    /// Empty if it has none.
    name: String,
    pub key: KeyId,
}

impl fmt::Display for Sealed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, id, name, .. } = self;
        let name = if name.is_empty() { String::new() } else { format!(" `{name}`") };
        write!(f, "{kind}{name} {id} in {namespace}")
    }
}

impl Redis {
    /// Every record, in all namespaces.
    pub(crate) async fn sealed(&self) -> Result<Vec<Sealed>, Error> {
        type Step = (String, Vec<(String, String, String, String, Vec<u8>)>);
        // A walk can meet a key twice.
        let (mut all, mut cursor) = (BTreeMap::new(), "0".to_owned());
        loop {
            let (next, found): Step = self.run(script!("sealed"), &json!({"cursor": cursor}), &[]).await?;
            for (kind, namespace, id, name, header) in found {
                let Some(key) = Keyring::sealed_with(&header) else { continue };
                let place = format!("{kind} {namespace} {id}");
                all.insert(place, Sealed { kind, namespace: namespace.parse()?, id, name, key });
            }
            if next == "0" {
                return Ok(all.into_values().collect());
            }
            cursor = next;
        }
    }

    /// The key of the session's record, if this process lacks it.
    pub async fn missing_key(&self, id: SessionId) -> Result<Option<KeyId>, RedisError> {
        let sealed: Option<Vec<u8>> =
            self.query(redis::cmd("HGET").arg(format!("drover:session:{id}")).arg("record")).await?;
        Ok(sealed.and_then(|sealed| self.keyring.lacks(&sealed)))
    }

    /// Keeps sweeps off an unreadable session for `delay`. Says how long ago that was first done, unless this is it.
    pub async fn shelve(&self, id: SessionId, delay: Duration) -> Result<Option<Duration>, RedisError> {
        let ms: i64 = self.run(script!("shelve"), &json!({"id": id, "delay": delay.as_millis() as u64}), &[]).await?;
        Ok(u64::try_from(ms).ok().map(Duration::from_millis))
    }
}
