//! Changing a file, and committing that before anybody hears of it.

use std::{io::Write, path::Path};

use drover_browser::jail::Exceeded;
use drover_schemas::{
    Error, ErrorCode, Limits,
    workspace::{CookieFile, FileChange, FileEdit, FileRef, WorkspacePath},
};
use drover_store::{
    fault,
    outcome::{Outcome, reply},
    redis::Op,
    snapshot::Snapshot,
};
use tempfile::NamedTempFile;

use super::{Fault, Task, access::Access, live::WORKSPACE};
use crate::workspace::{Workspace, broken, cookies, no_room, on_disk};

impl Task {
    pub(super) async fn edit_file(&mut self, op: &Op, FileEdit { path, change }: &FileEdit) -> Result<Outcome, Fault> {
        let access = self.access()?;
        let with_size = |size| reply(&FileRef { path: path.to_string(), size });
        let outcome = match change {
            FileChange::Write(data) => with_size(self.write(&access, path, data.0.clone()).await?),
            FileChange::Place(upload) => {
                let lost = "the session moved or paused during the upload, and nothing was written: send it again";
                let file = access.uploads.take(*upload).ok_or_else(|| ErrorCode::Unavailable.because(lost))?;
                with_size(self.place(&access, path, file).await?)
            }
            FileChange::Delete => {
                let (home, path) = (access.home.clone(), path.clone());
                with_size(on_disk(move || Workspace::open(&home)?.delete(&path)).await?)
            }
            FileChange::ExportCookies => {
                let (text, count) = cookies::export(access.browser()?).await?;
                self.write(&access, path, text.into_bytes()).await?;
                reply(&CookieFile { path: path.to_string(), count })
            }
        };
        fault::step("files.changed");
        Ok(self.commit_work(self.record.clone(), op, outcome, "the workspace was changed").await?)
    }

    async fn write(&mut self, access: &Access, path: &WorkspacePath, bytes: Vec<u8>) -> Result<u64, Error> {
        let home = access.home.clone();
        let file = on_disk(move || {
            let mut file = Workspace::open(&home)?.draft()?;
            file.write_all(&bytes).map_err(broken)?;
            Ok(file)
        });
        self.place(access, path, file.await?).await
    }

    /// Gives the file's size.
    async fn place(&mut self, access: &Access, path: &WorkspacePath, file: NamedTempFile) -> Result<u64, Error> {
        let size = file.as_file().metadata().map_err(broken)?.len();
        let limits = self.worker.fleet.limits.clone();
        check_room(self.load_snapshot().await?, Path::new(path.as_str()), size, &limits).map_err(no_room)?;
        let (home, path) = (access.home.clone(), path.clone());
        on_disk(move || Workspace::open(&home)?.place(&path, file)).await?;
        Ok(size)
    }
}

/// Whether the workspace, as last saved, has room for `size` bytes at `path`.
fn check_room(snapshot: &Snapshot, path: &Path, size: u64, limits: &Limits) -> Result<(), Exceeded> {
    let (totals, replaced) = (snapshot.totals(WORKSPACE), snapshot.path(WORKSPACE, path));
    let is_new = |folder: &&Path| *folder != Path::new("") && snapshot.path(WORKSPACE, folder).is_none();
    let folders = totals.folders + path.ancestors().skip(1).filter(is_new).count() as u64;
    let bytes = (totals.bytes + u128::from(size)).saturating_sub(replaced.map_or(0, |old| old.size).into());
    if bytes > limits.max_workspace_bytes.into() {
        Err(Exceeded::WorkspaceBytes(limits.max_workspace_bytes))
    } else if folders.max(totals.files + u64::from(replaced.is_none())) > limits.max_workspace_files {
        Err(Exceeded::WorkspaceFiles(limits.max_workspace_files))
    } else {
        Ok(())
    }
}
