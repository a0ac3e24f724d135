//! The task that starts a jail and sees it to its end.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

use drover_schemas::{Error, Limits};
use rustix::process::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::net::{TcpListener, UnixStream};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::handover::Handover;
use super::members::Members;
use super::process::{Jail, SETTLE_TIME, settle};
use super::sandbox::with_advice;
use super::spawner::Spawner;
use super::watchdog::Watchdog;
use super::{Chrome, Exit, Home, Isolation, Process, unavailable};

const HANDOVER_TIME: Duration = Duration::from_secs(20);
const OUTPUT_KEPT: usize = 1024;

/// A jail to be started. Its task keeps the home and the spawner until the last process is gone.
pub(super) struct Launch {
    pub command: Command,
    pub isolation: Isolation,
    pub home: Home,
    pub limits: Limits,
    pub share: super::usage::Share,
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
        let Self { command, isolation, home, limits, share, spawner, watchdog, kill } = self;
        let (mut child, socket) = match spawn(command, &spawner).await {
            Ok(spawned) => spawned,
            Err(error) => return drop(reply.send(Err(error.to_string()))),
        };
        let output = AbortOnDropHandle::new(tokio::spawn(last_output(child.stderr.take())));
        let output = async { timeout(SETTLE_TIME, output).await.ok().and_then(Result::ok).unwrap_or_default() };
        let group = child.id().and_then(|id| Pid::from_raw(id as i32)).filter(|_| isolation == Isolation::None);
        let (report, exit) = watch::channel(None);
        let handover = timeout(HANDOVER_TIME, Handover::receive(socket)).await.unwrap_or_else(|late| Err(late.into()));
        let adopt = |Handover { listener, commands, messages, proc, in_memory }| {
            let in_memory = if group.is_none() { in_memory.into() } else { Vec::new() };
            let jail = Arc::new(Jail::new(Members::new(proc, group), in_memory, &home, limits, share, kill.clone()));
            let listener = std::net::TcpListener::from(listener);
            listener.set_nonblocking(true)?;
            let chrome = Chrome {
                commands: pipe::Sender::from_owned_fd(commands)?,
                messages: pipe::Receiver::from_owned_fd(messages)?,
                egress: TcpListener::from_std(listener)?,
                process: Process::new(jail.clone(), exit),
            };
            Ok((chrome, jail))
        };
        let (chrome, jail) = match handover.and_then(adopt) {
            Ok(adopted) => adopted,
            Err(error) => {
                let _ = child.kill().await;
                return drop(reply.send(Err(with_advice(error, &output.await))));
            }
        };
        let watched = watchdog.watch(jail.clone());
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

/// Reads to the end, and gives the last of it as one line.
async fn last_output(stderr: Option<ChildStderr>) -> String {
    let Some(mut stderr) = stderr else { return String::new() };
    let mut kept = Vec::with_capacity(2 * OUTPUT_KEPT);
    while stderr.read_buf(&mut kept).await.is_ok_and(|length| length > 0) {
        kept.drain(..kept.len().saturating_sub(OUTPUT_KEPT));
    }
    String::from_utf8_lossy(&kept).split_whitespace().collect::<Vec<_>>().join(" ")
}
