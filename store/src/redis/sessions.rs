//! Finding and reading sessions. None of this needs a lease.

use std::{ops::Range, time::Duration};

use drover_schemas::{Error, Namespace, SessionId, SessionRef, Status, WorkerId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Op, OpState, Redis, RedisError, script};
use crate::{record::Record, unreadable};

/// Where a command stands.
pub struct Routed {
    pub op: OpState,
    pub session: Option<Found>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Found {
    pub id: SessionId,
    pub status: Status,
    /// `None` if any worker may take the lease.
    pub holder: Option<Owner>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Owner {
    pub worker: WorkerId,
    #[serde(deserialize_with = "token")]
    pub token: u64,
}

fn token<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

/// How many there are in all, and some of them.
pub type Listed = (u64, Vec<(SessionId, Result<Record, Error>)>);

/// What a dispatcher should see to.
pub struct Sweep {
    /// Sessions whose lease ran out.
    pub orphans: Vec<(Namespace, SessionId)>,
    /// Sessions to tidy.
    pub due: Vec<(Namespace, SessionId)>,
    /// A fork that never got its record, and never will.
    pub unborn: Option<SessionId>,
}

pub(super) fn naming(namespace: &Namespace, session: Option<&SessionRef>) -> Value {
    match session {
        Some(SessionRef::Id(id)) => json!({"ns": namespace, "id": id}),
        Some(SessionRef::Name(name)) => json!({"ns": namespace, "name": name}),
        None => json!({"ns": namespace}),
    }
}

impl Redis {
    pub async fn route(
        &self,
        namespace: &Namespace,
        session: Option<&SessionRef>,
        op: Option<&Op>,
    ) -> Result<Routed, Error> {
        #[derive(Deserialize)]
        struct Answer {
            op: String,
            session: Option<Found>,
        }
        let mut args = naming(namespace, session);
        args["op"] = json!(op);
        let (answer, outcome): (Vec<u8>, Vec<u8>) = self.run(script!("route"), &args, &[]).await?;
        let answer: Answer =
            serde_json::from_slice(&answer).map_err(|error| unreadable("the session's entry", error))?;
        let state = match (answer.op.as_str(), op) {
            ("done", Some(op)) => OpState::Done(
                self.keyring
                    .open(op.key.as_bytes(), &outcome)
                    .map_err(|error| unreadable("the stored reply", error))?,
            ),
            ("new", _) => OpState::New,
            ("running", _) => OpState::Running,
            ("mismatch", _) => OpState::Mismatch,
            _ => OpState::Unknown,
        };
        Ok(Routed { op: state, session: answer.session })
    }

    pub async fn record(&self, namespace: &Namespace, session: &SessionRef) -> Result<Option<Record>, Error> {
        Ok(self.read(naming(namespace, Some(session))).await?.map(|(record, _)| record))
    }

    /// The record, and the head that was committed with it.
    pub async fn record_and_head(
        &self,
        namespace: &Namespace,
        session: &SessionRef,
    ) -> Result<Option<(Record, Vec<u8>)>, Error> {
        let mut args = naming(namespace, Some(session));
        args["head"] = true.into();
        self.read(args).await
    }

    async fn read(&self, args: Value) -> Result<Option<(Record, Vec<u8>)>, Error> {
        let found: Option<(String, Vec<u8>, Vec<u8>)> = self.run(script!("get"), &args, &[]).await?;
        found.map(|(id, record, head)| Ok((self.open_record(id.parse()?, &record)?, head))).transpose()
    }

    /// How many sessions have one of `statuses` and an id in `ids`, and the newest `limit` of them that are older than `after`.
    pub async fn list(
        &self,
        namespace: &Namespace,
        statuses: &[Status],
        ids: Range<Option<SessionId>>,
        after: Option<SessionId>,
        limit: usize,
    ) -> Result<Listed, Error> {
        let before = after.into_iter().chain(ids.end).min();
        let args = json!({"ns": namespace, "statuses": statuses, "from": ids.start, "to": ids.end, "before": before, "limit": limit});
        let (total, records): (u64, Vec<(String, Vec<u8>)>) = self.run(script!("list"), &args, &[]).await?;
        let open = |(id, record): (String, Vec<u8>)| id.parse().map(|id| (id, self.open_record(id, &record)));
        Ok((total, records.into_iter().map(open).collect::<Result<_, _>>()?))
    }

    /// How many of the namespace's sessions count against its limit.
    pub async fn running(&self, namespace: &Namespace) -> Result<u64, RedisError> {
        self.query(redis::cmd("SCARD").arg(format!("drover:running:{namespace}"))).await
    }

    /// Asks a holder that cannot be reached to give the session up.
    pub async fn evict(&self, id: SessionId, owner: &Owner) -> Result<(), RedisError> {
        self.run(script!("evict"), &json!({"id": id, "token": owner.token.to_string()}), &[]).await
    }

    /// Up to `orphans` and `due` sessions. A due one comes up again after `retry`, unless it is tidied by then.
    pub async fn sweep(&self, orphans: usize, due: usize, retry: Duration) -> Result<Sweep, RedisError> {
        type Named = Vec<(String, String)>;
        let args = json!({"orphans": orphans, "due": due, "retry": retry.as_millis() as u64});
        let (orphans, due, unborn): (Named, Named, Vec<String>) = self.run(script!("sweep"), &args, &[]).await?;
        let parse =
            |named: Named| named.iter().filter_map(|(ns, id)| Some((ns.parse().ok()?, id.parse().ok()?))).collect();
        Ok(Sweep { orphans: parse(orphans), due: parse(due), unborn: unborn.first().and_then(|id| id.parse().ok()) })
    }

    /// Announces a fork. Unless its record is made `within` this time, its objects are swept.
    pub async fn foretell(&self, id: SessionId, within: Duration) -> Result<(), RedisError> {
        self.run(script!("foretell"), &json!({"id": id, "within": within.as_millis() as u64}), &[]).await
    }

    pub async fn forget_unborn(&self, id: SessionId) -> Result<(), RedisError> {
        self.query(redis::cmd("ZREM").arg("drover:unborn").arg(id.to_string())).await
    }

    pub(super) fn seal_record(&self, record: &Record) -> Vec<u8> {
        self.keyring.seal(Record::owner(record.id).as_bytes(), record.to_json())
    }

    pub(super) fn open_record(&self, id: SessionId, sealed: &[u8]) -> Result<Record, Error> {
        let json = self.keyring.open(Record::owner(id).as_bytes(), sealed);
        Record::from_json(&json.map_err(|error| unreadable("the session's record", error))?)
    }
}
