//! `drover session events`.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::{
    Client, Connection,
    http::{lines, path_of},
    output::{self, items, plain},
    table,
};

const BEFORE_RECONNECTING: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[group(id = "events")]
pub struct Options {
    /// Only these, with commas between them: console, error, network, navigation, download, action, exec, lifecycle
    #[arg(long)]
    types: Option<String>,
    /// The number of the last entry that is known
    #[arg(long)]
    after: Option<String>,
    /// How many to show
    #[arg(long, conflicts_with = "follow")]
    limit: Option<u32>,
    /// Go on to print each new entry, until the session ends
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(options: Options, session: &str, client: &Client, connection: &Connection) -> anyhow::Result<()> {
    let Options { types, mut after, limit, follow } = options;
    let ask = |path: String, after: &Option<String>| {
        client.request(Method::GET, &path).query(&[("types", &types), ("after", after)])
    };
    let mut path = path_of("sessions", session)?;
    if !follow {
        let page = client.json(ask(path + "/events", &after).query(&[("limit", limit)])).await?;
        if let Some(next) = page["next"].as_str() {
            output::remark(&format!("for the next page, add --after {next}"));
        }
        return Ok(connection.show(&page, |page| items(&page["data"]).iter().map(line).collect())?);
    }
    // A stream also ends when its dispatcher stops, and a name is free once its session has ended.
    loop {
        let session = client.get(&path).await?;
        path = path_of("sessions", &plain(&session["id"]))?;
        let mut stream = lines(client.send(ask(format!("{path}/events/stream"), &after)).await?);
        let last = loop {
            match stream.next_line().await {
                Ok(Some(text)) => {
                    let Some(json) = text.strip_prefix("data:") else { continue };
                    let entry: Value = serde_json::from_str(json)?;
                    after = Some(plain(&entry["seq"]));
                    connection.show(&entry, line)?;
                }
                end => break end,
            }
        };
        if last.is_ok() && !session["endedAt"].is_null() {
            return Ok(());
        }
        tokio::time::sleep(BEFORE_RECONNECTING).await;
    }
}

/// Columns of a fixed width, since entries are printed as they come.
fn line(entry: &Value) -> String {
    let [seq, at, kind, text] = ["/seq", "/at", "/type", "/text"]
        .map(|field| entry.pointer(field).map(|value| table::cell(field, value)).unwrap_or_default());
    format!("{seq:>4}  {at}  {kind:<10}  {text}\n")
}
