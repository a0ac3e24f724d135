//! The commands that wait for one session.

use std::{
    collections::{HashMap, VecDeque},
    sync::Weak,
    time::Duration,
};

use async_nats::Subject;
use drover_schemas::{Error, ErrorCode, Interrupted, SessionCommand};
use drover_store::{
    bus::{Answer, Call},
    outcome::reply,
};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use uuid::Uuid;

use super::access::Access;

/// How long `pause` and `move` wait for the batches before them.
const COURTESY: Duration = Duration::from_secs(10);
/// How many answered requests are remembered, so that a late copy of one does nothing.
const REMEMBERED: usize = 512;

pub struct Letter {
    pub call: Call,
    pub command: SessionCommand,
    /// When the dispatcher took it.
    pub asked: Instant,
    pub reply_to: Subject,
    pub span: tracing::Span,
}

impl Letter {
    pub fn deadline(&self) -> Option<Instant> {
        self.command.timeout_ms().map(|timeout| self.asked + Duration::from_millis(timeout))
    }

    /// It changes nothing, so a further copy of it simply runs again.
    pub fn is_repeatable(&self) -> bool {
        matches!(self.command, SessionCommand::Open(_))
    }

    /// It runs beside a batch.
    fn is_aside(&self) -> bool {
        matches!(
            self.command,
            SessionCommand::Extend(_)
                | SessionCommand::Confirm(drover_schemas::Confirm { approve: false, .. })
                | SessionCommand::RotateUrls
                | SessionCommand::Attention(_)
                | SessionCommand::Files(_)
                | SessionCommand::Open(_)
        )
    }

    /// When it stops waiting for its turn, and interrupts the batch that runs.
    fn interrupts_at(&self) -> Option<Instant> {
        match self.command {
            SessionCommand::Release => Some(self.asked),
            SessionCommand::Pause | SessionCommand::Move(_) => Some(self.asked + COURTESY),
            _ => None,
        }
    }

    fn is_expired(&self, now: Instant) -> bool {
        self.deadline().is_some_and(|deadline| deadline <= now)
    }
}

/// Takes commands for one lease. It never waits, so a busy session still gives a quick refusal.
pub struct Mailbox {
    pub token: u64,
    /// The run that streams are let into.
    pub access: Mutex<Weak<Access>>,
    limit: usize,
    state: Mutex<State>,
    posted: Notify,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Letter>,
    /// What to tell a further copy of each request.
    known: HashMap<Uuid, Answer>,
    answered: VecDeque<Uuid>,
    /// The tag of each request that waits or runs, and when it was interrupted.
    tagged: HashMap<Uuid, (String, Option<Instant>)>,
    /// The last request to have had its turn.
    current: Option<Uuid>,
    closed: bool,
}

impl State {
    fn take(&mut self, wanted: impl Fn(&Letter) -> bool) -> Option<Letter> {
        self.queue.remove(self.queue.iter().position(wanted)?)
    }

    fn interrupted_at(&self, request: Uuid) -> Option<Instant> {
        self.tagged.get(&request)?.1
    }

    fn interrupt(&mut self, tag: &str) -> Interrupted {
        let named = self.tagged.values_mut().filter(|(own, _)| own == tag);
        Interrupted { interrupted: named.map(|(_, at)| at.get_or_insert_with(Instant::now)).count() }
    }

    fn settle(&mut self, request: Uuid, answer: &Answer) {
        self.tagged.remove(&request);
        let repeat = match answer {
            Answer::Done(Ok(_)) => Answer::Reroute,
            Answer::Done(Err(error)) => Answer::Done(Err(error.clone())),
            _ => return drop(self.known.remove(&request)),
        };
        self.known.insert(request, repeat);
        self.answered.push_back(request);
        if self.answered.len() > REMEMBERED
            && let Some(oldest) = self.answered.pop_front()
        {
            self.known.remove(&oldest);
        }
    }
}

impl Mailbox {
    pub fn new(token: u64, limit: usize) -> Self {
        Self { token, access: Mutex::default(), limit, state: Mutex::default(), posted: Notify::new() }
    }

    /// Queues the letter, or gives the answer that it gets at once.
    pub fn post(&self, letter: Letter) -> Option<Answer> {
        let (mut state, request) = (self.state.lock(), letter.call.op.request);
        if let Some(answer) = state.known.get(&request) {
            return Some(answer.clone());
        } else if state.closed {
            return Some(Answer::Reroute);
        } else if let SessionCommand::Interrupt(interrupt) = &letter.command {
            self.posted.notify_one();
            return Some(Answer::Done(reply(&state.interrupt(&interrupt.tag))));
        }
        // Batches that fill the queue must not keep out the commands that would end them.
        let is_privileged = |letter: &Letter| letter.is_aside() || letter.interrupts_at().is_some();
        if state.queue.iter().filter(|queued| is_privileged(queued) == is_privileged(&letter)).count() >= self.limit {
            let busy = Answer::Done(Err(self.busy()));
            state.settle(request, &busy);
            return Some(busy);
        }
        state.known.insert(request, Answer::Pending);
        state.tagged.extend(letter.command.tag().map(|tag| (request, (tag.to_owned(), None))));
        state.queue.push_back(letter);
        self.posted.notify_one();
        None
    }

    fn busy(&self) -> Error {
        ErrorCode::Busy.because(format!("the session is at its limit of {} waiting commands", self.limit))
    }

    /// Notes a request that runs here without having been posted.
    pub fn expect(&self, request: Uuid) {
        self.state.lock().known.insert(request, Answer::Pending);
    }

    pub fn settle(&self, request: Uuid, answer: &Answer) {
        self.state.lock().settle(request, answer);
    }

    pub fn wake(&self) {
        self.posted.notify_one();
    }

    /// Wakes at least once after each post.
    pub async fn posted(&self) {
        self.posted.notified().await;
    }

    pub fn next(&self, now: Instant) -> Option<Letter> {
        let mut state = self.state.lock();
        state
            .take(|letter| letter.is_aside() || letter.interrupts_at().is_some_and(|at| at <= now))
            .or_else(|| state.take(|letter| matches!(letter.command, SessionCommand::Confirm(_))))
            .or_else(|| state.queue.pop_front())
            .inspect(|letter| state.current = Some(letter.call.op.request))
    }

    /// The next letter that is answered without waiting for the batch that runs.
    pub fn next_aside(&self, now: Instant) -> Option<Letter> {
        let mut state = self.state.lock();
        let is_unwanted =
            |letter: &Letter| letter.is_expired(now) || state.interrupted_at(letter.call.op.request).is_some();
        let place = state.queue.iter().position(|letter| letter.is_aside() || is_unwanted(letter))?;
        state.queue.remove(place)
    }

    pub fn is_interrupted(&self, letter: &Letter) -> bool {
        self.state.lock().interrupted_at(letter.call.op.request).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().queue.is_empty()
    }

    pub fn interrupts_at(&self) -> Option<Instant> {
        let state = self.state.lock();
        let own = state.current.and_then(|request| state.interrupted_at(request));
        state.queue.iter().filter_map(Letter::interrupts_at).chain(own).min()
    }

    pub fn first_deadline(&self) -> Option<Instant> {
        self.state.lock().queue.iter().filter_map(Letter::deadline).min()
    }

    /// Takes no more, and gives up those that wait. `None` if it was closed already.
    pub fn close(&self) -> Option<VecDeque<Letter>> {
        let mut state = self.state.lock();
        state.known.retain(|_, answer| !matches!(answer, Answer::Pending));
        (!std::mem::replace(&mut state.closed, true)).then(|| std::mem::take(&mut state.queue))
    }
}

#[cfg(test)]
mod tests {
    use drover_schemas::ExtendSession;
    use drover_store::redis::Op;

    use super::*;

    fn letter(request: u128, command: SessionCommand, asked: Instant) -> Letter {
        let call = Call { namespace: "default".parse().unwrap(), op: Op::unkeyed(Uuid::from_u128(request)) };
        Letter { call, command, asked, reply_to: "inbox".into(), span: tracing::Span::none() }
    }

    fn order(mailbox: &Mailbox, now: Instant) -> Vec<u128> {
        std::iter::from_fn(|| mailbox.next(now)).map(|letter| letter.call.op.request.as_u128()).collect()
    }

    #[test]
    fn a_pause_waits_its_turn_for_ten_seconds_and_a_release_or_extend_not_at_all() {
        let start = Instant::now();
        for (now, expected) in [(start, [3, 4, 1, 2]), (start + COURTESY, [2, 3, 4, 1])] {
            let mailbox = Mailbox::new(1, 10);
            let extend = SessionCommand::Extend(ExtendSession { seconds: 1 });
            for (command, request) in
                [SessionCommand::Fork, SessionCommand::Pause, SessionCommand::Release, extend].into_iter().zip(1..)
            {
                assert!(mailbox.post(letter(request, command, start)).is_none());
            }
            assert_eq!(order(&mailbox, now), expected);
        }
    }

    #[test]
    fn a_copy_of_a_request_is_never_queued_even_if_the_first_was_refused() {
        let (mailbox, now) = (Mailbox::new(1, 1), Instant::now());
        let post = |request| mailbox.post(letter(request, SessionCommand::Fork, now));
        assert!(post(1).is_none());
        assert!(matches!(post(1), Some(Answer::Pending)));
        assert!(matches!(post(2), Some(Answer::Done(Err(error))) if error.code == ErrorCode::Busy));
        assert!(mailbox.post(letter(3, SessionCommand::Release, now)).is_none());
        assert_eq!(order(&mailbox, now), [3, 1]);
        mailbox.settle(Uuid::from_u128(1), &Answer::Done(Ok("{}".into())));
        assert!(matches!((post(1), post(2)), (Some(Answer::Reroute), Some(Answer::Done(Err(_))))));
    }
}
