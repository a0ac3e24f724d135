//! `drover exec`.

use std::{io::Write, process::ExitCode};

use anyhow::{Context, bail};
use drover_schemas::shell::{ExecExit, ExecLine};
use futures::TryStreamExt;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::{
    Connection,
    http::{Refusal, path_of},
    input::Which,
    output::plain,
    run::or_create,
};

/// As `timeout` exits.
const TIMED_OUT: u8 = 124;

#[derive(clap::Args)]
#[group(id = "exec")]
pub struct Options {
    /// One line for the shell, or a program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
    /// Stop it after this long
    #[arg(long)]
    timeout_ms: Option<u64>,
    #[command(flatten)]
    which: Which,
}

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (client, session) = (connection.client()?, &options.which.session);
    let command = match &options.command[..] {
        [line] => line.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    let body = json!({"command": command, "timeoutMs": options.timeout_ms, "stream": !connection.json});
    let path = path_of("sessions", session)? + "/exec";
    let send = async || client.send(client.request(Method::POST, &path).json(&body)).await;
    let response = or_create(&client, session, &json!({"name": session, "shell": true}), send).await?;
    if connection.json {
        let result: Value = response.json().await?;
        connection.show(&result, plain)?;
        return Ok(exit_code(&serde_json::from_value(result)?));
    }
    let mut lines = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)).lines();
    while let Some(line) = lines.next_line().await.context("the command's output was cut off")? {
        let pass_on = |to: &mut dyn Write, data: String| to.write_all(data.as_bytes()).and_then(|()| to.flush());
        match serde_json::from_str(&line)? {
            ExecLine::Stdout { data } => pass_on(&mut std::io::stdout(), data)?,
            ExecLine::Stderr { data } => pass_on(&mut std::io::stderr(), data)?,
            ExecLine::Exit(exit) => return Ok(exit_code(&exit)),
            ExecLine::Error { error, .. } => return Err(Refusal(error).into()),
            ExecLine::Ping => {}
        }
    }
    bail!("the connection closed before the command's end, and its outcome is unknown")
}

fn exit_code(exit: &ExecExit) -> ExitCode {
    if exit.truncated {
        eprintln!("the output was cut at the fleet's limit");
    }
    if exit.timed_out {
        eprintln!("the command was stopped at its timeout");
        return TIMED_OUT.into();
    }
    exit.exit_code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
