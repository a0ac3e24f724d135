//! Events on their way to the outbox, and those that follow from a change to a session's record.

use std::time::Duration;

use drover_schemas::{Error, Event, EventType, LogEntry, LogKind, Namespace, SessionData, Status, Webhook};
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use crate::{record::Record, spill::Spills};

/// The day in which an event can be read or delivered, and a day to spare.
pub const EVENT_LIFE: Duration = Duration::from_hours(48);
const LARGEST_IN_REDIS: usize = 64 << 10;

/// JSON in the form that Redis holds: as it is, or, if that is large, as the name of an object in the blob store.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stowed {
    Inline(Box<RawValue>),
    Spilled { name: String, size: usize },
}

/// The JSON of one of Drover's own types.
pub fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("a type with only string keys")
}

impl Spills {
    pub async fn stow(&self, json: Box<RawValue>, keep: Duration) -> Result<Stowed, Error> {
        match json.get().len() {
            ..=LARGEST_IN_REDIS => Ok(Stowed::Inline(json)),
            size => {
                Ok(Stowed::Spilled { name: self.put(String::from(Box::<str>::from(json)).into(), keep).await?, size })
            }
        }
    }

    pub async fn unstow(&self, stowed: &Stowed) -> Result<Box<RawValue>, Error> {
        match stowed {
            Stowed::Inline(json) => Ok(json.clone()),
            Stowed::Spilled { name, .. } => crate::parse("a stored value", &self.get(name).await?),
        }
    }
}

/// An event, and who is to hear of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub namespace: Namespace,
    pub event: Event<Stowed>,
    pub webhooks: Vec<Webhook>,
}

/// What a commit tells of itself.
#[derive(Debug, Default)]
pub struct News {
    pub notices: Vec<Notice>,
    pub log: Vec<LogEntry>,
    /// The size to which the session's log is then cut back.
    pub most_log_bytes: Option<u64>,
}

impl News {
    /// What there is to tell of a session's change from `before`, or of its making.
    pub fn of_change(before: Option<&Record>, after: &Record) -> Self {
        let mut news = Self::default();
        for kind in transitions(before, after) {
            let session = SessionData { session: after.view(), session_id: after.id };
            news.tell(after, Event::new(kind, Stowed::Inline(raw(&session))), None);
            let data = json!({"workerId": after.worker_id, "endReason": after.end_reason, "error": after.error});
            let text = kind.name().trim_start_matches("session.");
            news.log.push(LogEntry { data: Some(data), ..LogEntry::new(LogKind::Lifecycle, text) });
        }
        news
    }

    /// Adds an event of a session. It goes to the session's webhook, and to `also`.
    pub fn tell(&mut self, of: &Record, event: Event<Stowed>, also: Option<Webhook>) {
        let mut webhooks: Vec<_> = also.into_iter().chain(of.webhook.clone()).collect();
        webhooks.retain(|webhook| webhook.wants(event.kind));
        webhooks.dedup_by(|a, b| a.url == b.url);
        self.notices.push(Notice { namespace: of.namespace.clone(), event, webhooks });
    }
}

fn transitions(before: Option<&Record>, after: &Record) -> Vec<EventType> {
    let Some(before) = before else { return vec![EventType::SessionCreated] };
    let became = |status| before.status != status && after.status == status;
    let happened = [
        (EventType::SessionResumed, became(Status::Running)),
        (EventType::SessionMoved, after.moves > before.moves),
        (EventType::SessionRecovered, after.recoveries > before.recoveries),
        (EventType::SessionPaused, became(Status::Paused)),
        (EventType::SessionEnded, after.status.is_ended() && !before.status.is_ended()),
    ];
    happened.into_iter().filter_map(|(kind, happened)| happened.then_some(kind)).collect()
}
