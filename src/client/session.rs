//! `drover session`.

use std::{path::Path, process::ExitCode};

use reqwest::Method;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{
    Client, Connection, events,
    failure::{mistake, unless_failed},
    http::path_of,
    input::{self, CreateFlags, Paging, SettingFlags, Which},
    output::{self, items, plain},
    results::Out,
    table,
};

#[derive(clap::Args)]
#[group(id = "sessions")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    which: Which,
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
    /// Save sessions and stop their browsers
    Pause(Many),
    /// Run paused sessions again
    Resume(Many),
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
    Extend {
        #[arg(value_name = "SESSION")]
        target: String,
        seconds: u32,
    },
    /// End sessions and delete their browser state
    Release(Many),
    /// Print the URLs for the live view and for CDP clients
    Live(One),
    /// Make new URLs for the live view and for CDP clients, and close the old ones
    RotateUrls(One),
    /// Ask a person to take over, and print the URL of the live view
    Handover {
        #[command(flatten)]
        one: One,
        /// What the person is to do
        #[arg(long)]
        reason: Option<String>,
    },
    /// End a handover
    Handback(One),
    /// Print a session's console, errors, failed requests, actions and lifecycle
    Events {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        options: events::Options,
    },
    /// Run one computer-use action, and save the screen after it
    Computer {
        /// In Anthropic's or OpenAI's JSON [default: standard input]
        action: Option<String>,
        #[command(flatten)]
        out: Out,
    },
    /// Write the browser's cookies to the workspace as a Netscape cookie file, for curl and wget
    ExportCookies {
        #[command(flatten)]
        one: One,
        /// Its path there [default: cookies.txt]
        #[arg(long)]
        path: Option<String>,
    },
    /// Approve or deny an action that waits for confirmation
    Confirm {
        #[arg(value_name = "SESSION")]
        target: String,
        confirmation_id: String,
        /// Drop it, and the rest of its batch
        #[arg(long)]
        deny: bool,
        #[command(flatten)]
        out: Out,
    },
    /// Print a valid name that is always the same for this text
    Id {
        /// [default: the path of the current Git work tree, or else of the current folder]
        text: Option<String>,
    },
}

#[derive(clap::Args)]
struct One {
    /// Its name or id [default: --session]
    #[arg(value_name = "SESSION")]
    target: Option<String>,
}

#[derive(clap::Args)]
struct Many {
    /// Names or ids, up to 100 [default: --session]
    #[arg(value_name = "SESSION")]
    targets: Vec<String>,
}

const COLUMNS: table::Columns =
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
    let usual = &options.which.session;
    let named = |one: One| one.target.unwrap_or_else(|| usual.clone());
    let id: fn(&Value) -> String = |session| plain(&session["id"]);
    let row: fn(&Value) -> String = |session| table::row(session, COLUMNS);
    let lifecycle = async |action, Many { targets }| match &targets[..] {
        [] => show(client.json(post(usual, &format!("/{action}"))?).await?, row, connection),
        [one] => show(client.json(post(one, &format!("/{action}"))?).await?, row, connection),
        many => bulk(action, many, &client, connection).await,
    };
    let (request, for_people): (_, fn(&Value) -> String) = match options.command {
        Command::Create { name, create, settings } => {
            let name = name.as_deref().or(Some(usual.as_str()).filter(|name| *name != Which::USUAL));
            (client.request(Method::POST, "/v1/sessions").json(&create.fields(name, &settings)), id)
        }
        Command::List { text, paging } => {
            let request = client.request(Method::GET, "/v1/sessions").query(&paging).query(&[("q", text)]);
            return paging.show(&client.json(request).await?, COLUMNS, connection);
        }
        Command::Get(one) => (to(Method::GET, &named(one), "")?, table::fields),
        Command::Update { one, settings } => (to(Method::PATCH, &named(one), "")?.json(&settings.fields()), row),
        Command::Pause(many) => return lifecycle("pause", many).await,
        Command::Resume(many) => return lifecycle("resume", many).await,
        Command::Release(many) => return lifecycle("release", many).await,
        Command::Move { one, to } => (post(&named(one), "/move")?.json(&json!({"workerId": to})), |moved| {
            format!("moved to {} in {} ms", plain(&moved["session"]["workerId"]), moved["timings"]["totalMs"])
        }),
        Command::Fork(one) => (post(&named(one), "/fork")?, id),
        Command::Extend { target, seconds } => (post(&target, "/extend")?.json(&json!({"seconds": seconds})), row),
        Command::Live(one) => (to(Method::GET, &named(one), "/live")?, table::fields),
        Command::RotateUrls(one) => (post(&named(one), "/rotate-urls")?, |session| {
            table::fields(&json!({"liveUrl": session["liveUrl"], "connectUrl": session["connectUrl"]}))
        }),
        Command::Handover { one, reason } => {
            (post(&named(one), "/handover")?.json(&json!({"reason": reason})), |session| plain(&session["liveUrl"]))
        }
        Command::Handback(one) => (post(&named(one), "/handback")?, row),
        Command::ExportCookies { one, path } => {
            (post(&named(one), "/browser/cookies/export")?.json(&json!({"path": path})), |file| plain(&file["path"]))
        }
        Command::Events { one, options } => {
            return events::run(options, &named(one), &client, connection).await.map(|()| ExitCode::SUCCESS);
        }
        Command::Computer { action, out } => {
            let action: Value = match action {
                Some(json) => {
                    serde_json::from_str(&json).map_err(|error| mistake(format!("the action is not JSON: {error}")))?
                }
                None => input::json_file("-".as_ref())?,
            };
            let mut reply = client.json(post(usual, "/computer")?.json(&action)).await?;
            out.keep(Some(&mut reply), "screenshot", "screenshot", connection)?;
            output::lifecycle(&reply);
            for said in ["text", "error", "screenshotError"].iter().filter_map(|field| reply[field].as_str()) {
                output::remark(&output::one_line(said));
            }
            connection.show(&reply, |reply| plain(&reply["path"]))?;
            return Ok(unless_failed(reply["ok"] != true));
        }
        Command::Confirm { target, confirmation_id, deny, out } => {
            let body = json!({"confirmationId": confirmation_id, "approve": !deny});
            let request = post(&target, "/confirm")?.json(&body);
            if !deny {
                return out.show(client.json(request).await?, Some(&target), connection);
            }
            (request, |_| "denied".into())
        }
        Command::Id { .. } => unreachable!("answered above, with no fleet"),
    };
    show(client.json(request).await?, for_people, connection)
}

fn show(reply: Value, for_people: fn(&Value) -> String, connection: &Connection) -> anyhow::Result<ExitCode> {
    output::lifecycle(&reply);
    connection.show(&reply, for_people)?;
    Ok(ExitCode::SUCCESS)
}

async fn bulk(action: &str, sessions: &[String], client: &Client, connection: &Connection) -> anyhow::Result<ExitCode> {
    let reply = client.post("/v1/sessions/bulk", &json!({"action": action, "ids": sessions})).await?;
    let results = items(&reply["results"]);
    connection.show(&reply, |_| table::rows(results, &[("SESSION", "/id"), ("OK", "/ok"), ("ERROR", "/error")]))?;
    Ok(unless_failed(results.iter().any(|result| result["ok"] != true)))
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
