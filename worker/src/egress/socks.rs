//! SOCKS5 (RFC 1928, and RFC 1929 for passwords): a server for Chrome, and a client for upstream proxies.

use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::route::Target;

pub(super) const VERSION: u8 = 5;
pub(super) const SUCCEEDED: u8 = 0;
pub(super) const FAILED: u8 = 1;
pub(super) const NOT_ALLOWED: u8 = 2;
const BAD_COMMAND: u8 = 7;

const NO_PASSWORD: u8 = 0;
const PASSWORD: u8 = 2;
const NO_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

/// Reads a client's request, which [`reply`] answers. UDP and listening are refused.
pub(super) async fn accept(client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<Target> {
    // A client says nothing more until it is answered, so the buffer takes none of its data.
    let mut client = BufReader::with_capacity(512, client);
    client.read_u8().await?;
    if !read_counted(&mut client).await?.contains(&NO_PASSWORD) {
        client.write_all(&[VERSION, NO_METHOD]).await?;
        return Err(io::Error::other("the client insists on a password"));
    }
    client.write_all(&[VERSION, NO_PASSWORD]).await?;
    let (command, host, port) = read_message(&mut client).await?;
    match Target::new(&host, port) {
        Some(target) if command == CONNECT && client.buffer().is_empty() => Ok(target),
        _ => {
            reply(&mut client, if command == CONNECT { FAILED } else { BAD_COMMAND }).await?;
            Err(io::Error::other("not a request to connect to a host"))
        }
    }
}

pub(super) async fn reply(client: &mut (impl AsyncWrite + Unpin), code: u8) -> io::Result<()> {
    client.write_all(&[VERSION, code, 0, IPV4, 0, 0, 0, 0, 0, 0]).await
}

/// Asks a proxy for a tunnel. The proxy resolves the name.
pub(super) async fn connect(
    proxy: &mut (impl AsyncRead + AsyncWrite + Unpin),
    target: &Target,
    login: Option<&(String, String)>,
) -> io::Result<()> {
    let methods: &[u8] = if login.is_some() { &[NO_PASSWORD, PASSWORD] } else { &[NO_PASSWORD] };
    proxy.write_all(&[vec![VERSION], counted(methods)?].concat()).await?;
    match (read_array(proxy).await?, login) {
        ([VERSION, NO_PASSWORD], _) => {}
        ([VERSION, PASSWORD], Some((user, password))) => {
            proxy.write_all(&[vec![1], counted(user.as_bytes())?, counted(password.as_bytes())?].concat()).await?;
            if !matches!(read_array(proxy).await?, [_, SUCCEEDED]) {
                return Err(io::Error::other(super::upstream::BAD_LOGIN));
            }
        }
        ([VERSION, _], _) => return Err(io::Error::other(super::upstream::BAD_LOGIN)),
        _ => return Err(io::Error::other("it does not speak SOCKS5")),
    }
    let address = match target.host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(ip)) => [&[IPV4][..], &ip.octets()].concat(),
        Ok(IpAddr::V6(ip)) => [&[IPV6][..], &ip.octets()].concat(),
        Err(_) => [vec![NAME], counted(target.host.as_bytes())?].concat(),
    };
    proxy.write_all(&[&[VERSION, CONNECT, 0][..], &address, &target.port.to_be_bytes()].concat()).await?;
    match read_message(proxy).await? {
        (SUCCEEDED, ..) => Ok(()),
        (NOT_ALLOWED, ..) => Err(io::Error::other(format!("its rules forbid {target}"))),
        (code, ..) => Err(io::Error::other(format!("it cannot reach {target} (SOCKS5 reply {code})"))),
    }
}

/// A request or a reply: its command or code, and its address.
async fn read_message(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<(u8, String, u16)> {
    let [version, code, _, kind] = read_array(stream).await?;
    let host = match (version, kind) {
        (VERSION, IPV4) => IpAddr::from(read_array::<4>(stream).await?).to_string(),
        (VERSION, IPV6) => IpAddr::from(read_array::<16>(stream).await?).to_string(),
        (VERSION, NAME) => String::from_utf8(read_counted(stream).await?).map_err(io::Error::other)?,
        _ => return Err(io::Error::other("not a SOCKS5 message")),
    };
    Ok((code, host, stream.read_u16().await?))
}

async fn read_array<const N: usize>(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).await.and(Ok(bytes))
}

async fn read_counted(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut bytes).await.and(Ok(bytes))
}

fn counted(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let length = u8::try_from(bytes.len()).map_err(|_| io::Error::other("SOCKS5 allows a login of only 255 bytes"))?;
    Ok([&[length], bytes].concat())
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn answer_to(request: &[u8]) -> (Option<Target>, Vec<u8>) {
        let bytes = [&[VERSION, 1, NO_PASSWORD], request].concat();
        let mut client = tokio::io::join(bytes.as_slice(), Vec::new());
        (block_on(accept(&mut client)).ok(), client.into_inner().1)
    }

    #[test]
    fn udp_is_refused() {
        let (target, answer) = answer_to(&[VERSION, 3, 0, IPV4, 127, 0, 0, 1, 0, 53]);
        assert!(target.is_none());
        assert_eq!(answer[..4], [VERSION, NO_PASSWORD, VERSION, BAD_COMMAND]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_server_reads_what_the_client_wrote(
            host in prop_oneof!["[a-w]{1,20}\\.test", any::<IpAddr>().prop_map(|ip| ip.to_string())],
            port in any::<u16>(),
        ) {
            let target = Target::new(&host, port).unwrap();
            let (mut near, mut far) = tokio::io::duplex(64);
            let server = async {
                let read = accept(&mut far).await?;
                reply(&mut far, SUCCEEDED).await.and(Ok(read))
            };
            let ((), read) = block_on(futures::future::try_join(connect(&mut near, &target, None), server)).unwrap();
            prop_assert_eq!(read.to_string(), target.to_string());
        }

        #[test]
        fn no_name_can_break_out_of_a_request_line(name in "[a-c \r\n\0%0-9/@.]{0,6}") {
            let request = [&[VERSION, CONNECT, 0, NAME][..], &counted(name.as_bytes()).unwrap(), &[0, 80]].concat();
            if let (Some(target), _) = answer_to(&request) {
                prop_assert!(target.host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)));
            }
        }
    }
}
