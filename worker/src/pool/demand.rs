//! How many browsers to keep warm, and when to start the next.

use std::time::Duration;

use tokio::time::Instant;

/// A session's first page has the CPU to itself for this long, or for [`LAST_HEAD_START`] if it took the last browser.
const HEAD_START: Duration = Duration::from_millis(400);
const LAST_HEAD_START: Duration = Duration::from_millis(120);
/// With no session finding the pool low for this long, it shrinks by one.
const SHRINK_AFTER: Duration = Duration::from_secs(20);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const FAILURES_TO_BE_UNHEALTHY: u32 = 3;

pub(super) struct Demand {
    least: usize,
    most: usize,
    wanted: usize,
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
    pub fn new(least: usize, most: usize, now: Instant) -> Self {
        let most = if least == 0 { 0 } else { most.max(least) };
        Self { least, most, wanted: least, shrink_at: now + SHRINK_AFTER, start_at: now, failures: 0 }
    }

    /// A session took a warm browser, and `left` remain.
    pub fn hit(&mut self, left: usize, now: Instant) {
        self.start_at = now + if left == 0 { LAST_HEAD_START } else { HEAD_START };
        if left == 0 {
            self.shrink_at = now + SHRINK_AFTER;
        }
    }

    /// A session found no warm browser. More are likely to follow, so there is no head start.
    pub fn miss(&mut self, now: Instant) {
        if self.failures == 0 {
            self.wanted = (self.wanted + 1).min(self.most);
            self.start_at = now;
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

    pub fn next(&mut self, ready: usize, now: Instant) -> Next {
        if now >= self.shrink_at {
            self.wanted = self.wanted.saturating_sub(1).max(self.least);
            self.shrink_at = now + SHRINK_AFTER;
        }
        // After a failure it tries even if none is wanted: an unhealthy worker gets no session that could clear it.
        if ready > self.wanted {
            Next::Discard
        } else if ready == self.wanted && self.failures == 0 {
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
        let mut demand = Demand::new(1, 3, now);
        (0..10).for_each(|_| demand.miss(now));
        assert_eq!([demand.next(2, now), demand.next(3, now)], [Next::Start, Next::Wait(now + SHRINK_AFTER)]);
        assert_eq!(demand.next(3, now + SHRINK_AFTER), Next::Discard);
        assert_eq!(demand.next(2, now + SHRINK_AFTER * 2), Next::Discard);
        assert_eq!(demand.next(1, now + SHRINK_AFTER * 3), Next::Wait(now + SHRINK_AFTER * 4));
    }

    #[test]
    fn the_refill_gives_the_new_session_a_head_start() {
        let now = Instant::now();
        let mut demand = Demand::new(2, 2, now);
        demand.hit(1, now);
        assert_eq!(
            [demand.next(1, now), demand.next(1, now + HEAD_START)],
            [Next::Wait(now + HEAD_START), Next::Start]
        );
    }

    #[test]
    fn failures_back_off_and_are_retried_even_with_no_warm_browsers_wanted() {
        let now = Instant::now();
        let mut demand = Demand::new(0, 8, now);
        let mut fail = || {
            demand.launched(false, now);
            demand.miss(now);
            (demand.next(0, now), demand.is_healthy())
        };
        assert_eq!(fail(), (Next::Wait(now + FIRST_BACKOFF), true));
        assert_eq!(fail(), (Next::Wait(now + FIRST_BACKOFF * 2), true));
        assert_eq!((0..50).map(|_| fail()).last(), Some((Next::Wait(now + LONGEST_BACKOFF), false)));
        assert_eq!(demand.next(0, now + LONGEST_BACKOFF), Next::Start);
        demand.launched(true, now);
        assert_eq!((demand.next(1, now), demand.is_healthy()), (Next::Discard, true));
    }
}
