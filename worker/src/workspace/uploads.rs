//! Files that streams bring. One enters the workspace only once it is whole, by a command of its own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::body::Body;
use drover_browser::jail::Exceeded;
use drover_schemas::{Error, ErrorCode, Limits};
use futures::StreamExt;
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::io::{AsyncWriteExt, BufWriter};
use uuid::Uuid;

use super::{Workspace, broken, no_room, on_disk};
use crate::session::access::Access;

/// How long an upload may send nothing, and how long a whole one waits for its command.
const PATIENCE: Duration = Duration::from_secs(120);

/// Together they take up no more than a workspace may.
#[derive(Default)]
pub struct Uploads(Mutex<HashMap<Uuid, Upload>>);

#[derive(Default)]
struct Upload {
    size: u64,
    whole: Option<NamedTempFile>,
}

/// Dropping it deletes the upload, unless that has been taken.
struct Claim(std::sync::Weak<Access>, Uuid);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.upgrade().and_then(|access| access.uploads.take(self.1));
    }
}

impl Uploads {
    pub fn take(&self, id: Uuid) -> Option<NamedTempFile> {
        self.0.lock().remove(&id)?.whole
    }

    fn grow(&self, id: Uuid, by: usize, limits: &Limits) -> Result<(), Error> {
        let mut uploads = self.0.lock();
        let upload = uploads.entry(id).or_default();
        upload.size += by as u64;
        if upload.size > limits.max_workspace_bytes {
            return Err(no_room(Exceeded::WorkspaceBytes(limits.max_workspace_bytes)));
        }
        let total: u64 = uploads.values().map(|upload| upload.size).sum();
        match uploads.len() > limits.max_queue || total > limits.max_workspace_bytes {
            true => {
                Err(ErrorCode::Busy
                    .because("the session's uploads together are past --max-queue or --max-workspace-bytes"))
            }
            false => Ok(()),
        }
    }
}

/// Gives the id by which the whole upload can be taken.
pub async fn receive(access: &Arc<Access>, body: Body, limits: &Limits) -> Result<Uuid, Error> {
    let (id, home) = (Uuid::new_v4(), access.home.clone());
    let claim = Claim(Arc::downgrade(access), id);
    access.uploads.grow(id, 0, limits)?;
    let draft = on_disk(move || Workspace::open(&home)?.draft()).await?;
    let file = tokio::fs::File::from_std(draft.as_file().try_clone().map_err(broken)?);
    let (mut file, mut body) = (BufWriter::with_capacity(512 << 10, file), body.into_data_stream());
    let cut_off = || ErrorCode::Unavailable.because("the upload broke off, and nothing was written");
    while let Some(piece) = tokio::time::timeout(PATIENCE, body.next()).await.map_err(|_| cut_off())? {
        let piece = piece.map_err(|_| cut_off())?;
        access.uploads.grow(id, piece.len(), limits)?;
        file.write_all(&piece).await.map_err(broken)?;
    }
    file.flush().await.map_err(broken)?;
    access.uploads.0.lock().entry(id).or_default().whole = Some(draft);
    tokio::spawn(async move {
        tokio::time::sleep(PATIENCE).await;
        drop(claim);
    });
    Ok(id)
}
