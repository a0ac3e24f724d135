//! Checks each of a fleet's servers by itself, through the connections that the roles make.

mod redis;
mod vitals;

use std::{fmt::Display, time::Duration};

use async_nats::jetstream;
use serde::Serialize;
use serde_json::Value;

pub use self::redis::redis;
use crate::{
    Options,
    blob::{BlobError, Blobs, Marker},
    bus,
    keyring::Keyring,
    redis::Redis,
};

/// How long one server's checks may take.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Skipped,
    /// Drover runs, but is not as safe or as useful as it could be.
    Warning,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub status: Verdict,
    pub detail: String,
    /// Of each warning and failure.
    pub fix: Option<String>,
}

impl Finding {
    pub fn ok(check: &'static str, detail: impl Display) -> Self {
        Self { check, status: Verdict::Ok, detail: detail.to_string(), fix: None }
    }

    pub fn skipped(check: &'static str, why: impl Display) -> Self {
        Self { status: Verdict::Skipped, ..Self::ok(check, why) }
    }

    pub fn warning(check: &'static str, detail: impl Display, fix: impl Into<String>) -> Self {
        Self { status: Verdict::Warning, fix: Some(fix.into()), ..Self::ok(check, detail) }
    }

    pub fn failed(check: &'static str, detail: impl Display, fix: impl Into<String>) -> Self {
        Self { status: Verdict::Failed, ..Self::warning(check, detail, fix) }
    }
}

/// What `work` gives, or a failure of `check` with its error.
async fn attempt<T, E: Display>(
    check: &'static str,
    fix: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, Finding> {
    match tokio::time::timeout(PATIENCE, work).await {
        Ok(done) => done.map_err(|error| Finding::failed(check, error, fix)),
        Err(_) => Err(Finding::failed(check, format!("no answer in {PATIENCE:?}"), fix)),
    }
}

pub async fn nats(options: &Options) -> Vec<Finding> {
    let checked = async {
        let fix = "start nats-server, and check the address and the credentials in --nats";
        let client = attempt("nats", fix, bus::connect(options, "drover-doctor")).await?;
        let fix = "let Drover's NATS user publish and subscribe on `drover-int.>`, and on its other subjects";
        attempt("nats", fix, bus::round_trip(&client)).await?;
        let server = client.server_info();
        let nats = format!("version {}, with messages of up to {} KiB", server.version, server.max_payload >> 10);

        let fix = "start nats-server with --jetstream and a --store_dir, and give Drover's account JetStream";
        let account = attempt("jetstream", fix, account(client)).await;
        let jetstream = account.map(|account| {
            let (used, streams) = (account["storage"].as_u64().unwrap_or_default(), &account["streams"]);
            match account["limits"]["max_storage"].as_u64() {
                Some(most) if is_nearly_full(used, most) => {
                    let detail = format!("its streams hold {used} of the {most} bytes that they may");
                    Finding::warning("jetstream", detail, "raise the account's `max_file`")
                }
                _ => Finding::ok("jetstream", format!("{streams} streams, of {used} bytes")),
            }
        });
        Ok(vec![Finding::ok("nats", nats), jetstream.unwrap_or_else(|failed| failed)])
    };
    checked.await.unwrap_or_else(|failed| vec![failed, Finding::skipped("jetstream", "it needs NATS")])
}

/// The client's own type for this has fields that NATS 2.9 does not send.
async fn account(client: async_nats::Client) -> Result<Value, String> {
    let asked = jetstream::new(client).request::<_, _, Value>("INFO", &()).await;
    let account = asked.map_err(|error| format!("it does not answer: {error}"))?;
    match account["error"]["description"].as_str() {
        Some(refusal) => Err(refusal.to_owned()),
        None => Ok(account),
    }
}

pub async fn store(options: &Options) -> Finding {
    let fix = match options.store.contains("://") {
        true => {
            "create the bucket, check --s3-endpoint, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to a key that \
             may put, get, list and delete there"
        }
        false => "give --store a folder that this user can write to, and that every dispatcher and worker sees",
    };
    let checked = async {
        let blobs = attempt("store", fix, Blobs::open(options)).await?;
        attempt("store", fix, blobs.check()).await?;
        // What is wrong with Redis has a finding of its own.
        if let Ok(redis) = Redis::connect(options, no_key()).await
            && let Err(BlobError::Invalid(why)) = Marker::new(blobs, redis, &options.store).inspect().await
        {
            return Err(Finding::failed("store", why, Marker::FIX));
        }
        Ok(Finding::ok("store", format!("{} can be written, read, listed and deleted from", options.store)))
    };
    checked.await.unwrap_or_else(|failed| failed)
}

/// For checks that open nothing.
fn no_key() -> Keyring {
    "00".repeat(32).parse().expect("64 digits")
}

fn is_nearly_full(used: u64, most: u64) -> bool {
    used >= most - most / 10
}
