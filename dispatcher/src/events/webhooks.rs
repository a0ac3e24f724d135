//! Working through the schedule of webhooks, so that no receiver holds up another.

use std::{collections::HashMap, sync::Arc, time::Duration};

use drover_store::{
    beat, fault,
    redis::{Hook, HookRoom, Tried},
};
use tokio::task::{Id, JoinError, JoinSet};

use super::poster::{Missed, Poster, TIMEOUT};
use crate::{Dispatcher, jobs::verdict::backoff};

const MOST_AT_ONCE: usize = 1024;
const PER_ORIGIN: usize = 64;
const PER_PATH: usize = 16;
const CLAIMED_AT_ONCE: usize = 128;
const TICK: Duration = Duration::from_millis(200);
/// How long the tries that are under way get when the dispatcher stops. The rest are made again.
const FAREWELL: Duration = Duration::from_secs(2);

const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_hours(1);
const SCHEDULE: Duration = Duration::from_hours(24);

#[derive(Default)]
struct Tries {
    tasks: JoinSet<()>,
    receivers: HashMap<Id, [String; 2]>,
}

impl Tries {
    fn busy(&self) -> HashMap<String, usize> {
        let mut busy = HashMap::new();
        self.receivers.values().flatten().for_each(|name| *busy.entry(name.clone()).or_default() += 1);
        busy
    }

    fn forget(&mut self, ended: Result<(Id, ()), JoinError>) {
        self.receivers.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }
}

pub async fn run(dispatcher: Arc<Dispatcher>) {
    let (background, poster) = (&dispatcher.background, Arc::new(Poster::new(dispatcher.fleet.clone())));
    let mut tries = Tries::default();
    while !background.stop.is_cancelled() {
        while let Some(ended) = tries.tasks.try_join_next_with_id() {
            tries.forget(ended);
        }
        let most = MOST_AT_ONCE.saturating_sub(tries.tasks.len()).min(CLAIMED_AT_ONCE);
        let room = HookRoom { most, per_origin: PER_ORIGIN, per_path: PER_PATH, busy: &tries.busy() };
        let hooks = dispatcher.fleet.redis.claim_hooks(&room, TIMEOUT + TIMEOUT / 2).await.unwrap_or_default();
        let more = hooks.len() == CLAIMED_AT_ONCE;
        for hook in hooks {
            let receiver = hook.receiver.clone();
            let task = tries.tasks.spawn(make_try(dispatcher.clone(), poster.clone(), hook));
            tries.receivers.insert(task.id(), receiver);
        }
        tokio::select! {
            Some(ended) = tries.tasks.join_next_with_id() => tries.forget(ended),
            () = std::future::ready(()), if more => {}
            () = background.hooks_due.notified() => {}
            () = background.stop.cancelled() => {}
            () = beat::next(TICK) => {}
        }
    }
    let _ = tokio::time::timeout(FAREWELL, tries.tasks.join_all()).await;
}

async fn make_try(dispatcher: Arc<Dispatcher>, poster: Arc<Poster>, hook: Hook) {
    let posted = match &hook.post {
        Ok(post) => poster.post(post).await,
        Err(error) => Err(Missed::for_now(error)),
    };
    fault::step("webhook.posted");
    let tried = posted.map_or_else(|missed| next_step(missed, hook.tries, hook.age), |()| Tried::Delivered);
    if let (Tried::GivenUp(error), Ok(post)) = (&tried, &hook.post) {
        tracing::warn!(event = %post.event, receiver = ?post.webhook.url, error, "a webhook is given up");
    }
    let outcome = match tried {
        Tried::Delivered => "delivered",
        Tried::Again { .. } => "failed",
        Tried::GivenUp(_) => "given_up",
    };
    crate::metrics::METRICS.webhook_tries.get_or_create(&[("outcome", outcome)]).inc();
    dispatcher.fleet.redis.report_hook(&hook, &tried).await;
}

/// The last try is made when the schedule ends, however long the receiver asked to be left alone.
fn next_step(Missed { error, lasting, retry_after }: Missed, earlier: u32, age: Duration) -> Tried {
    match SCHEDULE.checked_sub(age).filter(|_| !lasting) {
        Some(left) => {
            Tried::Again { error, after: backoff(FIRST_RETRY, SLOWEST_RETRY, earlier).max(retry_after).min(left) }
        }
        None => Tried::GivenUp(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each try is made, if the receiver always fails and asks for this wait.
    fn schedule(retry_after: Duration) -> Vec<Duration> {
        let mut times = vec![Duration::ZERO];
        loop {
            let (tries, age) = (times.len() - 1, times[times.len() - 1]);
            match next_step(Missed { retry_after, ..Missed::for_now("500") }, tries as u32, age) {
                Tried::Again { after, .. } => times.push(age + after + Duration::from_millis(1)),
                _ => return times,
            }
        }
    }

    #[test]
    fn retries_start_after_a_second_and_last_a_day() {
        let times = schedule(Duration::ZERO);
        assert_eq!((times[1].as_secs(), times[times.len() - 1].as_secs()), (1, SCHEDULE.as_secs()));
        assert!((25..40).contains(&times.len()), "{}", times.len());
        assert_eq!(schedule(Duration::from_secs(7))[1].as_secs(), 7);
        assert_eq!(schedule(Duration::MAX).len(), 2);
    }
}
