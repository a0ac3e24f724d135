//! What the user gives: JSON files, and a session's fields.

use std::{
    io::{IsTerminal, Read},
    path::Path,
    process::ExitCode,
};

use anyhow::Context;
use serde_json::{Map, Value, json};

use super::{
    Connection, output,
    table::{self, Columns},
};

use super::failure::mistake;

/// The JSON in a file, or on standard input for `-`.
pub fn json_file(path: &Path) -> anyhow::Result<Value> {
    text_file(path, |text| {
        anyhow::ensure!(!text.trim_start_matches('\u{feff}').trim().is_empty(), "it is empty");
        serde_json::from_str(text.trim_start_matches('\u{feff}')).context("it is not valid JSON")
    })
}

/// What `parse` makes of the text in a file, or on standard input for `-`.
pub fn text_file<T>(path: &Path, parse: impl FnOnce(&str) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let read = || {
        let mut bytes = Vec::new();
        if path == "-" {
            anyhow::ensure!(!std::io::stdin().is_terminal(), "it is a terminal: name a file, or pipe one in");
            std::io::stdin().read_to_end(&mut bytes)?;
        } else {
            bytes = std::fs::read(path)?;
        }
        let text = String::from_utf8(bytes).context("it is not UTF-8: save it as that")?;
        parse(&text)
    };
    read()
        .with_context(|| if path == "-" { "standard input".into() } else { path.display().to_string() })
        .map_err(mistake)
}

/// A file may hold a whole batch, or only its list of actions.
pub fn batch_file(path: &Path) -> anyhow::Result<Map<String, Value>> {
    let actions = match json_file(path)? {
        Value::Object(batch) if !batch.contains_key("action") => return Ok(batch),
        Value::Array(actions) => actions,
        action => vec![action],
    };
    Ok(Map::from_iter([("actions".into(), actions.into())]))
}

/// `NAME=VALUE`. The value is JSON if it can be, and otherwise text.
pub fn field(word: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = word.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingFlags {
    /// Any setting, such as timeout=600 or viewport='{"width":800,"height":600}'. null clears it
    #[arg(long, value_name = "NAME=VALUE", value_parser = field)]
    set: Vec<(String, Value)>,
    /// The only hosts that the session may reach, with commas between them
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    allowed_domains: Option<Vec<String>>,
}

impl SettingFlags {
    pub fn fields(&self) -> Map<String, Value> {
        let domains = self.allowed_domains.as_ref().map(|domains| {
            let domains: Vec<_> =
                domains.iter().map(|domain| domain.trim()).filter(|domain| !domain.is_empty()).collect();
            ("allowedDomains".into(), json!(domains))
        });
        self.set.iter().cloned().chain(domains).collect()
    }
}

/// What only a new session can be given.
#[derive(clap::Args)]
#[command(next_help_heading = "A new session")]
pub struct CreateFlags {
    /// Give it a shell
    #[arg(long)]
    shell: bool,
    /// Start from the saved login with this name, and keep that up to date
    #[arg(long, value_name = "KEY")]
    restore: Option<String>,
    /// When to save that login: auto, always or never
    #[arg(long, value_name = "POLICY", requires = "restore")]
    restore_save: Option<String>,
    /// A page that opens, with no redirect, only while that login holds
    #[arg(long, value_name = "URL", requires = "restore")]
    restore_check_url: Option<String>,
    /// Text that this page must show
    #[arg(long, value_name = "TEXT", requires = "restore_check_url")]
    restore_check_text: Option<String>,
    /// A JavaScript expression that must be truthy there
    #[arg(long, value_name = "JS", requires = "restore_check_url")]
    restore_check_fn: Option<String>,
    /// Start from the saved login with this name or id, and leave that as it is
    #[arg(long, conflicts_with = "restore")]
    context: Option<String>,
    /// Any field of a create, such as browser=false or context='{"id":"…"}'
    #[arg(long, value_name = "NAME=VALUE", value_parser = field)]
    with: Vec<(String, Value)>,
}

impl CreateFlags {
    fn restore_from(&self, key: &str) -> Value {
        json!({
            "key": key,
            "save": self.restore_save,
            "checkUrl": self.restore_check_url,
            "checkText": self.restore_check_text,
            "checkFn": self.restore_check_fn,
        })
    }

    pub fn any(&self) -> bool {
        self.shell || self.restore.is_some() || self.context.is_some() || !self.with.is_empty()
    }

    pub fn fields(&self, name: Option<&str>, settings: &SettingFlags) -> Value {
        let flags = [
            name.map(|name| ("name", json!(name))),
            self.shell.then(|| ("shell", json!(true))),
            self.restore.as_ref().map(|key| ("restore", self.restore_from(key))),
            self.context.as_ref().map(|id| ("context", json!({"id": id}))),
        ];
        let flags = flags.into_iter().flatten().map(|(name, value)| (name.to_owned(), value));
        Value::Object(flags.chain(self.with.iter().cloned()).chain(settings.fields()).collect())
    }
}

#[derive(clap::Args)]
pub struct Which {
    /// The session's name or id
    #[arg(long, short, global = true, default_value = Self::USUAL)]
    pub session: String,
}

impl Which {
    pub const USUAL: &str = "default";
}

#[derive(clap::Args, serde::Serialize)]
pub struct Paging {
    /// One status, or several with commas between them
    #[arg(long)]
    pub status: Option<String>,
    /// How many to show
    #[arg(long)]
    pub limit: Option<u32>,
    /// Where the page before ended
    #[arg(long)]
    pub after: Option<String>,
}

impl Paging {
    /// Shows the page that was asked for, and tells of the records that it counts but lacks.
    pub fn show(&self, page: &Value, columns: Columns, connection: &Connection) -> anyhow::Result<ExitCode> {
        let due = match (page["total"].as_u64(), page["next"].is_string()) {
            (Some(_), true) => drover_schemas::page_size(self.limit)?,
            (Some(total), false) if self.after.is_none() => total as usize,
            _ => 0,
        };
        if let missing @ 1.. = due.saturating_sub(output::items(&page["data"]).len()) {
            output::remark(&format!("not shown, because they cannot be read: {missing}; `drover doctor` names them"));
        }
        connection.show(page, |page| table::page(page, columns))?;
        Ok(ExitCode::SUCCESS)
    }
}
