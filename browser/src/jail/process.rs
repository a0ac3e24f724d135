//! A running jail: freezing it, killing it, and why it ended.

use std::fmt;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use drover_schemas::Limits;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::members::Members;
use super::sandbox::with_advice;
use super::{Exceeded, Home, usage};

/// How long signalled processes have to stop or to die. Only one that is stuck in the kernel needs more.
pub(super) const SETTLE_TIME: Duration = Duration::from_secs(5);

/// All the processes of a jail. They are killed when the last clone is dropped.
#[derive(Clone)]
pub struct Process {
    jail: Arc<Jail>,
    exit: watch::Receiver<Option<Exit>>,
    _kill: Arc<DropGuard>,
}

/// What a jail's handles, its task and the watchdog share.
pub(super) struct Jail {
    pub members: Members,
    /// File systems whose files count as the jail's memory.
    pub in_memory: Vec<OwnedFd>,
    pub limits: Limits,
    pub share: usage::Share,
    workspace: PathBuf,
    profile: PathBuf,
    freezes: Mutex<usize>,
    pub exceeded: OnceLock<Exceeded>,
    kill: CancellationToken,
}

/// Keeps a jail frozen. It thaws when the last of these is dropped.
#[must_use = "the jail thaws when this is dropped"]
pub struct Frozen(Arc<Jail>);

/// Why a jail ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    /// The worker killed it.
    Killed,
    /// It was killed for going past a limit.
    Limit(Exceeded),
    /// It crashed or quit. `status` is 128 plus the number of a signal, and `output` the end of its error log.
    Ended { status: i32, output: String },
}

impl Process {
    pub(super) fn new(jail: Arc<Jail>, exit: watch::Receiver<Option<Exit>>) -> Self {
        Self { _kill: Arc::new(jail.kill.clone().drop_guard()), jail, exit }
    }

    /// Stops every process, and waits until none of their threads runs.
    pub async fn freeze(&self) -> Frozen {
        *self.jail.freezes.lock() += 1;
        let frozen = Frozen(self.jail.clone());
        // Under the lock, so that no stop can follow the thaw of a caller that gave up waiting.
        let is_frozen = |jail: &Jail| {
            let freezes = jail.freezes.lock();
            *freezes == 0 || jail.members.stop()
        };
        if !settle(&self.jail, is_frozen).await {
            tracing::warn!("a thread of a frozen browser is still in the kernel");
        }
        frozen
    }

    /// Measures the folders now, and kills the jail if they are past a limit. Call it before they are saved: a session
    /// that was saved past a limit would be stopped again as soon as it resumed.
    pub async fn enforce_disk_limits(&self) -> Result<(), Exceeded> {
        let jail = self.jail.clone();
        let enforce = move || jail.check_disk(jail.deleted_bytes()).inspect_err(|limit| jail.stop_at(*limit));
        tokio::task::spawn_blocking(enforce).await.unwrap_or(Ok(()))
    }

    /// Kills every process, frozen or not. [`Self::exited`] tells when they are gone.
    pub fn kill(&self) {
        self.jail.kill.cancel();
    }

    /// Waits until every process is gone.
    pub async fn exited(&self) -> Exit {
        let mut exit = self.exit.clone();
        exit.wait_for(Option::is_some).await.ok().and_then(|exit| exit.clone()).unwrap_or(Exit::Killed)
    }

    /// The limit for which it was killed, as soon as that is decided.
    pub fn exceeded(&self) -> Option<Exceeded> {
        self.jail.exceeded.get().copied()
    }

    pub(super) fn members(&self) -> &Members {
        &self.jail.members
    }

    pub fn is_running(&self) -> bool {
        self.exit.borrow().is_none() && !self.jail.kill.is_cancelled()
    }
}

impl Jail {
    pub fn new(
        members: Members,
        in_memory: Vec<OwnedFd>,
        home: &Home,
        limits: Limits,
        share: usage::Share,
        kill: CancellationToken,
    ) -> Self {
        let (workspace, profile) = (home.workspace().into(), home.profile().into());
        let (freezes, exceeded) = (Mutex::new(0), OnceLock::new());
        Self { members, in_memory, limits, share, workspace, profile, freezes, exceeded, kill }
    }

    pub fn deleted_bytes(&self) -> u64 {
        usage::deleted_bytes(self.members.iter(), &self.workspace)
    }

    /// `deleted` is from [`Self::deleted_bytes`].
    pub fn check_disk(&self, deleted: u64) -> Result<(), Exceeded> {
        usage::check_disk(&self.workspace, &self.profile, deleted, &self.limits)
    }

    pub fn stop_at(&self, limit: Exceeded) {
        self.exceeded.get_or_init(|| limit);
        self.kill.cancel();
        self.members.kill();
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let mut freezes = self.0.freezes.lock();
        *freezes -= 1;
        if *freezes == 0 && !self.0.kill.is_cancelled() {
            self.0.members.signal(Signal::CONT);
        }
    }
}

/// No event says that other processes' threads have stopped or died, so this looks until `done`, off the runtime.
pub(super) async fn settle(jail: &Arc<Jail>, done: fn(&Jail) -> bool) -> bool {
    let (jail, start) = (jail.clone(), Instant::now());
    let wait = move || loop {
        if done(&jail) {
            return true;
        } else if start.elapsed() > SETTLE_TIME {
            return false;
        }
        std::thread::sleep((start.elapsed() / 4).max(Duration::from_micros(200)));
    };
    tokio::task::spawn_blocking(wait).await.unwrap_or(false)
}

impl Exit {
    /// For a launch that failed: also what was logged, and the fix if there is a known one.
    pub fn explained(&self) -> String {
        match self {
            Self::Ended { output, .. } => with_advice(self, output),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed => write!(f, "the browser was stopped"),
            Self::Limit(limit) => write!(f, "{limit}"),
            Self::Ended { status: status @ 129.., .. } => write!(f, "the browser was ended by signal {}", status - 128),
            Self::Ended { status, .. } => write!(f, "the browser exited with status {status}"),
        }
    }
}
