//! `drover context`.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context as _;
use drover_schemas::{ErrorCode, context::Context};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Client, Connection,
    failure::is_refusal,
    http::path_of,
    import::{Found, Source},
    input::Paging,
    output::{self, items, plain},
    table,
};

#[derive(clap::Args)]
#[group(id = "contexts")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a saved login, empty or from a session, and print its id
    Create {
        name: Option<String>,
        /// The name or id of a session that is signed in
        #[arg(long, value_name = "SESSION")]
        from_session: Option<String>,
        /// Have that session keep it up to date
        #[arg(long, requires = "from_session")]
        attach: bool,
    },
    /// Make a saved login from a state file, a running Chrome or a Chrome profile, and print its id
    Import {
        #[command(flatten)]
        source: Source,
        /// The name to restore it by
        #[arg(long)]
        name: Option<String>,
        /// If that name is in use, replace what its login holds
        #[arg(long, requires = "name")]
        replace: bool,
    },
    /// List saved logins, newest first
    List {
        /// How many to show
        #[arg(long)]
        limit: Option<u32>,
        /// Where the page before ended
        #[arg(long)]
        after: Option<String>,
    },
    /// Show a saved login, without its secrets
    #[command(visible_alias = "show")]
    Get { context: String },
    /// Give a saved login another name
    Rename { context: String, name: String },
    /// Write a saved login as a Playwright storageState
    Export {
        context: String,
        /// Only you can read it [default: standard output]
        file: Option<PathBuf>,
    },
    /// Delete a saved login. Sessions that started from it stay signed in
    Delete { context: String },
}

const COLUMNS: table::Columns = &[
    ("ID", "/id"),
    ("NAME", "/name"),
    ("COOKIES", "/cookieCount"),
    ("SIZE", "/sizeBytes"),
    ("UPDATED", "/updatedAt"),
    ("IN USE BY", "/inUseBy"),
];
const CONTEXTS: &str = "/v1/contexts";

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    let client = connection.client()?;
    let to = |method, context: &str| path_of("contexts", context).map(|path| client.request(method, &path));
    let id = |reply: &Value| plain(&reply["id"]);
    match options.command {
        Command::Create { name, from_session, attach } => {
            let body = json!({"name": name, "fromSession": from_session, "attach": attach});
            connection.show(&client.post(CONTEXTS, &body).await?, id)?;
        }
        Command::Import { source, name, replace } => {
            let reply = import(&client, source.read().await?, name, replace).await?;
            if !connection.json {
                output::skipped("not imported", &reply["skipped"]);
                let hosts: Vec<_> = items(&reply["hosts"]).iter().map(plain).collect();
                output::remark(&format!("cookies: {}; hosts: {}", reply["cookieCount"], hosts.join(", ")));
            }
            connection.show(&reply, id)?;
        }
        Command::List { limit, after } => {
            let paging = Paging { status: None, limit, after };
            return paging.show(
                &client.json(client.request(Method::GET, CONTEXTS).query(&paging)).await?,
                COLUMNS,
                connection,
            );
        }
        Command::Get { context } => connection.show(&client.json(to(Method::GET, &context)?).await?, table::fields)?,
        Command::Rename { context, name } => {
            let reply = client.json(to(Method::PATCH, &context)?.json(&json!({"name": name}))).await?;
            connection.show(&reply, |reply| table::row(reply, COLUMNS))?;
        }
        Command::Export { context, file } => export(&client, &context, file.as_deref(), connection.json).await?,
        Command::Delete { context } => {
            let reply = client.json(to(Method::DELETE, &context)?).await?;
            connection.show(&reply, |reply| format!("deleted {}", id(reply)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The context, whose `skipped` has what the source and the fleet have each left out.
async fn import(client: &Client, found: Found, name: Option<String>, replace: bool) -> anyhow::Result<Value> {
    let body = json!({"name": name, "storageState": found.state});
    let mut reply = match (client.post(CONTEXTS, &body).await, name) {
        (Err(error), Some(name)) if is_refusal(&error, ErrorCode::Conflict) => {
            anyhow::ensure!(replace, "{error}; add --replace to overwrite it");
            client.json(client.request(Method::PATCH, &path_of("contexts", &name)?).json(&body)).await?
        }
        (reply, _) => reply?,
    };
    if let Some(skipped) = reply["skipped"].as_array_mut() {
        skipped.extend(found.skipped.iter().map(|skip| json!(skip)));
    }
    Ok(reply)
}

/// The state stays as it came, since a JSON value cannot hold all that localStorage can.
async fn export(client: &Client, context: &str, file: Option<&Path>, as_json: bool) -> anyhow::Result<()> {
    let request = client.request(Method::GET, &(path_of("contexts", context)? + "/export"));
    let mut reply: Context = client.send(request).await?.json().await?;
    if let Some(path) = file.filter(|path| *path != "-") {
        let state = reply.storage_state.take().context("the reply has no storageState")?;
        write_privately(path, state.get()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    if as_json {
        return Ok(output::print_json(&reply)?);
    }
    output::skipped("not exported", &json!(reply.skipped));
    Ok(reply.storage_state.iter().try_for_each(output::print_json)?)
}

fn write_privately(path: &Path, text: &str) -> std::io::Result<()> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
    let mut file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(std::fs::Permissions::from_mode(0o600))?;
    }
    writeln!(file, "{text}")
}
