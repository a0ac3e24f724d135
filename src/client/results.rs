//! Showing the results of actions, and saving their pictures as files.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{
    Connection,
    failure::unless_failed,
    output::{self, items, one_line, plain},
    table,
};

#[derive(clap::Args)]
pub struct Out {
    /// The folder for screenshots and PDFs [default: this one; with --json, they stay in the reply]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Out {
    /// Shows a reply with `results`, with hints for `session` if that can still be used. It fails if an action did.
    pub fn show(&self, mut reply: Value, session: Option<&str>, connection: &Connection) -> anyhow::Result<ExitCode> {
        output::lifecycle(&reply);
        for result in reply.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten() {
            match result["action"].as_str() {
                Some("screenshot") => self.keep(result.get_mut("value"), "data", "screenshot", connection)?,
                Some("pdf") => self.keep(result.get_mut("value"), "data", "page", connection)?,
                _ => {}
            }
            if !connection.json {
                tell(result, session)?;
            }
        }
        if connection.json {
            output::print_json(&reply)?;
        }
        Ok(unless_failed(items(&reply["results"]).iter().any(|result| result["ok"] != true)))
    }

    /// Saves the base64 in `holder`'s `field`, and puts the file's `path` in its place.
    pub fn keep(&self, holder: Option<&mut Value>, field: &str, stem: &str, to: &Connection) -> anyhow::Result<()> {
        let Some(holder) = holder.and_then(Value::as_object_mut).filter(|_| self.out.is_some() || !to.json) else {
            return Ok(());
        };
        let Some(Value::String(data)) = holder.shift_remove(field) else { return Ok(()) };
        let extension = match holder.get("mimeType").and_then(Value::as_str) {
            Some("image/jpeg") => "jpeg",
            Some("image/webp") => "webp",
            Some("image/png") => "png",
            _ => "pdf",
        };
        let (folder, bytes) = (self.out.as_deref().unwrap_or(Path::new(".")), BASE64_STANDARD.decode(data)?);
        let path = save(folder, stem, extension, &bytes).with_context(|| {
            format!("the actions ran, but cannot write to {}: give another --out", folder.display())
        })?;
        holder.insert("path".into(), path.display().to_string().into());
        Ok(())
    }
}

/// What an action read goes to stdout, and what it did to stderr.
fn tell(result: &Value, session: Option<&str>) -> std::io::Result<()> {
    let (action, value) = (plain(&result["action"]), &result["value"]);
    if result["ok"] != true {
        let data = result.get("data").map(|data| format!(" {data}")).unwrap_or_default();
        output::remark(&format!("{action} failed: {}: {}{data}", plain(&result["code"]), plain(&result["error"])));
        session
            .and_then(|session| fix(result, session))
            .into_iter()
            .for_each(|fix| output::remark(&format!("fix: {fix}")));
        return Ok(());
    }
    output::print(&match action.as_str() {
        "screenshot" | "pdf" => plain(&value["path"]),
        "content" => plain(&value["content"]),
        "elements" => plain(&value["elements"]),
        "evaluate" if value.is_null() => "null".into(),
        "evaluate" | "cookies" | "cursor" | "extract" => plain(value),
        "tabs" => table::rows(items(&value["tabs"]), &[("INDEX", "/index"), ("TITLE", "/title"), ("URL", "/url")]),
        _ => {
            output::remark(&one_line(result["text"].as_str().unwrap_or(&action)));
            String::new()
        }
    })
}

fn fix(failed: &Value, session: &str) -> Option<String> {
    Some(match failed["code"].as_str()? {
        "confirmation_required" => {
            format!("`drover session confirm {session} {}` runs it", failed["data"]["confirmationId"].as_str()?)
        }
        "element_not_found" | "stale_ref" => format!("`drover run -s {session} elements` lists what the page has"),
        "dialog_open" => format!("`drover run -s {session} dialog accept=true` answers it"),
        _ => return None,
    })
}

/// Writes under the first name that is free.
fn save(folder: &Path, stem: &str, extension: &str, bytes: &[u8]) -> std::io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    let mut number = 0;
    loop {
        number += 1;
        let path = folder.join(format!("{stem}-{number}.{extension}"));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => return file?.write_all(bytes).map(|()| path),
        }
    }
}
