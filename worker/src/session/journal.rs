//! What a session's next commit will tell: its events, and the entries of its log.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use drover_browser::DownloadWatch;
use drover_schemas::{Batch, DownloadData, ErrorCode, Event, EventType, Webhook};
use drover_store::{
    Fleet,
    bus::Signal,
    events::{EVENT_LIFE, News, Stowed, raw},
    outcome::Outcome,
    parse,
    record::Record,
    redis::{Lease, Op},
};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::{sync::OwnedMutexGuard, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{Task, event_log::Log, live::Live};

/// How soon a session that is past its time asks again whether it has jobs.
const ASK_AGAIN: Duration = Duration::from_millis(500);

pub struct Journal {
    pub log: Log,
    events: Vec<(Event<Stowed>, Option<Webhook>)>,
    /// The events of downloads, which wait for the commit that saves their files.
    unsaved: Vec<Event<Stowed>>,
    following: Option<(DownloadWatch, AbortOnDropHandle<()>)>,
    _flushing: AbortOnDropHandle<()>,
}

/// A commit's news. The log is written by nobody else until this is dropped.
pub struct Telling {
    pub news: News,
    _writing: OwnedMutexGuard<()>,
}

impl Journal {
    pub fn new(fleet: &Fleet, lease: &Arc<Lease>) -> Self {
        let log = Log::default();
        let _flushing = AbortOnDropHandle::new(tokio::spawn(log.clone().flush(fleet.clone(), lease.clone())));
        Self { log, events: Vec::new(), unsaved: Vec::new(), following: None, _flushing }
    }

    /// Has the next commit publish an event, and send it to the session's webhook.
    pub fn announce(&mut self, kind: EventType, data: &impl Serialize) {
        self.events.push((Event::new(kind, Stowed::Inline(raw(data))), None));
    }

    /// Turns to the session's new browser. What the last one downloaded and did not save is gone.
    pub fn follow(&mut self, live: &Live) {
        let Ok(browser) = live.browser() else { return };
        let logging = AbortOnDropHandle::new(tokio::spawn(self.log.clone().follow(browser.events())));
        self.following = Some((browser.watch_downloads(), logging));
        self.unsaved.clear();
    }

    /// To be called just before the workspace is saved, which then holds these files.
    pub fn note_downloads(&mut self, record: &Record) {
        let ended = self.following.iter_mut().flat_map(|(downloads, _)| downloads.ended());
        for (download, _) in ended.filter(|(_, failure)| failure.is_none()) {
            let data =
                DownloadData { session_id: record.id, path: download.path, size: download.size, url: download.url };
            self.unsaved.push(Event::new(EventType::DownloadCompleted, Stowed::Inline(raw(&data))));
        }
    }

    pub fn has_events(&self) -> bool {
        !(self.events.is_empty() && self.unsaved.is_empty())
    }
}

impl Task {
    /// Takes all that the commit of `next` is to tell. `saved` says that it moves the snapshot too.
    pub(super) async fn gather_news(&mut self, next: &Record, saved: bool) -> Telling {
        let (mut log, _writing) = self.journal.log.take().await;
        self.announce_attention(next);
        let mut change = News::of_change(Some(&self.record), next);
        log.append(&mut change.log);
        let mut news = News { log, most_log_bytes: Some(self.worker.fleet.limits.max_log_bytes), ..News::default() };
        let downloads = if saved { std::mem::take(&mut self.journal.unsaved) } else { Vec::new() };
        for (event, webhook) in downloads.into_iter().map(|event| (event, None)).chain(self.journal.events.drain(..)) {
            news.tell(next, event, webhook);
        }
        news.notices.append(&mut change.notices);
        Telling { news, _writing }
    }

    /// Wakes those who wait for news that has been committed.
    pub(super) fn spread(&self, Telling { news, .. }: Telling) {
        let bus = &self.worker.fleet.bus;
        if !news.notices.is_empty() {
            bus.signal(Signal::Outbox);
        }
        if !news.log.is_empty() {
            bus.signal(Signal::Log(self.record.id));
        }
    }

    /// Announces the reply to a batch that has a webhook, or nobody to answer. Its dispatcher tells of a failure.
    pub(super) async fn announce_batch(&mut self, batch: &Batch, op: &Op, outcome: &Outcome) {
        let Some(reply) = outcome.as_ref().ok().filter(|_| batch.webhook.is_some() || batch.unattended) else { return };
        let about = [("sessionId".to_owned(), raw(&self.record.id)), ("requestId".to_owned(), raw(&op.request))];
        let data =
            |fields: BTreeMap<String, Box<RawValue>>| raw(&BTreeMap::from_iter(about.iter().cloned().chain(fields)));
        let stowed = async { self.worker.fleet.spills.stow(data(parse("the reply", reply)?), EVENT_LIFE).await };
        let stowed = stowed.await.unwrap_or_else(|error| {
            let message = format!("the batch ran, but its results could not be stored: {error}");
            Stowed::Inline(data([("error".into(), raw(&ErrorCode::OutcomeUnknown.because(message)))].into()))
        });
        self.journal.events.push((Event::new(EventType::BatchCompleted, stowed), batch.webhook.clone()));
    }

    /// When to look again at a session whose time is up, if jobs keep it for now.
    pub(super) async fn kept_for_jobs(&self) -> Option<Instant> {
        self.worker.fleet.redis.has_jobs(self.record.id).await.unwrap_or(true).then(|| Instant::now() + ASK_AGAIN)
    }
}
