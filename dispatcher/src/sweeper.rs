//! The background duties: takeover, retention and garbage. Every dispatcher does them, and none needs another.

use std::{collections::HashMap, sync::Arc, time::Duration};

use drover_schemas::{Error, ErrorCode, Namespace, SessionCommand, SessionId, SessionRef};
use drover_store::{beat, bus::Call, record::Record, redis::Op};
use tokio::task::{Id, JoinError, JoinSet};
use uuid::Uuid;

use crate::{
    Dispatcher,
    placement::{Adoption, Declines, Need},
};

/// Also how Redis tells that it is serving: it takes a second without a call for an outage.
const TICK: Duration = Duration::from_millis(200);
const SPILL_SWEEP: Duration = Duration::from_mins(5);
const TIDY_AGAIN: Duration = Duration::from_secs(60);
const MOST_TAKEOVERS: usize = 64;
const MOST_TIDYINGS: usize = 16;

/// Tasks, at most one for each session.
#[derive(Default)]
struct Duties {
    tasks: JoinSet<Result<(), Error>>,
    sessions: HashMap<Id, SessionId>,
}

impl Duties {
    fn start(&mut self, id: SessionId, duty: impl Future<Output = Result<(), Error>> + Send + 'static) {
        if !self.sessions.values().any(|busy| *busy == id) {
            self.sessions.insert(self.tasks.spawn(duty).id(), id);
        }
    }

    /// Forgets those that have finished, and counts the rest.
    fn reap(&mut self, duty: &str) -> usize {
        while let Some(finished) = self.tasks.try_join_next_with_id() {
            self.forget(finished, duty);
        }
        self.tasks.len()
    }

    async fn dwindle_to(&mut self, most: usize, duty: &str) {
        while self.tasks.len() > most
            && let Some(finished) = self.tasks.join_next_with_id().await
        {
            self.forget(finished, duty);
        }
    }

    fn forget(&mut self, finished: Result<(Id, Result<(), Error>), JoinError>, duty: &str) {
        let (task, result) =
            finished.unwrap_or_else(|error| (error.id(), Err(ErrorCode::Unavailable.because(error.to_string()))));
        if let (Some(session), Err(error)) = (self.sessions.remove(&task), result) {
            tracing::warn!(%session, %error, "{duty} failed, and will be tried again");
        }
    }
}

pub async fn run(dispatcher: Arc<Dispatcher>) {
    tokio::join!(sessions(&dispatcher), spills(&dispatcher), crate::contexts::tidy(&dispatcher));
}

async fn sessions(dispatcher: &Arc<Dispatcher>) {
    let (mut takeovers, mut tidyings) = (Duties::default(), Duties::default());
    let mut behind = false;
    loop {
        tokio::select! {
            () = beat::next(TICK) => {}
            // A backlog goes as fast as the workers take it.
            () = tidyings.dwindle_to(MOST_TIDYINGS / 2, "tidying"), if std::mem::take(&mut behind) => {}
        }
        let taking_over = takeovers.reap("a takeover");
        let room = MOST_TIDYINGS.saturating_sub(tidyings.reap("tidying"));
        let Ok(sweep) = dispatcher.fleet.redis.sweep(4 * MOST_TAKEOVERS, room, TIDY_AGAIN).await else { continue };
        for (namespace, id) in sweep.orphans.into_iter().take(MOST_TAKEOVERS.saturating_sub(taking_over)) {
            takeovers.start(id, take_over(dispatcher.clone(), namespace, id));
        }
        behind = sweep.due.len() == room;
        for (namespace, id) in sweep.due {
            tidyings.start(id, tidy(dispatcher.clone(), namespace, id));
        }
        if let Some(id) = sweep.unborn {
            tidyings.start(id, bury_unborn(dispatcher.clone(), id));
        }
    }
}

async fn take_over(dispatcher: Arc<Dispatcher>, namespace: Namespace, id: SessionId) -> Result<(), Error> {
    let routed = dispatcher.fleet.redis.route(&namespace, Some(&SessionRef::Id(id)), None).await?;
    if let Some(found) = routed.session.filter(|found| found.holder.is_none()) {
        let need = Need { id, status: found.status, to_run: false, worker: None };
        if let Adoption::Refused(error) = dispatcher.adopt(need, &mut Declines::default()).await?
            && error.code == ErrorCode::SnapshotUnreadable
            && dispatcher.fleet.redis.missing_key(id).await?.is_some()
        {
            return dispatcher.outwait(namespace, id, error).await;
        }
    }
    Ok(())
}

async fn tidy(dispatcher: Arc<Dispatcher>, namespace: Namespace, id: SessionId) -> Result<(), Error> {
    let call = Call { namespace, op: Op::unkeyed(Uuid::now_v7()) };
    match dispatcher.deliver(&call, SessionRef::Id(id), SessionCommand::Tidy).await {
        Err(error) if error.code == ErrorCode::SnapshotUnreadable => {
            dispatcher.outwait(call.namespace, id, error).await
        }
        Err(error) if error.code != ErrorCode::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// Redis has said that this fork will never get a record, which a missing record alone would not prove.
async fn bury_unborn(dispatcher: Arc<Dispatcher>, id: SessionId) -> Result<(), Error> {
    dispatcher.fleet.snapshots.bury(&Record::owner(id), u64::MAX).await?;
    Ok(dispatcher.fleet.redis.forget_unborn(id).await?)
}

async fn spills(dispatcher: &Dispatcher) {
    loop {
        if let Err(error) = dispatcher.fleet.spills.sweep().await {
            tracing::warn!(%error, "expired objects were not swept");
        }
        tokio::time::sleep(SPILL_SWEEP).await;
    }
}
