//! One clock for a process's periodic work. On an idle machine, waking costs more than most of that work does, so
//! duties that can wait a little wake together.

use std::{sync::LazyLock, time::Duration};

use tokio::time::Instant;

static FIRST_BEAT: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The last time, up to `due`, that is a whole number of `period`s after the first beat.
pub fn last_before(due: Instant, period: Duration) -> Instant {
    due - Duration::from_nanos((due.saturating_duration_since(*FIRST_BEAT).as_nanos() % period.as_nanos()) as u64)
}

/// Waits for the next beat, which is at most `period` away.
pub async fn next(period: Duration) {
    tokio::time::sleep_until(last_before(Instant::now() + period, period)).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_within_one_period_share_a_beat() {
        let at = |ms| *FIRST_BEAT + Duration::from_millis(ms);
        let beats = [0, 199, 200, 399, 1050].map(|ms| last_before(at(ms), Duration::from_millis(200)));
        assert_eq!(beats, [0, 0, 200, 200, 1000].map(at));
    }
}
