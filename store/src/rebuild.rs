//! Making sessions' records again from the blob store, after Redis has lost them.

use drover_schemas::{Error, ErrorCode, SessionRef, SkipKind, Skipped};
use futures::StreamExt;

use crate::{
    Fleet, Options, StartError,
    record::Record,
    redis::{Commit, Created},
    snapshot::Newest,
};

const AT_ONCE: usize = 16;

#[derive(Debug, Default, serde::Serialize)]
pub struct Rebuilt {
    /// Sessions that got a record.
    pub restored: usize,
    /// Sessions that had one, and were left alone.
    pub known: usize,
    /// Contexts that got a record.
    pub contexts: usize,
    /// Each session whose snapshot could not be used, and why.
    pub skipped: Vec<String>,
}

enum Finding {
    Restored,
    Known,
    Released,
}

/// It only adds records, so it is safe to run again, and beside a working fleet.
pub async fn rebuild(options: &Options) -> Result<Rebuilt, StartError> {
    let fleet = &Fleet::visit(options, "drover-rebuild").await?;
    let mut owners = fleet.snapshots.owners().await.map_err(|error| StartError::new("--store", error))?;
    let mut rebuilt = Rebuilt::default();
    for owner in owners.iter().rev().filter(|owner| owner.starts_with("contexts/")) {
        match fleet.contexts().rebuild(owner).await {
            Ok(made) => rebuilt.contexts += usize::from(made),
            Err(error) => rebuilt.skipped.push(format!("{owner}: {error}")),
        }
    }
    owners.retain(|owner| owner.starts_with("sessions/"));
    let mut found = futures::stream::iter(owners.iter().rev())
        .map(async |owner| (owner, read(fleet, owner).await))
        .buffered(AT_ONCE);
    // Newest first and in turn: of two sessions with one name, the newer is the one that had it last.
    while let Some((owner, saved)) = found.next().await {
        match async { restore(fleet, saved?).await }.await {
            Ok(Finding::Restored) => rebuilt.restored += 1,
            Ok(Finding::Known) => rebuilt.known += 1,
            Ok(Finding::Released) => {}
            Err(error) => rebuilt.skipped.push(format!("{owner}: {error}")),
        }
    }
    Ok(rebuilt)
}

struct Saved {
    record: Record,
    head: Vec<u8>,
    token: u64,
}

async fn read(fleet: &Fleet, owner: &str) -> Result<Option<Saved>, Error> {
    let Newest::Saved { head, token } = fleet.snapshots.newest(owner).await? else { return Ok(None) };
    let snapshot = fleet.snapshots.open(owner, token, &head).await?;
    let record = Record { stored_bytes: snapshot.stored_bytes(), ..Record::from_json(snapshot.about())? };
    Ok(Some(Saved { record, head: head.to_bytes(), token }))
}

async fn restore(fleet: &Fleet, saved: Option<Saved>) -> Result<Finding, Error> {
    let Some(Saved { mut record, head, token }) = saved else { return Ok(Finding::Released) };
    if fleet.redis.route(&record.namespace, Some(&SessionRef::Id(record.id)), None).await?.session.is_some() {
        return Ok(Finding::Known);
    }
    if !record.status.is_ended() {
        let reason = "its record was rebuilt from its last snapshot, and whatever changed after that is lost";
        record.rebuilt(Skipped { kind: SkipKind::PossiblyStale, origin: None, reason: reason.into() }, &fleet.limits);
    }
    for name in [record.name.clone(), None] {
        record.name = name;
        if let Created::Yes(_) =
            fleet.redis.create_rebuilt(Commit { head: Some(&head), ..Commit::of(&record) }, token).await
        {
            return Ok(Finding::Restored);
        }
    }
    Err(ErrorCode::Unavailable.because("its record was made by somebody else meanwhile"))
}
