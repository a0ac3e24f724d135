//! `drover files`.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use reqwest::{Body, Method, RequestBuilder, Response, header::CONTENT_LENGTH};
use serde_json::{Value, json};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use super::{
    Connection,
    failure::{Trouble, mistake},
    http::path_of,
    input::Which,
    output::{self, items, plain},
    table,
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
        /// A file, or - for standard input
        file: PathBuf,
        /// Its path there, or a folder with / at its end [default: its name]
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
            table::rows(
                items(&list["entries"]),
                &[("NAME", "/name"), ("TYPE", "/type"), ("SIZE", "/size"), ("MODIFIED", "/mtime")],
            )
        }),
        Command::Get { path: source, to } => {
            let response = client.send(at(Method::GET, &source)).await?;
            if to == Path::new("-") {
                let bar = if io::stdout().is_terminal() {
                    ProgressBar::hidden()
                } else {
                    bar(&source, response.content_length())
                };
                copy(response, &bar, |bytes| output::pass_on(io::stdout(), bytes)).await?;
            } else {
                let is_named = !to.is_dir();
                let to = if is_named { to } else { to.join(Path::new(&source).file_name().unwrap_or_default()) };
                if !is_named && to.symlink_metadata().is_ok() {
                    return Err(mistake(format!(
                        "{} exists: to overwrite it, give it as the destination",
                        to.display()
                    )));
                }
                let bar = bar(&source, response.content_length());
                let size = download(response, &to, is_named, bar).await.with_context(|| to.display().to_string())?;
                connection.show(&json!({"path": to.to_string_lossy(), "size": size}), path)?;
            }
            return Ok(ExitCode::SUCCESS);
        }
        Command::Put { file, path: target } => {
            let target = target_of(&file, target).map_err(mistake)?;
            let (request, bar) = upload(at(Method::PUT, &target), &file, &target).await.map_err(mistake)?;
            let reply = client.json(request).await;
            bar.finish_and_clear();
            connection.show(&reply?, path)?;
            return Ok(ExitCode::SUCCESS);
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

/// A transfer's progress, on stderr. It is drawn only on a terminal, and cleared when it is dropped.
fn bar(path: &str, size: Option<u64>) -> ProgressBar {
    let template = match size {
        Some(_) => "{msg:.30!} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
        None => "{msg:.30!} {bytes} {bytes_per_sec}",
    };
    ProgressBar::with_draw_target(size, ProgressDrawTarget::stderr())
        .with_style(ProgressStyle::with_template(template).expect("a valid template"))
        .with_message(output::one_line(path.rsplit('/').next().unwrap_or_default()))
}

fn target_of(file: &Path, given: Option<String>) -> anyhow::Result<String> {
    let folder = match given {
        Some(path) if !path.ends_with('/') => return Ok(path),
        folder => folder.unwrap_or_default(),
    };
    anyhow::ensure!(file != "-", "standard input has no name: give its path, as in `files put - notes.txt`");
    Ok(folder + &file.file_name().unwrap_or_default().to_string_lossy())
}

async fn upload(request: RequestBuilder, file: &Path, target: &str) -> anyhow::Result<(RequestBuilder, ProgressBar)> {
    let (source, size): (Box<dyn AsyncRead + Send + Unpin>, _) = if file == "-" {
        (Box::new(tokio::io::stdin()), None)
    } else {
        let opened = tokio::fs::File::open(file).await.with_context(|| file.display().to_string())?;
        let about = opened.metadata().await?;
        anyhow::ensure!(!about.is_dir(), "{} is a folder: put its files one by one, or an archive", file.display());
        // Pipes, and the files of /proc, have a size of 0 whatever they hold.
        (Box::new(opened), Some(about.len()).filter(|size| about.is_file() && *size > 0))
    };
    let bar = bar(target, size);
    let sent = bar.clone();
    let pieces = ReaderStream::with_capacity(source, 256 << 10).inspect_ok(move |piece| sent.inc(piece.len() as u64));
    let request = size.into_iter().fold(request, |request, size| request.header(CONTENT_LENGTH, size));
    Ok((request.body(Body::wrap_stream(pieces)), bar))
}

/// The file appears whole or not at all. Gives its size.
async fn download(response: Response, to: &Path, overwrite: bool, bar: ProgressBar) -> anyhow::Result<u64> {
    if to.exists() && !to.is_file() {
        let device = std::fs::File::create(to)?;
        copy(response, &bar, |bytes| output::pass_on(device.try_clone()?, bytes)).await?;
    } else {
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut draft =
            tempfile::Builder::new().permissions(usual).tempfile_in(std::path::absolute(to)?.parent().unwrap_or(to))?;
        copy(response, &bar, |bytes| draft.write_all(bytes)).await?;
        if overwrite { draft.persist(to) } else { draft.persist_noclobber(to) }?;
    }
    Ok(bar.position())
}

async fn copy(
    mut response: Response,
    bar: &ProgressBar,
    mut write: impl FnMut(&[u8]) -> io::Result<()>,
) -> anyhow::Result<()> {
    let cut_off = || Trouble::NoFleet("the transfer was cut off".into());
    while let Some(chunk) = response.chunk().await.with_context(cut_off)? {
        write(&chunk)?;
        bar.inc(chunk.len() as u64);
    }
    Ok(())
}
