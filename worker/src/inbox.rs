//! Requests from dispatchers and from other workers.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_nats::{Message, Subject, Subscriber};
use drover_schemas::{ErrorCode, SessionId};
use drover_store::{
    StartError,
    bus::{Answer, Bus, Request, worker_subject},
    outcome::reply,
    telemetry::trace::{self, Parent},
};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{Instrument, Span, field::Empty};
use uuid::Uuid;

use crate::{
    Worker,
    session::{self, Letter},
    slots::Slot,
};

/// A move that takes longer to arrive finds room only if there is some by then.
const RESERVATION: Duration = Duration::from_secs(10);

pub struct Inbox {
    subscription: Subscriber,
    desk: Arc<Desk>,
}

struct Desk {
    worker: Arc<Worker>,
    creating: Mutex<HashSet<SessionId>>,
    reservations: Mutex<HashMap<Uuid, Slot>>,
}

impl Inbox {
    pub async fn open(worker: Arc<Worker>) -> Result<Self, StartError> {
        let bus = &worker.fleet.bus;
        let subscription = bus.client.subscribe(worker_subject(&worker.holder.worker)).await;
        let subscription = subscription.map_err(|error| StartError::new("--nats", error))?;
        bus.round_trip().await.map_err(|error| StartError::new("--nats", error))?;
        Ok(Self {
            subscription,
            desk: Arc::new(Desk { worker, creating: Mutex::default(), reservations: Mutex::default() }),
        })
    }

    /// Commands reach their mailboxes in the order of their arrival. Nothing here waits for another server.
    pub async fn serve(mut self) {
        while let Some(message) = self.subscription.next().await {
            let parent = Parent::of_message(&message);
            let Message { payload, reply: Some(reply_to), .. } = message else { continue };
            let (desk, spilled) = (self.desk.clone(), Bus::is_spilled(&payload));
            let take = async move {
                match desk.worker.fleet.bus.read(payload).await {
                    Ok(request) => desk.take(span_of(&request, &parent), request, reply_to),
                    Err(error) => desk.answer(reply_to, async { Some(Answer::Done(Err(error))) }),
                }
            };
            if spilled { drop(self.desk.worker.tasks.spawn(take)) } else { take.await }
        }
    }
}

/// The span of all that this worker does for a request, its wait in a mailbox included.
fn span_of(request: &Request, parent: &Parent) -> Span {
    let (name, session, call) = match request {
        Request::Run { call, session, .. } => ("worker.run", session, Some(call)),
        Request::Create { call, id, .. } => ("worker.create", id, Some(call)),
        Request::Adopt { session, .. } => ("worker.adopt", session, None),
        Request::Receive(handover) => ("worker.receive", &handover.session, handover.call.as_ref()),
        _ => return Span::none(),
    };
    let span = tracing::error_span!(
        parent: None, "request", %session, request = call.map(|call| display(call.op.request)),
        trace = Empty, otel.name = Empty, otel.kind = Empty,
    );
    trace::present(&span, name, "server");
    parent.adopt(&span);
    span
}

impl Desk {
    fn take(self: Arc<Self>, span: Span, request: Request, reply_to: Subject) {
        let desk = self.clone();
        if let Request::Run { call, session, token, waited_ms, command } = request {
            let asked = Instant::now().checked_sub(Duration::from_millis(waited_ms)).unwrap_or_else(Instant::now);
            let letter = Letter { call, command: *command, asked, reply_to: reply_to.clone(), span };
            let mailbox = self.worker.mailbox(session, token);
            if let Some(answer) = mailbox.map_or(Some(Answer::Reroute), |mailbox| mailbox.post(letter)) {
                self.answer(reply_to, async { Some(answer) });
            }
        } else {
            self.answer(reply_to.clone(), async move { desk.serve(request, reply_to).await }.instrument(span));
        }
    }

    fn answer(&self, to: Subject, answer: impl Future<Output = Option<Answer>> + Send + 'static) {
        let bus = self.worker.fleet.bus.clone();
        self.worker.tasks.spawn(async move {
            if let Some(answer) = answer.await {
                bus.answer(to, answer).await;
            }
        });
    }

    /// `None` if a session's task will answer.
    async fn serve(self: Arc<Self>, request: Request, reply_to: Subject) -> Option<Answer> {
        let worker = &self.worker;
        Some(match request {
            Request::Run { .. } => Answer::Reroute,
            Request::Create { id, .. } if !self.creating.lock().insert(id) => Answer::Pending,
            Request::Create { call, id, body } => {
                let answer = session::create(worker, call, id, *body).await;
                self.creating.lock().remove(&id);
                answer
            }
            Request::Adopt { session, slot } => session::adopt(worker, session, slot).await,
            Request::Reserve { offer } => match worker.take_slot() {
                Ok(slot) => self.clone().reserve(offer, slot),
                Err(reason) => Answer::Declined(reason),
            },
            Request::Unreserve { offer } => {
                self.reservations.lock().remove(&offer);
                Answer::Reroute
            }
            Request::Receive(handover) => {
                let slot = self.reservations.lock().remove(&handover.offer);
                session::receive(worker, handover, slot, reply_to).await?
            }
            Request::Drain(_) if worker.drain.borrow().is_some_and(|drain| drain.stopping) => {
                Answer::Done(Err(ErrorCode::Unavailable.because("the worker is stopping")))
            }
            Request::Drain(draining) => {
                tracing::info!("{}", if draining { "worker is draining" } else { "worker takes sessions again" });
                worker.drain.send_replace(draining.then(|| worker.drain_of(false, false)));
                Answer::Done(worker.announce().await.and_then(|entry| reply(&entry)))
            }
        })
    }

    fn reserve(self: Arc<Self>, offer: Uuid, slot: Slot) -> Answer {
        self.reservations.lock().insert(offer, slot);
        tokio::spawn(async move {
            tokio::time::sleep(RESERVATION).await;
            self.reservations.lock().remove(&offer);
        });
        Answer::Reserved
    }
}
