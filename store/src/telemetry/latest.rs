//! A reading that anybody may ask for, however often, without multiplying the work.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

/// Takes one reading at a time, and shares it with all who have waited for it.
pub struct Latest<T> {
    lasts: Duration,
    /// With the time at which it was begun.
    reading: Mutex<Option<(Instant, T)>>,
}

impl<T: Clone> Latest<T> {
    /// A reading serves those who ask up to `lasts` after it was begun.
    pub const fn new(lasts: Duration) -> Self {
        Self { lasts, reading: Mutex::const_new(None) }
    }

    pub async fn get(&self, read: impl Future<Output = T>) -> T {
        let asked = Instant::now();
        let mut reading = self.reading.lock().await;
        match &*reading {
            Some((begun, value)) if asked < *begun + self.lasts => value.clone(),
            _ => reading.insert((Instant::now(), read.await)).1.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn those_who_wait_together_share_one_reading() {
        let (latest, readings) = (Latest::new(Duration::ZERO), Cell::new(0));
        let read = async || {
            tokio::task::yield_now().await;
            readings.replace(readings.get() + 1)
        };
        let seen = futures::future::join_all((0..20).map(|_| latest.get(read()))).await;
        assert_eq!((seen[0], &seen[1..]), (0, &[1; 19][..]));
        assert_eq!(latest.get(read()).await, 2);
    }
}
