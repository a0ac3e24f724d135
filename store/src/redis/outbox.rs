//! The outbox, from which events go to NATS and into the schedule of webhooks.

use std::time::Duration;

use drover_schemas::Error;
use serde_json::json;
use uuid::Uuid;

use super::{Post, Redis, RedisError, hooks::sealed_as, log::NOTICE, script};
use crate::events::Notice;

pub struct OutboxEntry {
    id: String,
    pub content: Result<Outgoing, Error>,
}

pub enum Outgoing {
    Notice(Notice),
    /// The end of the job with this key. If it is told `again`, that is for its webhook alone.
    Job {
        key: String,
        again: bool,
    },
}

impl Redis {
    /// Adds an event that belongs to no commit.
    pub async fn add_to_outbox(&self, notice: &Notice) -> Result<(), RedisError> {
        self.run(script!("outbox/add"), &json!({}), &[&self.seal(NOTICE, notice)]).await
    }

    /// The oldest entries, which no other `taker` gets for `ttl`. None if another has them.
    pub async fn take_outbox(&self, taker: Uuid, most: usize, ttl: Duration) -> Result<Vec<OutboxEntry>, RedisError> {
        let args = json!({"nonce": taker, "most": most, "ttl": ttl.as_millis() as u64});
        let entries: Vec<(String, String, Vec<u8>)> = self.run(script!("outbox/take"), &args, &[]).await?;
        let open = |(id, kind, value): (String, String, Vec<u8>)| {
            let content = match &*kind {
                "notice" => self.open("an event", NOTICE, &value).map(Outgoing::Notice),
                _ => Ok(Outgoing::Job { key: String::from_utf8_lossy_owned(value), again: kind == "again" }),
            };
            OutboxEntry { id, content }
        };
        Ok(entries.into_iter().map(open).collect())
    }

    /// Removes entries, and in the same step schedules the posts that follow from each.
    pub async fn clear_outbox(&self, taker: Uuid, done: &[(&OutboxEntry, Vec<Post>)]) -> Result<(), RedisError> {
        let (mut entries, mut sealed) = (Vec::new(), Vec::new());
        for (entry, posts) in done {
            let mut hooks = Vec::new();
            for (index, post) in posts.iter().enumerate() {
                let (name, (origin, path)) = (format!("{}:{index}", post.event), post.receiver());
                sealed.push(self.seal(&sealed_as(&name), post));
                hooks.push(json!({"name": name, "origin": origin, "path": path}));
            }
            let job = match &entry.content {
                Ok(Outgoing::Job { key, .. }) => Some(key),
                _ => None,
            };
            entries.push(json!({"id": entry.id, "hooks": hooks, "job": job}));
        }
        let (args, sealed) = (json!({"nonce": taker, "entries": entries}), sealed.iter().map(Vec::as_slice));
        self.run(script!("hooks/schedule", "outbox/done"), &args, &Vec::from_iter(sealed)).await
    }
}
