//! Following downloads by the browser's own list of them, which a flood of other events cannot push them out of.

use drover_schemas::action::DownloadInfo;

use crate::Browser;
use crate::model::Moment;

/// Sees the downloads that begin after it was made.
pub struct DownloadWatch {
    browser: Browser,
    since: Moment,
    seen: Moment,
}

impl Browser {
    pub fn watch_downloads(&self) -> DownloadWatch {
        let since = self.model().tick();
        DownloadWatch { browser: self.clone(), since, seen: since }
    }
}

impl DownloadWatch {
    /// Those that have ended since the last call, each with the reason if it left no file.
    pub fn ended(&mut self) -> Vec<(DownloadInfo, Option<String>)> {
        let mut model = self.browser.model();
        let seen = std::mem::replace(&mut self.seen, model.tick());
        let watched = model.downloads.iter().filter(|download| download.began_at > self.since);
        let ended = watched.filter_map(|download| {
            let (_, failure) = download.ended.as_ref().filter(|(at, _)| *at > seen)?;
            Some((download.info.clone(), failure.clone()))
        });
        ended.collect()
    }

    /// Waits until none of them is running. False if the browser ended first.
    pub async fn finished(&self) -> bool {
        let finished = self.browser.until(|model| {
            model.downloads.iter().all(|it| it.began_at < self.since || it.ended.is_some()).then_some(())
        });
        finished.await.is_ok()
    }
}
