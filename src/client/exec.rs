//! `drover exec`.

use std::{io, process::ExitCode};

use anyhow::Context;
use drover_schemas::shell::{ExecExit, ExecLine};

use reqwest::Method;
use serde_json::{Map, Value, json};

use super::{
    Connection,
    failure::{Refusal, Trouble},
    http::{lines, path_of},
    input::Which,
    output::{self, pass_on},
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
    /// The folder for this command alone
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// A variable for this command alone. NAME by itself passes yours on, and keeps its value off the command line
    #[arg(long, short = 'e', value_name = "NAME[=VALUE]", value_parser = variable)]
    var: Vec<(String, Value)>,
    #[command(flatten)]
    which: Which,
}

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (client, session) = (connection.client()?, &options.which.session);
    let command = match &options.command[..] {
        [line] => line.clone(),
        words => shlex::try_join(words.iter().map(String::as_str))?,
    };
    let (cwd, env) = (&options.cwd, (!options.var.is_empty()).then(|| Map::from_iter(options.var.clone())));
    let body = json!({"command": command, "cwd": cwd, "env": env, "timeoutMs": options.timeout_ms, "stream": !connection.json});
    let path = path_of("sessions", session)? + "/exec";
    let send = async || client.send(client.request(Method::POST, &path).json(&body)).await;
    let response = or_create(&client, session, &json!({"name": session, "shell": true}), send).await?;
    let cut_off = || Trouble::CutOff("the connection broke before the command's end".into());
    if connection.json {
        let result: Value = response.json().await.with_context(cut_off)?;
        output::print_json(&result)?;
        return Ok(exit_code(&serde_json::from_value(result)?));
    }
    let mut lines = lines(response);
    while let Some(line) = lines.next_line().await.with_context(cut_off)? {
        match serde_json::from_str(&line)? {
            ExecLine::Stdout { data } => pass_on(io::stdout(), data.as_bytes())?,
            ExecLine::Stderr { data } => pass_on(io::stderr(), data.as_bytes())?,
            ExecLine::Exit(exit) => return Ok(exit_code(&exit)),
            ExecLine::Error { error, .. } => return Err(Refusal(error).into()),
            ExecLine::Ping => {}
        }
    }
    Err(cut_off().into())
}

fn variable(word: &str) -> Result<(String, Value), &'static str> {
    match word.split_once('=') {
        Some((name, value)) => Ok((name.into(), value.into())),
        None => Ok((word.into(), std::env::var(word).map_err(|_| "it is not set here: write NAME=VALUE")?.into())),
    }
}

fn exit_code(exit: &ExecExit) -> ExitCode {
    if exit.truncated {
        output::remark("the output was cut at the fleet's limit");
    }
    if exit.timed_out {
        output::remark("the command was stopped at its timeout");
        return TIMED_OUT.into();
    }
    exit.exit_code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
