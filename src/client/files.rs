//! `drover files`.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use reqwest::{Body, Method, Response, header::CONTENT_LENGTH};
use serde_json::{Value, json};
use tokio_util::io::ReaderStream;

use super::{
    Connection,
    http::path_of,
    input::Which,
    output::{self, plain},
};

#[derive(clap::Args)]
#[group(id = "files")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List a folder of the workspace
    #[command(alias = "ls")]
    List {
        #[arg(default_value = ".")]
        path: String,
    },
    /// Copy a file out of the workspace
    Get {
        path: String,
        /// A file or a folder, or - for standard output
        #[arg(default_value = ".")]
        to: PathBuf,
    },
    /// Copy a file into the workspace
    Put {
        file: PathBuf,
        /// Its path there [default: its name]
        path: Option<String>,
    },
    /// Delete a file or a folder
    #[command(alias = "rm")]
    Delete { path: String },
    /// Wait for a file that matches a pattern, such as 'downloads/*.csv', and print its path
    Wait {
        pattern: String,
        #[arg(long)]
        timeout_ms: Option<u64>,
    },
}

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (client, files) = (connection.client()?, path_of("sessions", &options.which.session)? + "/files");
    let at = |method, path: &str| client.request(method, &files).query(&[("path", path)]);
    let path: fn(&Value) -> String = |file| plain(&file["path"]);
    let (request, for_people): (_, fn(&Value) -> String) = match options.command {
        Command::List { path } => (at(Method::GET, &path).query(&[("list", 1)]), |list| {
            output::table(
                &list["entries"],
                &[("NAME", "/name"), ("TYPE", "/type"), ("SIZE", "/size"), ("MODIFIED", "/mtime")],
            )
        }),
        Command::Get { path: source, to } => {
            let response = client.send(at(Method::GET, &source)).await?;
            if to == Path::new("-") {
                copy(response, &mut std::io::stdout().lock()).await?;
            } else {
                let to = if to.is_dir() { to.join(Path::new(&source).file_name().unwrap_or_default()) } else { to };
                download(response, &to).await.with_context(|| to.display().to_string())?;
                connection.show(&json!({"path": to}), path)?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        Command::Put { file, path: target } => {
            let opened = tokio::fs::File::open(&file).await.with_context(|| file.display().to_string())?;
            let about = opened.metadata().await?;
            anyhow::ensure!(!about.is_dir(), "{} is a folder: put its files one by one, or an archive", file.display());
            let target = target.unwrap_or_else(|| file.file_name().unwrap_or_default().to_string_lossy().into_owned());
            let request =
                at(Method::PUT, &target).body(Body::wrap_stream(ReaderStream::with_capacity(opened, 256 << 10)));
            (if about.is_file() { request.header(CONTENT_LENGTH, about.len()) } else { request }, path)
        }
        Command::Delete { path } => (at(Method::DELETE, &path), |_| String::new()),
        Command::Wait { pattern, timeout_ms } => {
            let request = client.request(Method::GET, &format!("{files}/wait"));
            (request.query(&[("pattern", pattern)]).query(&[("timeoutMs", timeout_ms)]), path)
        }
    };
    connection.show(&client.json(request).await?, for_people)?;
    Ok(ExitCode::SUCCESS)
}

/// The file appears whole or not at all.
async fn download(response: Response, to: &Path) -> anyhow::Result<()> {
    if to.exists() && !to.is_file() {
        return copy(response, &mut std::fs::File::create(to)?).await;
    }
    let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let mut draft =
        tempfile::Builder::new().permissions(usual).tempfile_in(std::path::absolute(to)?.parent().unwrap_or(to))?;
    copy(response, &mut draft).await?;
    draft.persist(to)?;
    Ok(())
}

async fn copy(mut response: Response, to: &mut impl Write) -> anyhow::Result<()> {
    while let Some(chunk) = response.chunk().await.context("the transfer was cut off")? {
        to.write_all(&chunk)?;
    }
    Ok(to.flush()?)
}
