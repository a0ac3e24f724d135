//! Keeps a press from the frames that it is not meant for. One may slide under the pointer at any time.

use std::time::Duration;

use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::context::Page;
use super::locate::disarm_on_drop;
use crate::Undo;
use crate::cdp::Ignored;
use crate::page::World;

/// How long a busy frame may hold a click up. After that it goes unguarded.
const PATIENCE: Duration = Duration::from_millis(250);

/// A guard in each of a tab's documents but the target's, which swallows any press.
pub(super) struct Fence(Vec<(World, Undo)>);

async fn ask<T: DeserializeOwned>(page: &Page<'_>, world: &World, helper: &'static str) -> Option<T> {
    tokio::time::timeout(PATIENCE, world.call(page.connection(), helper, json!([]))).await.ok()?.ok()?
}

impl Fence {
    pub async fn around(page: &Page<'_>, target: &World) -> Self {
        let others = page.with(|tab| {
            let worlds = tab.frames().filter_map(|(_, frame)| frame.world.clone());
            worlds.filter(|world| world.frame != target.frame).collect::<Vec<_>>()
        });
        let posts = others.into_iter().flatten().map(async |world| {
            let undo = disarm_on_drop(page, &world);
            ask::<Ignored>(page, &world, "fence").await.map(|_| (world, undo))
        });
        Self(join_all(posts).await.into_iter().flatten().collect())
    }

    /// Takes the guards away, and tells whether one of them caught the press.
    pub async fn lift(self, page: &Page<'_>) -> bool {
        let caught = self.0.into_iter().map(async |(world, undo)| {
            let caught = ask::<bool>(page, &world, "disarm").await;
            if caught.is_some() {
                undo.cancel();
            }
            caught == Some(true)
        });
        join_all(caught).await.contains(&true)
    }
}
