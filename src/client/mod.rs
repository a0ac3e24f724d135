//! The commands that drive a fleet through its HTTP door.

mod context;
mod exec;
mod files;
mod http;
mod import;
mod input;
mod job;
mod output;
mod run;
mod session;
mod words;
mod workers;

use std::process::ExitCode;

use clap::{Args, Subcommand};
pub use http::{Client, Connection, is_refusal, path_of};

/// An error that says nothing ran, and that is worth another try: `EX_TEMPFAIL`.
const TRY_AGAIN: u8 = 75;

#[derive(Subcommand)]
pub enum Command {
    /// Run actions in a session, which is created if its name is new
    Run(Connected<run::Options>),
    /// Create, list, pause, move and release sessions
    Session(Connected<session::Options>),
    /// Run a shell command in a session
    Exec(Connected<exec::Options>),
    /// Copy files to and from a session's workspace
    Files(Connected<files::Options>),
    /// Submit and follow durable jobs
    Job(Connected<job::Options>),
    /// Save, import and export logins
    Context(Connected<context::Options>),
    /// List and drain workers
    Workers(Connected<workers::Options>),
    /// Print the secret that signs the namespace's webhooks, where they bring none of their own
    WebhookSecret(Connection),
}

#[derive(Args)]
pub struct Connected<T: Args> {
    #[command(flatten)]
    options: T,
    #[command(flatten)]
    connection: Connection,
}

impl Command {
    pub async fn run(self) -> ExitCode {
        let outcome = match self {
            Self::Run(it) => run::run(it.options, &it.connection).await,
            Self::Session(it) => session::run(it.options, &it.connection).await,
            Self::Exec(it) => exec::run(it.options, &it.connection).await,
            Self::Files(it) => files::run(it.options, &it.connection).await,
            Self::Job(it) => job::run(it.options, &it.connection).await,
            Self::WebhookSecret(connection) => job::webhook_secret(&connection).await,
            Self::Context(it) => context::run(it.options, &it.connection).await,
            Self::Workers(it) => workers::run(it.options, &it.connection).await,
        };
        outcome.unwrap_or_else(|error| {
            // Whoever read the output, such as `head`, has had enough.
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
            {
                return ExitCode::SUCCESS;
            }
            eprintln!("error: {}", output::printable(&format!("{error:#}")));
            match error.downcast_ref::<http::Refusal>() {
                Some(refusal) if refusal.0.retryable => TRY_AGAIN.into(),
                _ => ExitCode::FAILURE,
            }
        })
    }
}
