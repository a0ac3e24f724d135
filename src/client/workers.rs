//! `drover workers`.

use std::process::ExitCode;

use serde_json::json;

use super::{Connection, http::path_of, output::items, table};

#[derive(clap::Args)]
#[group(id = "workers")]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the workers (the default)
    List,
    /// Stop placing sessions on a worker, and move its sessions away
    Drain { worker: String },
    /// Place sessions on a worker again
    Undrain { worker: String },
}

const COLUMNS: table::Columns = &[
    ("ID", "/id"),
    ("HOST", "/host"),
    ("VERSION", "/version"),
    ("SESSIONS", "/sessions"),
    ("CAPACITY", "/capacity"),
    ("HEALTHY", "/healthy"),
    ("DRAINING", "/draining"),
];

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let client = connection.client()?;
    let tell =
        async |worker: &str, command: &str| client.post(&(path_of("workers", worker)? + command), &json!({})).await;
    let reply = match options.command.unwrap_or(Command::List) {
        Command::List => client.get("/v1/workers").await?,
        Command::Drain { worker } => tell(&worker, "/drain").await?,
        Command::Undrain { worker } => tell(&worker, "/undrain").await?,
    };
    connection
        .show(&reply, |reply| table::rows(reply.get("data").map_or(std::slice::from_ref(reply), items), COLUMNS))?;
    Ok(ExitCode::SUCCESS)
}
