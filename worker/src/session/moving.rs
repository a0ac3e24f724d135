//! Moving a session: make before break.
//!
//! The source reserves room, commits with an offer, and holds its browser still. The target takes the lease by that
//! offer, restores, and commits. Until that commit the source can get the lease back, and go on where it was.

use std::{pin::pin, time::Duration};

use async_nats::Subject;
use drover_schemas::{Error, ErrorCode, MoveTimings, Moved, RestoreReason, WorkerId};
use drover_store::{
    bus::{Answer, Call, Handover, Request},
    fault,
    outcome::{Outcome, reply},
    redis::{Fenced, Reclaimed},
};
use futures::FutureExt;
use tokio::time::Instant;
use uuid::Uuid;

use super::{Fault, Letter, Task, commit::Save, lifecycle::still_running};

/// A worker that takes longer to reserve room, or to take up an offer, is given up on.
const PROMPTLY: Duration = Duration::from_millis(1500);
const LOOK_AGAIN: Duration = Duration::from_millis(200);

fn ms(since: Instant) -> f64 {
    (since.elapsed().as_secs_f64() * 1e4).round() / 10.0
}

impl Task {
    /// `None` if the session has left, and Redis knows what became of the command.
    pub(super) async fn move_away(
        &mut self,
        call: Option<&Call>,
        to: Option<&WorkerId>,
    ) -> Result<Option<Outcome>, Fault> {
        let (started, offer) = (Instant::now(), Uuid::new_v4());
        let target = self.reserve(offer, to).await?;
        fault::step("move.reserved");
        let (acquire_ms, capturing) = (ms(started), Instant::now());

        let mut next = self.record.clone();
        let mut saved = match self.save(&mut next, Save::Last).await {
            Ok(saved) => saved,
            Err(error) => {
                let _ = self.worker.fleet.bus.ask(&target, &Request::Unreserve { offer }, PROMPTLY).await;
                return Err(still_running("moved", error).into());
            }
        };
        saved.offer = Some(offer);
        self.commit(next, Some(saved), None).await?;
        fault::step("move.offered");

        let timings = MoveTimings { acquire_ms, capture_ms: ms(capturing), restore_ms: 0.0, total_ms: ms(started) };
        self.hand_over(&target, Handover { session: self.record.id, offer, call: call.cloned(), timings }).await
    }

    async fn reserve(&self, offer: Uuid, to: Option<&WorkerId>) -> Result<WorkerId, Error> {
        let (fleet, here) = (&self.worker.fleet, &self.worker.holder.worker);
        let candidates = match to {
            Some(worker) if worker == here => {
                return Err(Error::invalid(format!("workerId: the session is on `{here}` already")));
            }
            Some(worker) if fleet.redis.workers(Some(worker)).await?.is_empty() => {
                return Err(ErrorCode::NotFound.because(format!("there is no worker `{worker}`")));
            }
            Some(worker) => vec![worker.clone()],
            None => fleet.redis.place(Some(here), true).await?,
        };
        for worker in candidates {
            if let Ok(Answer::Reserved) = fleet.bus.ask(&worker, &Request::Reserve { offer }, PROMPTLY).await {
                return Ok(worker);
            }
        }
        let whose = to.map_or("no other worker has room".into(), |worker| format!("worker `{worker}` has no room"));
        Err(ErrorCode::NoCapacity.because(format!("{whose}, and the session stays where it is")))
    }

    async fn hand_over(&mut self, target: &WorkerId, handover: Handover) -> Result<Option<Outcome>, Fault> {
        let worker = self.worker.clone();
        let fleet = &worker.fleet;
        self.tenure.end();
        let request = Request::Receive(handover);
        let mut asking = pin!(fleet.bus.ask(target, &request, Duration::from_hours(1)).fuse());
        let (mut wait, mut refusal) = (PROMPTLY.min(worker.holder.ttl / 2), None);
        loop {
            match tokio::time::timeout(wait, &mut asking).await {
                Ok(Ok(Answer::Done(Ok(moved)))) => {
                    fault::step("move.done");
                    self.over = true;
                    return Ok(Some(Ok(moved)));
                }
                Ok(Ok(Answer::Done(Err(error)) | Answer::Declined(error))) => refusal = Some(error),
                // Only Redis can say whether the target has the lease.
                _ => wait = LOOK_AGAIN,
            }
            let sent = Instant::now();
            match fleet.redis.reclaim(&self.lease, &worker.holder, refusal.is_some()).await {
                Reclaimed::Pending => {}
                Reclaimed::Gone => {
                    self.over = true;
                    return Ok(None);
                }
                Reclaimed::Mine => {
                    self.tenure = worker.renewer.keep(&self.lease, sent, self.lost.clone());
                    self.carry_on().await;
                    let silence = || ErrorCode::Unavailable.because(format!("worker `{target}` did not answer"));
                    return Err(still_running("moved", refusal.unwrap_or_else(silence)).into());
                }
            }
        }
    }

    /// The target's side.
    pub(super) async fn move_in(&mut self, handover: Handover, reply_to: Subject) -> Result<(), Fenced> {
        let started = Instant::now();
        let answer = match self.restore(self.record.clone(), RestoreReason::Move).await {
            Ok(next) => {
                let restore_ms = ms(started);
                let total_ms = ((handover.timings.total_ms + restore_ms) * 10.0).round() / 10.0;
                let moved = reply(&Moved {
                    session: next.view(),
                    shell: next.shell.as_ref().map(|shell| shell.moved()),
                    timings: MoveTimings { restore_ms, total_ms, ..handover.timings },
                });
                self.commit(next, None, handover.call.as_ref().map(|call| (&call.op, &moved))).await?;
                fault::step("move.committed");
                Answer::Done(moved)
            }
            // The lease is left for the source to take back. Letting it go would start a takeover.
            Err(fault) => {
                self.shut().await;
                fault.into_answer()
            }
        };
        if let (Some(call), false) = (&handover.call, self.over) {
            self.mailbox.settle(call.op.request, &answer);
        }
        self.worker.fleet.bus.answer(reply_to, answer).await;
        Ok(())
    }

    /// A session that was paused has been moved once it runs.
    pub(super) async fn moved_by_resuming(&mut self, letter: &Letter) -> Result<Outcome, Fault> {
        let total_ms = ms(letter.asked);
        let timings = MoveTimings { restore_ms: total_ms, total_ms, ..MoveTimings::default() };
        let shell = self.record.shell.as_ref().map(|shell| shell.moved());
        let moved = reply(&Moved { session: self.record.view(), timings, shell });
        self.commit(self.record.clone(), None, Some((&letter.call.op, &moved))).await?;
        Ok(moved)
    }
}
