//! Contexts' records, their writers' turns and their readers' pins.

use std::time::Duration;

use chrono::DateTime;
use drover_schemas::{
    Error, ErrorCode, Namespace, SessionId,
    context::{Context, ContextId, ContextRef},
};
use serde_json::{Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::{Op, Redis, RedisError, script};
use crate::{context::ContextRecord, snapshot::Head};

/// How long a dead writer holds up the others.
const TURN: Duration = Duration::from_secs(5);
/// How long a dead reader holds up a sweep.
const PIN: Duration = Duration::from_secs(60);
/// How long after a write its garbage is swept.
const SWEEP_IN: Duration = Duration::from_secs(3);
/// How long a session may take to copy a login.
const START_WITHIN: Duration = Duration::from_hours(1);
/// How long a tombstone outlives any writer, unless contexts themselves are kept for less.
const FORGET_IN: Duration = Duration::from_hours(24);

/// The id, the sealed record, the time of expiry, and the session that uses it or nothing.
type Entry = (String, Vec<u8>, i64, String);

/// The contexts' part of Redis.
#[derive(Clone)]
pub(crate) struct Catalog {
    pub redis: Redis,
    pub retention: Duration,
}

/// A pin or a turn. It is renewed until it is dropped.
pub(crate) struct Hold {
    _until_dropped: DropGuard,
}

pub(crate) struct Pinned {
    pub record: ContextRecord,
    pub view: Context,
    pub head: Head,
    pub pin: Hold,
}

/// The right to commit once.
pub(crate) struct Turn {
    pub token: u64,
    /// `None` for a context that has had no commit.
    pub record: Option<ContextRecord>,
    pub head: Vec<u8>,
    _hold: Hold,
}

pub(crate) enum Claimed {
    Granted(Box<Turn>),
    Busy,
    Missing,
    Written,
}

/// Who claims a turn, and on what.
pub(crate) struct Claim<'a> {
    pub namespace: &'a Namespace,
    pub context: &'a ContextRef,
    /// The context need not exist. Its token will be above this one.
    pub new_above: Option<u64>,
    pub writer: Option<Writer>,
    /// What it holds is to be replaced, so its key is not needed.
    pub doomed: bool,
}

/// A session that writes back.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    pub session: SessionId,
    /// Names one write-back, so that it is applied once.
    pub write: Option<Uuid>,
}

/// How a write ended, if Redis had no objection to its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Yes,
    /// Its command already has an outcome, and nothing was written.
    Repeat,
}

/// What may be deleted of a context's objects.
pub(crate) struct Chore {
    pub what: String,
    pub token: u64,
    pub head: Vec<u8>,
}

pub fn no_such_context(context: &ContextRef) -> Error {
    ErrorCode::NotFound.because(format!("there is no context `{context}`"))
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    ErrorCode::SnapshotUnreadable.because(format!("the context's record cannot be read: {why}"))
}

fn view(record: &ContextRecord, (_, _, expires_at, user): &Entry) -> Context {
    record.view(DateTime::from_timestamp_millis(*expires_at).unwrap_or_default(), user.parse().ok())
}

fn ms(time: Duration) -> u64 {
    time.as_millis() as u64
}

impl Catalog {
    fn args(&self, namespace: &Namespace, context: &ContextRef, mut args: Value) -> Value {
        args[if matches!(context, ContextRef::Id(_)) { "id" } else { "name" }] = json!(context);
        args["ns"] = json!(namespace);
        args["retention"] = ms(self.retention).into();
        args
    }

    fn open(&self, id: &str, sealed: &[u8]) -> Result<ContextRecord, Error> {
        let id = ContextId::parse(id).ok_or_else(|| unreadable("its id is damaged"))?;
        ContextRecord::from_json(&self.redis.keyring.open(ContextRecord::owner(id), sealed).map_err(unreadable)?)
    }

    /// With `doomed`, a blank record stands in for one whose key is missing.
    async fn open_or_blank(
        &self,
        namespace: &Namespace,
        id: &str,
        sealed: &[u8],
        doomed: bool,
    ) -> Result<ContextRecord, Error> {
        let Some(id) = ContextId::parse(id).filter(|_| doomed && self.redis.keyring.lacks(sealed).is_some()) else {
            return self.open(id, sealed);
        };
        let name: Option<String> =
            self.redis.query(redis::cmd("HGET").arg(format!("drover:context:{id}")).arg("name")).await?;
        Ok(ContextRecord::new(id, namespace.clone(), serde_json::from_value(json!(name)).unwrap_or_default()))
    }

    fn show(&self, entry: &Entry) -> Result<(ContextRecord, Context), Error> {
        let record = self.open(&entry.0, &entry.1)?;
        let view = view(&record, entry);
        Ok((record, view))
    }

    pub async fn get(&self, namespace: &Namespace, context: &ContextRef, doomed: bool) -> Result<Context, Error> {
        let entry: Option<Entry> = self
            .redis
            .run(script!("context/prelude", "context/get"), &self.args(namespace, context, json!({})), &[])
            .await?;
        let entry = entry.ok_or_else(|| no_such_context(context))?;
        Ok(view(&self.open_or_blank(namespace, &entry.0, &entry.1, doomed).await?, &entry))
    }

    /// How many there are in all, and the newest `limit` that are older than `after`, each with its id.
    pub async fn list(
        &self,
        namespace: &Namespace,
        after: Option<ContextId>,
        limit: usize,
    ) -> Result<(u64, Vec<(String, Option<Context>)>), Error> {
        let args = json!({"ns": namespace, "after": after, "limit": limit});
        let (total, entries): (u64, Vec<Entry>) =
            self.redis.run(script!("context/prelude", "context/list"), &args, &[]).await?;
        Ok((total, entries.iter().map(|entry| (entry.0.clone(), self.show(entry).ok().map(|shown| shown.1))).collect()))
    }

    /// `starting` is the session that will copy the login, and whether it will write back.
    pub async fn pin(
        &self,
        namespace: &Namespace,
        context: &ContextRef,
        starting: Option<(SessionId, bool)>,
    ) -> Result<Pinned, Error> {
        let args = json!({
            "nonce": Uuid::new_v4(), "ttl": ms(PIN), "startWithin": ms(START_WITHIN),
            "starting": starting.map(|(id, _)| id), "user": starting.and_then(|(id, writes)| writes.then_some(id)),
        });
        let pinned: Option<(Entry, Vec<u8>, String)> = self
            .redis
            .run(script!("context/prelude", "context/pin"), &self.args(namespace, context, args), &[])
            .await?;
        let (entry, head, pin) = pinned.ok_or_else(|| no_such_context(context))?;
        let pin = self.hold(json!({"id": entry.0, "pin": pin}), PIN);
        let (record, view) = self.show(&entry)?;
        Ok(Pinned { record, view, head: Head::from_bytes(&head)?, pin })
    }

    pub async fn claim(&self, claim: &Claim<'_>) -> Result<Claimed, Error> {
        let args = json!({
            "nonce": Uuid::new_v4(), "ttl": ms(TURN), "sweepIn": ms(SWEEP_IN),
            "new": claim.new_above.is_some(), "floor": claim.new_above.map(|floor| floor.to_string()),
            "user": claim.writer.map(|writer| writer.session), "write": claim.writer.and_then(|writer| writer.write),
        });
        let args = self.args(claim.namespace, claim.context, args);
        let answer: Vec<Vec<u8>> = self.redis.run(script!("context/prelude", "context/claim"), &args, &[]).await?;
        Ok(match &answer[..] {
            [_, id, token, record, head] => {
                let (id, token) = (String::from_utf8_lossy(id), String::from_utf8_lossy(token));
                Claimed::Granted(Box::new(Turn {
                    _hold: self.hold(json!({"id": id, "token": token}), TURN),
                    token: token.parse().map_err(unreadable)?,
                    record: match record.is_empty() {
                        true => None,
                        false => Some(self.open_or_blank(claim.namespace, &id, record, claim.doomed).await?),
                    },
                    head: head.clone(),
                }))
            }
            [word] if word == b"busy" => Claimed::Busy,
            [word] if word == b"written" => Claimed::Written,
            _ => Claimed::Missing,
        })
    }

    fn hold(&self, mut args: Value, ttl: Duration) -> Hold {
        let (redis, dropped) = (self.redis.clone(), CancellationToken::new());
        let hold = Hold { _until_dropped: dropped.clone().drop_guard() };
        tokio::spawn(async move {
            while args["ttl"] != 0 {
                let is_dropped = tokio::time::timeout(ttl / 5, dropped.cancelled()).await.is_ok();
                args["ttl"] = if is_dropped { 0 } else { ms(ttl) }.into();
                // If this fails, the hold runs out by itself.
                let _ = redis.run::<()>(script!("context/prelude", "context/hold"), &args, &[]).await;
            }
        });
        hold
    }

    /// Waits for as long as Redis is away, so an error means that nothing was written.
    pub async fn commit(
        &self,
        turn: &Turn,
        record: &ContextRecord,
        head: &Head,
        writer: Option<Writer>,
        outcome: Option<(&Op, &[u8])>,
    ) -> Result<Written, Error> {
        let args = json!({
            "token": turn.token.to_string(), "name": record.name, "op": outcome.map(|(op, _)| op),
            "user": writer.map(|writer| writer.session), "write": writer.and_then(|writer| writer.write),
        });
        let args = self.args(&record.namespace, &ContextRef::Id(record.id), args);
        let keyring = &self.redis.keyring;
        let sealed = keyring.seal(ContextRecord::owner(record.id), crate::json(record));
        let outcome = outcome.map(|(op, outcome)| op.seal(keyring, outcome)).unwrap_or_default();
        let bytes = [&sealed[..], &head.to_bytes(), &outcome];
        match (
            self.redis
                .run_until_answered::<String>(script!("context/prelude", "context/commit"), &args, &bytes)
                .await
                .as_str(),
            &record.name,
        ) {
            ("ok", _) => Ok(Written::Yes),
            ("repeat", _) => Ok(Written::Repeat),
            ("taken", Some(name)) => Err(ErrorCode::Conflict.because(format!("another context has the name `{name}`"))),
            _ => Err(ErrorCode::Busy.because("the context was changed or deleted meanwhile, and nothing was written")),
        }
    }

    pub async fn delete(
        &self,
        namespace: &Namespace,
        id: ContextId,
        op: &Op,
        outcome: &[u8],
    ) -> Result<Written, Error> {
        let (context, sealed) = (ContextRef::Id(id), op.seal(&self.redis.keyring, outcome));
        let args = self.args(namespace, &context, json!({"op": op}));
        match self
            .redis
            .run_until_answered::<String>(script!("context/prelude", "context/delete"), &args, &[&sealed])
            .await
            .as_str()
        {
            "ok" => Ok(Written::Yes),
            "repeat" => Ok(Written::Repeat),
            _ => Err(no_such_context(&context)),
        }
    }

    pub async fn attend(
        &self,
        namespace: &Namespace,
        id: ContextId,
        session: SessionId,
        writes: bool,
    ) -> Result<(), RedisError> {
        let args = if writes { json!({"user": session}) } else { json!({"leaver": session}) };
        self.redis
            .run(script!("context/prelude", "context/attend"), &self.args(namespace, &ContextRef::Id(id), args), &[])
            .await
    }

    pub async fn due(&self, limit: usize, retry: Duration) -> Result<Vec<ContextId>, RedisError> {
        let ids: Vec<String> = self
            .redis
            .run(script!("context/prelude", "context/due"), &json!({"limit": limit, "retry": ms(retry)}), &[])
            .await?;
        Ok(ids.iter().filter_map(|id| ContextId::parse(id)).collect())
    }

    pub async fn tidy(&self, id: ContextId) -> Result<Option<Chore>, Error> {
        let args = json!({"id": id, "retention": ms(self.retention)});
        let answer: Vec<Vec<u8>> = self.redis.run(script!("context/prelude", "context/tidy"), &args, &[]).await?;
        let Ok([what, token, head]) = <[_; 3]>::try_from(answer) else { return Ok(None) };
        let token = String::from_utf8_lossy(&token).parse().map_err(unreadable)?;
        Ok(Some(Chore { what: String::from_utf8_lossy_owned(what), token, head }))
    }

    pub async fn tidied(&self, id: ContextId, chore: &Chore) -> Result<(), RedisError> {
        let args = json!({"id": id, "token": chore.token.to_string(), "done": chore.what, "forgetIn": ms(FORGET_IN.min(self.retention.max(PIN)))});
        self.redis.run(script!("context/prelude", "context/tidied"), &args, &[]).await
    }
}
