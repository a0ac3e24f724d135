//! The HTTP proxy protocol, for tools that read `http_proxy`, and for upstream proxies that want plain HTTP as requests.

use std::io;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, Request, Response, StatusCode, Uri};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper::{client, server};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::gate::Gated;
use super::route::{Failure, Route, Target};
use super::upstream::BAD_LOGIN;
use super::{HANDSHAKE_TIME, Shared, relay};

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// One client's connection. Its requests come one at a time.
struct Conversation<'a> {
    shared: &'a Shared,
    /// Set if the client takes this connection for one to that site.
    site: Option<Target>,
    /// Drives the connection that the latest response is read from.
    exchange: Mutex<Option<AbortOnDropHandle<()>>>,
    tunnel: Mutex<Option<(OnUpgrade, Gated)>>,
}

pub(super) async fn serve(client: TcpStream, shared: &Shared, site: Option<Target>) -> io::Result<()> {
    let conversation = Conversation { shared, site, exchange: Mutex::default(), tunnel: Mutex::default() };
    let service = hyper::service::service_fn(|request| conversation.answer(request));
    let mut server = server::conn::http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(HANDSHAKE_TIME)
        .preserve_header_case(true)
        .auto_date_header(false);
    server.serve_connection(TokioIo::new(client), service).with_upgrades().await.map_err(io::Error::other)?;
    match conversation.tunnel.into_inner() {
        Some((client, site)) => relay(TokioIo::new(client.await.map_err(io::Error::other)?), site).await,
        None => Ok(()),
    }
}

impl Conversation<'_> {
    async fn answer(&self, mut request: Request<Incoming>) -> Result<Reply, Failure> {
        let Some(target) = self.site.clone().or_else(|| target_of(&request)) else {
            return Ok(text(StatusCode::BAD_REQUEST, "expected CONNECT host:port, or an http:// URL\n".into()));
        };
        let outcome = if request.method() == Method::CONNECT {
            Route::tunnel_to(self.shared, &target).await.map(|site| {
                *self.tunnel.lock() = Some((hyper::upgrade::on(&mut request), site));
                text(StatusCode::OK, String::new())
            })
        } else {
            self.forward(request, &target).await
        };
        outcome.or_else(|failure| {
            self.shared.record(&target, &failure);
            let status = if failure.is_refusal() { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY };
            // A browser would take any response for the site's own. An error closes the connection without one.
            if self.site.is_some() { Err(failure) } else { Ok(text(status, format!("{failure}\n"))) }
        })
    }

    async fn forward(&self, mut request: Request<Incoming>, target: &Target) -> Result<Reply, Failure> {
        let route = Route::new(self.shared, target)?;
        let proxy = route.upstream.as_ref().filter(|upstream| upstream.speaks_http);
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let uri = if proxy.is_some() { format!("http://{target}{path}") } else { path.into() };
        *request.uri_mut() = Uri::try_from(uri).map_err(io::Error::other)?;
        drop_hop_headers(request.headers_mut());
        if let Some(login) = proxy.and_then(|proxy| HeaderValue::try_from(proxy.authorization()?).ok()) {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, login);
        }

        let stream = if proxy.is_some() { route.first_hop().await? } else { route.tunnel().await? };
        let permit = stream.permit().clone();
        let mut builder = client::conn::http1::Builder::new();
        let (mut sender, connection) =
            builder.preserve_header_case(true).handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        let exchange = tokio::spawn(async { drop(permit.unless_revoked(connection).await) });
        *self.exchange.lock() = Some(AbortOnDropHandle::new(exchange));
        let mut response = sender.send_request(request).await.map_err(io::Error::other)?;
        if proxy.is_some() && response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(Failure::Proxy(BAD_LOGIN.into()));
        }
        drop_hop_headers(response.headers_mut());
        Ok(response.map(Either::Left))
    }
}

fn target_of(request: &Request<Incoming>) -> Option<Target> {
    let uri = request.uri();
    let port = match (request.method(), uri.scheme_str()) {
        (&Method::CONNECT, _) => uri.port_u16()?,
        (_, Some("http")) => uri.port_u16().unwrap_or(80),
        _ => return None,
    };
    Target::new(uri.host()?, port)
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "upgrade"] {
        headers.remove(name);
    }
}

fn text(status: StatusCode, body: String) -> Reply {
    let mut reply = Response::new(Either::Right(Full::from(body)));
    *reply.status_mut() = status;
    reply
}
