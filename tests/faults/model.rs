//! Every interleaving of lease, intent, commit, move and takeover, for two workers and two batches.
//!
//! A worker that is stopped or cut off needs no state of its own: it is one whose steps are not chosen for a while.

use stateright::{Checker, Model, Property};

const WORKERS: usize = 2;
const BATCHES: usize = 2;
const MOST_TOKENS: u8 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Without {
    Nothing,
    Fencing,
    Intent,
    TrustWindow,
    CommitBeforeReply,
}

/// Which batches' writes a state holds, a bit for each.
type Writes = u8;

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
struct State {
    token: u8,
    held: bool,
    /// The lease has not run out by Redis's clock.
    current: bool,
    offered: bool,
    /// The source's token, until the target of a move commits.
    moved_from: Option<u8>,
    committed: Writes,
    intents: [bool; BATCHES],
    workers: [Option<Task>; WORKERS],
    clicks: [u8; BATCHES],
    acknowledged: Writes,
    two_owners: bool,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
struct Task {
    token: u8,
    trusted: bool,
    browser: Writes,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
enum Phase {
    Idle,
    Begun(usize),
    Ran(usize),
    Committed(usize),
    Offering,
    Restoring,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Acquire,
    Receive,
    Renew,
    Distrust,
    Crash,
    Begin(usize),
    Offer,
    /// Whatever its phase leads to.
    Proceed,
    Expire,
}

impl Without {
    fn step(self, state: &mut State, worker: usize, step: Step) -> Option<()> {
        let Some(mut task) = state.workers[worker] else { return self.start(state, worker, step) };
        let holds = self == Self::Fencing || state.held && state.token == task.token;
        let is_owner = state.token == task.token;
        match (step, task.phase) {
            (Step::Crash, _) => {
                state.workers[worker] = None;
                return Some(());
            }
            (Step::Renew, phase) if holds && phase != Phase::Offering => (task.trusted, state.current) = (true, true),
            (Step::Distrust, _) => task.trusted = false,
            (Step::Begin(batch), Phase::Idle) if holds && (self == Self::Intent || !state.intents[batch]) => {
                (state.intents[batch], task.phase) = (true, Phase::Begun(batch));
            }
            (Step::Offer, Phase::Idle) if holds => {
                (state.committed, state.offered) = (task.browser, true);
                (task.phase, task.trusted) = (Phase::Offering, false);
            }
            (Step::Proceed, Phase::Begun(batch)) if task.trusted => {
                state.clicks[batch] = (state.clicks[batch] + 1).min(2);
                state.two_owners |= !is_owner;
                task.browser |= 1 << batch;
                task.phase = if self == Self::CommitBeforeReply { Phase::Committed(batch) } else { Phase::Ran(batch) };
            }
            (Step::Proceed, Phase::Ran(batch)) if holds => {
                (state.committed, task.phase) = (task.browser, Phase::Committed(batch))
            }
            (Step::Proceed, Phase::Committed(batch)) => {
                state.acknowledged |= 1 << batch;
                task.phase = Phase::Idle;
            }
            (Step::Proceed, Phase::Restoring) if holds => (state.moved_from, task.phase) = (None, Phase::Idle),
            (Step::Proceed, Phase::Offering) if is_owner || state.moved_from == Some(task.token) && !state.current => {
                (state.token, state.current, state.offered, state.moved_from) = (task.token, true, false, None);
                (task.phase, task.trusted) = (Phase::Idle, true);
            }
            _ => return None,
        }
        state.workers[worker] = Some(task);
        Some(())
    }

    fn start(self, state: &mut State, worker: usize, step: Step) -> Option<()> {
        let phase = match step {
            Step::Acquire if !state.current => Phase::Idle,
            Step::Receive if state.offered => Phase::Restoring,
            _ => return None,
        };
        // Redis's clock makes a token greater than any that was ever given, also one that a move took back.
        let token = state.workers.iter().flatten().map(|task| task.token).chain([state.token]).max()? + 1;
        state.moved_from = (phase == Phase::Restoring).then_some(state.token);
        (state.token, state.held, state.current, state.offered) = (token, true, true, false);
        state.workers[worker] = Some(Task { token, trusted: true, browser: state.committed, phase });
        (token <= MOST_TOKENS).then_some(())
    }
}

impl Model for Without {
    type State = State;
    type Action = (usize, Step);

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, _: &State, actions: &mut Vec<Self::Action>) {
        use Step::*;
        let steps =
            [Acquire, Receive, Renew, Distrust, Crash, Offer, Proceed].into_iter().chain((0..BATCHES).map(Begin));
        actions.extend(steps.flat_map(|step| (0..WORKERS).map(move |worker| (worker, step))).chain([(0, Expire)]));
    }

    fn next_state(&self, state: &State, (worker, step): Self::Action) -> Option<State> {
        let mut next = state.clone();
        if step == Step::Expire {
            // The trust window ends before the lease does.
            let trusting = state.workers.iter().flatten().any(|task| task.token == state.token && task.trusted);
            next.current = false;
            return (!trusting || *self == Self::TrustWindow).then_some(next);
        }
        self.step(&mut next, worker, step).map(|()| next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("nothing acknowledged is lost", |_, state: &State| {
                state.acknowledged & !state.committed == 0
            }),
            Property::always("nothing runs twice", |_, state: &State| state.clicks.iter().all(|clicks| *clicks <= 1)),
            Property::always("only the owner acts", |_, state: &State| !state.two_owners),
            Property::sometimes("all is done across takeovers", |_, state: &State| {
                state.acknowledged == 0b11 && state.token > 2
            }),
        ]
    }
}

#[test]
fn the_protocol_keeps_the_promise_in_every_interleaving() {
    Without::Nothing.checker().spawn_bfs().join().assert_properties();
}

#[test]
fn each_safeguard_is_needed() {
    for (model, broken) in [
        (Without::Fencing, "nothing acknowledged is lost"),
        (Without::CommitBeforeReply, "nothing acknowledged is lost"),
        (Without::Intent, "nothing runs twice"),
        (Without::TrustWindow, "only the owner acts"),
    ] {
        model.checker().spawn_bfs().join().assert_any_discovery(broken);
    }
}
