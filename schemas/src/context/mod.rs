//! Contexts, which are saved logins, and the bodies of the commands that manage them.

mod ids;
pub mod part_name;
mod restore;
mod routes;
mod storage_state;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) use self::routes::routes;
pub use self::{
    ids::{ContextId, ContextName, ContextRef},
    restore::{Check, LoginChoice, LoginView, Restore, SavePolicy, UseContext, WriteBack},
    storage_state::{CookiePartition, ItemValue, StateCookie, StateItem, StateOrigin, StorageState},
};
use crate::{SessionId, SessionRef, Skipped, session::given};

/// A saved login: cookies and site storage, never tabs or files.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Context {
    pub id: ContextId,
    pub name: Option<ContextName>,
    /// The size of what it holds, before compression.
    pub size_bytes: u64,
    pub cookie_count: usize,
    /// The first 100 of the hosts for which it has cookies or localStorage.
    pub hosts: Vec<String>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    /// When it is deleted, unless it is used before then.
    pub expires_at: DateTime<Utc>,
    /// The newest running or paused session that writes back to it.
    pub in_use_by: Option<SessionId>,
    /// In the reply to an import or an export: what was left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<Vec<Skipped>>,
    /// In the reply to an export.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<StorageState>")]
    pub storage_state: Option<Box<RawValue>>,
}

#[derive(Clone, Debug)]
pub enum ContextCommand {
    Create { name: Option<ContextName>, state: Option<StorageState> },
    FromSession { name: Option<ContextName>, session: SessionRef, attach: bool },
    List(ListContexts),
    Get(ContextRef),
    Update(ContextRef, UpdateContext),
    Delete(ContextRef),
    Export(ContextRef),
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreateContext {
    /// Unique in the namespace.
    pub name: Option<ContextName>,
    /// The id or name of a running or paused session, whose login is copied.
    pub from_session: Option<String>,
    /// That session writes its changes back to the context from now on.
    pub attach: Option<bool>,
    pub storage_state: Option<StorageState>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UpdateContext {
    /// `null` takes the name away.
    #[serde(default, deserialize_with = "given")]
    #[schemars(with = "Option<ContextName>")]
    pub name: Option<Option<ContextName>>,
    /// Replaces all that the context holds. `null` empties it.
    #[serde(default, deserialize_with = "given")]
    #[schemars(with = "Option<StorageState>")]
    pub storage_state: Option<Option<StorageState>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct ListContexts {
    /// 50 unless given.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub after: Option<ContextId>,
}

/// What a session's task is asked for `context.create` with `fromSession`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaveContext {
    /// Chosen by the dispatcher, so that a second try makes no second context.
    pub id: ContextId,
    pub name: Option<ContextName>,
    pub attach: bool,
}
