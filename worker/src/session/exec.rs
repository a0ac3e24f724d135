//! Running a command in the shell, and committing what it did before anybody hears of it.

use std::time::Duration;

use drover_browser::jail::shell::Left;
use drover_schemas::{
    Error, ErrorCode, LogEntry, LogKind, WORKSPACE_PATH,
    decode::clip,
    shell::{Exec, ExecExit, ExecResult, SetupStatus},
    workspace::Data,
};
use drover_store::{
    fault,
    outcome::{Outcome, reply},
    record::Record,
    redis::Op,
    shell::{ShellRecord, Surroundings},
};
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use uuid::Uuid;

use super::{Fault, Task, commit::Save};
use crate::shell::{Ran, Run, Shell, surroundings, transcript::Transcript};

const USUAL_TIMEOUT_MS: u64 = 120_000;
/// For all of a session's `setup` together.
const SETUP_TIME: Duration = Duration::from_mins(10);

impl Task {
    pub(super) async fn exec(&mut self, op: &Op, exec: &Exec) -> Result<Outcome, Fault> {
        let mut shell = self.record.shell.clone().ok_or_else(Error::shell_disabled)?;
        let ran = self.run_command(op.request, exec, &mut shell).await;
        let next = Record { shell: Some(shell), ..self.record.clone() };
        if next != self.record {
            // A rebuild reads the record from the blob store.
            self.clocks.fold_soon();
        }
        match ran {
            Ok(result) => Ok(self.commit_work(next, op, reply(&result), "the command ran").await?),
            Err(Fault::Refused(error)) if next != self.record => {
                self.commit(next, None, None).await?;
                Err(error.into())
            }
            Err(fault) => Err(fault),
        }
    }

    /// Runs a new session's `setup`, up to the first command that fails.
    pub(super) async fn set_up(&mut self) -> Result<(), Fault> {
        let Some(mut shell) = self.record.shell.clone().filter(|shell| shell.setup_status == SetupStatus::Running)
        else {
            return Ok(());
        };
        let deadline = Instant::now() + SETUP_TIME;
        for (command, number) in shell.setup.0.clone().into_iter().zip(1..) {
            let timeout_ms = Some(deadline.saturating_duration_since(Instant::now()).as_millis() as u64);
            let exec = Exec { command: command.into(), timeout_ms, ..Exec::default() };
            let failure = match self.run_command(Uuid::new_v4(), &exec, &mut shell).await {
                Ok(result) => failure_of(&result),
                Err(Fault::Refused(error) | Fault::Declined(error)) => Some(format!("was not run: {error}")),
                Err(Fault::Fenced) => return Err(Fault::Fenced),
            };
            shell.setup_error = failure.map(|failure| format!("command {number} {failure}"));
            if shell.setup_error.is_some() {
                break;
            }
        }
        let mut next = self.record.clone();
        let saved = self.save(&mut next, Save::Changes).await;
        if let Err(error) = &saved {
            shell.setup_error = Some(format!("it ran, but that could not be committed: {error}"));
        }
        shell.setup_status = if shell.setup_error.is_some() { SetupStatus::Failed } else { SetupStatus::Done };
        self.clocks.note_activity();
        self.clocks.fold_now();
        Ok(self.commit(Record { shell: Some(shell), ..next }, saved.ok(), None).await?)
    }

    /// Notes in `record` what the command leaves to the next. A refusal means that nothing ran.
    async fn run_command(&mut self, request: Uuid, exec: &Exec, record: &mut ShellRecord) -> Result<ExecResult, Fault> {
        let (access, mut transcript) = (self.access()?, Transcript { request, ..Transcript::default() });
        let mut shell = match self.live.as_mut().and_then(|live| live.shell.take()) {
            Some(shell) if shell.process.is_running() => shell,
            ended => {
                if let Some(ended) = ended {
                    transcript.remark(&format!("since the last command, {}", ended.stop().await));
                }
                let shell = Shell::start(self.worker.pool.launcher(), &access.home, &access.egress).await?;
                access.jails.set_shell(shell.process.clone());
                shell
            }
        };
        // From here on the new jail is among those that are frozen when trust runs out.
        self.tenure.trust.assured().await;
        access.transcript.send_replace(transcript);
        let (mut before, interrupt) = (surroundings::before(record, exec), CancellationToken::new());
        let run = Run {
            script: surroundings::script(&before, exec, self.worker.fleet.limits.max_output_bytes),
            timeout: Duration::from_millis(exec.timeout_ms.unwrap_or(USUAL_TIMEOUT_MS)),
            interrupt: interrupt.clone(),
            transcript: access.transcript.clone(),
        };
        fault::step("exec.begun");
        let work = AbortOnDropHandle::new(tokio::spawn(async move { (shell.run(run).await, shell) }));
        // After a panic nobody knows what ran, so the session goes on from its last commit, as after a crash.
        let (ran, shell) = self.attend(work, &interrupt).await?.map_err(|_| Fault::Fenced)?;
        fault::step("exec.ran");
        let Transcript { stdout, stderr, .. } = access.transcript.send_replace(Transcript::default());
        if let Some(live) = self.live.as_mut().filter(|_| shell.process.is_running()) {
            live.shell = Some(shell);
        }
        match (ran, &exec.cwd) {
            (Ran::Ended(exit, left), _) => {
                if let (Left::Known { folder, variables }, true) = (left, exec.shell != Some(false)) {
                    let ended = Surroundings { folder: Data(folder.into()), variables: Data(variables.into()) };
                    record.kept = Some(surroundings::after(&before, exec, &ended));
                }
                self.journal.log.push(log_entry(exec, &exit));
                let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
                Ok(ExecResult { stdout: text(&stdout), stderr: text(&stderr), exit })
            }
            (Ran::NotStarted(error), _) => Err(error.into()),
            (Ran::NoFolder, Some(folder)) => {
                Err(ErrorCode::InvalidPath.because(format!("cwd: `{}` is not a folder", clip(folder))).into())
            }
            // To run it in another folder unasked could do harm.
            (Ran::NoFolder, None) => {
                let gone = std::mem::replace(&mut before.folder, Data(WORKSPACE_PATH.into()));
                record.kept = record.kept.take().map(|kept| if exec.shell == Some(false) { kept } else { before });
                let gone = clip(&String::from_utf8_lossy(&gone.0));
                let message = format!(
                    "the command was not run: the shell's folder `{gone}` is gone or closed, and it is now in {WORKSPACE_PATH}"
                );
                Err(ErrorCode::InvalidPath.because(message).into())
            }
        }
    }
}

fn log_entry(exec: &Exec, exit: &ExecExit) -> LogEntry {
    let command = exec.command.expose();
    let entry = LogEntry::new(LogKind::Exec, &command[..command.floor_char_boundary(200)]);
    LogEntry { duration_ms: Some(exit.duration_ms), data: serde_json::to_value(exit).ok(), ..entry }
}

fn failure_of(ExecResult { stdout, stderr, exit }: &ExecResult) -> Option<String> {
    let what = match exit.exit_code {
        Some(0) => return None,
        Some(code) => format!("exited with {code}"),
        None if exit.timed_out => format!("was killed at the limit of {} seconds", SETUP_TIME.as_secs()),
        None => "was interrupted".into(),
    };
    let output = if stderr.trim().is_empty() { stdout.trim() } else { stderr.trim() };
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(1000))..];
    Some(if end.is_empty() { what } else { format!("{what}: {end}") })
}
