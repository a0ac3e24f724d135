//! Downloads. Chrome writes each into the profile under a random name; once whole, it moves into the workspace.

use std::io;
use std::path::Path;
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use chromiumoxide::cdp::browser_protocol::browser::{
    CancelDownloadParams, SetDownloadBehaviorBehavior, SetDownloadBehaviorParams,
};
use drover_schemas::action::DownloadInfo;
use drover_schemas::workspace::DOWNLOADS;
use drover_schemas::{SkipKind, Skipped};
use rustix::fs::{RenameFlags, renameat_with};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::browser::Core;
use crate::cdp::{CdpError, Ignored, Reply, decode};
use crate::events::shorten;
use crate::jail::PARTIAL_DOWNLOADS;
use crate::model::{Model, Moment};
use crate::{Browser, BrowserEvent};

/// The most downloads that run at once, and the most ended ones that are remembered.
const MOST: usize = 256;

pub(crate) struct Download {
    pub guid: String,
    pub info: DownloadInfo,
    pub began_at: Moment,
    /// When it ended, and why it left no file.
    pub ended: Option<(Moment, Option<String>)>,
    /// A `wait` has returned it.
    pub claimed: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct DownloadEvent {
    guid: String,
    frame_id: String,
    url: String,
    suggested_filename: String,
    state: String,
    received_bytes: f64,
    total_bytes: f64,
}

impl Browser {
    /// What a restore from the present state will have to report: a download does not go on in another browser.
    pub fn unfinished_downloads(&self) -> Vec<Skipped> {
        let model = self.model();
        let unfinished = model.downloads.iter().filter(|download| download.ended.is_none());
        let skipped = |info: &DownloadInfo| Skipped {
            kind: SkipKind::Download,
            origin: url::Url::parse(&info.url).ok().map(|url| url.origin().ascii_serialization()),
            reason: format!("`{}` had not finished downloading", info.filename),
        };
        unfinished.map(|download| skipped(&download.info)).collect()
    }

    /// Waits until no download is running.
    pub async fn downloads_finished(&self) {
        let _ = self.until(|model| model.downloads.iter().all(|it| it.ended.is_some()).then_some(())).await;
    }
}

impl Core {
    /// In a CDP client's browser context, or in the default one.
    pub(crate) fn accept_downloads(&self, context: Option<&str>) -> Reply<Ignored> {
        let behavior = SetDownloadBehaviorParams {
            download_path: Some(self.options.inner_profile.join(PARTIAL_DOWNLOADS).to_string_lossy().into_owned()),
            browser_context_id: context.map(|id| id.to_owned().into()),
            events_enabled: Some(true),
            ..SetDownloadBehaviorParams::new(SetDownloadBehaviorBehavior::AllowAndName)
        };
        self.connection.send(None, behavior)
    }

    pub(crate) fn on_download_event(
        self: &Arc<Self>,
        model: &mut Model,
        method: &str,
        params: &RawValue,
    ) -> Result<(), CdpError> {
        crate::relay::tell_of_download(self, model, method, params);
        match method {
            "Browser.downloadWillBegin" => self.download_began(model, decode(params)?),
            "Browser.downloadProgress" => self.download_advanced(model, decode(params)?),
            _ => {}
        }
        Ok(())
    }

    fn download_began(&self, model: &mut Model, event: DownloadEvent) {
        for frame in model.tabs.iter_mut().filter_map(|tab| tab.frame_mut(&event.frame_id)) {
            frame.navigation.take_if(|navigation| !navigation.started);
        }
        let running = model.downloads.iter().filter(|download| download.ended.is_none()).count();
        if model.refusing_downloads > 0 || running >= MOST {
            self.connection.send(None, CancelDownloadParams::new(event.guid));
            return;
        }
        if model.downloads.len() - running >= MOST
            && let Some(oldest) = model.downloads.iter().position(|download| download.ended.is_some())
        {
            model.downloads.remove(oldest);
        }
        let (url, filename) = (model.secrets.clean(&event.url), event.suggested_filename);
        let (info, began_at) = (DownloadInfo { url, filename, path: None, size: None }, model.tick());
        model.downloads.push_back(Download { guid: event.guid, info, began_at, ended: None, claimed: false });
    }

    fn download_advanced(self: &Arc<Self>, model: &mut Model, event: DownloadEvent) {
        let DownloadEvent { guid, state, received_bytes, total_bytes, .. } = event;
        let limit = self.options.limits.max_workspace_bytes;
        if received_bytes.max(total_bytes) > limit as f64 && running(model, &guid).is_some() {
            self.connection.send(None, CancelDownloadParams::new(guid.clone()));
            self.download_ended(model, &guid, Err(format!("it is larger than the workspace's {limit} bytes")));
        }
        match state.as_str() {
            "canceled" => self.download_ended(model, &guid, Err("it broke off".into())),
            "completed" if !guid.contains('/') => {
                let (core, wanted) = (self.clone(), running(model, &guid).map(|it| it.info.filename.clone()));
                self.spawn(async move {
                    let (filer, id) = (core.clone(), guid.clone());
                    let filed = tokio::task::spawn_blocking(move || filer.file(&id, wanted.as_deref())).await;
                    let filed = filed.map_err(io::Error::other).flatten();
                    let outcome = filed.map_err(|error| format!("it could not be put in `{DOWNLOADS}`: {error}"));
                    core.download_ended(&mut core.model.lock(), &guid, outcome);
                });
            }
            _ => {}
        }
    }

    fn download_ended(&self, model: &mut Model, guid: &str, outcome: Result<(String, u64), String>) {
        let now = model.tick();
        let Some(download) = running(model, guid) else { return };
        if let Ok((name, size)) = &outcome {
            let path = format!("{DOWNLOADS}/{name}");
            (download.info.path, download.info.size) = (Some(path.clone()), Some(*size));
            let _ = self.events.send(BrowserEvent::Download { url: download.info.url.clone(), path, size: *size });
        }
        download.ended = Some((now, outcome.err()));
        self.changed.notify_waiters();
    }

    /// Moves a finished download into the workspace, where it replaces nothing. Gives its name and size there.
    fn file(&self, guid: &str, wanted: Option<&str>) -> io::Result<(String, u64)> {
        let partial = Dir::open_ambient_dir(&self.options.profile, ambient_authority())?.open_dir(PARTIAL_DOWNLOADS)?;
        let filed = wanted.ok_or_else(|| io::Error::other("it is not wanted")).and_then(|wanted| {
            let size = partial.symlink_metadata(guid)?.len();
            let workspace = Dir::open_ambient_dir(&self.options.workspace, ambient_authority())?;
            workspace.create_dir_all(DOWNLOADS)?;
            let folder = workspace.open_dir(DOWNLOADS)?;
            for copy in 0..self.options.limits.max_workspace_files {
                let name = file_name(wanted, copy);
                match renameat_with(&partial, guid, &folder, &name, RenameFlags::NOREPLACE) {
                    Err(rustix::io::Errno::EXIST) => {}
                    renamed => return Ok(renamed.map(|()| (name, size))?),
                }
            }
            Err(io::Error::other("the workspace has too many files"))
        });
        if filed.is_err() {
            let _ = partial.remove_file(guid);
        }
        filed
    }
}

fn running<'a>(model: &'a mut Model, guid: &str) -> Option<&'a mut Download> {
    model.downloads.iter_mut().find(|download| download.guid == guid && download.ended.is_none())
}

/// One safe path component: `a.csv`, then `a (1).csv`.
fn file_name(wanted: &str, copy: u64) -> String {
    let safe = wanted.replace(|c: char| c == '/' || c.is_control(), "_");
    let safe = if safe.trim_matches('.').is_empty() { "download" } else { &safe };
    let extension = Path::new(safe).extension().map_or(0, |extension| extension.len() + 1);
    let stem = &safe[..safe.len() - if extension <= 16 { extension } else { 0 }];
    let (stem, extension) = safe.split_at(stem.strip_suffix(".tar").unwrap_or(stem).len());
    let stem = shorten(stem, 200);
    if copy == 0 { format!("{stem}{extension}") } else { format!("{stem} ({copy}){extension}") }
}

#[cfg(test)]
mod tests {
    use super::file_name;

    #[test]
    fn a_name_is_one_short_component_that_keeps_its_extension() {
        assert_eq!(file_name("a.csv", 0), "a.csv");
        assert_eq!(file_name("a.tar.gz", 2), "a (2).tar.gz");
        assert_eq!(file_name("../../a\n", 0), ".._.._a_");
        assert_eq!(file_name("..", 1), "download (1)");
        let long = file_name(&format!("{}.pdf", "東".repeat(200)), 99_999);
        assert!(long.len() <= 255 && long.ends_with(" (99999).pdf"));
    }
}
