//! The connections that the egress proxy did not make. Chrome only learns that they failed, and not why.

use std::collections::VecDeque;
use std::sync::Arc;

use drover_schemas::action::Blocked;
use drover_schemas::domains::canonical_host;
use parking_lot::Mutex;
use url::Url;

const KEPT: usize = 128;

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    number: u64,
    /// Refused by the session's rules, rather than out of reach.
    pub blocked: bool,
    pub connection: Blocked,
}

/// The latest refused and failed connections of one session.
#[derive(Debug, Clone, Default)]
pub struct NetworkLog(Arc<Mutex<VecDeque<Entry>>>);

impl NetworkLog {
    /// Call this before Chrome is told of the failure. `blocked` means that a rule refused the connection.
    pub fn record(&self, host: &str, port: u16, blocked: bool, reason: impl Into<String>) {
        let connection = Blocked { host: host.to_owned(), port, reason: reason.into() };
        let mut entries = self.0.lock();
        let number = entries.back().map_or(0, |last| last.number) + 1;
        entries.retain(|entry| entry.connection != connection);
        crate::model::push_bounded(&mut entries, KEPT, Entry { number, blocked, connection });
    }

    /// Entries from now on come after this mark.
    pub(crate) fn mark(&self) -> u64 {
        self.0.lock().back().map_or(0, |last| last.number)
    }

    pub(crate) fn blocked_since(&self, mark: u64) -> Vec<Blocked> {
        let entries = self.0.lock();
        entries.iter().filter(|entry| entry.number > mark && entry.blocked).map(|e| e.connection.clone()).collect()
    }

    /// Why the server of `url` was not reached since `mark`.
    pub(crate) fn explain(&self, mark: u64, url: &str) -> Option<Entry> {
        let url = Url::parse(url).ok()?;
        let server = (canonical_host(url.host_str()?), url.port_or_known_default()?);
        let entries = self.0.lock();
        let mut recent = entries.iter().rev().take_while(|entry| entry.number > mark);
        recent.find(|entry| (canonical_host(&entry.connection.host), entry.connection.port) == server).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_refusal_is_listed_once_and_old_ones_are_forgotten() {
        let log = NetworkLog::default();
        (0..1000).for_each(|port| log.record("old.test", port, true, "no"));
        assert_eq!(log.blocked_since(0).len(), KEPT);
        let mark = log.mark();
        (0..3).for_each(|_| log.record("a.test", 443, true, "no"));
        log.record("b.test", 80, false, "refused");
        assert_eq!(log.blocked_since(mark).len(), 1);
        assert_eq!(log.explain(mark, "http://B.test./x").unwrap().connection.reason, "refused");
        assert!(log.explain(mark, "http://old.test:999/").is_none());
    }
}
