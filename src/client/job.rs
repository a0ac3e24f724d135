//! `drover job`.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use reqwest::Method;
use serde_json::Value;

use super::{
    Client, Connection,
    failure::unless_failed,
    http::path_of,
    input::{self, Paging},
    output::{self, items, plain},
    results::Out,
    table,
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
        /// Then do as `job wait` does
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        out: Out,
    },
    /// Wait for a job's end, and show its results as `run` does. It fails unless the job succeeded
    Wait {
        job: String,
        #[command(flatten)]
        out: Out,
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

const COLUMNS: table::Columns = &[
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
        Command::Submit { file, wait: true, out } => {
            let job = plain(&client.post("/v1/jobs", &input::batch_file(&file)?.into()).await?["id"]);
            output::remark(&format!("submitted {job}"));
            return wait(&job, &out, &client, connection).await;
        }
        Command::Wait { job, out } => return wait(&job, &out, &client, connection).await,
        Command::Submit { file, .. } => {
            (client.request(Method::POST, "/v1/jobs").json(&input::batch_file(&file)?), |job| plain(&job["id"]))
        }
        Command::List(paging) => {
            let page = client.json(client.request(Method::GET, "/v1/jobs").query(&paging)).await?;
            return paging.show(&page, COLUMNS, connection);
        }
        Command::Get { job } => (to(Method::GET, &job, "")?, whole),
        Command::Cancel { job } => (to(Method::DELETE, &job, "")?, |job| table::row(job, COLUMNS)),
        Command::Redeliver { job } => (to(Method::POST, &job, "/redeliver")?, |job| table::row(job, COLUMNS)),
    };
    connection.show(&client.json(request).await?, for_people)?;
    Ok(ExitCode::SUCCESS)
}

/// A job's fields, and then a table for each of its lists.
fn whole(job: &Value) -> String {
    let lists: [(&str, table::Columns); 3] = [
        ("results", &[("ACTION", "/action"), ("OK", "/ok"), ("MS", "/ms"), ("RESULT", "/text"), ("ERROR", "/error")]),
        ("files", &[("FILE", "/path"), ("SIZE", "/size"), ("URL", "/url")]),
        ("history", &[("STATUS", "/status"), ("SINCE", "/at"), ("ATTEMPT", "/attempt"), ("ERROR", "/error/message")]),
    ];
    let mut rest = job.clone();
    let lists = lists.map(|(name, columns)| (rest.get_mut(name).map(Value::take).unwrap_or_default(), columns));
    let tables = lists.iter().filter(|(list, _)| !items(list).is_empty());
    tables.fold(table::fields(&rest), |text, (list, columns)| text + "\n" + &table::rows(items(list), columns))
}

async fn wait(job: &str, out: &Out, client: &Client, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (path, mut pause) = (path_of("jobs", job)?, Duration::from_millis(20));
    let job = loop {
        let job = client.get(&path).await?;
        if !matches!(job["status"].as_str(), Some("QUEUED" | "RUNNING")) {
            break job;
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 3 / 2).min(Duration::from_secs(1));
    };
    let ([session, status], error) = (["sessionId", "status"].map(|field| plain(&job[field])), job["error"].clone());
    // A job's own session is released with it.
    let is_usable = status != "SUCCEEDED"
        && !session.is_empty()
        && client.get(&path_of("sessions", &session)?).await.is_ok_and(|session| session["endedAt"].is_null());
    // The job's status decides the exit code, since it can fail with no failed action.
    let _ = out.show(job, is_usable.then_some(&*session), connection)?;
    output::remark(format!("the job is {status}\n{}", table::fields(&error)).trim_end());
    Ok(unless_failed(status != "SUCCEEDED"))
}

pub async fn webhook_secret(connection: &Connection) -> anyhow::Result<ExitCode> {
    connection.show(&connection.client()?.get("/v1/webhook-secret").await?, |reply| plain(&reply["secret"]))?;
    Ok(ExitCode::SUCCESS)
}
