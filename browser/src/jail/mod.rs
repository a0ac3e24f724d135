//! The jail in which a session's processes run.
//!
//! Bubblewrap makes the namespaces and runs [`init`] in them. That opens the egress listener and the pipes, hands them
//! to the worker, and becomes Chrome. So Chrome is the jail's process 1, and the kernel ends the rest when it ends.

mod binaries;
mod flags;
mod folders;
mod handover;
mod init;
mod inspect;
mod launch;
mod members;
mod no_sync;
mod process;
mod sandbox;
pub mod shell;
mod spawner;
mod usage;
mod watchdog;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use drover_schemas::{Error, ErrorCode, LaunchSettings, Limits};
use tokio::net::TcpListener;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::binaries::Binaries;
pub use self::flags::extension as extension_folder;
pub use self::folders::Home;
use self::folders::Scratch;
pub use self::init::{INIT_COMMAND, init};
pub use self::process::{Exit, Frozen, Process};
use self::sandbox::{Occupant, Sandbox};
use self::spawner::Spawner;
pub use self::usage::{Exceeded, PARTIAL_DOWNLOADS};
use self::watchdog::Watchdog;

/// How sessions are kept from the machine and from each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Isolation {
    /// Each session has its own mount, process and network namespaces
    #[default]
    Jail,
    /// Chrome runs as a plain child of the worker, and can read what the worker can
    None,
}

#[derive(Clone, Debug)]
pub struct LauncherOptions {
    pub isolation: Isolation,
    /// The default browser. Without it, Chromium is looked for on `PATH`.
    pub chrome: Option<PathBuf>,
    /// Where sessions' folders go. Workers may share it.
    pub scratch: PathBuf,
    /// A program that calls [`init`] when its first argument is [`INIT_COMMAND`].
    pub init: PathBuf,
    pub limits: Limits,
}

/// Makes sessions' folders and starts their browsers. Dropping its last clone kills them all.
#[derive(Clone)]
pub struct Launcher(Arc<Inner>);

struct Inner {
    binaries: Binaries,
    sandbox: Sandbox,
    scratch: Arc<Scratch>,
    spawner: Spawner,
    watchdog: Watchdog,
    limits: Limits,
    tasks: TaskTracker,
    closing: CancellationToken,
}

/// A Chrome that has been started, and may not be ready yet.
pub struct Chrome {
    /// Takes CDP messages, each ended by a zero byte.
    pub commands: pipe::Sender,
    pub messages: pipe::Receiver,
    /// Chrome's SOCKS5 connections arrive here. It has no other way out.
    pub egress: TcpListener,
    pub process: Process,
}

/// A jail that runs a session's commands. It shares only the workspace with the browser's.
pub struct ShellJail {
    pub channel: shell::Channel,
    /// Its proxy connections arrive here. It has no other way out.
    pub egress: TcpListener,
    pub process: Process,
}

impl Launcher {
    /// Fails, naming the fix, if there is no Chrome or the jail cannot start on this machine.
    pub async fn new(options: LauncherOptions) -> Result<Self, Error> {
        let LauncherOptions { isolation, chrome, scratch, init, limits } = options;
        let tasks = TaskTracker::new();
        let folder = Scratch::claim(&scratch, tasks.clone())
            .map_err(|error| unavailable(format!("cannot use {} as --scratch: {error}", scratch.display())))?;
        let launcher = Self(Arc::new(Inner {
            binaries: Binaries::find(chrome.as_deref())?,
            sandbox: Sandbox::new(isolation, &init).await?,
            spawner: Spawner::start().map_err(unavailable)?,
            watchdog: Watchdog::start(folder.path().to_owned()).map_err(unavailable)?,
            scratch: Arc::new(folder),
            limits,
            tasks,
            closing: CancellationToken::new(),
        }));
        launcher.start(&launcher.home()?, Path::new("/bin/true"), &[], Occupant::Browser(&[])).await?;
        launcher.sweep_now_and_then();
        Ok(launcher)
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Empty folders for one session.
    pub fn home(&self) -> Result<Home, Error> {
        Home::create(&self.0.scratch, self.0.sandbox.isolation())
            .map_err(|error| unavailable(format!("cannot make the session's folders: {error}")))
    }

    /// Starts Chrome on `home`'s profile, which no other Chrome may be using.
    pub async fn start_chrome(&self, home: &Home, settings: &LaunchSettings) -> Result<Chrome, Error> {
        let binary = self.0.binaries.for_settings(settings)?;
        let flags = flags::chrome(binary.engine, home, settings, self.0.sandbox.admits_chromes_own())?;
        self.start(home, &binary.path, &flags, Occupant::Browser(&[&binary.installation])).await
    }

    /// Refuses if there is no jail to put a shell in.
    pub fn check_shell(&self) -> Result<(), Error> {
        match self.0.sandbox.isolation() {
            Isolation::Jail => Ok(()),
            Isolation::None => Err(ErrorCode::NotSupported.because("shell: a worker with `--isolation none` has none")),
        }
    }

    pub async fn start_shell(&self, home: &Home) -> Result<ShellJail, Error> {
        self.check_shell()?;
        for (name, text) in shell::ETC {
            tokio::fs::write(home.unseen().join(name), text).await.map_err(unavailable)?;
        }
        let started = self.start(home, Path::new(shell::RUNNER), &[], Occupant::Shell).await?;
        let Chrome { commands, messages, egress, process } = started;
        Ok(ShellJail { channel: shell::Channel::to_runner(commands, messages), egress, process })
    }

    /// Kills every browser, and waits until they and the folders of dropped homes are gone.
    pub async fn close(&self) {
        self.0.closing.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    async fn start(&self, home: &Home, program: &Path, args: &[OsString], who: Occupant<'_>) -> Result<Chrome, Error> {
        let inner = &self.0;
        if inner.closing.is_cancelled() {
            return Err(unavailable("the worker is stopping"));
        }
        let mut command = inner.sandbox.command(home, who, &inner.limits).map_err(unavailable)?;
        command.arg(program).args(args);
        let launch = launch::Launch {
            command,
            isolation: inner.sandbox.isolation(),
            home: home.clone(),
            share: home.share(matches!(who, Occupant::Shell)),
            limits: inner.limits.clone(),
            spawner: inner.spawner.clone(),
            watchdog: inner.watchdog.clone(),
            kill: inner.closing.child_token(),
        };
        launch.start(&inner.tasks).await
    }

    fn sweep_now_and_then(&self) {
        const INTERVAL: Duration = Duration::from_secs(20);
        let scratch = self.0.scratch.clone();
        self.0.tasks.spawn(self.0.closing.clone().run_until_cancelled_owned(async move {
            loop {
                scratch.sweep();
                tokio::time::sleep(INTERVAL).await;
            }
        }));
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

fn unavailable(reason: impl ToString) -> Error {
    ErrorCode::Unavailable.because(reason.to_string())
}
