//! The worker's capacity.

use tokio::sync::watch;

pub struct Slots {
    capacity: u32,
    used: watch::Sender<u32>,
}

/// Room to run one session. Dropping it frees the room.
pub struct Slot(watch::Sender<u32>);

impl Slots {
    pub fn new(capacity: u32) -> Self {
        Self { capacity, used: watch::Sender::new(0) }
    }

    pub fn take(&self) -> Option<Slot> {
        let take = |used: &mut u32| {
            let free = *used < self.capacity;
            *used += u32::from(free);
            free
        };
        self.used.send_if_modified(take).then(|| Slot(self.used.clone()))
    }

    pub fn used(&self) -> watch::Receiver<u32> {
        self.used.subscribe()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.send_modify(|used| *used -= 1);
    }
}
