//! A running jail: starting it, freezing it, and its end.

use std::fmt;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use drover_schemas::Error;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::net::{TcpListener, UnixStream};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::handover::Handover;
use super::members::Members;
use super::spawner::Spawner;
use super::watchdog::Watchdog;
use super::{Chrome, Exceeded, Home, Isolation, sandbox, unavailable};

const HANDOVER_TIME: Duration = Duration::from_secs(20);
/// How long signalled processes have to stop or to die. Only one that is stuck in the kernel needs more.
const SETTLE_TIME: Duration = Duration::from_secs(5);
const OUTPUT_KEPT: usize = 1024;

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
    freezes: Mutex<usize>,
    exceeded: OnceLock<Exceeded>,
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

    /// Kills every process, frozen or not. [`Self::exited`] tells when they are gone.
    pub fn kill(&self) {
        self.jail.kill.cancel();
    }

    /// Waits until every process is gone.
    pub async fn exited(&self) -> Exit {
        let mut exit = self.exit.clone();
        exit.wait_for(Option::is_some).await.ok().and_then(|exit| exit.clone()).unwrap_or(Exit::Killed)
    }

    pub fn is_running(&self) -> bool {
        self.exit.borrow().is_none() && !self.jail.kill.is_cancelled()
    }
}

impl Jail {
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
async fn settle(jail: &Arc<Jail>, done: fn(&Jail) -> bool) -> bool {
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
            Self::Ended { output, .. } => with_output(self, output),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed => write!(f, "the browser was stopped"),
            Self::Limit(limit) => write!(f, "the browser was stopped, because {limit}"),
            Self::Ended { status: status @ 129.., .. } => write!(f, "the browser was ended by signal {}", status - 128),
            Self::Ended { status, .. } => write!(f, "the browser exited with status {status}"),
        }
    }
}

fn with_output(what: impl fmt::Display, output: &str) -> String {
    match sandbox::advice(output) {
        Some(advice) => format!("{what} ({output}). {advice}"),
        None if output.is_empty() => what.to_string(),
        None => format!("{what} ({output})"),
    }
}

/// A jail to be started. Its task keeps the home and the spawner until the last process is gone.
pub(super) struct Launch {
    pub command: Command,
    pub isolation: Isolation,
    pub home: Home,
    pub spawner: Spawner,
    pub watchdog: Watchdog,
    pub kill: CancellationToken,
}

impl Launch {
    pub async fn start(self, tasks: &TaskTracker) -> Result<Chrome, Error> {
        let (reply, started) = oneshot::channel();
        tasks.spawn(self.run(reply));
        let started = started.await.map_err(unavailable)?;
        started.map_err(|reason| unavailable(format!("the jail did not start: {reason}")))
    }

    async fn run(self, reply: oneshot::Sender<Result<Chrome, String>>) {
        let Self { command, isolation, home, spawner, watchdog, kill } = self;
        let (mut child, socket) = match spawn(command, &spawner).await {
            Ok(spawned) => spawned,
            Err(error) => return drop(reply.send(Err(error.to_string()))),
        };
        let output = AbortOnDropHandle::new(tokio::spawn(last_output(child.stderr.take())));
        let output = async { timeout(SETTLE_TIME, output).await.ok().and_then(Result::ok).unwrap_or_default() };
        let group = child.id().and_then(|id| Pid::from_raw(id as i32)).filter(|_| isolation == Isolation::None);
        let (report, exit) = watch::channel(None);
        let handover = timeout(HANDOVER_TIME, Handover::receive(socket)).await.unwrap_or_else(|late| Err(late.into()));
        let chrome = match handover.and_then(|handover| adopt(handover, group, kill.clone(), exit)) {
            Ok(chrome) => chrome,
            Err(error) => {
                let _ = child.kill().await;
                return drop(reply.send(Err(with_output(error, &output.await))));
            }
        };
        let jail = chrome.process.jail.clone();
        let watched = watchdog.watch(jail.clone(), &home);
        // If the caller has gone, this drops the process, which kills it.
        drop(reply.send(Ok(chrome)));

        let own_end = kill.run_until_cancelled(child.wait()).await;
        drop(watched);
        jail.members.kill();
        if own_end.is_none() {
            let _ = child.wait().await;
        }
        // Only bubblewrap's own exit with its child's status proves that the jail is empty.
        if group.is_some() || own_end.is_some() {
            settle(&jail, |jail| jail.members.iter().all(|member| member.stat.is_dead())).await;
        }
        report.send_replace(Some(match (jail.exceeded.get(), own_end) {
            (Some(limit), _) => Exit::Limit(*limit),
            (None, Some(Ok(end))) => {
                let status = end.code().or(end.signal().map(|signal| 128 + signal)).unwrap_or_default();
                Exit::Ended { status, output: output.await }
            }
            (None, _) => Exit::Killed,
        }));
    }
}

async fn spawn(mut command: Command, spawner: &Spawner) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let ours = UnixStream::from_std(ours)?;
    command.stdin(OwnedFd::from(theirs));
    Ok((spawner.spawn(command).await?, ours))
}

fn adopt(
    handover: Handover,
    group: Option<Pid>,
    kill: CancellationToken,
    exit: watch::Receiver<Option<Exit>>,
) -> io::Result<Chrome> {
    let listener = std::net::TcpListener::from(handover.listener);
    listener.set_nonblocking(true)?;
    let jail = Jail {
        members: Members::new(handover.proc, group),
        in_memory: if group.is_none() { handover.in_memory.into() } else { Vec::new() },
        freezes: Mutex::new(0),
        exceeded: OnceLock::new(),
        kill: kill.clone(),
    };
    Ok(Chrome {
        commands: pipe::Sender::from_owned_fd(handover.commands)?,
        messages: pipe::Receiver::from_owned_fd(handover.messages)?,
        egress: TcpListener::from_std(listener)?,
        process: Process { jail: Arc::new(jail), exit, _kill: Arc::new(kill.drop_guard()) },
    })
}

/// Reads to the end, and gives the last of it as one line.
async fn last_output(stderr: Option<ChildStderr>) -> String {
    let Some(mut stderr) = stderr else { return String::new() };
    let mut kept = Vec::with_capacity(2 * OUTPUT_KEPT);
    while stderr.read_buf(&mut kept).await.is_ok_and(|length| length > 0) {
        kept.drain(..kept.len().saturating_sub(OUTPUT_KEPT));
    }
    String::from_utf8_lossy(&kept).split_whitespace().collect::<Vec<_>>().join(" ")
}
