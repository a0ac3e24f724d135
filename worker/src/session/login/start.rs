//! Starting a session from a saved login.
//!
//! All of it comes before the session's record: a failed check leaves nothing behind, and the first commit has the
//! session's own copy of the login, which no later change to the context can touch.

use std::time::Duration;

use drover_browser::state::Finding;
use drover_schemas::{
    Error, ErrorCode, LastRestore,
    context::{ContextId, ContextRef, LoginChoice},
};
use drover_store::{
    Fleet,
    context::{Link, Reading, files::PROFILE},
    fault,
    record::Record,
    redis::Fenced,
    snapshot::{Head, Snapshot},
};
use tokio::time::Instant;

use super::{admit_check, carry_base, needs_own_browser};
use crate::{
    Worker,
    session::{
        Fault, Task,
        live::{self, Live},
    },
    tenure::Trust,
};

/// How long a browser may act before its session has a lease, on top of the time that its check may take.
const UNLEASED: Duration = Duration::from_secs(120);

/// A browser that has the login, and the state to make the session's record with.
pub struct Started {
    live: Live,
    snapshot: Snapshot,
}

impl Started {
    pub fn head(&self) -> Head {
        self.snapshot.head().clone()
    }
}

/// `None` if the create asks for no saved login.
pub async fn start(worker: &Worker, record: &mut Record, choice: &LoginChoice) -> Result<Option<Started>, Fault> {
    let Some((context, save)) = choice.wanted()? else { return Ok(None) };
    let mut link = Link::new(ContextId::generate(), save, choice.restore.clone());
    needs_own_browser(record)?;
    admit_check(record, link.check())?;
    let reading = find(&worker.fleet, record, &context, &link).await?;
    link.context = reading.record.id;
    record.login = Some(link.clone());
    let (is_empty, saved_by) = (reading.record.size_bytes == 0, reading.record.chrome_major);
    let mut snapshot = copy(&worker.fleet, reading, record).await?;
    fault::step("login.copied");

    let launched = live::launch(worker, record, Some(&snapshot)).await?;
    record.chrome_major = launched.chrome_major();
    if record.chrome_major < saved_by {
        let message = format!("Chrome {saved_by} saved this login, and no worker with room has one as new");
        return Err(Fault::Declined(ErrorCode::Unavailable.because(message)));
    }
    let patience = UNLEASED + Duration::from_millis(record.settings.action_timeout_ms);
    let (mut live, skipped) = Live::start(launched, &mut snapshot, Trust::fixed(Instant::now() + patience)).await?;
    // Nothing was restored from an empty context, so nothing can have expired.
    if let Some(check) = link.check().filter(|_| !is_empty) {
        passed(&context, live.check_login(&check, &record.settings).await.map_err(declined)?)?;
        let mut parts = live.capture().await.map_err(Fault::Declined)?;
        carry_base(snapshot.parts(), &mut parts);
        snapshot.prepare(Some(parts), &record.to_json(), false).await.map_err(Error::from)?;
    }
    link.holds = link.check().is_some() && !is_empty;
    link.note_skipped(&skipped);
    (record.login, record.last_restore) = (Some(link), Some(LastRestore { skipped }));
    record.stored_bytes = snapshot.stored_bytes();
    Ok(Some(Started { live, snapshot }))
}

fn declined(error: Error) -> Fault {
    if error.retryable { Fault::Declined(error) } else { Fault::Refused(error) }
}

fn passed(context: &ContextRef, finding: Finding) -> Result<(), Error> {
    match finding {
        Finding::SignedIn => Ok(()),
        Finding::SignedOut(why) => Err(ErrorCode::LoginExpired.because(format!(
            "the saved login `{context}` no longer holds: {why}. To sign in again, create the session without the check"
        ))),
        Finding::Unknown(why) => {
            Err(ErrorCode::Unavailable.because(format!("the saved login `{context}` could not be checked: {why}")))
        }
    }
}

/// Makes the context of a `restore` key that has none, under the id that `link` proposes.
async fn find(fleet: &Fleet, record: &Record, context: &ContextRef, link: &Link) -> Result<Reading, Error> {
    let contexts = fleet.contexts();
    let read = || contexts.read(&record.namespace, context, Some((record.id, link.writes())));
    match (read().await, &link.restore) {
        (Err(error), Some(restore)) if error.code == ErrorCode::NotFound => {
            let mut draft = contexts.create(&record.namespace, link.context, Some((&restore.key).into()), None).await?;
            draft.prepare(None).await?;
            match draft.commit(None).await {
                // Of several sessions that make it at once, all use the first one's.
                Err(error) if error.code != ErrorCode::Conflict => Err(error),
                _ => read().await,
            }
        }
        (read, _) => read,
    }
}

/// The session's own snapshot of the login. A small one with no files costs no write to the blob store.
async fn copy(fleet: &Fleet, reading: Reading, record: &Record) -> Result<Snapshot, Error> {
    let (owner, about, source) = (Record::owner(record.id), record.to_json(), &reading.snapshot);
    let has_files = source.paths(PROFILE).next().is_some();
    let head = if has_files { fleet.snapshots.fork(source, &owner, 0, &about).await? } else { Head::default() };
    let mut snapshot = fleet.snapshots.open(&owner, 0, &head).await?;
    snapshot.prepare(Some(source.parts().clone()), &about, false).await?;
    Ok(snapshot)
}

impl Task {
    /// Takes charge of the browser, now that the session has its record and its lease.
    pub(in crate::session) async fn start_logged_in(&mut self, started: Started) -> Result<(), Fenced> {
        let Started { mut live, mut snapshot } = started;
        snapshot.committed();
        // Without a browser, the task recovers the session from the commit that made it.
        if snapshot.set_token(self.lease.token()).is_err() {
            return Ok(());
        }
        live.carry_on(self.tenure.trust.clone()).await;
        self.settle_in(live, snapshot).await.or_else(|fault| fault.log("starting the session"))
    }
}
