//! `drover job`.

use std::{path::PathBuf, process::ExitCode};

use reqwest::Method;
use serde_json::Value;

use super::{
    Connection,
    http::path_of,
    input::{self, Paging},
    output::{self, plain},
};

#[derive(clap::Args)]
#[group(id = "jobs")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Submit a job, and print its id
    Submit {
        /// A JSON file with a job, or with only its list of actions
        #[arg(default_value = "-")]
        file: PathBuf,
    },
    /// List jobs, newest first
    List(Paging),
    /// Show a job
    Get { job: String },
    /// Cancel a job that is queued or running
    Cancel { job: String },
    /// Send a job's webhook again
    Redeliver { job: String },
}

const COLUMNS: &[(&str, &str)] = &[
    ("ID", "/id"),
    ("STATUS", "/status"),
    ("ATTEMPTS", "/attempts"),
    ("CREATED", "/createdAt"),
    ("WEBHOOK", "/webhook/status"),
    ("ERROR", "/error/message"),
];

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let client = connection.client()?;
    let to = |method, job: &str, command: &str| anyhow::Ok(client.request(method, &(path_of("jobs", job)? + command)));
    let (request, for_people): (_, fn(&Value) -> String) = match options.command {
        Command::Submit { file } => {
            (client.request(Method::POST, "/v1/jobs").json(&input::batch_file(&file)?), |job| plain(&job["id"]))
        }
        Command::List(paging) => {
            (client.request(Method::GET, "/v1/jobs").query(&paging), |page| output::page(page, COLUMNS))
        }
        Command::Get { job } => (to(Method::GET, &job, "")?, output::fields),
        Command::Cancel { job } => (to(Method::DELETE, &job, "")?, output::fields),
        Command::Redeliver { job } => (to(Method::POST, &job, "/redeliver")?, output::fields),
    };
    connection.show(&client.json(request).await?, for_people)?;
    Ok(ExitCode::SUCCESS)
}

pub async fn webhook_secret(connection: &Connection) -> anyhow::Result<ExitCode> {
    connection.show(&connection.client()?.get("/v1/webhook-secret").await?, |reply| plain(&reply["secret"]))?;
    Ok(ExitCode::SUCCESS)
}
