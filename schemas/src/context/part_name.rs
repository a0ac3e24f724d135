//! The names of a login's parts. A browser's capture and an import must agree on them, since merges go by name.

use serde::Serialize;
use serde_json::Value;

/// A segment of a part's name, which shows nothing of what it names.
pub fn segment(identity: &impl Serialize) -> String {
    let json = serde_json::to_vec(identity).expect("an identity has only string keys");
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, &json).as_ref()[..16])
}

/// The name of a cookie that is spelled as CDP spells it.
pub fn of_cookie(cookie: &Value) -> String {
    let partition = &cookie["partitionKey"];
    let scope = (&partition["topLevelSite"], &partition["hasCrossSiteAncestor"]);
    format!("cookie/{}/{}", segment(&cookie["domain"]), segment(&(&cookie["name"], &cookie["path"], scope)))
}
