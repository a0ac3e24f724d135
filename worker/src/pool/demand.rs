//! How many browsers to keep warm, and when to start the next.

use std::time::Duration;

use tokio::time::Instant;

/// A session's first page has the CPU to itself for this long, or for [`LAST_HEAD_START`] if it took the last browser.
const HEAD_START: Duration = Duration::from_millis(400);
const LAST_HEAD_START: Duration = Duration::from_millis(120);
/// For this long after a session had to wait, the pool is refilled on every core, and gives no head start.
const RUSH: Duration = Duration::from_secs(2);
/// With no session finding the pool low for this long, it shrinks by one.
const SHRINK_AFTER: Duration = Duration::from_secs(20);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const FAILURES_TO_BE_UNHEALTHY: u32 = 3;

pub(super) struct Demand {
    least: usize,
    most: usize,
    cores: usize,
    wanted: usize,
    rush_until: Instant,
    shrink_at: Instant,
    start_at: Instant,
    /// Launches that failed since one last worked.
    failures: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Next {
    Start,
    Discard,
    Wait(Instant),
}

impl Demand {
    pub fn new(least: usize, most: usize, cores: usize, now: Instant) -> Self {
        let most = if least == 0 { 0 } else { most.max(least) };
        Self {
            least,
            most,
            cores,
            wanted: least,
            rush_until: now,
            shrink_at: now + SHRINK_AFTER,
            start_at: now,
            failures: 0,
        }
    }

    /// A session took a warm browser, and `left` remain.
    pub fn hit(&mut self, left: usize, now: Instant) {
        if !self.is_rushed(now) {
            self.start_at = now + if left == 0 { LAST_HEAD_START } else { HEAD_START };
        }
        if left == 0 {
            self.shrink_at = now + SHRINK_AFTER;
        }
    }

    /// A session found no warm browser. More are likely to follow.
    pub fn miss(&mut self, now: Instant) {
        if self.failures == 0 {
            self.wanted = (self.wanted + 1).min(self.most);
            (self.start_at, self.rush_until) = (now, now + RUSH);
            self.shrink_at = now + SHRINK_AFTER;
        }
    }

    /// A warm browser died unused. Its replacement waits a little, in case they all do.
    pub fn died(&mut self, now: Instant) {
        self.start_at = self.start_at.max(now + HEAD_START);
    }

    pub fn launched(&mut self, worked: bool, now: Instant) {
        if !worked {
            self.start_at = now + FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST_BACKOFF);
            self.failures = self.failures.saturating_add(1);
        } else if std::mem::take(&mut self.failures) > 0 {
            self.start_at = now;
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.failures < FAILURES_TO_BE_UNHEALTHY
    }

    pub fn is_rushed(&self, now: Instant) -> bool {
        now < self.rush_until && self.failures == 0
    }

    /// `starting` counts the browsers on their way to the pool, and `promised` those of them that sessions wait for.
    pub fn next(&mut self, ready: usize, starting: usize, promised: usize, now: Instant) -> Next {
        if now >= self.shrink_at {
            self.wanted = self.wanted.saturating_sub(1).max(self.least);
            self.shrink_at = now + SHRINK_AFTER;
        }
        // At rest it starts one at a time, which leaves the other cores to the sessions.
        let at_once = if self.is_rushed(now) { self.cores } else { 1 };
        // After a failure it tries even if none is wanted: an unhealthy worker gets no session that could clear it.
        if ready > self.wanted {
            Next::Discard
        } else if starting >= at_once || (ready + starting - promised >= self.wanted && self.failures == 0) {
            Next::Wait(self.shrink_at)
        } else if now < self.start_at {
            Next::Wait(self.start_at)
        } else {
            Next::Start
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn misses_grow_the_pool_to_its_bound_and_quiet_shrinks_it_back() {
        let now = Instant::now();
        let mut demand = Demand::new(1, 3, 2, now);
        (0..10).for_each(|_| demand.miss(now));
        assert_eq!(
            [demand.next(2, 0, 0, now), demand.next(3, 0, 0, now)],
            [Next::Start, Next::Wait(now + SHRINK_AFTER)]
        );
        assert_eq!(demand.next(3, 0, 0, now + SHRINK_AFTER), Next::Discard);
        assert_eq!(demand.next(2, 0, 0, now + SHRINK_AFTER * 2), Next::Discard);
        assert_eq!(demand.next(1, 0, 0, now + SHRINK_AFTER * 3), Next::Wait(now + SHRINK_AFTER * 4));
    }

    #[test]
    fn the_refill_gives_the_new_session_a_head_start() {
        let now = Instant::now();
        let mut demand = Demand::new(2, 2, 2, now);
        demand.hit(1, now);
        assert_eq!(
            [demand.next(1, 0, 0, now), demand.next(1, 0, 0, now + HEAD_START)],
            [Next::Wait(now + HEAD_START), Next::Start]
        );
    }

    #[test]
    fn after_a_miss_every_core_refills_with_no_head_start_until_the_rush_is_over() {
        let now = Instant::now();
        let mut demand = Demand::new(2, 8, 4, now);
        let rest = Next::Wait(now + SHRINK_AFTER);
        assert_eq!(demand.next(0, 1, 0, now), rest);
        demand.miss(now);
        demand.hit(0, now);
        let next = [(0, 3, 1), (0, 4, 4), (1, 2, 0)]
            .map(|(ready, starting, promised)| demand.next(ready, starting, promised, now));
        assert_eq!(next, [Next::Start, rest, rest]);
        assert_eq!(demand.next(0, 1, 0, now + RUSH), rest);
    }

    #[test]
    fn failures_back_off_and_are_retried_even_with_no_warm_browsers_wanted() {
        let now = Instant::now();
        let mut demand = Demand::new(0, 8, 2, now);
        let mut fail = || {
            demand.launched(false, now);
            demand.miss(now);
            (demand.next(0, 0, 0, now), demand.is_healthy())
        };
        assert_eq!(fail(), (Next::Wait(now + FIRST_BACKOFF), true));
        assert_eq!(fail(), (Next::Wait(now + FIRST_BACKOFF * 2), true));
        assert_eq!((0..50).map(|_| fail()).last(), Some((Next::Wait(now + LONGEST_BACKOFF), false)));
        assert_eq!(demand.next(0, 0, 0, now + LONGEST_BACKOFF), Next::Start);
        demand.launched(true, now);
        assert_eq!((demand.next(1, 0, 0, now), demand.is_healthy()), (Next::Discard, true));
    }
}
