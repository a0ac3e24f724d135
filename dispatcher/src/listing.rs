//! `session.list`.

use drover_schemas::{Error, ListSessions, Namespace, Page, Session, SessionId, SessionKind, Status, page_size};
use drover_store::record::Record;

use crate::{Dispatcher, handler::patiently};

/// Records are encrypted, so a search reads all that have the status, this many at a time.
const SEARCH_STEP: usize = 500;

impl Dispatcher {
    pub async fn list_sessions(&self, namespace: &Namespace, query: &ListSessions) -> Result<Page<Session>, Error> {
        let (statuses, size) = (query.statuses()?, page_size(query.limit)?);
        let text = query.q.as_deref().unwrap_or_default().to_lowercase();
        let wanted = |record: &Record| {
            query.kind.is_none_or(|kind| kind_of(record) == Some(kind))
                && query.from.is_none_or(|from| from <= record.created_at)
                && query.to.is_none_or(|to| record.created_at < to)
                && mentions(record, &text)
        };
        let (total, mut found) = match !text.is_empty() || query.kind.is_some() || query.from.or(query.to).is_some() {
            true => self.search(namespace, &statuses, wanted, query.after, size + 1).await?,
            false => patiently(|| self.fleet.redis.list(namespace, &statuses, query.after, size + 1)).await?,
        };
        let more = found.len() > size;
        found.truncate(size);
        let next = found.last().filter(|_| more).map(|(id, _)| id.to_string());
        // One record that cannot be read must not hide the others. `get` says what is wrong with it.
        let data = found.into_iter().filter_map(|(_, record)| Some(record.ok()?.view())).collect();
        Ok(Page { data, next, total })
    }

    async fn search(
        &self,
        namespace: &Namespace,
        statuses: &[Status],
        matches: impl Fn(&Record) -> bool,
        after: Option<SessionId>,
        wanted: usize,
    ) -> Result<drover_store::redis::Listed, Error> {
        let (mut total, mut found, mut cursor) = (0, Vec::new(), None);
        loop {
            let (_, step) = patiently(|| self.fleet.redis.list(namespace, statuses, cursor, SEARCH_STEP)).await?;
            let done = step.len() < SEARCH_STEP;
            cursor = step.last().map(|(id, _)| *id);
            for (id, record) in step.into_iter().filter(|(_, record)| record.as_ref().is_ok_and(&matches)) {
                total += 1;
                if found.len() < wanted && after.is_none_or(|after| id < after) {
                    found.push((id, record));
                }
            }
            if done {
                return Ok((total, found));
            }
        }
    }
}

fn kind_of(record: &Record) -> Option<SessionKind> {
    match (record.browser, record.shell.is_some()) {
        (true, true) => Some(SessionKind::Combined),
        (true, false) => Some(SessionKind::Browser),
        (false, true) => Some(SessionKind::Shell),
        (false, false) => None,
    }
}

fn mentions(record: &Record, text: &str) -> bool {
    fn within(value: &serde_json::Value, text: &str) -> bool {
        match value {
            serde_json::Value::String(string) => string.to_lowercase().contains(text),
            serde_json::Value::Array(items) => items.iter().any(|item| within(item, text)),
            serde_json::Value::Object(fields) => {
                fields.iter().any(|(name, value)| name.to_lowercase().contains(text) || within(value, text))
            }
            other => other.to_string().contains(text),
        }
    }
    let name = record.name.as_ref().map_or("", |name| name.as_str());
    within(&serde_json::json!([record.id, name, record.user_metadata]), text)
}
