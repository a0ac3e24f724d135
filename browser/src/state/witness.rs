//! Reads the localStorage of an area that no document can read, through a stub in a hidden tab.
//!
//! That takes a new process, so it starts as soon as the last document leaves, while the next page loads.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::area::Area;
use super::model::{Model, Visit};
use super::shared::{Failure, Shared};
use super::stub::{HiddenTab, Order};

/// How long captures wait for one visit.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
/// A page's `pagehide` handlers may still be running after the next page has come. Chrome gives them this long.
const UNLOAD_MS: u64 = 500;
const MAX_TRIES: usize = 3;

pub(super) fn request(shared: &Arc<Shared>, model: &mut Model, area: Area) {
    if model.visits.values().any(|visit| visit.area == area && !visit.reading) {
        return;
    }
    let serial = model.serial();
    model.visits.insert(serial, Visit { area: area.clone(), requested: Instant::now(), reading: false });
    let task = shared.clone();
    shared.spawn(async move {
        for _ in 0..MAX_TRIES {
            if visit(&task, serial, &area).await.is_ok() {
                return;
            }
        }
        task.update(|model| {
            model.visits.remove(&serial);
            model.unread.insert(area);
        });
    });
}

/// Waits for the visits that were requested before the serial `before`.
pub(super) async fn wait(shared: &Shared, before: u64) {
    let last = shared.model().visits.range(..before).next_back().map(|(_, visit)| visit.requested);
    if let Some(requested) = last {
        let done = |model: &Model| model.visits.range(..before).next().is_none().then_some(());
        // One that is late is stored as unread.
        let _ = shared.until(requested + PATIENCE, done).await;
    }
}

async fn visit(shared: &Shared, serial: u64, area: &Area) -> Result<(), Failure> {
    let permit = shared.hidden_tabs.acquire().await;
    let tab = HiddenTab::open(shared).await?;
    tab.stubs.go(&format!("{}/", area.top())).await?;
    if let Some(visit) = shared.model().visits.get_mut(&serial) {
        visit.reading = true;
    }
    read(shared, &tab, area, None).await?;
    drop(permit);
    shared.update(|model| {
        model.visits.remove(&serial);
        model.unread.remove(area);
    });
    let _ = read(shared, &tab, area, Some(UNLOAD_MS)).await;
    Ok(())
}

async fn read(shared: &Shared, tab: &HiddenTab, area: &Area, mut wait_ms: Option<u64>) -> Result<(), Failure> {
    for _ in 0..MAX_TRIES {
        let known = shared.model().local.digest(area);
        let order = Order { known: Some(known), wait_ms: wait_ms.take(), ..Order::default() };
        let delta = tab.stubs.run(area, order).await?.ok_or(Failure::Page)?;
        if shared.model().local.apply(area, known, delta) {
            return Ok(());
        }
    }
    // Something else keeps the copy moving, so the area is being read after all.
    Ok(())
}
