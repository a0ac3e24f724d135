//! All of a session's jails, which are frozen together.

use std::sync::Arc;

use drover_browser::jail::{Exceeded, Frozen, Process};
use futures::future::join_all;
use parking_lot::Mutex;

#[derive(Clone)]
pub struct Jails {
    browser: Option<Process>,
    /// The shell's starts with its first command, and again after one that broke it.
    shell: Arc<Mutex<Option<Process>>>,
}

impl Jails {
    pub fn new(browser: Option<Process>) -> Self {
        Self { browser, shell: Arc::default() }
    }

    pub fn shell(&self) -> Option<Process> {
        self.shell.lock().clone()
    }

    /// Any jail measures all of the session's folders.
    pub async fn enforce_disk_limits(&self) -> Result<(), Exceeded> {
        match self.browser.clone().or_else(|| self.shell()) {
            Some(jail) => jail.enforce_disk_limits().await,
            None => Ok(()),
        }
    }

    pub async fn freeze(&self) -> Vec<Frozen> {
        join_all(self.browser.iter().chain(&self.shell()).map(Process::freeze)).await
    }
}
