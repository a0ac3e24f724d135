//! A session's event log: sealed chunks of entries, numbered by Redis, of which the oldest make room for the newest.

use drover_schemas::{Error, LogEntry, LogKind, Namespace, SessionId, SessionRef, Status};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Fenced, Lease, Redis, script, sessions::naming};
use crate::events::News;

/// What notices in the outbox are sealed as.
pub(super) const NOTICE: &str = "outbox";

/// How many entries are looked at in one step, in search of the end of those that cannot be read.
const GAP_STEP: usize = 500;

/// A stretch of a session's log.
pub struct LogPart {
    pub session: SessionId,
    pub ended: bool,
    /// The `seq` of the newest entry in the whole log.
    pub last: u64,
    pub entries: Vec<LogEntry>,
}

fn sealed_as(session: SessionId) -> String {
    format!("log/{session}")
}

impl Redis {
    /// Adds the news' plain parts to `args`, and gives its chunk of log and then its notices, sealed.
    pub(super) fn pack_news(&self, session: SessionId, news: &News, args: &mut Value) -> Vec<Vec<u8>> {
        args["news"] = json!({"entries": news.log.len(), "notices": news.notices.len(), "most": news.most_log_bytes});
        let chunk = (!news.log.is_empty()).then(|| self.seal(&sealed_as(session), &news.log));
        chunk.into_iter().chain(news.notices.iter().map(|notice| self.seal(NOTICE, notice))).collect()
    }

    /// Stores news that no commit has come to carry. Calls under one lease must not overlap.
    pub async fn tell(&self, lease: &Lease, news: &News) -> Result<(), Fenced> {
        let mut args = lease.args(json!({"nonce": Uuid::new_v4()}));
        let sealed = self.pack_news(lease.session(), news, &mut args);
        self.run_fenced(script!("news", "tell"), &args, &Vec::from_iter(sealed.iter().map(Vec::as_slice)))
            .await
            .map(drop)
    }

    /// At least `wanted` of the entries that follow `after`, if there are as many. `None` if there is no such session.
    /// One entry stands for each run of entries that cannot be read, and has the `seq` of the last.
    pub async fn read_log(
        &self,
        namespace: &Namespace,
        session: &SessionRef,
        after: u64,
        wanted: usize,
    ) -> Result<Option<LogPart>, Error> {
        type Answer = (String, String, u64, Vec<(u64, u64, Vec<u8>)>);
        let mut args = naming(namespace, Some(session));
        (args["after"], args["wanted"]) = (after.to_string().into(), wanted.into());
        let (mut entries, mut gap) = (Vec::new(), None::<LogEntry>);
        loop {
            let answer: Option<Answer> = self.run(script!("read_log"), &args, &[]).await?;
            let Some((id, status, last, chunks)) = answer else { return Ok(None) };
            let session = id.parse()?;
            for (first, end, sealed) in &chunks {
                match self.open::<Vec<LogEntry>>("this part of the log", &sealed_as(session), sealed) {
                    Ok(chunk) => {
                        let next_at = chunk.first().map(|next| next.at);
                        entries.extend(gap.take().map(|gap| LogEntry { at: next_at.unwrap_or(gap.at), ..gap }));
                        entries.extend(chunk.into_iter().zip(*first..).map(|(entry, seq)| LogEntry { seq, ..entry }));
                    }
                    Err(error) => {
                        let entry = LogEntry::new(LogKind::Lifecycle, "unreadable");
                        let (level, data) = (Some("error".into()), Some(json!({"error": error.message})));
                        gap = Some(LogEntry { seq: *end, level, data, ..entry });
                    }
                }
            }
            if let Some(gap) = gap.as_ref().filter(|gap| gap.seq < last && !chunks.is_empty()) {
                args = json!({"ns": namespace, "id": id, "after": gap.seq.to_string(), "wanted": wanted.max(GAP_STEP)});
                continue;
            }
            entries.extend(gap);
            entries.retain(|entry| entry.seq > after);
            return Ok(Some(LogPart { session, ended: status.parse().is_ok_and(Status::is_ended), last, entries }));
        }
    }

    /// Whether a job waits for the session, or runs in it.
    pub async fn has_jobs(&self, session: SessionId) -> Result<bool, Error> {
        Ok(self.run(script!("has_jobs"), &json!({"id": session}), &[]).await?)
    }

    pub(super) fn seal(&self, aad: &str, value: &impl serde::Serialize) -> Vec<u8> {
        self.keyring.seal(aad, crate::json(value))
    }

    pub(super) fn open<T: serde::de::DeserializeOwned>(
        &self,
        what: &str,
        aad: &str,
        sealed: &[u8],
    ) -> Result<T, Error> {
        crate::parse(what, &self.keyring.open(aad, sealed).map_err(|error| crate::unreadable(what, error))?)
    }
}
