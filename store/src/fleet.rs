//! The connections to a fleet's servers.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use drover_schemas::{Error, Limits};
use futures::StreamExt;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::{
    Options,
    address::AddressCheck,
    blob::{BlobError, Blobs, Marker},
    bus::Bus,
    keyring::Keyring,
    redis::Redis,
    snapshot::Snapshots,
    spill::Spills,
};

/// A process cannot start. Names the flag to look at.
#[derive(Debug, thiserror::Error)]
#[error("{flag}: {cause}")]
pub struct StartError {
    flag: &'static str,
    cause: String,
}

impl StartError {
    pub fn new(flag: &'static str, cause: impl std::fmt::Display) -> Self {
        Self { flag, cause: cause.to_string() }
    }
}

#[derive(Clone)]
pub struct Fleet {
    pub redis: Redis,
    pub bus: Bus,
    pub blobs: Blobs,
    pub snapshots: Snapshots,
    pub spills: Spills,
    pub keyring: Keyring,
    pub addresses: AddressCheck,
    pub limits: Arc<Limits>,
    /// The hosts and ports of NATS, Redis and S3.
    servers: Arc<[(String, u16)]>,
    marker: Arc<Marker>,
}

const SERVERS_CHANGED: &str = "drover-int.v1.servers";
const SERVERS_REFRESH: Duration = Duration::from_secs(10);

const PROVE_AGAIN: Duration = Duration::from_secs(1);

fn refusal(why: impl std::fmt::Display) -> StartError {
    StartError::new("--store", format!("{why}; {}", Marker::FIX))
}

impl Fleet {
    /// Connects, and checks that each server is fit for use. `name` shows in NATS's monitoring.
    pub async fn connect(options: &Options, name: &str) -> Result<Self, StartError> {
        let fleet = Self::open(options, name).await?;
        match fleet.marker.prove().await {
            Err(BlobError::Invalid(why)) => Err(refusal(why)),
            // A store that is away is proven before its first use.
            _ => Ok(fleet),
        }
    }

    /// Connects to a fleet that has run before, and whose store answers.
    pub(crate) async fn visit(options: &Options, name: &str) -> Result<Self, StartError> {
        let fleet = Self::open(options, name).await?;
        let failed = |error| match error {
            BlobError::Invalid(why) => refusal(why),
            away => StartError::new("--store", away),
        };
        if !fleet.marker.inspect().await.map_err(failed)? {
            return Err(StartError::new("--store", format!("no fleet has used {}: check the address", options.store)));
        }
        fleet.marker.prove().await.map_err(failed)?;
        Ok(fleet)
    }

    /// Returns only if a store that was away at the start turns out to be another than the fleet's.
    pub async fn wrong_store(&self) -> StartError {
        while !self.marker.is_proven() {
            tokio::time::sleep(PROVE_AGAIN).await;
            if let Err(BlobError::Invalid(why)) = self.marker.prove().await {
                return refusal(why);
            }
        }
        loop {
            tokio::time::sleep(SERVERS_REFRESH).await;
            self.marker.remind().await;
        }
    }

    async fn open(options: &Options, name: &str) -> Result<Self, StartError> {
        let keyring = options.keyring()?;
        let redis = Redis::connect(options, keyring.clone()).await?;
        let marker = Marker::new(Blobs::open(options).await?, redis.clone(), &options.store);
        let blobs = marker.guarded();
        let spills = Spills { blobs: blobs.clone(), keyring: keyring.clone() };
        let nats = options.nats.expose().split(',').map(|url| (url.trim(), 4222));
        let urls =
            nats.chain([(options.redis.expose(), 6379)]).chain(options.s3_endpoint.as_deref().map(|url| (url, 443)));
        Ok(Self {
            redis,
            marker,
            bus: Bus::connect(options, name, spills.clone()).await?,
            snapshots: Snapshots::new(blobs.clone(), keyring.clone()),
            blobs,
            spills,
            keyring,
            addresses: AddressCheck::new(options.allow_private_network),
            limits: Arc::new(options.limits.clone()),
            servers: urls.filter_map(|(url, port)| host_and_port(url, port)).collect(),
        })
    }

    /// The address at which others reach a socket that is bound to `listening`.
    pub async fn reachable_at(&self, listening: SocketAddr) -> SocketAddr {
        if !listening.ip().is_unspecified() {
            return listening;
        }
        // Connecting a UDP socket sends nothing. It picks the interface that leads to the fleet.
        let towards_fleet = async {
            let socket = tokio::net::UdpSocket::bind((listening.ip(), 0)).await.ok()?;
            socket.connect(self.servers.first()?.clone()).await.ok()?;
            socket.local_addr().ok()
        };
        SocketAddr::new(towards_fleet.await.unwrap_or(listening).ip(), listening.port())
    }

    /// Keeps [`Self::addresses`] refusing all of the fleet's servers, this process at `own` among them.
    pub async fn guard_addresses(&self, own: SocketAddr) -> Result<AbortOnDropHandle<()>, StartError> {
        let nats = |error: &dyn std::fmt::Display| StartError::new("--nats", error);
        let mut changes = self.bus.client.subscribe(SERVERS_CHANGED).await.map_err(|error| nats(&error))?;
        self.bus.round_trip().await.map_err(|error| nats(&error))?;
        let mut resolved = vec![Vec::new(); self.servers.len()];
        self.refresh_addresses(own, &mut resolved).await.map_err(|error| StartError::new("--redis", error))?;
        self.bus.client.publish(SERVERS_CHANGED, "".into()).await.map_err(|error| nats(&error))?;
        let fleet = self.clone();
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            while !matches!(tokio::time::timeout(SERVERS_REFRESH, changes.next()).await, Ok(None)) {
                if let Err(error) = fleet.refresh_addresses(own, &mut resolved).await {
                    tracing::debug!(%error, "the fleet's addresses stay as they were");
                }
            }
        })))
    }

    /// `resolved` has each server's last known addresses. The name of one that is down may not resolve, and the rest
    /// of its cluster still serves.
    async fn refresh_addresses(&self, own: SocketAddr, resolved: &mut [Vec<SocketAddr>]) -> Result<(), Error> {
        let roles = self.redis.servers(&[own], 3 * SERVERS_REFRESH).await?;
        for (server, known) in self.servers.iter().zip(&mut *resolved) {
            match tokio::net::lookup_host(server.clone()).await {
                Ok(found) => *known = found.collect(),
                Err(error) => tracing::debug!(%error, host = server.0, "a server's addresses stay as they were"),
            }
        }
        self.addresses.set_fleet([roles, resolved.concat()].concat());
        Ok(())
    }
}

fn host_and_port(url: &str, usual_port: u16) -> Option<(String, u16)> {
    let url = Url::parse(&if url.contains("://") { url.to_owned() } else { format!("nats://{url}") }).ok()?;
    Some((url.host_str()?.trim_matches(['[', ']']).to_owned(), url.port_or_known_default().unwrap_or(usual_port)))
}
