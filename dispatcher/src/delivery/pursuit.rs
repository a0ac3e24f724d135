//! Seeing a request to a worker through, whatever dies meanwhile.
//!
//! NATS may lose any message and any worker may die, so a request that has no answer keeps looking at Redis, and is
//! sent again if that shows the need.

use std::{ops::ControlFlow, time::Duration};

use drover_schemas::{Error, ErrorCode, WorkerId};
use drover_store::{
    bus::{Answer, Bus, Frame, Unanswered},
    outcome::Outcome,
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::time::Instant;

/// How long a command waits with no sign of progress.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Longer and longer waits between looks at Redis.
#[derive(Clone, Copy)]
pub struct Pace(Duration);

impl Pace {
    /// For when a lease is about to change hands.
    pub const EAGER: Self = Self(Duration::from_millis(1));
    /// For when an answer is expected.
    pub const CALM: Self = Self(Duration::from_millis(250));

    pub fn slower(self) -> Self {
        Self((self.0 * 2).min(Self::CALM.0))
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0).await;
        *self = self.slower();
    }
}

/// The decisions that differ from one kind of request to another.
pub trait Errand {
    /// Tells whom an answer is from.
    type To: Send + 'static;

    /// Looks at Redis, and sends the request if that is due. An `unavailable` is waited out.
    async fn look(&mut self, pursuit: &mut Pursuit<'_, Self::To>) -> Result<ControlFlow<Outcome>, Error>;

    /// Hears of any answer, or the lack of one, but for the outcome itself.
    fn hear(&mut self, pursuit: &mut Pursuit<'_, Self::To>, from: Self::To, answer: Result<Answer, Unanswered>);

    fn give_up(&self, obstacle: &str) -> Error;
}

pub struct Pursuit<'a, To> {
    bus: &'a Bus,
    answers: FuturesUnordered<BoxFuture<'a, (To, Result<Answer, Unanswered>)>>,
    pub pace: Pace,
    /// The last sign that the request is in good hands.
    pub progress: Instant,
    /// The latest thing in the way.
    pub obstacle: String,
}

impl<To: Send + 'static> Pursuit<'_, To> {
    pub fn send(&mut self, worker: WorkerId, to: To, frame: Frame) {
        let bus = self.bus;
        self.answers.push(async move { (to, bus.send(&worker, frame).await) }.boxed());
        self.pace = Pace::CALM;
    }

    /// Whether some copy of the request may yet be answered.
    pub fn is_awaiting(&self) -> bool {
        !self.answers.is_empty()
    }
}

/// `silence` is the obstacle to name if no other shows.
pub async fn pursue(bus: &Bus, mut errand: impl Errand, silence: &str) -> Outcome {
    let (answers, progress) = (FuturesUnordered::new(), Instant::now());
    let mut pursuit = Pursuit { bus, answers, pace: Pace::EAGER, progress, obstacle: silence.into() };
    loop {
        match errand.look(&mut pursuit).await {
            Ok(ControlFlow::Break(outcome)) => return outcome,
            Ok(ControlFlow::Continue(())) => {}
            Err(error) if error.code == ErrorCode::Unavailable => pursuit.obstacle = error.message,
            Err(error) => return Err(error),
        }
        if pursuit.progress.elapsed() > PATIENCE {
            return Err(errand.give_up(&pursuit.obstacle));
        }
        loop {
            let (from, answer) = tokio::select! {
                biased;
                Some(heard) = pursuit.answers.next() => heard,
                () = pursuit.pace.wait() => break,
            };
            match answer {
                Ok(Answer::Done(outcome)) => return outcome,
                Ok(Answer::Pending) => pursuit.progress = Instant::now(),
                _ => {}
            }
            errand.hear(&mut pursuit, from, answer);
        }
    }
}
