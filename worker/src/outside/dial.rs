//! Opens the DevTools socket of an outside Chrome. No error repeats the URL, or what the server sent.

use std::{fmt::Display, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use drover_schemas::{Error, ErrorCode};
use http::{HeaderValue, Request, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::rt::TokioIo;
use rustls_platform_verifier::ConfigVerifierExt;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, rustls};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, client::IntoClientRequest, protocol::WebSocketConfig},
};
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use crate::egress::Egress;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub type Socket = WebSocketStream<Box<dyn Stream>>;

pub async fn open(url: &Url, egress: &Egress, max_message_bytes: usize) -> Result<Socket, Error> {
    let path = match url.scheme() {
        "http" | "https" => socket_path(url, egress).await?,
        _ => url[Position::BeforePath..].to_owned(),
    };
    let mut request = format!("ws://{}{path}", authority(url)).into_client_request().map_err(failed)?;
    request.headers_mut().extend(credentials(url)?.map(|value| (header::AUTHORIZATION, value)));
    let config =
        WebSocketConfig::default().max_message_size(Some(max_message_bytes)).max_frame_size(Some(max_message_bytes));
    match tokio_tungstenite::client_async_with_config(request, connect(url, egress).await?, Some(config)).await {
        Ok((socket, _)) => Ok(socket),
        Err(tungstenite::Error::Http(response)) => Err(failed(format!("it answered {}", response.status()))),
        Err(error) => Err(failed(error)),
    }
}

/// Asks where the socket is. Only the path is taken: behind a port mapping, Chrome does not know its own address.
async fn socket_path(url: &Url, egress: &Egress) -> Result<String, Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        web_socket_debugger_url: Url,
    }

    let with_query = |path: &str, query: Option<&str>| query.map_or(path.to_owned(), |query| format!("{path}?{query}"));
    let base = url.path().trim_end_matches('/').trim_end_matches("/json/version");
    let request =
        Request::get(with_query(&format!("{base}/json/version"), url.query())).header(header::HOST, authority(url));
    let mut request = request.body(Empty::<Bytes>::new()).map_err(failed)?;
    request.headers_mut().extend(credentials(url)?.map(|value| (header::AUTHORIZATION, value)));

    let stream = TokioIo::new(connect(url, egress).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.map_err(failed)?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let (head, body) = sender.send_request(request).await.map_err(failed)?.into_parts();
    if !head.status.is_success() {
        return Err(failed(format!("it answered /json/version with {}", head.status)));
    }
    let body = Limited::new(body, 64 << 10).collect().await.map_err(failed)?.to_bytes();
    let version: Version = serde_json::from_slice(&body).map_err(|_| failed("its /json/version is not a Chrome's"))?;
    let socket = version.web_socket_debugger_url;
    Ok(with_query(socket.path(), socket.query().or(url.query())))
}

async fn connect(url: &Url, egress: &Egress) -> Result<Box<dyn Stream>, Error> {
    let host = url.host_str().unwrap_or_default();
    let stream = egress.connect(host, url.port_or_known_default().unwrap_or_default()).await?;
    if matches!(url.scheme(), "http" | "ws") {
        return Ok(Box::new(stream));
    }
    let name = rustls::pki_types::ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(failed)?;
    // It reads the machine's certificates.
    let config = tokio::task::spawn_blocking(rustls::ClientConfig::with_platform_verifier).await.map_err(failed)?;
    Ok(Box::new(TlsConnector::from(Arc::new(config.map_err(failed)?)).connect(name, stream).await.map_err(failed)?))
}

fn authority(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

fn credentials(url: &Url) -> Result<Option<HeaderValue>, Error> {
    if url.username().is_empty() && url.password().is_none() {
        return Ok(None);
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair = BASE64_STANDARD.encode(Vec::from_iter(percent_encoding::percent_decode_str(&pair)));
    format!("Basic {pair}").try_into().map(Some).map_err(failed)
}

fn failed(why: impl Display) -> Error {
    ErrorCode::Unavailable.because(why.to_string())
}
