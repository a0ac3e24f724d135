//! Notices a visible CAPTCHA, and asks for a person. Drover never solves one.
//!
//! `attention` follows each *change* in what the page shows. So once a person has pressed Done on a challenge that is
//! still in view, they are not asked again.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use drover_browser::Browser;
use drover_schemas::{Captcha, LogEntry, LogKind, action::ActionCode};
use drover_store::redis::Fenced;
use serde_json::json;
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{Mailbox, Task, access::Access};

/// No event tells of a frame coming into view or of a token, so a page with such a frame is looked at this often.
const LOOK_EVERY: Duration = Duration::from_millis(750);

#[derive(Clone)]
pub struct Lookout(Arc<Shared>);

struct Shared {
    browser: Browser,
    mailbox: Weak<Mailbox>,
    /// Held during a look, so that an older sight never replaces a newer one.
    looking: Mutex<()>,
    sight: watch::Sender<Sight>,
}

#[derive(Clone, Default)]
struct Sight {
    captcha: Option<Captcha>,
    /// The record has been brought in line with it.
    committed: bool,
}

/// A browser's lookout, and the task that keeps it looking.
pub type Watch = (Lookout, AbortOnDropHandle<()>);

impl Lookout {
    /// Whether a CAPTCHA is up. A page that does not answer is taken to be as it was.
    pub async fn look(&self) -> bool {
        let _turn = self.0.looking.lock().await;
        if let Ok(captcha) = self.0.browser.captcha().await
            && captcha != self.0.sight.borrow().captcha
        {
            self.report(|sight| sight.captcha = captcha);
        }
        self.is_up()
    }

    pub fn is_up(&self) -> bool {
        self.0.sight.borrow().captcha.is_some()
    }

    /// Has `attention` tell of the CAPTCHA that is up, even if it has done so before.
    pub fn ask_again(&self) {
        self.report(|_| {});
    }

    fn report(&self, change: impl FnOnce(&mut Sight)) {
        self.0.sight.send_modify(|sight| {
            change(sight);
            sight.committed = false;
        });
        self.0.mailbox.upgrade().inspect(|mailbox| mailbox.wake());
    }

    /// If a CAPTCHA is up, waits until it is solved or gone, or the session is handed back.
    pub async fn wait_for_person(&self, access: &Access) {
        if self.look().await {
            self.until_dealt_with(access).await;
        }
    }

    pub async fn until_dealt_with(&self, access: &Access) {
        let _ = self.0.sight.subscribe().wait_for(|sight| sight.committed).await.map(drop);
        let _ = access.record.subscribe().wait_for(|record| record.attention.is_none()).await.map(drop);
    }

    /// The failure of a wait for a person that has run out.
    pub fn timeout(&self, otherwise: &str) -> (ActionCode, String) {
        match &self.0.sight.borrow().captcha {
            Some(Captcha { kind, .. }) => (
                ActionCode::CaptchaTimeout,
                format!("Nobody solved the {kind} in time. It is at the session's liveUrl."),
            ),
            None => (ActionCode::Timeout, otherwise.into()),
        }
    }

    async fn keep_looking(self) {
        loop {
            if !self.is_up() {
                self.0.browser.until_captcha_frame().await;
            }
            tokio::time::sleep(LOOK_EVERY).await;
            self.look().await;
        }
    }
}

impl Task {
    /// The running browser's lookout, which is started when it is first needed.
    pub(super) fn lookout(&mut self) -> Option<Lookout> {
        let live = self.live.as_mut()?;
        if live.lookout.is_none() {
            // A restored page may show its CAPTCHA again, so that stands until the first look.
            let captcha = self.record.attention.as_ref().and_then(|attention| attention.captcha.clone());
            let lookout = Lookout(Arc::new(Shared {
                browser: live.browser().ok()?.clone(),
                mailbox: Arc::downgrade(&self.mailbox),
                looking: Mutex::default(),
                sight: watch::Sender::new(Sight { captcha, committed: true }),
            }));
            live.lookout = Some((lookout.clone(), AbortOnDropHandle::new(tokio::spawn(lookout.keep_looking()))));
        }
        live.lookout.as_ref().map(|(lookout, _)| lookout.clone())
    }

    pub(super) async fn serve_captcha(&mut self) -> Result<(), Fenced> {
        let Some(Lookout(shared)) = self.lookout() else { return Ok(()) };
        let Sight { captcha, committed: false } = shared.sight.borrow().clone() else { return Ok(()) };
        let mut next = self.record.clone();
        next.set_captcha(captcha.clone());
        if next.attention != self.record.attention {
            let (text, state) = match &next.attention {
                Some(attention) => (attention.reason.as_str(), "waiting"),
                None => ("The CAPTCHA is solved or gone", "cleared"),
            };
            let (url, tab_id) = captcha.clone().map(|it| (it.url, it.tab_id)).unzip();
            let data = Some(json!({"state": state, "kind": captcha.as_ref().map(|it| it.kind)}));
            self.journal.log.push(LogEntry { url, tab_id, data, ..LogEntry::new(LogKind::Captcha, text) });
            self.commit(next, None, None).await?;
        }
        shared.sight.send_modify(|sight| sight.committed = sight.captcha == captcha);
        Ok(())
    }
}
