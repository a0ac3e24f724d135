//! The `drover` binary.

mod cli;
mod client;
mod config;
mod demo;
mod dev;
mod doctor;
mod logging;
mod mcp;
mod memory;
mod rebuild;
mod rekey;
mod signals;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Context;
use cli::{Invocation, Role};
use drover_browser::jail;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signals::Shutdown;
use tokio::runtime::{Builder, Runtime};

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == jail::INIT_COMMAND) {
        jail::init();
    }
    let invocation = match cli::parse(std::env::args_os().collect()) {
        Ok(invocation) => invocation,
        Err(error) => return cli::refuse(&error, &Vec::from_iter(std::env::args_os())),
    };
    let logs_json = matches!(&invocation, Invocation::Serve(_, logging) if logging.is_json());
    #[allow(deprecated, reason = "ring is the one TLS provider in the build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let outcome = match invocation {
        Invocation::Serve(role, logging) => serve(*role, logging).map(|()| ExitCode::SUCCESS),
        Invocation::Client(command) => briefly(command.run()),
        Invocation::Doctor(options) => briefly(doctor::run(*options)).flatten(),
        Invocation::Completions(script) => match std::io::stdout().write_all(&script) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        },
    };
    outcome.unwrap_or_else(|error| {
        logging::fatal(&format!("{error:#}"), logs_json);
        ExitCode::FAILURE
    })
}

fn runtime(mut builder: Builder) -> anyhow::Result<Runtime> {
    builder.enable_all().on_thread_park(memory::trim).build().context("cannot start the runtime")
}

/// Runs a command on this thread, and waits for nothing that it leaves behind, such as a read of standard input.
fn briefly<T>(command: impl Future<Output = T>) -> anyhow::Result<T> {
    let runtime = runtime(Builder::new_current_thread())?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    Ok(outcome)
}

fn serve(role: Role, logging: logging::Logging) -> anyhow::Result<()> {
    let _traces = logging.install(match role {
        Role::Dispatcher(_) => Some("drover-dispatcher"),
        Role::Worker(_) => Some("drover-worker"),
        _ => None,
    })?;
    // Each session holds pipes and sockets, and the usual soft limit of 1,024 is reached early.
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });

    let builder = match role {
        // A child is tied to the thread that started it, so these start theirs from the main one.
        Role::Dev(_) | Role::Demo(_) | Role::Mcp(..) => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let (runtime, reads_stdin) = (runtime(builder)?, matches!(role, Role::Mcp(..)));
    let outcome = runtime.block_on(async {
        let shutdown = Shutdown::listen().context("cannot listen for signals")?;
        let (stop, pause) = (shutdown.stop.clone(), shutdown.pause.clone());
        match role {
            Role::Dispatcher(options) => {
                drover_dispatcher::run(*options, stop).await?;
                tracing::info!("dispatcher has stopped");
            }
            Role::Worker(options) => {
                drover_worker::run(*options, stop, pause).await?;
                tracing::info!("worker has stopped");
            }
            Role::Dev(options) => dev::run(options, stop).await?,
            Role::Rebuild(options) => rebuild::run(*options, stop).await?,
            Role::Rekey(options) => rekey::run(*options, stop).await?,
            Role::Mcp(options, passed) => mcp::run(options, passed, stop).await?,
            Role::Demo(passed) => demo::run(passed, stop).await?,
        }
        Ok(())
    });
    if reads_stdin {
        // A read of standard input cannot be cancelled, and would be waited for.
        runtime.shutdown_background();
    }
    outcome
}
