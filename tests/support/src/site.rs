//! A web site of the test's own, which logs what reaches it.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::any;
use bytes::Bytes;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::{Port, within};

/// One request, logged once its body has arrived and before its handler runs.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// Without the `?`.
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub at: Instant,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A field of the query, or else of a form-encoded body.
    pub fn param(&self, name: &str) -> Option<String> {
        let mut fields =
            url::form_urlencoded::parse(self.query.as_bytes()).chain(url::form_urlencoded::parse(&self.body));
        fields.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        self.header("cookie")?.split("; ").find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

type Log = watch::Sender<Vec<Request>>;

/// An axum router on a free loopback port, until dropped.
///
/// [`Site::url`] and [`Site::cross_url`] name the same server as two sites. Servers on different addresses
/// ([`Site::serve_on`]) are different sites too. Different ports of one address are only different origins.
pub struct Site {
    port: Port,
    router: Router,
    log: Log,
    connections: Arc<AtomicUsize>,
    server: Mutex<JoinSet<()>>,
}

impl Site {
    /// Serves `router` on 127.0.0.1.
    pub async fn serve(router: Router) -> Self {
        Self::serve_on(Ipv4Addr::LOCALHOST, router).await
    }

    /// Serves `router` on another loopback address, such as `[127, 0, 0, 2]`.
    pub async fn serve_on(ip: impl Into<Ipv4Addr>, router: Router) -> Self {
        let log = Log::default();
        let router =
            router.layer(DefaultBodyLimit::disable()).layer(middleware::from_fn_with_state(log.clone(), record));
        let site = Self {
            port: Port::reserve_on(ip.into()),
            router,
            log,
            connections: Arc::default(),
            server: Mutex::default(),
        };
        site.start().await;
        site
    }

    /// Serves fixed HTML pages, given as `(path, html)`.
    pub async fn pages(pages: &[(&str, &str)]) -> Self {
        Self::serve(Self::html(pages)).await
    }

    /// A router of fixed HTML pages, to add routes to.
    pub fn html(pages: &[(&str, &str)]) -> Router {
        pages.iter().fold(Router::new(), |router, (path, html)| {
            let page = Html(Bytes::copy_from_slice(html.as_bytes()));
            router.route(path, any(|| async { page }))
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn origin(&self) -> String {
        self.url("")
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address())
    }

    /// The URL by way of `localhost`, which to Chrome is another site than 127.0.0.1.
    pub fn cross_url(&self, path: &str) -> String {
        assert_eq!(self.address().ip(), Ipv4Addr::LOCALHOST, "only 127.0.0.1 is also localhost");
        format!("http://localhost:{}{path}", self.port())
    }

    /// Every request so far, in order, but for the browser's own of `/favicon.ico`.
    pub fn requests(&self) -> Vec<Request> {
        self.log.borrow().clone()
    }

    /// The same, and forgets them.
    pub fn take_requests(&self) -> Vec<Request> {
        self.log.send_replace(Vec::new())
    }

    /// How many requests `path` has had.
    pub fn hits(&self, path: &str) -> usize {
        self.log.borrow().iter().filter(|request| request.path == path).count()
    }

    /// How many TCP connections were ever accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    /// The first request for `path`, past or future.
    pub async fn wait_for(&self, path: &str) -> Request {
        self.wait_until(&format!("a request for {path}"), |log| {
            log.iter().find(|request| request.path == path).cloned()
        })
        .await
    }

    /// Waits until `check` finds what it wants in the log.
    pub async fn wait_until<T>(&self, what: &str, mut check: impl FnMut(&[Request]) -> Option<T>) -> T {
        let mut log = self.log.subscribe();
        within(what, async {
            loop {
                if let Some(found) = check(&log.borrow_and_update()) {
                    return found;
                }
                log.changed().await.expect("the site holds the log");
            }
        })
        .await
    }

    /// Takes the site down: open connections close, and new ones are refused until [`Site::start`].
    pub async fn stop(&self) {
        let mut server = std::mem::take(&mut *self.server.lock());
        server.shutdown().await;
    }

    /// Brings a stopped site back on the same port.
    pub async fn start(&self) {
        let listener = self.port.listen().await;
        self.server.lock().spawn(accept(listener, self.router.clone(), self.connections.clone()));
    }
}

async fn accept(listener: TcpListener, router: Router, count: Arc<AtomicUsize>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        count.fetch_add(1, Ordering::SeqCst);
        let _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(router.clone());
        connections.spawn(async move {
            let _ =
                Builder::new(TokioExecutor::new()).serve_connection_with_upgrades(TokioIo::new(stream), service).await;
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn record(State(log): State<Log>, request: axum::extract::Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    if head.uri.path() != "/favicon.ico" {
        log.send_modify(|log| {
            log.push(Request {
                method: head.method.to_string(),
                path: head.uri.path().to_owned(),
                query: head.uri.query().unwrap_or_default().to_owned(),
                headers: head.headers.clone(),
                body: body.clone(),
                at: Instant::now(),
            });
        });
    }
    next.run(axum::extract::Request::from_parts(head, Body::from(body))).await
}
