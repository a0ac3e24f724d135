//! All of a session's jails, which are frozen together.

use std::sync::{Arc, OnceLock};

use drover_browser::jail::{Exceeded, Frozen, Process};
use drover_schemas::{Error, ErrorCode};
use drover_store::snapshot::Snapshot;
use futures::future::join_all;
use parking_lot::Mutex;

#[derive(Clone)]
pub struct Jails {
    browser: Option<Process>,
    /// The shell's starts with its first command, and again after one that broke it.
    shell: Arc<Mutex<Option<Process>>>,
    overfull: Arc<OnceLock<Exceeded>>,
}

impl Jails {
    pub fn new(browser: Option<Process>) -> Self {
        Self { browser, shell: Arc::default(), overfull: Arc::default() }
    }

    pub fn shell(&self) -> Option<Process> {
        self.shell.lock().clone()
    }

    pub fn set_shell(&self, process: Process) {
        *self.shell.lock() = Some(process);
    }

    /// Any jail measures all of the session's folders.
    pub async fn enforce_disk_limits(&self) -> Result<(), Exceeded> {
        let Some(jail) = self.browser.clone().or_else(|| self.shell()) else { return Ok(()) };
        jail.enforce_disk_limits().await.inspect_err(|limit| {
            self.overfull.get_or_init(|| *limit);
            self.shell().inspect(Process::kill);
        })
    }

    /// The limit that the session's folders have gone past. The run can neither go on nor be committed.
    pub fn overfull(&self) -> Option<Exceeded> {
        self.overfull.get().copied().or_else(|| self.shell()?.exceeded().filter(Exceeded::is_on_disk))
    }

    pub async fn until_overfull(&self) {
        if let (None, Some(shell)) = (self.overfull(), self.shell()) {
            shell.exited().await;
        }
        if self.overfull().is_none() {
            std::future::pending().await
        }
    }

    /// Tells `snapshot` of the changes that it cannot see by itself, or refuses the commit.
    pub fn before_commit(&self, snapshot: &Snapshot) -> Result<(), Error> {
        if let Some(limit) = self.overfull() {
            return Err(ErrorCode::Unavailable.because(limit.to_string()));
        }
        self.shell().inspect(|shell| snapshot.note_mapped_files(&shell.maps()));
        Ok(())
    }

    pub async fn freeze(&self) -> Vec<Frozen> {
        join_all(self.browser.iter().chain(&self.shell()).map(Process::freeze)).await
    }
}
