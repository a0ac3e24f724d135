//! What a job adds to its batch: it can be cancelled, its downloads finish, and a failure leaves evidence.

use std::{pin::pin, time::Duration};

use drover_browser::{Browser, DownloadWatch};
use drover_schemas::{
    RunId, RunReport,
    action::{ActionResult, Step},
};
use drover_store::bus::{Bus, Signal};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// How long downloads may take after the last action of a job that has no `timeoutMs`.
const DOWNLOADS: Duration = Duration::from_mins(10);
/// The browser remembers only so many downloads that have ended.
const COLLECT: Duration = Duration::from_millis(250);
const EVIDENCE_MS: u64 = 10_000;

pub struct Escort {
    pub run: Option<RunId>,
    pub bus: Bus,
    /// The session's policy allows screenshots without asking.
    pub may_picture: bool,
    pub browser: Browser,
    pub deadline: Option<Instant>,
    pub interrupt: CancellationToken,
}

impl Escort {
    /// Runs a batch's actions. Only a job's has a report.
    pub async fn see_through(
        self,
        actions: impl Future<Output = Vec<ActionResult>>,
    ) -> (Vec<ActionResult>, Option<RunReport>) {
        let Some(run) = &self.run else { return (actions.await, None) };
        let mut cancel = self.bus.listen(Signal::Cancel(run)).await;
        let (mut ended, running) = (self.browser.watch_downloads(), self.browser.watch_downloads());
        let mut report = RunReport::default();
        let mut work = pin!(async {
            let results = actions.await;
            let whole = results.iter().any(|result| !result.ok) || self.finish(&running).await;
            (results, whole)
        });
        let (results, whole) = loop {
            tokio::select! {
                done = &mut work => break done,
                () = cancel.heard() => self.interrupt.cancel(),
                () = tokio::time::sleep(COLLECT) => collect(&mut ended, &mut report),
            }
        };
        collect(&mut ended, &mut report);
        if !whole {
            report.broken_download.get_or_insert("a download was still running when the job had to stop".into());
        }
        if report.broken_download.is_some() || results.iter().any(|result| !result.ok) {
            let tabs = self.look(json!({"action": "tabs"})).await;
            let current = tabs["current"].as_u64().map(|index| &tabs["tabs"][index as usize]);
            report.url = current.and_then(|tab| tab["url"].as_str()).map(str::to_owned);
            if self.may_picture {
                let picture = self.look(json!({"action": "screenshot", "maxWidth": 1920})).await;
                report.screenshot = picture["data"].as_str().map(str::to_owned);
            }
        }
        (results, Some(report))
    }

    /// Whether the downloads ended before the job had to.
    async fn finish(&self, downloads: &DownloadWatch) -> bool {
        tokio::select! {
            biased;
            finished = downloads.finished() => finished,
            () = self.interrupt.cancelled() => false,
            () = tokio::time::sleep_until(self.deadline.unwrap_or_else(|| Instant::now() + DOWNLOADS)) => false,
        }
    }

    /// The value of an action that only reads, or null.
    async fn look(&self, action: Value) -> Value {
        let Ok(step) = serde_json::from_value::<Step>(action) else { return Value::Null };
        let result = self.browser.run(&Step { timeout_ms: Some(EVIDENCE_MS), ..step }, None, &self.interrupt).await;
        result.value.and_then(|value| serde_json::from_str(value.get()).ok()).unwrap_or_default()
    }
}

fn collect(downloads: &mut DownloadWatch, report: &mut RunReport) {
    for (download, failure) in downloads.ended() {
        report.files.extend(download.path.zip(download.size));
        if let Some(why) = failure {
            report.broken_download.get_or_insert(format!("the download of `{}` failed: {why}", download.filename));
        }
    }
}
