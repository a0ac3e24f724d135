//! A child process that is kept running until it is stopped, and never outlives its parent.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::process::{Pid, Signal, getpid, getppid, kill_process, set_parent_process_death_signal};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{debug, error, warn};

use crate::config;

const START_DEADLINE: Duration = Duration::from_secs(120);
const STOP_DEADLINE: Duration = Duration::from_secs(120);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(10);

pub struct Program {
    pub name: String,
    pub path: PathBuf,
    pub args: Vec<OsString>,
    pub dir: Option<PathBuf>,
    /// The stream on which it says that it is ready. If that is stdout, its stderr is ours.
    pub reports_on: Stream,
    /// Part of the line that says so.
    pub ready: &'static str,
    pub stop_with: Signal,
}

pub enum Stream {
    Stdout,
    Stderr,
}

/// Dropping it kills the process.
pub struct Service {
    pid: watch::Receiver<u32>,
    stop: CancellationToken,
    supervisor: AbortOnDropHandle<()>,
}

struct Running {
    child: Child,
    pid: u32,
    _log: AbortOnDropHandle<()>,
}

impl Service {
    /// Returns once the program is ready. Only a program that got so far is started again when it dies.
    pub async fn start(program: Program) -> anyhow::Result<Self> {
        let running = program.launch().await?;
        let (announce, pid) = watch::channel(running.pid);
        let stop = CancellationToken::new();
        let supervisor = AbortOnDropHandle::new(tokio::spawn(program.supervise(running, announce, stop.clone())));
        Ok(Self { pid, stop, supervisor })
    }

    /// Of the latest process that became ready.
    pub fn pid(&self) -> u32 {
        *self.pid.borrow()
    }

    pub async fn stop(self) {
        self.stop.cancel();
        let _ = self.supervisor.await;
    }
}

impl Program {
    async fn supervise(self, mut running: Running, announce: watch::Sender<u32>, stop: CancellationToken) {
        let mut delay = FIRST_RETRY;
        loop {
            let started = Instant::now();
            let Some(exit) = stop.run_until_cancelled(running.child.wait()).await else {
                return self.halt(running).await;
            };
            let exit = exit.map_or_else(|error| error.to_string(), |status| status.to_string());
            warn!("{} ended ({exit}); starting it again", self.name);
            if started.elapsed() > LAST_RETRY {
                delay = FIRST_RETRY;
            }
            let Some(next) = stop.run_until_cancelled(self.relaunch(&mut delay)).await else { return };
            running = next;
            announce.send_replace(running.pid);
        }
    }

    async fn relaunch(&self, delay: &mut Duration) -> Running {
        loop {
            sleep(*delay).await;
            *delay = (*delay * 2).min(LAST_RETRY);
            match self.launch().await {
                Ok(running) => return running,
                Err(cause) => error!("{cause:#}"),
            }
        }
    }

    async fn halt(&self, mut running: Running) {
        if let Some(pid) = running.child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
            let _ = kill_process(pid, self.stop_with);
        }
        if timeout(STOP_DEADLINE, running.child.wait()).await.is_err() {
            warn!("{} did not stop within {STOP_DEADLINE:?}; killing it", self.name);
            let _ = running.child.kill().await;
        }
    }

    async fn launch(&self) -> anyhow::Result<Running> {
        let name = self.name.clone();
        let mut child = self.command().spawn().with_context(|| format!("cannot start {}", self.path.display()))?;
        let pid = child.id().context("a new child has an id")?;
        let reports: Box<dyn AsyncRead + Send + Unpin> = match self.reports_on {
            Stream::Stdout => Box::new(child.stdout.take().context("stdout is piped")?),
            Stream::Stderr => Box::new(child.stderr.take().context("stderr is piped")?),
        };
        let mut lines = BufReader::new(reports).split(b'\n');
        let mut said = String::new();
        let ready = async {
            while let Some(line) = lines.next_segment().await? {
                let line = String::from_utf8_lossy(&line);
                if line.contains(self.ready) {
                    return Ok(());
                }
                said.extend(["\n  ", &line]);
            }
            bail!("it ended ({})", child.wait().await?)
        };
        if let Err(cause) = timeout(START_DEADLINE, ready).await.context("it never became ready").flatten() {
            bail!("{name} did not start: {cause:#}{said}");
        }
        let log = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_segment().await {
                debug!("{name}: {}", String::from_utf8_lossy(&line));
            }
        }));
        Ok(Running { child, pid, _log: log })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        // In a group of its own it does not get the terminal's Ctrl-C, and is stopped in its turn.
        command.args(&self.args).stdin(Stdio::null()).process_group(0).kill_on_drop(true);
        match self.reports_on {
            Stream::Stdout => command.stdout(Stdio::piped()),
            Stream::Stderr => command.stdout(Stdio::null()).stderr(Stdio::piped()),
        };
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        // These have been read already, and would beat the child's configuration file.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(config::PREFIX.as_bytes()) {
                command.env_remove(name);
            }
        }
        die_with_parent(&mut command);
        command
    }
}

/// Has the kernel kill the child when the calling thread ends, however it ends.
#[allow(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    let parent = getpid();
    let tie = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    };
    // SAFETY: between fork and exec, `tie` makes two system calls; it allocates nothing and takes no lock.
    unsafe { command.pre_exec(tie) };
}
