//! Which session has pinned each tab of an outside Chrome.
//!
//! A tab is known by its target id, which Chrome makes at random. So a pin holds however the Chrome's URL is spelled.

use ring::digest::{SHA256, digest};
use serde_json::json;

use super::{Fenced, Lease, Redis, script};

impl Redis {
    /// False if another session that runs has pinned the tab.
    pub async fn may_use_tab(&self, lease: &Lease, target: &str) -> Result<bool, Fenced> {
        self.run_fenced(script!("pin"), &lease.args(json!({"tab": name(target)})), &[]).await
    }

    /// Moves the session's pin to the tab, or gives it up. False if another session that runs has pinned the tab.
    pub async fn pin_tab(&self, lease: &Lease, target: Option<&str>) -> Result<bool, Fenced> {
        self.run_fenced(script!("pin"), &lease.args(json!({"tab": target.map(name), "pin": true})), &[]).await
    }
}

/// The id is an outside program's text, and becomes part of a key.
fn name(target: &str) -> String {
    hex::encode(digest(&SHA256, target.as_bytes()))
}
