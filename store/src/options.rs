//! The flags that dispatchers and workers share.

use std::path::PathBuf;

use drover_schemas::{Limits, Secret};

use crate::keyring::Keyring;

/// Where the fleet's servers are. Give every dispatcher and worker the same.
#[derive(Clone, clap::Args)]
#[group(id = "fleet")]
pub struct Options {
    /// NATS servers, with commas between them: nats://[token@ or user:password@]host:port, or tls://…
    #[arg(long, default_value = "nats://127.0.0.1:4222", value_parser = secret, hide_env_values = true)]
    pub nats: Secret,
    /// A NATS credentials file (JWT and seed)
    #[arg(long)]
    pub nats_creds: Option<PathBuf>,
    /// Redis, with AOF and noeviction: redis://[user][:password@]host:port, or rediss://…
    #[arg(long, default_value = "redis://127.0.0.1:6379", value_parser = secret, hide_env_values = true)]
    pub redis: Secret,
    /// Where snapshots go: s3://bucket/prefix, or a directory that the whole fleet shares
    #[arg(long)]
    pub store: String,
    /// The URL of an S3 service other than AWS
    #[arg(long)]
    pub s3_endpoint: Option<String>,
    /// Keys of 64 hex digits, with commas between them. The first writes, and all read
    #[arg(long, value_parser = secret, hide_env_values = true)]
    pub encryption_key: Secret,
    /// Let sessions reach private and loopback addresses
    #[arg(long)]
    pub allow_private_network: bool,
    #[command(flatten)]
    pub limits: Limits,
}

impl Options {
    /// Parsed here and not by clap, whose refusal would repeat the key.
    pub(crate) fn keyring(&self) -> Result<Keyring, crate::StartError> {
        self.encryption_key.expose().parse().map_err(|error| crate::StartError::new("--encryption-key", error))
    }
}

/// A clap parser for a flag whose value must not be shown.
pub fn secret(text: &str) -> Result<Secret, std::convert::Infallible> {
    Ok(text.into())
}
