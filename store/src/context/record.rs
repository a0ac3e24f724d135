//! What is kept of a context beside its snapshot.

use chrono::{DateTime, Utc};
use drover_schemas::{
    Error, Namespace, SessionId,
    context::{Context, ContextId, ContextName},
};
use serde::{Deserialize, Serialize};

use crate::record::now;

/// It is a stored format: a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContextRecord {
    pub id: ContextId,
    pub namespace: Namespace,
    pub name: Option<ContextName>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub size_bytes: u64,
    pub cookie_count: usize,
    pub hosts: Vec<String>,
    /// The major version of the newest Chrome that has written its files.
    pub chrome_major: u32,
}

impl ContextRecord {
    pub(crate) fn new(id: ContextId, namespace: Namespace, name: Option<ContextName>) -> Self {
        let (created_at, hosts) = (now(), Vec::new());
        let updated_at = created_at;
        Self { id, namespace, name, created_at, updated_at, size_bytes: 0, cookie_count: 0, hosts, chrome_major: 0 }
    }

    /// Whose objects a context's snapshot consists of.
    pub fn owner(id: ContextId) -> String {
        format!("contexts/{id}")
    }

    pub(crate) fn from_json(json: &[u8]) -> Result<Self, Error> {
        crate::parse("the context's record", json)
    }

    pub(crate) fn view(&self, expires_at: DateTime<Utc>, in_use_by: Option<SessionId>) -> Context {
        Context {
            id: self.id,
            name: self.name.clone(),
            size_bytes: self.size_bytes,
            cookie_count: self.cookie_count,
            hosts: self.hosts.clone(),
            created_at: self.created_at,
            updated_at: self.updated_at,
            expires_at,
            in_use_by,
            skipped: None,
            storage_state: None,
        }
    }
}
