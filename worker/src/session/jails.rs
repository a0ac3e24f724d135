//! All of a session's jails, which are frozen together.

use std::sync::Arc;

use drover_browser::jail::{Frozen, Process};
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

    pub async fn freeze(&self) -> Vec<Frozen> {
        join_all(self.browser.iter().chain(&self.shell()).map(Process::freeze)).await
    }
}
