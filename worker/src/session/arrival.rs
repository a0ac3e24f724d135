//! The three ways in which a session comes to this worker: created, adopted or received in a move.

use std::{sync::Arc, time::Duration};

use async_nats::Subject;
use drover_schemas::{CreateSession, Error, Session, SessionId};
use drover_store::{
    bus::{Answer, Call, Handover},
    fault,
    outcome::{self, reply},
    record::Record,
    redis::{Acquired, Commit, Created, Fenced, Lease},
    snapshot::{Head, Snapshot},
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};
use uuid::Uuid;

use super::{
    Fault, Mailbox, Task,
    live::{self, Launched},
    upkeep::Clocks,
};
use crate::{Worker, metrics::METRICS, slots::Slot};

/// A session whose takeovers keep ending before their first commit may be what kills its workers.
const MOST_TRIES: u32 = 5;

/// What a task does before it serves commands.
enum Opening {
    Created(Box<Launched>),
    LoggedIn(Box<super::login::Started>),
    Adopted { tries: u32 },
    Received { handover: Box<Handover>, reply_to: Subject, span: Span },
}

pub async fn create(worker: &Arc<Worker>, call: Call, id: SessionId, body: CreateSession) -> Answer {
    try_create(worker, call, id, body).await.unwrap_or_else(Fault::into_answer)
}

/// The browser comes first, so that a create which fails leaves nothing behind.
async fn try_create(worker: &Arc<Worker>, call: Call, id: SessionId, body: CreateSession) -> Result<Answer, Fault> {
    let fleet = &worker.fleet;
    let (settings, lifecycle) = super::launch_checks::first_settings(&body)?;
    let mut record = Record::new(id, call.namespace, settings, &fleet.limits);
    record.browser = body.has_browser();
    let (env, setup) = (body.env.unwrap_or_default(), body.setup.unwrap_or_default());
    record.shell = (body.shell == Some(true)).then(|| drover_store::shell::ShellRecord::new(env, setup));
    record.name = body.name;
    record.webhook = body.webhook;
    record.user_metadata = body.user_metadata.map(|metadata| metadata.0).unwrap_or_default();
    let slot = worker.take_slot().map_err(Fault::Declined)?;
    let (head, opening) = match Box::pin(super::login::start(worker, &mut record, &body.login)).await? {
        Some(started) => (started.head(), Opening::LoggedIn(Box::new(started))),
        None => {
            let launched = live::launch(worker, &record, None).await?;
            record.chrome_major = launched.chrome_major();
            (Head::default(), Opening::Created(Box::new(launched)))
        }
    };
    record.run_on(&worker.holder.worker);

    let (created, sent) = (reply(&Session { lifecycle, ..record.view() }), Instant::now());
    let stored = outcome::to_stored(&created, &call.op, &fleet.spills).await;
    let commit = Commit { head: Some(&head.to_bytes()), outcome: Some((&call.op, &stored)), ..Commit::of(&record) };
    let limit = fleet.limits.max_running;
    match fleet.redis.create_running(commit, &worker.holder, limit).await {
        Created::Yes(Some(lease)) => {
            fault::step("create.committed");
            Task::new(worker, lease, sent, record, head, Some(slot)).spawn(opening);
            Ok(Answer::Done(created))
        }
        Created::AtLimit => Err(Error::concurrency_limit(limit.unwrap_or_default()).into()),
        Created::Yes(None) | Created::Taken => Ok(Answer::Reroute),
    }
}

pub async fn adopt(worker: &Arc<Worker>, id: SessionId, slot: bool) -> Answer {
    let adopted = async {
        if worker.drain.borrow().is_some_and(|drain| drain.stopping) {
            return Err(Fault::Declined(Error::no_capacity()));
        }
        let slot = slot.then(|| worker.take_slot()).transpose().map_err(Fault::Declined)?;
        let (task, tries) = acquire(worker, id, None, slot).await?;
        let token = task.lease.token();
        task.spawn(Opening::Adopted { tries });
        Ok(Answer::Adopted { token })
    };
    adopted.await.unwrap_or_else(Fault::into_answer)
}

/// `None` if the session's new task will answer.
pub async fn receive(
    worker: &Arc<Worker>,
    handover: Handover,
    reserved: Option<Slot>,
    reply_to: Subject,
) -> Option<Answer> {
    let received = async {
        let slot = reserved.map_or_else(|| worker.take_slot(), Ok).map_err(Fault::Declined)?;
        let (task, _) = acquire(worker, handover.session, Some(handover.offer), Some(slot)).await?;
        fault::step("move.acquired");
        task.spawn(Opening::Received { handover: Box::new(handover), reply_to, span: Span::current() });
        Ok(())
    };
    received.await.err().map(Fault::into_answer)
}

async fn acquire(
    worker: &Arc<Worker>,
    id: SessionId,
    offer: Option<Uuid>,
    slot: Option<Slot>,
) -> Result<(Task, u32), Fault> {
    let (redis, sent) = (&worker.fleet.redis, Instant::now());
    // If Redis granted the lease and its answer was lost, the lease runs out.
    let Ok(Some(Acquired { lease, record, head, tries })) = redis.acquire(id, &worker.holder, offer).await else {
        return Err(Fault::Fenced);
    };
    match record.and_then(|record| Ok((record, Head::from_bytes(&head)?))) {
        Ok((record, head)) => Ok((Task::new(worker, lease, sent, record, head, slot), tries)),
        // A worker with another key, or of a later release, may be able to read it.
        Err(error) => {
            if offer.is_none() {
                let _ = redis.let_go(&lease).await;
            }
            Err(Fault::Declined(error))
        }
    }
}

impl Task {
    fn new(worker: &Arc<Worker>, lease: Lease, sent: Instant, record: Record, head: Head, slot: Option<Slot>) -> Self {
        let (lost, lease) = (CancellationToken::new(), Arc::new(lease));
        Self {
            tenure: worker.renewer.keep(&lease, sent, lost.clone()),
            mailbox: Arc::new(Mailbox::new(lease.token(), worker.fleet.limits.max_queue)),
            worker: worker.clone(),
            journal: super::journal::Journal::new(&worker.fleet, &lease),
            lease,
            lost,
            record,
            head,
            snapshot: None,
            live: None,
            slot,
            clocks: Clocks::new(),
            early_changes: Vec::new(),
            over: false,
        }
    }

    fn spawn(mut self, opening: Opening) {
        if let Opening::Received { handover, .. } = &opening
            && let Some(call) = &handover.call
        {
            self.mailbox.expect(call.op.request);
        }
        self.worker.sessions.lock().insert(self.record.id, self.mailbox.clone());
        let span = tracing::error_span!(parent: None, "session", session = %self.record.id);
        let (tasks, lost) = (self.worker.tasks.clone(), self.lost.clone());
        let life = async move {
            let served = lost.run_until_cancelled(Box::pin(self.open_and_serve(opening))).await;
            if !matches!(served, Some(Ok(()))) {
                tracing::warn!("the lease was lost, and the session's browser here is killed");
                METRICS.lost_leases.inc();
            }
            // Redis may be out of reach, and the lease runs out by itself.
            let _ = tokio::time::timeout(Duration::from_secs(5), self.close()).await;
        };
        tasks.spawn(life.instrument(span));
    }

    async fn open_and_serve(&mut self, opening: Opening) -> Result<(), Fenced> {
        match opening {
            Opening::Created(launched) => {
                if let Err(fault) = self.start_blank(*launched).await {
                    fault.log("starting the session")?;
                }
            }
            Opening::LoggedIn(started) => self.start_logged_in(*started).await?,
            Opening::Adopted { tries } if self.is_running() && tries > MOST_TRIES => {
                self.park(format!("it could not be recovered in {MOST_TRIES} tries, and is paused at its last commit"))
                    .await?;
            }
            Opening::Adopted { .. } => {
                METRICS.takeovers.inc_by(self.is_running().into());
            }
            Opening::Received { handover, reply_to, span } => {
                self.move_in(*handover, reply_to).instrument(span).await?
            }
        }
        self.serve().await
    }

    async fn start_blank(&mut self, launched: Launched) -> Result<(), Fault> {
        let mut snapshot = self.open_snapshot().await?;
        let (live, _) = live::Live::start(launched, &mut snapshot, self.tenure.trust.clone()).await?;
        self.settle_in(live, snapshot).await
    }

    pub(super) async fn settle_in(&mut self, live: live::Live, snapshot: Snapshot) -> Result<(), Fault> {
        self.journal.follow(&live);
        (self.live, self.snapshot) = (Some(live), Some(snapshot));
        self.clocks.fold_soon();
        self.set_up().await
    }
}
