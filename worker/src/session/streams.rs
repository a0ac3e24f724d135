//! What a session's task does for streams: it issues their tickets, and saves when they ask.

use std::sync::Arc;

use drover_schemas::{
    Error, ErrorCode, SessionId, Status,
    stream::{Purpose, Ticket},
};
use drover_store::{
    outcome::{Outcome, reply},
    record::now,
    redis::Fenced,
};
use futures::FutureExt;
use http::HeaderMap;

use super::{
    Task,
    access::{Access, Gone, Host},
    commit::Save,
};
use crate::Worker;

const TICKET_SECONDS: i64 = 30;

fn signed_text(purpose: Purpose, claims: &str) -> String {
    format!("stream {purpose} {claims}")
}

impl Worker {
    /// The run that a request's ticket opens. `unavailable` means that nothing was done, and a new ticket may do.
    pub(crate) fn access(&self, headers: &HeaderMap, purpose: Purpose) -> Result<Arc<Access>, Error> {
        let claims = || {
            let (claims, signature) = headers.get(Ticket::HEADER)?.to_str().ok()?.rsplit_once('.')?;
            let mut claims =
                self.fleet.keyring.verify(signed_text(purpose, claims), signature).then_some(claims)?.split('.');
            let session = claims.next()?.parse::<SessionId>().ok()?;
            Some((session, claims.next()?.parse::<u64>().ok()?, claims.next()?.parse::<i64>().ok()?))
        };
        let (session, token, expires) =
            claims().ok_or_else(|| ErrorCode::Unauthorized.because("the stream has no valid ticket"))?;
        self.mailbox(session, token)
            .and_then(|mailbox| mailbox.access.lock().upgrade())
            .filter(|access| now().timestamp() <= expires && access.gone().now_or_never().is_none())
            .ok_or_else(|| ErrorCode::Unavailable.because("the session has just moved, paused or ended"))
    }
}

impl Task {
    pub(super) fn host(&self) -> Option<&Host> {
        self.live.as_ref()?.host.as_ref()
    }

    /// The running session's [`Access`], which is made when it is first needed.
    pub(super) fn access(&mut self) -> Result<Arc<Access>, Error> {
        let live = self.live.as_mut().ok_or_else(|| ErrorCode::Unavailable.because("the browser is gone"))?;
        let host = live.host.take();
        let host = host.unwrap_or_else(|| Host::new(live, &self.record, &self.mailbox, self.tenure.trust.clone()));
        Ok(live.host.insert(host).0.clone())
    }

    /// Changes nothing, so it has neither an intent nor a stored outcome.
    pub(super) fn ticket(&mut self, purpose: Purpose) -> Outcome {
        if purpose == Purpose::Cdp && self.record.settings.is_outside() {
            return Err(ErrorCode::NotSupported.because("the session uses an outside Chrome: connect to its cdpUrl"));
        }
        self.access()?;
        let claims = format!("{}.{}.{}", self.record.id, self.lease.token(), now().timestamp() + TICKET_SECONDS);
        let signature = self.worker.fleet.keyring.sign(signed_text(purpose, &claims));
        reply(&Ticket { url: self.worker.url.clone(), token: format!("{claims}.{signature}") })
    }

    /// Tells streams of the record that has just been committed.
    pub(super) fn tell_streams(&self) {
        let Some(host) = self.host() else { return };
        host.0.record.send_replace(self.record.clone());
        match self.record.status {
            Status::Running => {}
            Status::Paused => host.close(Gone::Paused),
            Status::Completed | Status::Error => host.close(Gone::Ended),
        }
    }

    /// Makes one commit for all the streams that wait for one.
    pub(super) async fn serve_streams(&mut self) -> Result<(), Fenced> {
        self.serve_handovers().await?;
        self.serve_captcha().await?;
        let waiting = self.host().map(Host::take_saves).unwrap_or_default();
        if waiting.is_empty() {
            return Ok(());
        }
        self.tenure.trust.assured().await;
        let mut next = self.record.clone();
        let saved = match self.save(&mut next, Save::Changes).await {
            Ok(saved) if self.is_unchanged(&saved) => Ok(()),
            Ok(saved) => Ok(self.commit(next, Some(saved), None).await?),
            Err(error) => Err(ErrorCode::OutcomeUnknown.because(format!("the change could not be committed: {error}"))),
        };
        for done in waiting {
            let _ = done.send(saved.clone());
        }
        Ok(())
    }
}
