//! Choosing a worker for a session.

use std::time::Duration;

use drover_schemas::{Error, ErrorCode, SessionId, Status, WorkerId};
use drover_store::{
    bus::{Answer, Request},
    redis::Owner,
};

use crate::Dispatcher;

/// A worker that takes longer to take a lease is passed over.
const ADOPTION: Duration = Duration::from_millis(1500);
/// How many workers may decline one session for lack of room. In a burst, others take the room that Redis shows.
const MOST_FULL: usize = 32;
/// The same once one has had another reason, which may have cost it the start of a browser.
const MOST_FAILING: usize = 8;

/// The workers that would not take a session, and the most telling of their reasons.
#[derive(Default)]
pub struct Declines {
    workers: Vec<WorkerId>,
    reason: Option<Error>,
}

impl Declines {
    pub fn add(&mut self, worker: WorkerId, reason: Error) {
        self.workers.push(worker);
        if reason.code != ErrorCode::NoCapacity {
            self.reason = Some(reason);
        }
    }

    fn are_enough(&self) -> bool {
        self.workers.len() >= if self.reason.is_some() { MOST_FAILING } else { MOST_FULL }
    }

    pub fn refusal(&self) -> Error {
        self.reason.clone().unwrap_or_else(Error::no_capacity)
    }
}

pub enum Adoption {
    By(Owner),
    /// Somebody else was quicker, or a worker did not answer: look again.
    Unsettled,
    /// Every worker declined.
    Refused(Error),
}

/// What a session needs from the worker that takes its lease.
#[derive(Clone, Copy)]
pub struct Need<'a> {
    pub id: SessionId,
    pub status: Status,
    /// A command is waiting that needs it to run.
    pub to_run: bool,
    pub worker: Option<&'a WorkerId>,
}

impl Dispatcher {
    /// Has a worker take the lease of a session that nobody holds.
    pub async fn adopt(&self, need: Need<'_>, declines: &mut Declines) -> Result<Adoption, Error> {
        let orphan = need.status == Status::Running;
        if need.to_run || orphan {
            match self.offer(need, true, declines).await? {
                // With no room anywhere, an orphan is at least recorded as paused.
                Adoption::Refused(_) if orphan || !need.to_run => {}
                settled => return Ok(settled),
            }
        }
        Ok(match self.offer(need, false, &mut Declines::default()).await? {
            Adoption::Refused(reason) if !need.to_run && reason.code != ErrorCode::SnapshotUnreadable => {
                Adoption::Refused(ErrorCode::Unavailable.because("no worker is running"))
            }
            adoption => adoption,
        })
    }

    /// The workers that are worth asking next, best first. With none, the session is refused.
    pub async fn candidates(&self, slot: bool, declines: &Declines) -> Result<Vec<WorkerId>, Error> {
        let mut workers = match &declines.workers[..] {
            _ if declines.are_enough() => Vec::new(),
            declined @ [_, ..] if slot => self.fleet.redis.place_again(declined).await?,
            _ => self.fleet.redis.place(None, slot).await?,
        };
        workers.retain(|worker| !declines.workers.contains(worker));
        Ok(workers)
    }

    async fn offer(&self, need: Need<'_>, slot: bool, declines: &mut Declines) -> Result<Adoption, Error> {
        let mut silence = false;
        while !silence {
            let candidates = match need.worker.filter(|_| slot && need.status != Status::Running) {
                Some(worker) => Vec::from_iter((!declines.workers.contains(worker)).then(|| worker.clone())),
                None => self.candidates(slot, declines).await?,
            };
            if candidates.is_empty() {
                return Ok(Adoption::Refused(declines.refusal()));
            }
            for worker in candidates {
                match self.fleet.bus.ask(&worker, &Request::Adopt { session: need.id, slot }, ADOPTION).await {
                    Ok(Answer::Adopted { token }) => return Ok(Adoption::By(Owner { worker, token })),
                    Ok(Answer::Declined(reason)) => declines.add(worker, reason),
                    Ok(_) => return Ok(Adoption::Unsettled),
                    Err(_) => silence = true,
                }
            }
        }
        Ok(Adoption::Unsettled)
    }
}
