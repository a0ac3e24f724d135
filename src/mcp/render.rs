//! Replies as a model reads them best: plain text where it is text, pictures as pictures, and nothing endless.

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

pub const LARGEST_FILE: usize = 4 << 20;
const LONGEST_TEXT: usize = 60_000;

fn plain(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    match text.len() - kept.len() {
        0 => kept.to_owned(),
        cut => format!("{kept}\n[{cut} more bytes are left out. Ask for a part, with a `selector` or with `exec`.]"),
    }
}

pub fn text(text: &str) -> ContentBlock {
    ContentBlock::text(shortened(text))
}

fn result(ok: bool, content: Vec<ContentBlock>) -> CallToolResult {
    if ok { CallToolResult::success(content) } else { CallToolResult::error(content) }
}

/// Without `connectUrl`, which lasts for ever and is bound by no `actionPolicy`.
pub fn session(record: &Value) -> Value {
    let fields = ["id", "name", "status", "shell", "expiresAt", "attention", "liveUrl"];
    fields.into_iter().filter_map(|name| Some((name, record.get(name).filter(|it| !it.is_null())?.clone()))).collect()
}

pub fn attention(record: &Value) -> Option<String> {
    let (reason, url) = (record["attention"]["reason"].as_str()?, plain(&record["liveUrl"]));
    Some(format!("The session waits for the user: {reason}\nShow them this URL, then call `wait_for_handback`: {url}"))
}

pub fn batch(reply: &Value) -> CallToolResult {
    let results = || reply["results"].as_array().into_iter().flatten();
    let restored = reply["lifecycle"].get("restored");
    let restored =
        restored.map(|it| text(&format!("The session's pages were loaded again, so older refs are stale: {it}")));
    result(results().all(|it| it["ok"] == true), restored.into_iter().chain(results().flat_map(action)).collect())
}

fn action(result: &Value) -> Vec<ContentBlock> {
    let (name, value) = (plain(&result["action"]), &result["value"]);
    let mut lines = vec![match result["code"].as_str() {
        Some(code) => format!("{name} failed: {code}: {}", plain(&result["error"])),
        None => format!("{name}: {}", plain(&result["text"])),
    }];
    lines.extend(["data", "effects"].iter().filter_map(|field| Some(format!("{field}: {}", result.get(field)?))));
    let heading = || format!("url: {}\ntitle: {}", plain(&value["url"]), plain(&value["title"]));
    let mut attachment = None;
    match name {
        _ if result.get("value").is_none() => {}
        "screenshot" => attachment = Some(ContentBlock::image(plain(&value["data"]), plain(&value["mimeType"]))),
        "pdf" => {
            let pdf = ResourceContents::blob(plain(&value["data"]), "drover:page.pdf");
            attachment = Some(ContentBlock::resource(pdf.with_mime_type("application/pdf")));
        }
        "content" => lines.push(format!("{}\n\n{}", heading(), plain(&value["content"]))),
        "elements" => lines.push(format!(
            "{}\n\n{}\n\nElements:\n{}",
            heading(),
            plain(&value["text"]),
            plain(&value["elements"])
        )),
        _ => lines.push(value.to_string()),
    }
    std::iter::once(text(&lines.join("\n"))).chain(attachment).collect()
}

pub fn exec(reply: &Value) -> CallToolResult {
    let mut lines = vec![format!("exit code: {}", reply["exitCode"])];
    let notes = [("timedOut", "It was stopped at its timeout."), ("truncated", "Its output was cut at the limit.")];
    lines.extend(notes.into_iter().filter(|(flag, _)| reply[flag] == true).map(|(_, note)| note.to_owned()));
    let streams = ["stdout", "stderr"].into_iter().filter(|stream| !plain(&reply[stream]).is_empty());
    lines.extend(streams.map(|stream| format!("{stream}:\n{}", shortened(plain(&reply[stream])))));
    result(reply["exitCode"] == 0, vec![ContentBlock::text(lines.join("\n"))])
}

pub fn file(bytes: Vec<u8>) -> anyhow::Result<ContentBlock> {
    let mime_type = match bytes[..] {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => {
            let content = str::from_utf8(&bytes).context("the file is neither UTF-8 nor a picture: use `exec`")?;
            return Ok(text(content.strip_prefix('\u{feff}').unwrap_or(content)));
        }
    };
    Ok(ContentBlock::image(BASE64_STANDARD.encode(bytes), mime_type))
}
