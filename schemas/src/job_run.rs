//! What a dispatcher and a worker tell each other about a batch that is a job's attempt. Clients see none of it.

use serde::{Deserialize, Serialize};

/// Names one attempt of one job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunId(pub String);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReport {
    /// The path and size of each download.
    pub files: Vec<(String, u64)>,
    /// Why a download left no file.
    pub broken_download: Option<String>,
    /// After a failure, the current tab's.
    pub url: Option<String>,
    /// After a failure, a PNG in base64.
    pub screenshot: Option<String>,
}
