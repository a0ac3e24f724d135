//! `drover run`.

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use anyhow::{Context, bail};
use drover_schemas::{ErrorCode, SessionId};
use serde_json::{Map, Value, json};

use super::{
    Client, Connection,
    failure::{is_refusal, mistake},
    http::path_of,
    input::{self, CreateFlags, SettingFlags, Which},
    output,
    results::Out,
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
    #[command(flatten)]
    out: Out,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    create: CreateFlags,
}

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (batch, client, session) = (options.batch().map_err(mistake)?, connection.client()?, &options.which.session);
    let create = options.create.fields(Some(session), &options.settings);
    // Only a create checks these against a session that exists, which may be signed in as somebody else.
    if options.create.any() {
        output::lifecycle(&client.unkeyed().post("/v1/sessions", &create).await?);
    }
    let path = path_of("sessions", session)? + "/actions";
    let reply = or_create(&client, session, &create, async || client.post(&path, &batch).await).await?;
    options.out.show(reply, Some(session), connection)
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
            client.unkeyed().post("/v1/sessions", create).await?;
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
