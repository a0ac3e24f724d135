//! `drover run`.

use std::{
    fs::File,
    io::{ErrorKind, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use drover_schemas::{ErrorCode, SessionId};
use serde_json::{Map, Value, json};

use super::{
    Client, Connection,
    http::{is_refusal, path_of},
    input::{self, CreateFlags, SettingFlags, Which},
    output::{self, plain},
    words,
};

#[derive(clap::Args)]
#[group(id = "run")]
pub struct Options {
    /// Such as: goto https://example.com fill '#q' wool press Enter content. Without any, standard input is read
    #[arg(value_name = "ACTION", allow_negative_numbers = true)]
    words: Vec<String>,
    /// A JSON file with a batch, or with a list of actions
    #[arg(long, short)]
    file: Option<PathBuf>,
    /// The folder for screenshots and PDFs
    #[arg(long, default_value = ".")]
    out: PathBuf,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    create: CreateFlags,
}

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (batch, client, session) = (options.batch()?, connection.client()?, &options.which.session);
    let create = options.create.fields(Some(session), &options.settings);
    // Only a create checks these against a session that exists, which may be signed in as somebody else.
    if options.create.any() {
        output::lifecycle(&client.post("/v1/sessions", &create).await?);
    }
    let path = path_of("sessions", session)? + "/actions";
    let mut reply = or_create(&client, session, &create, async || client.post(&path, &batch).await).await?;

    output::lifecycle(&reply);
    let failed = reply["results"].as_array().into_iter().flatten().any(|result| result["ok"] != true);
    if connection.json {
        connection.show(&reply, plain)?;
    } else {
        for result in reply["results"].as_array_mut().into_iter().flatten() {
            report(result, &options.out)?;
        }
    }
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Sends a command, and if no session has the name, creates one and sends it again.
pub async fn or_create<T>(
    client: &Client,
    session: &str,
    create: &Value,
    send: impl AsyncFn() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    match send().await {
        Err(error) if is_refusal(&error, ErrorCode::NotFound) && session.parse::<SessionId>().is_err() => {
            client.post("/v1/sessions", create).await?;
            send().await
        }
        answer => answer,
    }
}

impl Options {
    fn batch(&self) -> anyhow::Result<Value> {
        let mut batch = match (&self.file, &self.words[..]) {
            (Some(file), []) => input::batch_file(file)?,
            (Some(_), _) => bail!("give actions as words or in --file, not both"),
            (None, []) if std::io::stdin().is_terminal() => {
                bail!("give some actions, such as: drover run goto URL content")
            }
            (None, []) => input::batch_file("-".as_ref())?,
            (None, words) => Map::from_iter([("actions".into(), words::actions(words)?.into())]),
        };
        for (name, value) in self.settings.fields() {
            let settings = batch.entry("settings").or_insert_with(|| json!({})).as_object_mut();
            settings.context("`settings` must be an object")?.insert(name, value);
        }
        Ok(batch.into())
    }
}

/// What an action read goes to stdout, and what it did to stderr.
fn report(result: &Value, out: &Path) -> anyhow::Result<()> {
    let (action, value) = (plain(&result["action"]), &result["value"]);
    if result["ok"] != true {
        let data = result.get("data").map(|data| format!(" {data}")).unwrap_or_default();
        let failure = format!("{action} failed: {}: {}{data}", plain(&result["code"]), plain(&result["error"]));
        eprintln!("{}", output::printable(&failure));
        return Ok(());
    }
    let read = match action.as_str() {
        "screenshot" => save(out, "screenshot", plain(&value["mimeType"]).trim_start_matches("image/"), value)?,
        "pdf" => save(out, "page", "pdf", value)?,
        "content" => plain(&value["content"]),
        "elements" => plain(&value["elements"]),
        "evaluate" if value.is_null() => "null".into(),
        "evaluate" | "cookies" | "cursor" | "extract" => plain(value),
        "tabs" => output::table(&value["tabs"], &[("INDEX", "/index"), ("TITLE", "/title"), ("URL", "/url")]),
        _ => {
            eprintln!("{}", output::printable(result["text"].as_str().unwrap_or(&action)));
            return Ok(());
        }
    };
    Ok(output::print(&output::printable(&read))?)
}

/// Writes a value's `data` under the first name that is free, and gives that.
fn save(folder: &Path, stem: &str, extension: &str, value: &Value) -> anyhow::Result<String> {
    let bytes = BASE64_STANDARD.decode(value["data"].as_str().unwrap_or_default())?;
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut number = 0;
        loop {
            number += 1;
            let path = folder.join(format!("{stem}-{number}.{extension}"));
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                file => return file?.write_all(&bytes).map(|()| path.display().to_string()),
            }
        }
    };
    write().with_context(|| format!("cannot write to {}", folder.display()))
}
