//! Further sessions on the pipe, beside those through which Drover follows the tabs.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Browser;
use crate::cdp::{CdpError, Connection, Ignored, Reply};
use crate::replies::Attached;

/// A session on a target for one job. Dropping it detaches it, which undoes whatever was set through it.
pub(crate) struct Sideline {
    pub id: String,
    pub connection: Connection,
    parent: Option<String>,
}

impl Browser {
    /// Only the session `parent`, or else the browser's own, hears of the new one.
    pub(crate) async fn attach_to(&self, target: &str, parent: Option<&str>) -> Result<Sideline, CdpError> {
        let (connection, params) = (self.connection().clone(), json!({"targetId": target, "flatten": true}));
        let id = connection.call::<Attached>(parent, "Target.attachToTarget", params).await?.session_id;
        Ok(Sideline { id, connection, parent: parent.map(str::to_owned) })
    }

    /// Gives the id of a new session on the browser itself.
    pub(crate) async fn attach_to_browser(&self) -> Result<String, CdpError> {
        Ok(self.connection().call::<Attached>(None, "Target.attachToBrowserTarget", json!({})).await?.session_id)
    }
}

impl Sideline {
    pub fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Reply<T> {
        self.connection.call(Some(&self.id), method, params)
    }

    /// Sends a call whose reply does not matter.
    pub fn tell(&self, method: &str, params: Value) {
        self.call::<Ignored>(method, params);
    }
}

impl Drop for Sideline {
    fn drop(&mut self) {
        let params = json!({"sessionId": self.id});
        self.connection.call::<Ignored>(self.parent.as_deref(), "Target.detachFromTarget", params);
    }
}
