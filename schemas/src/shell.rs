//! The shell: what a session asks of it, and `exec`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Command, Error, ErrorCode, Route, Secret, SessionCommand, decode::clip};

/// Environment variables: up to 100, of 64 KiB together. Numbers and booleans become their text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Variables(pub BTreeMap<String, Secret>);

impl TryFrom<BTreeMap<String, Value>> for Variables {
    type Error = String;

    fn try_from(given: BTreeMap<String, Value>) -> Result<Self, String> {
        let mut variables = BTreeMap::new();
        for (name, value) in given {
            let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if !is_word || !name.starts_with(|first: char| !first.is_ascii_digit()) {
                return Err(format!("`{}` is no name: use letters, `_`, and digits after the first", clip(&name)));
            }
            let text = match value {
                Value::String(text) if !text.contains('\0') => text,
                Value::Number(_) | Value::Bool(_) => value.to_string(),
                _ => return Err(format!("`{}` must be a number, a boolean or text with no zero byte", clip(&name))),
            };
            variables.insert(name, Secret::from(text));
        }
        let bytes: usize = variables.iter().map(|(name, value)| name.len() + value.expose().len()).sum();
        if variables.len() > 100 || bytes > 64 << 10 {
            return Err("is past the limit of 100 variables and 64 KiB".into());
        }
        Ok(Self(variables))
    }
}

/// Commands that run once, in order, when the session is created: up to 100, of 64 KiB together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
pub struct Setup(pub Vec<String>);

impl TryFrom<Vec<String>> for Setup {
    type Error = &'static str;

    fn try_from(commands: Vec<String>) -> Result<Self, Self::Error> {
        if commands.iter().any(|command| command.contains('\0')) {
            Err("a command cannot hold a zero byte")
        } else if commands.len() > 100 || commands.iter().map(String::len).sum::<usize>() > 64 << 10 {
            Err("is past the limit of 100 commands and 64 KiB")
        } else {
            Ok(Self(commands))
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SetupStatus {
    #[default]
    None,
    Running,
    Done,
    Failed,
}

/// What a session shows of its shell.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShellView {
    /// The names of the variables that it was created with. Their values are never shown.
    pub env: Vec<String>,
    pub setup: Vec<String>,
    pub setup_status: SetupStatus,
    /// Which command of `setup` failed, and the end of its output.
    pub setup_error: Option<String>,
}

/// Where a shell goes on after a move.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MovedShell {
    pub cwd: String,
    /// The names of the variables that came along.
    pub exported: Vec<String>,
    /// What ran in the background, and did not come along.
    pub stopped_processes: Vec<StoppedProcess>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoppedProcess {
    pub pid: u32,
    /// The program's name. Its arguments may hold secrets, and are left out.
    pub command: String,
    /// How long it had run.
    pub seconds: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Exec {
    /// A bash script.
    pub command: Secret,
    /// Counted from its start. 120000 unless given.
    #[schemars(range(min = 1, max = 86_400_000))]
    pub timeout_ms: Option<u64>,
    /// The folder for this command alone: absolute, or relative to the workspace.
    pub cwd: Option<String>,
    /// Variables for this command alone.
    pub env: Option<Variables>,
    /// Over HTTP, reply with lines of JSON while it runs.
    pub stream: Option<bool>,
    /// With `false` it starts as in a new session, and its folder and variables are not kept.
    pub shell: Option<bool>,
    /// A name of your choice, by which `interrupt` finds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
}

impl Exec {
    fn check(&self) -> Result<(), Error> {
        if self.stream == Some(true) {
            Err(ErrorCode::NotSupported.because("stream: a NATS request has one reply; stream over HTTP"))
        } else if self.command.expose().contains('\0') {
            Err(Error::invalid("command: cannot hold a zero byte"))
        } else if self.cwd.as_ref().is_some_and(|folder| folder.contains('\0') || folder.len() > 4000) {
            Err(ErrorCode::InvalidPath.because("cwd: may have 4000 bytes, and no zero byte"))
        } else if self.timeout_ms.is_some_and(|ms| !(1..=86_400_000).contains(&ms)) {
            Err(Error::invalid("timeoutMs: must be from 1 to 86400000"))
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ExecResult {
    pub stdout: String,
    pub stderr: String,
    #[serde(flatten)]
    pub exit: ExecExit,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecExit {
    /// 128 plus the number of a signal that ended it. `null` if it timed out or was interrupted.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    /// A release, pause, move or drain ended it.
    pub interrupted: bool,
    /// It wrote more than the limit, and the rest was dropped.
    pub truncated: bool,
    pub duration_ms: u64,
}

/// One line of a streamed `exec`. The last is `exit` or `error`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ExecLine {
    Stdout {
        data: String,
    },
    Stderr {
        data: String,
    },
    /// Keeps the connection open.
    Ping,
    Exit(ExecExit),
    Error {
        status: u16,
        #[serde(flatten)]
        error: Error,
    },
}

impl ExecLine {
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("plain values serialise");
        line.push(b'\n');
        line
    }
}

pub(crate) fn routes() -> Vec<Route> {
    let exec = Route::new::<Exec, ExecResult>(
        "session.{id}.exec",
        "POST /v1/sessions/{id}/exec",
        "Run a command in the session's shell",
        |id, body| body.check().and_then(|()| Ok(Command::Session(id.parse()?, SessionCommand::Exec(body)))),
    );
    vec![exec.streamed()]
}
