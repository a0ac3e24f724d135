//! The worker's side of a session's shell.

pub mod surroundings;
pub mod transcript;

use std::time::Duration;

use drover_browser::jail::{
    Exit, Home, Launcher, Process, ShellJail,
    shell::{Channel, Left, MOST_KEPT, Order, Report, Script},
};
use drover_schemas::{Error, ErrorCode, shell::ExecExit};
use tokio::{sync::watch, time::Instant};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use self::transcript::Transcript;
use crate::egress::Egress;

/// How long a command has to die once it is killed. After that, its whole jail is.
const DYING_TIME: Duration = Duration::from_secs(10);
const KILLED: i32 = 128 + 9;

/// A running jail for commands. Dropping it kills the jail.
pub struct Shell {
    channel: Channel,
    pub process: Process,
    _proxy: AbortOnDropHandle<Option<()>>,
}

/// One command, and what may end it early.
pub struct Run {
    pub script: Script,
    pub timeout: Duration,
    pub interrupt: CancellationToken,
    pub transcript: watch::Sender<Transcript>,
}

pub enum Ran {
    Ended(ExecExit, Left),
    /// Nothing ran.
    NoFolder,
    NotStarted(Error),
}

impl Shell {
    pub async fn start(launcher: &Launcher, home: &Home, egress: &Egress) -> Result<Self, Error> {
        let ShellJail { channel, egress: listener, process } = launcher.start_shell(home).await?;
        Ok(Self { channel, process, _proxy: AbortOnDropHandle::new(tokio::spawn(egress.serve(listener))) })
    }

    pub async fn run(&mut self, Run { script, timeout, interrupt, transcript }: Run) -> Ran {
        let started = Instant::now();
        let mut exit =
            ExecExit { exit_code: None, timed_out: false, interrupted: false, truncated: false, duration_ms: 0 };
        let mut deadline = started + timeout;
        let mut heard = self.order(Order::Run(script)).await;
        let (status, left) = loop {
            let is_dying = exit.timed_out || exit.interrupted;
            match heard.take() {
                None => {}
                Some(Ok(Report::Stdout(piece))) => transcript.send_modify(|all| all.stdout.extend(piece)),
                Some(Ok(Report::Stderr(piece))) => transcript.send_modify(|all| all.stderr.extend(piece)),
                Some(Ok(Report::Ended { status, truncated, left })) => {
                    exit.truncated = truncated;
                    break (status, left);
                }
                Some(Ok(Report::NoFolder)) => return Ran::NoFolder,
                Some(Ok(Report::NotStarted(why))) => {
                    return Ran::NotStarted(ErrorCode::Unavailable.because(format!("bash did not start: {why}")));
                }
                Some(Err(_)) => {
                    let why = self.stop().await;
                    transcript.send_modify(|all| all.remark(&why));
                    break (KILLED, Left::Unknown);
                }
            }
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(deadline) => match is_dying {
                    true => heard = Some(Err(std::io::ErrorKind::TimedOut.into())),
                    false => exit.timed_out = true,
                },
                () = interrupt.cancelled(), if !is_dying => exit.interrupted = true,
                report = self.channel.receive() => heard = Some(report),
            }
            if !is_dying && (exit.timed_out || exit.interrupted) {
                (heard, deadline) = (self.order(Order::Kill).await, Instant::now() + DYING_TIME);
            }
        };
        // It may have ended by itself just before the signal.
        if status != KILLED {
            (exit.timed_out, exit.interrupted) = (false, false);
        }
        if let Left::TooLarge = left {
            let remark =
                format!("the exported variables are past {MOST_KEPT} bytes, so they and the folder are not kept");
            transcript.send_modify(|all| all.remark(&remark));
        }
        exit.exit_code = (!exit.timed_out && !exit.interrupted).then_some(status);
        exit.duration_ms = started.elapsed().as_millis() as u64;
        Ran::Ended(exit, left)
    }

    /// Gives the failure, if there is one, as the next thing heard.
    async fn order(&mut self, order: Order) -> Option<std::io::Result<Report>> {
        let sent = tokio::time::timeout(DYING_TIME, self.channel.send(&order)).await;
        sent.unwrap_or_else(|late| Err(late.into())).err().map(Err)
    }

    /// Ends the jail if it has not ended, and says why it did.
    pub async fn stop(&self) -> String {
        self.process.kill();
        match self.process.exited().await {
            Exit::Limit(limit) => format!("the shell's processes were killed, because {limit}"),
            _ => "the shell's processes were killed, because its jail failed".into(),
        }
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.process.kill();
    }
}
