//! Decides, before every connect and every write, whether a session's traffic may leave.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use drover_schemas::domains::DomainList;
use drover_schemas::{Proxy, Settings};
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::route::Failure;

#[derive(Default, PartialEq)]
pub(super) struct Rules {
    domains: Option<DomainList>,
    resource_domains: Option<DomainList>,
    proxy: Option<Proxy>,
}

impl Rules {
    pub fn of(settings: &Settings) -> Self {
        Self {
            domains: settings.allowed_domains.clone(),
            resource_domains: settings.allowed_resource_domains.clone(),
            proxy: settings.proxy.clone(),
        }
    }

    /// A connection does not say whether it is for a tab or for a resource. The browser keeps those apart.
    fn allow(&self, host: &str) -> bool {
        self.domains.is_none() || self.domains.iter().chain(&self.resource_domains).any(|list| list.allows(host))
    }
}

#[derive(Default)]
pub(super) struct Gate(watch::Sender<State>);

#[derive(Default)]
struct State {
    /// `None` when closed.
    open_until: Option<Instant>,
    rules: Rules,
    /// Moves on whenever every connection is cut.
    epoch: u64,
}

impl State {
    /// Asks the clock each time: a process that was stopped and continued has had no timer fire yet.
    fn is_trusted(&self) -> bool {
        self.open_until.is_some_and(|deadline| Instant::now() < deadline)
    }
}

impl Gate {
    pub fn open_until(&self, deadline: Instant) {
        // Nobody waits while the lease is trusted, so its usual renewal wakes no connection.
        self.0.send_if_modified(|state| {
            let was_trusted = state.is_trusted();
            state.open_until = Some(deadline);
            !was_trusted
        });
    }

    pub fn close(&self) {
        self.0.send_modify(|state| (state.open_until, state.epoch) = (None, state.epoch + 1));
    }

    pub fn set_rules(&self, rules: Rules) {
        self.0.send_if_modified(|state| {
            state.epoch += u64::from(state.rules.proxy != rules.proxy);
            std::mem::replace(&mut state.rules, rules) != state.rules
        });
    }

    /// Leave to reach `host`, and the upstream proxy by which it must be reached.
    pub fn admit(&self, host: &str) -> Result<(Permit, Option<Proxy>), Failure> {
        let receiver = self.0.subscribe();
        let state = self.0.borrow();
        if state.open_until.is_none() {
            return Err(Failure::Closed);
        }
        if !state.rules.allow(host) {
            return Err(Failure::NotAllowed(host.into()));
        }
        Ok((Permit { state: receiver, host: host.into(), epoch: state.epoch }, state.rules.proxy.clone()))
    }
}

/// One connection's leave, which lasts until the gate closes or the rules turn against it.
#[derive(Clone)]
pub(super) struct Permit {
    state: watch::Receiver<State>,
    host: Arc<str>,
    epoch: u64,
}

impl Permit {
    /// Waits while the lease has lapsed. The caller must send without awaiting anything else first.
    pub async fn ready(mut self) -> io::Result<()> {
        while !self.may_send()? {
            self.state.changed().await.map_err(|_| revoked())?;
        }
        Ok(())
    }

    pub async fn unless_revoked<T>(mut self, work: impl Future<Output = T>) -> io::Result<T> {
        let revocation = async { while self.may_send().is_ok() && self.state.changed().await.is_ok() {} };
        tokio::select! {
            biased;
            () = revocation => Err(revoked()),
            outcome = work => Ok(outcome),
        }
    }

    fn may_send(&self) -> io::Result<bool> {
        let state = self.state.borrow();
        if state.epoch == self.epoch && state.rules.allow(&self.host) { Ok(state.is_trusted()) } else { Err(revoked()) }
    }
}

fn revoked() -> io::Error {
    io::Error::new(io::ErrorKind::ConnectionAborted, "the session's network was closed, or its rules changed")
}

/// A connection towards a site, on which nothing can be written without the permit.
pub(super) struct Gated {
    stream: TcpStream,
    permit: Permit,
    held: Option<BoxFuture<'static, io::Result<()>>>,
}

impl Gated {
    pub fn new(stream: TcpStream, permit: Permit) -> Self {
        Self { stream, permit, held: None }
    }

    pub fn permit(&self) -> &Permit {
        &self.permit
    }

    fn poll_leave(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.permit.may_send()? {
            let held = self.held.get_or_insert_with(|| Box::pin(self.permit.clone().ready()));
            let outcome = ready!(held.as_mut().poll(context));
            self.held = None;
            outcome?;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Gated {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl AsyncWrite for Gated {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_leave(context))?;
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_leave(context))?;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl Drop for Gated {
    fn drop(&mut self) {
        if !matches!(self.permit.may_send(), Ok(true)) {
            // A reset, so that the kernel does not go on sending what it has queued.
            let _ = rustix::net::sockopt::set_socket_linger(&self.stream, Some(Duration::ZERO));
        }
    }
}
