//! The flags that dispatchers and workers share.

use std::path::{Path, PathBuf};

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
    /// A file with a NATS user's nkey seed
    #[arg(long, conflicts_with = "nats_creds")]
    pub nats_nkey: Option<PathBuf>,
    /// A PEM file of the authorities to trust for NATS, in place of the system's. It makes TLS required
    #[arg(long)]
    pub nats_ca: Option<PathBuf>,
    /// A PEM file with a client certificate for NATS
    #[arg(long, requires = "nats_key")]
    pub nats_cert: Option<PathBuf>,
    /// A PEM file with that certificate's key
    #[arg(long, requires = "nats_cert")]
    pub nats_key: Option<PathBuf>,
    /// Redis, with AOF and noeviction: redis://[user][:password@]host:port, or rediss://…
    #[arg(long, default_value = "redis://127.0.0.1:6379", value_parser = secret, hide_env_values = true)]
    pub redis: Secret,
    /// A PEM file of the authorities to trust for Redis, in place of the system's
    #[arg(long)]
    pub redis_ca: Option<PathBuf>,
    /// A PEM file with a client certificate for Redis
    #[arg(long, requires = "redis_key")]
    pub redis_cert: Option<PathBuf>,
    /// A PEM file with that certificate's key
    #[arg(long, requires = "redis_cert")]
    pub redis_key: Option<PathBuf>,
    /// Where snapshots go: s3://bucket/prefix, or a directory that the whole fleet shares
    #[arg(long)]
    pub store: String,
    /// The URL of an S3 service other than AWS
    #[arg(long)]
    pub s3_endpoint: Option<String>,
    /// A PEM file of authorities to trust for S3, beside the system's
    #[arg(long)]
    pub s3_ca: Option<PathBuf>,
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

/// A clap parser for a flag whose value must not be shown. `file:/PATH` stands for that file's lines, as a list.
pub fn secret(text: &str) -> Result<Secret, String> {
    let Some(path) = text.strip_prefix("file:").filter(|path| path.starts_with('/')) else { return Ok(text.into()) };
    let text = read_text(Path::new(path)).map_err(|error| error.to_string())?;
    let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
    if lines.is_empty() { Err("the file is empty".into()) } else { Ok(lines.join(",").as_str().into()) }
}

pub(crate) fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_itself_or_the_lines_of_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let from_file = |text: &str| {
            std::fs::write(&file, text).unwrap();
            secret(&format!("file:{}", file.path().display())).map(|secret| secret.expose().to_owned())
        };
        assert_eq!(from_file("\u{feff}new\r\n\r\n old \r\n").unwrap(), "new,old");
        assert_eq!(from_file("\n").unwrap_err(), "the file is empty");
        assert_eq!(secret("file:shop").unwrap().expose(), "file:shop");
    }
}
