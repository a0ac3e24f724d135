//! Further sessions on the pipe, beside those through which Drover follows the tabs.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Browser;
use crate::cdp::{CdpError, Connection, Ignored};

/// Dropping it detaches it, which undoes whatever was set through it.
pub(crate) struct Sideline {
    pub id: String,
    connection: Connection,
}

impl Browser {
    pub(crate) async fn attach_to(&self, target: &str) -> Result<Sideline, CdpError> {
        let id = self.attach("Target.attachToTarget", json!({"targetId": target, "flatten": true})).await?;
        Ok(Sideline { id, connection: self.connection().clone() })
    }

    pub(crate) async fn attach(&self, method: &str, params: Value) -> Result<String, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Attached {
            session_id: String,
        }
        Ok(self.connection().call::<Attached>(None, method, params).await?.session_id)
    }
}

impl Drop for Sideline {
    fn drop(&mut self) {
        self.connection.call::<Ignored>(None, "Target.detachFromTarget", json!({"sessionId": self.id}));
    }
}
