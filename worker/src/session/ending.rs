//! Releasing a session, and deleting what it no longer needs.

use drover_schemas::{Empty, EndReason, Error, ErrorCode, Status};
use drover_store::{
    Fleet,
    outcome::{Outcome, reply},
    record::{Record, now},
    redis::{Lease, Op},
    snapshot::Head,
};

use super::{
    Fault, Task,
    commit::Saved,
    lifecycle::still_running,
    live::{PROFILE, WORKSPACE, track_profile},
};

impl Task {
    /// Deletes the browser state, and keeps the workspace.
    pub(super) async fn end(&mut self, op: Option<&Op>, reason: EndReason) -> Result<Outcome, Fault> {
        Box::pin(self.write_back_at_last()).await?;
        let mut next = self.record.clone();
        next.end(reason, &self.worker.fleet.limits);
        let saved = match self.keep_workspace(&mut next).await {
            Ok(Some(saved)) => saved,
            Err(error) if error.code != ErrorCode::SnapshotUnreadable => {
                if let (Some(live), Some(snapshot)) = (&self.live, &mut self.snapshot) {
                    track_profile(snapshot, &live.home);
                    return Err(still_running("released", error).into());
                }
                self.snapshot = None;
                return Err(error.into());
            }
            // There is nothing to keep, or nothing that anybody could read.
            _ => {
                (next.stored_bytes, self.snapshot) = (0, None);
                Saved::folded(Head::default())
            }
        };
        let had_objects = self.head.has_objects();
        let shown = self.commit_and_show(next, Some(saved), op).await?;
        (self.over, self.live) = (true, None);
        self.leave_login().await;
        if had_objects {
            // Before the reply, which says that the state is deleted. If the store is away, a later tidying deletes it.
            let _ = sweep(&self.worker.fleet, &self.lease, &self.record, &self.head).await;
        } else {
            self.sweep_later();
        }
        Ok(shown)
    }

    /// `None` if the workspace is empty.
    async fn keep_workspace(&mut self, next: &mut Record) -> Result<Option<Saved>, Error> {
        let is_empty = |folder| std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        let on_disk = self.live.as_ref().map(|live| is_empty(live.home.workspace()));
        let snapshot = self.load_snapshot().await?;
        if on_disk.unwrap_or_else(|| snapshot.paths(WORKSPACE).next().is_none()) {
            return Ok(None);
        }
        snapshot.drop_root(PROFILE);
        self.upload(Some(Default::default()), next, true).await.map(Some)
    }

    /// Applies the retention times, and sweeps.
    pub(super) async fn tidy(&mut self, op: &Op) -> Result<Outcome, Fault> {
        let (fleet, done) = (self.worker.fleet.clone(), reply(&Empty {}));
        let overdue = self.record.expires_at <= now();
        match self.record.status {
            Status::Paused if overdue => return self.end(Some(op), EndReason::PausedExpired).await,
            Status::Completed | Status::Error if overdue => {
                let owner = Record::owner(self.record.id);
                fleet.snapshots.bury(&owner, self.lease.token()).await.map_err(Error::from)?;
                fleet.snapshots.forget(&owner).await.map_err(Error::from)?;
                fleet.redis.forget(&self.lease, op).await;
                fleet.redis.purge(&self.lease).await.map_err(Error::from)?;
                self.over = true;
                return Ok(done);
            }
            Status::Running => {}
            _ => sweep(&fleet, &self.lease, &self.record, &self.head).await?,
        }
        self.commit(self.record.clone(), None, Some((op, &done))).await?;
        Ok(done)
    }

    /// For a task that is over: nothing more is written under its token, so the sweep cannot take anything new.
    pub(super) fn sweep_later(&self) {
        let (fleet, lease, record, head) =
            (self.worker.fleet.clone(), self.lease.clone(), self.record.clone(), self.head.clone());
        self.worker.tasks.spawn(async move {
            if let Err(error) = sweep(&fleet, &lease, &record, &head).await {
                tracing::info!(session = %record.id, %error, "garbage is left for a later sweep");
            }
        });
    }
}

async fn sweep(fleet: &Fleet, lease: &Lease, record: &Record, head: &Head) -> Result<(), Error> {
    let owner = Record::owner(record.id);
    if record.status.is_ended() && *head == Head::default() {
        fleet.snapshots.bury(&owner, lease.token()).await?;
    } else {
        fleet.snapshots.sweep(&owner, lease.token(), head).await?;
    }
    Ok(fleet.redis.swept(lease, record).await?)
}
