//! A session's files, through both doors of the real binary.

mod bad_input;
mod browser;
mod reading;
mod uploads;

use drover_testkit::{Client, Session};
use serde_json::json;

/// A session that starts no Chrome.
async fn bare(client: &Client) -> Session {
    client.create(json!({"browser": false, "shell": true, "timeout": 3600})).await
}

/// Bytes that neither repeat nor compress.
fn noise(length: usize) -> Vec<u8> {
    let step = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(length as u64), step).map(|state| (state >> 56) as u8).take(length).collect()
}
