//! A session's log entries on their way to Redis.
//!
//! They ride with the next commit. Those that find none in a short while are written by themselves.

use std::{sync::Arc, time::Duration};

use drover_browser::BrowserEvent;
use drover_schemas::{LogEntry, LogKind, action::ActionResult};
use drover_store::{Fleet, bus::Signal, events::News, redis::Lease};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::{Notify, OwnedMutexGuard, broadcast},
    time::Instant,
};

const LINGER: Duration = Duration::from_millis(150);
/// Past this many bytes waiting, what pages say is only counted. Drover's own entries are bounded by their batch.
const MOST_WAITING: usize = 256 << 10;
/// Roughly what an entry weighs beside its text and URL.
const OVERHEAD: usize = 100;

#[derive(Clone, Default)]
pub struct Log(Arc<Shared>);

#[derive(Default)]
struct Shared {
    waiting: Mutex<Waiting>,
    began: Notify,
    writing: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Waiting {
    entries: Vec<LogEntry>,
    bytes: usize,
    dropped: u64,
    since: Option<Instant>,
}

impl Log {
    pub fn push(&self, entry: LogEntry) {
        self.change(|waiting| {
            waiting.bytes += OVERHEAD + entry.text.len() + entry.url.as_ref().map_or(0, String::len);
            waiting.entries.push(entry);
        });
    }

    pub fn push_action(&self, result: &ActionResult) {
        let text = result.error.as_ref().or(result.text.as_ref()).unwrap_or(&result.action);
        self.push(LogEntry {
            level: (!result.ok).then(|| "error".into()),
            duration_ms: Some(result.ms),
            data: Some(json!({"action": result.action, "ok": result.ok, "code": result.code})),
            ..LogEntry::new(LogKind::Action, text)
        });
    }

    fn change(&self, change: impl FnOnce(&mut Waiting)) {
        let mut waiting = self.0.waiting.lock();
        change(&mut waiting);
        if waiting.since.is_none() {
            waiting.since = Some(Instant::now());
            self.0.began.notify_one();
        }
    }

    /// The entries that wait. Nobody else gets any until the guard is dropped, which keeps them in order in Redis.
    pub async fn take(&self) -> (Vec<LogEntry>, OwnedMutexGuard<()>) {
        let writing = self.0.writing.clone().lock_owned().await;
        let Waiting { mut entries, dropped, .. } = std::mem::take(&mut *self.0.waiting.lock());
        if dropped > 0 {
            let text = format!("{dropped} entries were left out: the page made them too fast");
            let (level, data) = (Some("warning".into()), Some(json!({"dropped": dropped})));
            entries.push(LogEntry { level, data, ..LogEntry::new(LogKind::Console, text) });
        }
        (entries, writing)
    }

    /// Writes the entries that no commit takes in time.
    pub async fn flush(self, fleet: Fleet, lease: Arc<Lease>) {
        loop {
            let since = self.0.waiting.lock().since;
            match since {
                None => self.0.began.notified().await,
                Some(since) if since.elapsed() < LINGER => tokio::time::sleep_until(since + LINGER).await,
                Some(_) => {
                    let (log, _writing) = self.take().await;
                    let news = News { log, most_log_bytes: Some(fleet.limits.max_log_bytes), ..News::default() };
                    // A lease that a move has taken may yet come back.
                    if fleet.redis.tell(&lease, &news).await.is_ok() {
                        fleet.bus.signal(Signal::Log(lease.session()));
                    }
                }
            }
        }
    }

    /// Logs what a browser's pages do.
    pub async fn follow(self, mut events: broadcast::Receiver<BrowserEvent>) {
        loop {
            match events.recv().await {
                Ok(_) if self.0.waiting.lock().bytes > MOST_WAITING => self.change(|waiting| waiting.dropped += 1),
                Ok(event) => self.push(entry(event)),
                Err(broadcast::error::RecvError::Lagged(missed)) => self.change(|waiting| waiting.dropped += missed),
                Err(broadcast::error::RecvError::Closed) => return,
            }
        }
    }
}

fn entry(event: BrowserEvent) -> LogEntry {
    let in_tab = |tab, kind, text: String| LogEntry { tab_id: Some(tab), ..LogEntry::new(kind, text) };
    let failed = Some("error".to_owned());
    match event {
        BrowserEvent::Console { tab, level, text } => {
            LogEntry { level: Some(level), ..in_tab(tab, LogKind::Console, text) }
        }
        BrowserEvent::PageError { tab, message } => LogEntry { level: failed, ..in_tab(tab, LogKind::Error, message) },
        BrowserEvent::RequestFailed { tab, url, error } => {
            let status = error.split(' ').find_map(|word| word.parse().ok());
            LogEntry { level: failed, url: Some(url), status, ..in_tab(tab, LogKind::Network, error) }
        }
        BrowserEvent::Navigation { tab, url } => {
            LogEntry { url: Some(url.clone()), ..in_tab(tab, LogKind::Navigation, url) }
        }
        BrowserEvent::Download { url, path, size } => {
            let data = Some(json!({"path": path, "size": size}));
            LogEntry { url: Some(url), data, ..LogEntry::new(LogKind::Download, path) }
        }
    }
}
