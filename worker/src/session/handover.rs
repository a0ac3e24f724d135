//! Handing a session to a person, and waiting for them to finish.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use drover_browser::Browser;
use drover_schemas::{
    Error, ErrorCode, EventType, Reason,
    action::{ActionCode, ActionResult, Step},
};
use drover_store::{record::Record, redis::Fenced};
use serde_json::json;
use tokio::{sync::oneshot, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{Task, access::Access, captcha::Lookout};

/// How long `waitForHuman` waits without a `timeoutMs`. `actionTimeoutMs` is too short for a person.
const DEFAULT_WAIT: Duration = Duration::from_mins(10);

/// A change of `attention` that the session's task is to commit. There is one for each handler that waits.
pub(super) type Call = (Option<Reason>, oneshot::Sender<()>);

impl Access {
    /// Begins a handover or, with `None`, ends it. Returns once that is committed.
    pub async fn set_attention(&self, reason: Option<Reason>) -> Result<(), Error> {
        let (done, committed) = oneshot::channel();
        self.attention.lock().push((reason, done));
        self.wake();
        tokio::select! {
            biased;
            Ok(()) = committed => Ok(()),
            _ = self.gone() => Err(ErrorCode::Unavailable.because("the session has just moved, paused or ended")),
        }
    }
}

impl Task {
    /// Has the commit of `next` tell of the handover that it begins. A dispatcher signs the event's `liveUrl`.
    pub(super) fn announce_attention(&mut self, next: &Record) {
        if let Some(attention) = next.attention.as_ref().filter(|_| next.attention != self.record.attention) {
            let data = json!({"sessionId": next.id, "reason": attention.reason, "urlRotations": next.url_rotations});
            self.journal.announce(EventType::SessionAttention, &data);
        }
    }

    pub(super) async fn serve_handovers(&mut self) -> Result<(), Fenced> {
        let calls = self.host().map(|host| std::mem::take(&mut *host.0.attention.lock())).unwrap_or_default();
        for (reason, done) in calls {
            let mut next = self.record.clone();
            next.set_attention(reason);
            self.commit(next, None, None).await?;
            self.clocks.note_activity();
            let _ = done.send(());
        }
        Ok(())
    }
}

/// A wait that is interrupted leaves the handover standing, as a pause or a move does. One that times out takes back
/// the handover that it began, or the session would never expire.
///
/// With no reason given and a CAPTCHA up, the CAPTCHA is the reason, and solving it ends the wait.
pub(super) async fn wait_for_human(
    (lookout, access): &(Lookout, Arc<Access>),
    browser: &Browser,
    step: &Step,
    reason: Reason,
    deadline: Option<Instant>,
    interrupt: &CancellationToken,
) -> ActionResult {
    let started = Instant::now();
    let own_deadline = started + step.timeout_ms.map_or(DEFAULT_WAIT, Duration::from_millis);
    let mut record = access.record.subscribe();
    let was_handed_over = record.borrow().handover().is_some();
    // The record may not show it yet when time runs out.
    let began = AtomicBool::new(false);
    let handed_back = async {
        if lookout.look().await && reason == Reason::default() {
            lookout.ask_again();
            lookout.until_dealt_with(access).await;
            return Some(());
        }
        began.store(!was_handed_over, Ordering::Relaxed);
        access.set_attention(Some(reason)).await.ok()?;
        record.wait_for(|record| record.handover().is_none()).await.ok().map(drop)
    };
    let failure = |code, why: &str| ActionResult::failure(step.name(), code, why);
    let result = tokio::select! {
        biased;
        () = interrupt.cancelled() => failure(ActionCode::Interrupted, "The wait was interrupted, and the handover stands."),
        Some(()) = handed_back => {
            ActionResult { text: Some("The session was handed back".into()), ..ActionResult::success(step.name()) }
        }
        () = browser.closed() => failure(ActionCode::BrowserGone, "Chrome ended, and the handover stands."),
        () = tokio::time::sleep_until(own_deadline.min(deadline.unwrap_or(own_deadline))) => {
            let (code, why) = lookout.timeout("Nobody pressed Done in the live view, and `handback` was not called.");
            if began.load(Ordering::Relaxed) {
                let _ = access.set_attention(None).await;
                lookout.ask_again();
            }
            failure(code, &why)
        }
    };
    ActionResult { ms: started.elapsed().as_millis() as u64, ..result }
}
