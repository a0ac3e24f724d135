//! `session.list`.

use drover_schemas::{Error, ListSessions, Namespace, Page, Session, SessionId, SessionKind, Status, page_size};
use drover_store::{record::Record, redis::Listed};

use crate::{Dispatcher, handler::patiently};

/// Records are encrypted, so a search has to read them. One request reads no more than this.
const MOST_SEARCHED: usize = 5000;
/// Redis does nothing else while it gathers this many.
const SEARCH_STEP: usize = 125;

/// The sessions that Redis can pick out by itself.
#[derive(Clone, Copy)]
struct Selection<'a> {
    namespace: &'a Namespace,
    statuses: &'a [Status],
    from: Option<SessionId>,
    to: Option<SessionId>,
}

impl Dispatcher {
    pub async fn list_sessions(&self, namespace: &Namespace, query: &ListSessions) -> Result<Page<Session>, Error> {
        let (statuses, size) = (query.statuses()?, page_size(query.limit)?);
        let (from, to) = (query.from.map(SessionId::first_at), query.to.map(SessionId::first_at));
        let selection = Selection { namespace, statuses: &statuses, from, to };
        let text = query.q.as_deref().unwrap_or_default().to_lowercase();
        if !text.is_empty() || query.kind.is_some() {
            let matches = |record: &Record| {
                query.kind.is_none_or(|kind| kind_of(record) == Some(kind)) && mentions(record, &text)
            };
            return self.search(selection, matches, query.after, size).await;
        }
        let (total, mut found) = self.read_page(selection, query.after, size + 1).await?;
        let more = found.len() > size;
        found.truncate(size);
        let next = found.last().filter(|_| more).map(|(id, _)| id.to_string());
        // One record that cannot be read must not hide the others. `get` says what is wrong with it.
        let data = found.into_iter().filter_map(|(_, record)| Some(record.ok()?.view())).collect();
        Ok(Page { data, next, total: Some(total) })
    }

    async fn read_page(&self, of: Selection<'_>, after: Option<SessionId>, size: usize) -> Result<Listed, Error> {
        patiently(|| self.fleet.redis.list(of.namespace, of.statuses, of.from..of.to, after, size)).await
    }

    /// Counts the matches if one request can read the whole selection. If not, it reads on from `after` until the page is
    /// full or it has read enough, and `next` says where it stopped.
    async fn search(
        &self,
        selection: Selection<'_>,
        matches: impl Fn(&Record) -> bool,
        after: Option<SessionId>,
        size: usize,
    ) -> Result<Page<Session>, Error> {
        let counting = self.read_page(selection, None, 0).await?.0 <= MOST_SEARCHED as u64;
        let mut page = Page::<Session> { data: Vec::new(), next: None, total: counting.then_some(0) };
        let (mut cursor, mut read) = (after.filter(|_| !counting), 0);
        while counting || (page.next.is_none() && read < MOST_SEARCHED) {
            let (_, step) = self.read_page(selection, cursor, SEARCH_STEP).await?;
            for record in step.iter().filter_map(|(_, record)| record.as_ref().ok()).filter(|record| matches(record)) {
                page.total = page.total.map(|total| total + 1);
                match page.data.get(size - 1) {
                    Some(last) => page.next = Some(last.id.to_string()),
                    None if after.is_none_or(|after| record.id < after) => page.data.push(record.view()),
                    None => {}
                }
            }
            if step.len() < SEARCH_STEP {
                return Ok(page);
            }
            (cursor, read) = (step.last().map(|(id, _)| *id), read + step.len());
        }
        Ok(Page { next: page.next.or(cursor.map(|id| id.to_string())), ..page })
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
