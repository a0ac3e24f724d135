//! Records of sessions that never ran.

use drover_schemas::{EndReason, SessionId, Settings};
use drover_store::{
    Fleet,
    record::{Record, now},
    redis::Commit,
    snapshot::Head,
};
use futures::{TryStreamExt, stream};
use serde_json::json;

/// Stores `count` sessions in the namespace `default`, oldest first. Each has its number as `ticket` in its metadata.
/// They are paused or, if `overdue`, ended and past their retention.
pub async fn store(fleet: &Fleet, count: usize, overdue: bool) -> anyhow::Result<()> {
    let head = &Head::default().to_bytes();
    let records = (0..count).map(|number| {
        let mut record = Record::new(SessionId::generate(), "default".parse()?, Settings::default(), &fleet.limits);
        record.user_metadata.insert("ticket".into(), json!(format!("ticket-{number:06}")));
        if overdue {
            record.end(EndReason::Released, &fleet.limits);
            record.expires_at = now();
        }
        anyhow::Ok(record)
    });
    let stored = stream::iter(records).try_for_each_concurrent(128, |record| async move {
        fleet.redis.create_rebuilt(Commit { head: Some(head), ..Commit::of(&record) }, 0).await;
        Ok(())
    });
    stored.await
}
