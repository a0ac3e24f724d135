//! The commands that drive a fleet through its HTTP door.

mod context;
mod events;
mod exec;
mod failure;
mod files;
mod http;
mod import;
mod input;
mod job;
pub mod output;
mod results;
mod run;
mod session;
pub mod table;
mod words;
mod workers;

use std::process::ExitCode;

use clap::{Args, Subcommand};
pub use failure::is_refusal;
pub use http::{Client, Connection, path_of};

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

/// Ends a command whose words could not be parsed.
pub fn refuse_as_json(message: &str) -> ExitCode {
    failure::report(&failure::mistake(message), true)
}

impl Command {
    pub async fn run(self) -> ExitCode {
        let (outcome, connection) = match self {
            Self::Run(it) => (run::run(it.options, &it.connection).await, it.connection),
            Self::Session(it) => (session::run(it.options, &it.connection).await, it.connection),
            Self::Exec(it) => (exec::run(it.options, &it.connection).await, it.connection),
            Self::Files(it) => (files::run(it.options, &it.connection).await, it.connection),
            Self::Job(it) => (job::run(it.options, &it.connection).await, it.connection),
            Self::WebhookSecret(connection) => (job::webhook_secret(&connection).await, connection),
            Self::Context(it) => (context::run(it.options, &it.connection).await, it.connection),
            Self::Workers(it) => (workers::run(it.options, &it.connection).await, it.connection),
        };
        outcome.unwrap_or_else(|error| failure::report(&error, connection.json))
    }
}
