//! The first process of the shell's jail. Commands can neither signal it nor look into it.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use bytes::{Bytes, BytesMut};
use rustix::fs::{Access, MemfdFlags};
use rustix::process::{DumpableBehavior, Pid, WaitOptions};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{Channel, Left, MOST_KEPT, Order, Report, Script, tree};

const PRELUDE: &str = include_str!("prelude.bash");
/// On one line, so that bash's messages count lines as the command does.
const WRAPPER: &str = r#"eval "$1"; set --; eval "$__drover_command"; { __drover_keep; } 2>/dev/null"#;
const PIECE: usize = 64 << 10;

/// Serves until the worker closes its end, which ends the jail.
pub(in crate::jail) fn run(orders: OwnedFd, reports: OwnedFd) -> io::Result<Infallible> {
    // This closes its folder in /proc, and with that its pipes and the worker's binary, to the commands.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let (reports, orders) = (pipe::Sender::from_owned_fd(reports)?, pipe::Receiver::from_owned_fd(orders)?);
        let worker = Channel::new(reports, orders, u32::MAX as usize);
        let mut runner = Runner { worker, children: signal(SignalKind::child())?, room: 0, truncated: false };
        loop {
            tokio::select! {
                _ = runner.children.recv() => drop(reap(None)),
                order = runner.worker.receive() => if let Order::Run(script) = order? {
                    let last = runner.perform(script).await?;
                    runner.worker.send(&last).await?;
                },
            }
        }
    })
}

struct Runner {
    worker: Channel,
    children: Signal,
    room: usize,
    truncated: bool,
}

struct Bash {
    pid: Pid,
    stdout: Output,
    stderr: Output,
    /// Holds the command, and from `left_at` on what it left.
    notes: File,
    left_at: u64,
}

struct Output {
    pipe: pipe::Receiver,
    is_open: bool,
    report: fn(Bytes) -> Report,
}

impl Runner {
    async fn perform(&mut self, script: Script) -> io::Result<Report> {
        let folder = Path::new(OsStr::from_bytes(&script.folder));
        if !folder.is_dir() || rustix::fs::access(folder, Access::EXEC_OK).is_err() {
            return Ok(Report::NoFolder);
        }
        let Bash { pid, mut stdout, mut stderr, notes, left_at } = match Bash::start(&script, folder) {
            Ok(bash) => bash,
            Err(error) => return Ok(Report::NotStarted(error.to_string())),
        };
        (self.room, self.truncated) = (script.room, false);
        let status = loop {
            tokio::select! {
                piece = stdout.next() => self.pass_on(piece?, stdout.report).await?,
                piece = stderr.next() => self.pass_on(piece?, stderr.report).await?,
                order = self.worker.receive::<Order>() => order.map(|_| tree::kill(pid))?,
                _ = self.children.recv() => if let Some(status) = reap(Some(pid)) {
                    break status;
                },
            }
        };
        for mut output in [stdout, stderr] {
            let mut unread = rustix::io::ioctl_fionread(&output.pipe)?;
            while unread > 0 {
                let piece = output.next().await?;
                unread = unread.saturating_sub(piece.len() as u64);
                self.pass_on(piece, output.report).await?;
            }
            // Processes in the background must neither block on the pipe nor die of its closing.
            tokio::spawn(async move { tokio::io::copy(&mut output.pipe, &mut tokio::io::sink()).await });
        }
        Ok(Report::Ended { status, truncated: self.truncated, left: left(&notes, left_at)? })
    }

    async fn pass_on(&mut self, mut piece: Bytes, report: fn(Bytes) -> Report) -> io::Result<()> {
        self.truncated |= piece.len() > self.room;
        piece.truncate(self.room);
        self.room -= piece.len();
        if piece.is_empty() { Ok(()) } else { self.worker.send(&report(piece)).await }
    }
}

impl Bash {
    fn start(script: &Script, folder: &Path) -> io::Result<Self> {
        let mut notes = File::from(rustix::fs::memfd_create("command", MemfdFlags::CLOEXEC)?);
        notes.write_all(script.text.as_bytes())?;
        notes.write_all(b"\0")?;
        notes.rewind()?;
        let variables =
            script.variables.iter().map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value)));
        let mut bash = Command::new("/bin/bash");
        bash.args(["--norc", "-c", WRAPPER, "bash", PRELUDE]).current_dir(folder).process_group(0);
        bash.env_clear().envs(variables).env("PWD", folder);
        let mut child = bash.stdin(notes.try_clone()?).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let output = |pipe: Option<OwnedFd>, report| {
            let pipe = pipe::Receiver::from_owned_fd(pipe.ok_or(io::ErrorKind::BrokenPipe)?)?;
            io::Result::Ok(Output { pipe, is_open: true, report })
        };
        Ok(Self {
            pid: Pid::from_child(&child),
            stdout: output(child.stdout.take().map(Into::into), Report::Stdout)?,
            stderr: output(child.stderr.take().map(Into::into), Report::Stderr)?,
            notes,
            left_at: script.text.len() as u64 + 1,
        })
    }
}

impl Output {
    /// Once the pipe has closed, nothing more comes. Safe to cancel.
    async fn next(&mut self) -> io::Result<Bytes> {
        if !self.is_open {
            return std::future::pending().await;
        }
        let mut piece = BytesMut::with_capacity(PIECE);
        self.is_open = self.pipe.read_buf(&mut piece).await? > 0;
        Ok(piece.freeze())
    }
}

/// Collects every child that has ended, orphans included, and gives the status of `wanted` if it is among them.
fn reap(wanted: Option<Pid>) -> Option<i32> {
    let ended = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok().flatten());
    let (_, status) = ended.filter(|(pid, _)| Some(*pid) == wanted).last()?;
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
}

/// Reads what the prelude's `__drover_keep` wrote.
fn left(notes: &File, from: u64) -> io::Result<Left> {
    let length = notes.metadata()?.len().saturating_sub(from);
    if length > MOST_KEPT as u64 {
        return Ok(Left::TooLarge);
    }
    let mut written = vec![0; length as usize];
    let is_whole = notes.read_exact_at(&mut written, from).is_ok() && written.ends_with(b"\0\0");
    let mut folder = Bytes::from(written);
    Ok(match memchr::memchr(0, &folder) {
        Some(end) if is_whole => Left::Known { variables: folder.split_off(end).slice(1..), folder },
        // The variables were too large even to start `env` with.
        Some(end) if end + 1 == folder.len() => Left::TooLarge,
        _ => Left::Unknown,
    })
}
