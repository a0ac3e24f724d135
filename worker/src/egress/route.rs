//! The way to one host: checked, and then direct or by the session's upstream proxy.

use std::{fmt, io};

use drover_schemas::domains::canonical_host;
use drover_store::address::AddressError;

use super::Shared;
use super::gate::{Gated, Permit};
use super::upstream::Upstream;

/// Where a client wants to go. The host is in its canonical spelling, so it is safe in a request line.
#[derive(Clone)]
pub(super) struct Target {
    pub host: String,
    pub port: u16,
}

impl Target {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: canonical_host(host)?.to_string(), port })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the session's network is closed")]
    Closed,
    #[error("{0} is not in allowedDomains")]
    NotAllowed(String),
    #[error(transparent)]
    Address(#[from] AddressError),
    #[error("the session's proxy failed: {0}")]
    Proxy(String),
    #[error("the session's proxy refused a tunnel: {0}")]
    NoTunnel(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Failure {
    /// Whether a rule forbids the host, rather than something being broken.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::NotAllowed(_) | Self::Address(AddressError::Refused { .. }))
    }
}

pub(super) struct Route<'a> {
    shared: &'a Shared,
    target: &'a Target,
    permit: Permit,
    pub upstream: Option<Upstream>,
}

impl<'a> Route<'a> {
    pub fn new(shared: &'a Shared, target: &'a Target) -> Result<Self, Failure> {
        let (permit, proxy) = shared.gate.admit(&target.host)?;
        if proxy.is_some() {
            shared.addresses.screen(&target.host, target.port)?;
        }
        Ok(Self { shared, target, permit, upstream: proxy.as_ref().map(Upstream::new).transpose()? })
    }

    pub async fn tunnel_to(shared: &'a Shared, target: &'a Target) -> Result<Gated, Failure> {
        Self::new(shared, target)?.tunnel().await
    }

    /// A connection whose bytes reach the target as they are.
    pub async fn tunnel(&self) -> Result<Gated, Failure> {
        let mut stream = self.first_hop().await?;
        if let Some(upstream) = &self.upstream {
            self.permit.clone().unless_revoked(upstream.tunnel(&mut stream, self.target)).await??;
        }
        Ok(stream)
    }

    /// A connection to the upstream proxy if there is one, and only otherwise to the target.
    pub async fn first_hop(&self) -> Result<Gated, Failure> {
        let Target { host, port } = self.upstream.as_ref().map_or(self.target, |upstream| &upstream.server);
        let ready = || self.permit.clone().ready();
        // A lookup leaves the machine too.
        ready().await?;
        match self.permit.clone().unless_revoked(self.shared.addresses.connect_when(host, *port, ready)).await? {
            Ok(stream) => Ok(Gated::new(stream, self.permit.clone())),
            Err(error) if self.upstream.is_some() => Err(Failure::Proxy(error.to_string())),
            Err(error) => Err(error.into()),
        }
    }
}
