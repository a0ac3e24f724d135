//! `drover session`.

use std::{path::Path, process::ExitCode};

use reqwest::Method;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{
    Connection,
    http::path_of,
    input::{CreateFlags, Paging, SettingFlags},
    output::{self, plain},
};

#[derive(clap::Args)]
#[group(id = "sessions")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create a session, or find the one with this name, and print its id
    Create {
        name: Option<String>,
        #[command(flatten)]
        create: CreateFlags,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// List sessions, newest first
    List {
        /// Text to find in the id, the name or the metadata
        text: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a session
    Get(One),
    /// Change a session's settings
    Update {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// Save a session and stop its browser
    Pause(One),
    /// Run a paused session again
    Resume(One),
    /// Move a session to another worker
    Move {
        #[command(flatten)]
        one: One,
        /// The worker's id [default: the one with the most room]
        #[arg(long)]
        to: Option<String>,
    },
    /// Make a new session in the same state, and print its id
    Fork(One),
    /// Put off a session's expiry
    Extend { session: String, seconds: u32 },
    /// End a session and delete its browser state
    Release(One),
    /// Print the URLs for the live view and for CDP clients
    Live(One),
    /// Approve or deny an action that waits for confirmation
    Confirm {
        session: String,
        confirmation_id: String,
        #[arg(long)]
        deny: bool,
    },
    /// Print a valid name that is always the same for this text
    Id {
        /// [default: the path of the current Git work tree, or else of the current folder]
        text: Option<String>,
    },
}

#[derive(clap::Args)]
struct One {
    /// Its name or id
    #[arg(env = "DROVER_SESSION", default_value = "default")]
    session: String,
}

const COLUMNS: &[(&str, &str)] =
    &[("ID", "/id"), ("NAME", "/name"), ("STATUS", "/status"), ("WORKER", "/workerId"), ("EXPIRES", "/expiresAt")];

pub async fn run(options: Options, connection: &Connection) -> anyhow::Result<ExitCode> {
    if let Command::Id { text } = options.command {
        let name = name_for(&text.map_or_else(project_folder, Ok)?);
        connection.show(&json!({"name": name}), |_| name.clone())?;
        return Ok(ExitCode::SUCCESS);
    }
    let client = connection.client()?;
    let to = |method, session: &str, command: &str| {
        anyhow::Ok(client.request(method, &(path_of("sessions", session)? + command)))
    };
    let post = |session: &str, command: &str| to(Method::POST, session, command);
    let id: fn(&Value) -> String = |session| plain(&session["id"]);
    let row: fn(&Value) -> String = |session| output::table(&json!([session]), COLUMNS);
    let (request, for_people): (_, fn(&Value) -> String) = match options.command {
        Command::Create { name, create, settings } => {
            (client.request(Method::POST, "/v1/sessions").json(&create.fields(name.as_deref(), &settings)), id)
        }
        Command::List { text, paging } => {
            let request = client.request(Method::GET, "/v1/sessions").query(&paging).query(&[("q", text)]);
            (request, |page| output::page(page, COLUMNS))
        }
        Command::Get(one) => (to(Method::GET, &one.session, "")?, output::fields),
        Command::Update { one, settings } => (to(Method::PATCH, &one.session, "")?.json(&settings.fields()), row),
        Command::Pause(one) => (post(&one.session, "/pause")?, row),
        Command::Resume(one) => (post(&one.session, "/resume")?, row),
        Command::Move { one, to } => (post(&one.session, "/move")?.json(&json!({"workerId": to})), |moved| {
            format!("moved to {} in {} ms", plain(&moved["session"]["workerId"]), moved["timings"]["totalMs"])
        }),
        Command::Fork(one) => (post(&one.session, "/fork")?, id),
        Command::Extend { session, seconds } => (post(&session, "/extend")?.json(&json!({"seconds": seconds})), row),
        Command::Release(one) => (post(&one.session, "/release")?, row),
        Command::Live(one) => (to(Method::GET, &one.session, "/live")?, output::fields),
        Command::Confirm { session, confirmation_id, deny } => {
            let request =
                post(&session, "/confirm")?.json(&json!({"confirmationId": confirmation_id, "approve": !deny}));
            (request, |reply| {
                output::table(&reply["results"], &[("ACTION", "/action"), ("OK", "/ok"), ("ERROR", "/error")])
            })
        }
        Command::Id { .. } => unreachable!("answered above, with no fleet"),
    };
    let reply = client.json(request).await?;
    output::lifecycle(&reply);
    connection.show(&reply, for_people)?;
    Ok(ExitCode::SUCCESS)
}

fn project_folder() -> std::io::Result<String> {
    let here = std::env::current_dir()?;
    Ok(here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).to_string_lossy().into_owned())
}

/// The readable end of `text`, and a hash of all of it.
fn name_for(text: &str) -> String {
    let last = Path::new(text).file_name().and_then(|last| last.to_str()).unwrap_or_default();
    let words: Vec<_> = last.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let readable: String = words.join("-").chars().take(40).collect();
    let hash = hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..5]);
    if readable.is_empty() { hash } else { format!("{readable}-{hash}") }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_gives_a_valid_name_of_its_own(text in ".{0,200}") {
            prop_assert!(name_for(&text).parse::<drover_schemas::Name>().is_ok());
            prop_assert_ne!(name_for(&text), name_for(&format!("/other/{text}")));
        }
    }
}
