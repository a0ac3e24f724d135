//! The check that every address named by a user or a page passes before Drover connects to it.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use drover_schemas::domains::canonical_host;
use futures::stream::{FuturesUnordered, StreamExt};
use parking_lot::RwLock;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use url::Host;

const RESOLVE_TIME: Duration = Duration::from_secs(15);
const CONNECT_TIME: Duration = Duration::from_secs(20);
/// How long an address has to answer before the host's next one is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const ADDRESSES_TRIED: usize = 8;

/// A lookup holds a blocking thread, and slow ones must not take them all.
static LOOKUPS: Semaphore = Semaphore::const_new(128);

/// Resolves a name once, checks its addresses, and connects to those and no others. Clones share the fleet's addresses.
#[derive(Clone, Debug)]
pub struct AddressCheck {
    allow_private: bool,
    fleet: Arc<RwLock<BTreeSet<SocketAddr>>>,
}

/// Why an address may not be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("a link-local, multicast or cloud metadata address, which is always refused")]
    Special,
    #[error("one of the fleet's own servers, which are always refused")]
    Fleet,
    #[error("a private or loopback address, which is refused without --allow-private-network")]
    Private,
}

#[derive(Debug, thiserror::Error)]
pub enum AddressError {
    #[error("{host} is {refusal}")]
    Refused { host: String, refusal: Refusal },
    #[error("cannot resolve {host}: {cause}")]
    Unresolved { host: String, cause: io::Error },
    #[error("cannot connect to {host}:{port}: {cause}")]
    Unreachable { host: String, port: u16, cause: io::Error },
}

impl AddressCheck {
    pub fn new(allow_private: bool) -> Self {
        Self { allow_private, fleet: Arc::default() }
    }

    /// Replaces the list of the fleet's own servers. One on this machine is refused under all of the machine's addresses.
    pub fn set_fleet(&self, addresses: impl IntoIterator<Item = SocketAddr>) {
        *self.fleet.write() =
            addresses.into_iter().map(|address| SocketAddr::new(address.ip().to_canonical(), address.port())).collect();
    }

    /// The host's addresses that may be reached: at least one.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, AddressError> {
        let unresolved = |cause| AddressError::Unresolved { host: host.into(), cause };
        let name = canonical_host(host).ok_or_else(|| unresolved(io::Error::other("not a host name")))?;
        let found = match literal(&name) {
            Some(addresses) => addresses,
            None => look_up(name.to_string()).await.map_err(unresolved)?,
        };
        let mut error = unresolved(io::Error::other("it has no address"));
        let mut allowed = Vec::new();
        for address in found.into_iter().map(|ip| SocketAddr::new(ip.to_canonical(), port)) {
            match judge(address, self.allow_private, &self.fleet.read(), is_own) {
                Ok(()) => allowed.push(address),
                Err(refusal) => error = AddressError::Refused { host: host.into(), refusal },
            }
        }
        if allowed.is_empty() { Err(error) } else { Ok(allowed) }
    }

    /// For a host that a proxy will resolve and reach, in a network that is the proxy's own affair: refuses only what
    /// is always refused, and looks nothing up.
    pub fn screen(&self, host: &str, port: u16) -> Result<(), AddressError> {
        let mut addresses = canonical_host(host).as_ref().and_then(literal).into_iter().flatten();
        addresses
            .try_for_each(|ip| judge(SocketAddr::new(ip, port), true, &self.fleet.read(), is_own))
            .map_err(|refusal| AddressError::Refused { host: host.into(), refusal })
    }

    pub async fn connect(&self, host: &str, port: u16) -> Result<TcpStream, AddressError> {
        self.connect_when(host, port, || std::future::ready(Ok(()))).await
    }

    /// Connects, awaiting `ready` just before each attempt.
    pub async fn connect_when<F: Future<Output = io::Result<()>>>(
        &self,
        host: &str,
        port: u16,
        ready: impl Fn() -> F,
    ) -> Result<TcpStream, AddressError> {
        let mut waiting = alternate_families(self.resolve(host, port).await?).into_iter().take(ADDRESSES_TRIED);
        let mut attempts = FuturesUnordered::new();
        let ready = &ready;
        loop {
            attempts.extend(waiting.next().map(|address| async move {
                ready().await?;
                let stream = tokio::time::timeout(CONNECT_TIME, TcpStream::connect(address)).await??;
                stream.set_nodelay(true).and(Ok(stream))
            }));
            let outcome = tokio::select! {
                Some(outcome) = attempts.next() => outcome,
                () = tokio::time::sleep(HEAD_START), if waiting.len() > 0 => continue,
            };
            if outcome.is_ok() || attempts.len() + waiting.len() == 0 {
                return outcome.map_err(|cause| AddressError::Unreachable { host: host.into(), port, cause });
            }
        }
    }
}

/// The addresses of a host that needs no lookup. Like a browser, this takes all of `*.localhost` for loopback.
fn literal(host: &Host) -> Option<Vec<IpAddr>> {
    match host {
        Host::Ipv4(ip) => Some(vec![(*ip).into()]),
        Host::Ipv6(ip) => Some(vec![(*ip).into()]),
        Host::Domain(name) => (name.rsplit('.').next() == Some("localhost"))
            .then(|| vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]),
    }
}

async fn look_up(name: String) -> io::Result<Vec<IpAddr>> {
    let lookup = async {
        let permit = LOOKUPS.acquire().await.map_err(io::Error::other)?;
        let lookup = move || {
            let _permit = permit;
            Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
        };
        tokio::task::spawn_blocking(lookup).await?
    };
    tokio::time::timeout(RESOLVE_TIME, lookup).await?
}

/// So that a broken IPv6 or IPv4 route costs one head start, not one for each address.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let mut seen = [0, 0];
    let mut ranked = Vec::from_iter(addresses.into_iter().map(|address| {
        let rank = &mut seen[usize::from(address.is_ipv6())];
        *rank += 1;
        (*rank, address)
    }));
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, address)| address).collect()
}

/// Whether this machine has the address. Connecting a UDP socket only asks the routing table, and sends nothing.
fn is_own(ip: IpAddr) -> bool {
    let from = if ip.is_ipv4() { ip } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((from, 0)).and_then(|socket| socket.connect((ip, 9)).and(socket.local_addr()));
    source.is_ok_and(|source| source.ip() == ip)
}

fn judge(
    address: SocketAddr,
    allow_private: bool,
    fleet: &BTreeSet<SocketAddr>,
    is_own: impl Fn(IpAddr) -> bool,
) -> Result<(), Refusal> {
    let ip = unwrapped(address.ip());
    let is_local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified() || is_own(ip);
    let mut servers = fleet.iter().filter(|server| server.port() == address.port()).map(SocketAddr::ip);
    if is_special(ip) {
        Err(Refusal::Special)
    } else if servers.clone().any(|server| unwrapped(server) == ip)
        || (servers.clone().next().is_some() && is_local(ip) && servers.any(is_local))
    {
        Err(Refusal::Fleet)
    } else if !allow_private && (is_private(ip) || is_local(ip)) {
        Err(Refusal::Private)
    } else {
        Ok(())
    }
}

/// The IPv4 address that an IPv6 one stands for (mapped, compatible, NAT64 or 6to4), or else the address itself.
fn unwrapped(ip: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = ip else { return ip };
    match v6.segments() {
        _ if ip.is_loopback() || ip.is_unspecified() => ip,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => ip,
    }
}

fn is_special(ip: IpAddr) -> bool {
    ip.is_multicast()
        || match ip {
            // The metadata services of Alibaba, Azure and Oracle are not link-local.
            IpAddr::V4(ip) => matches!(
                ip.octets(),
                [169, 254, ..] | [255, 255, 255, 255] | [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, 192]
            ),
            // Nor are those of AWS and Google over IPv6.
            IpAddr::V6(ip) => matches!(ip.segments(), [0xfe80..=0xfebf, ..] | [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..]),
        }
}

/// Whatever IANA does not list as reachable from the whole internet.
fn is_private(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            ip.is_private()
                || ip.is_documentation()
                || matches!(
                    ip.octets(),
                    [0 | 127 | 240.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
                )
        }
        IpAddr::V6(ip) => matches!(ip.segments(), [..=0x1fff | 0x3fff.., ..] | [0x2001, ..=0x1ff | 0xdb8, ..]),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const OWN: &str = "93.184.1.1";

    fn verdict(ip: &str, port: u16, allow_private: bool) -> Result<(), Refusal> {
        let fleet = ["127.0.0.1:6379", "0.0.0.0:7070", "10.0.0.5:4222"].map(|server| server.parse().unwrap());
        judge(SocketAddr::new(ip.parse().unwrap(), port), allow_private, &fleet.into(), |ip| ip.to_string() == OWN)
    }

    #[test]
    fn private_addresses_need_the_flag_and_special_ones_are_always_refused() {
        let private = "127.9.9.9 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 198.19.0.1 :: ::1 fc00::1 fec0::1";
        for ip in private.split(' ').chain([OWN, "64:ff9b:1::1", "2001::1"]) {
            assert_eq!((verdict(ip, 80, false), verdict(ip, 80, true)), (Err(Refusal::Private), Ok(())), "{ip}");
        }
        for ip in "169.254.169.254 100.100.100.200 168.63.129.16 224.0.0.1 fe80::1 fd00:ec2::254 ff02::1".split(' ') {
            assert_eq!(verdict(ip, 80, true), Err(Refusal::Special), "{ip}");
        }
        for ip in "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 2001:4860::1 64:ff9b::101:101".split(' ') {
            assert_eq!(verdict(ip, 6379, false), Ok(()), "{ip}");
        }
    }

    #[test]
    fn a_server_of_the_fleet_is_refused_under_every_address_of_its_machine() {
        for ip in ["127.0.0.1", "127.0.0.2", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1", OWN] {
            let verdicts = [6379, 7070, 4222].map(|port| verdict(ip, port, true));
            assert_eq!(verdicts, [Err(Refusal::Fleet), Err(Refusal::Fleet), Ok(())], "{ip}");
        }
        assert_eq!([4222, 6379].map(|port| verdict("::ffff:10.0.0.5", port, true)), [Err(Refusal::Fleet), Ok(())]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_ipv4_address_inside_an_ipv6_one_gets_the_same_verdict(
            high in prop_oneof![1u16.., Just(0x7f00), Just(0xa9fe), Just(0x0a00)],
            low in any::<u16>(),
            allow_private in any::<bool>(),
        ) {
            let plain = verdict(&Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).to_string(), 6379, allow_private);
            for (before, after) in [("::ffff:", ""), ("::", ""), ("64:ff9b::", ""), ("2002:", "::1")] {
                prop_assert_eq!(verdict(&format!("{before}{high:x}:{low:x}{after}"), 6379, allow_private), plain);
            }
        }
    }

    #[test]
    fn families_take_turns_in_the_resolvers_order() {
        let parse = |list: &str| Vec::from_iter(list.split(' ').map(|address| address.parse::<SocketAddr>().unwrap()));
        let ordered = alternate_families(parse("[::1]:1 [::2]:1 [::3]:1 1.0.0.1:1 1.0.0.2:1"));
        assert_eq!(ordered, parse("[::1]:1 1.0.0.1:1 [::2]:1 1.0.0.2:1 [::3]:1"));
    }
}
