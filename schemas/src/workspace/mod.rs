//! A session's files, and the commands on them.

mod path;

use std::{borrow::Cow, fmt, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, Utc};
pub use path::{Pattern, WorkspacePath};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Command, Error, Route, SessionCommand};

/// Where downloads land. It can be listed before the first one has made it.
pub const DOWNLOADS: &str = "downloads";

/// Bytes, which JSON holds as base64.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Data(pub Vec<u8>);

impl TryFrom<String> for Data {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self).map_err(|_| "must be base64, padded and on one line")
    }
}

impl From<Data> for String {
    fn from(data: Data) -> Self {
        BASE64_STANDARD.encode(data.0)
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl JsonSchema for Data {
    fn schema_name() -> Cow<'static, str> {
        "Data".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "string", "contentEncoding": "base64"})
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ListFiles {
    /// A folder. Unless given, the workspace itself.
    pub path: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NameFile {
    /// Relative to the workspace, or beginning with `/workspace/`.
    pub path: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct WriteFile {
    /// Its folders are made as needed.
    pub path: String,
    /// Over HTTP, the request's body.
    pub data: Data,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitForFile {
    /// A glob, such as `downloads/*.csv`.
    pub pattern: String,
    /// 30000 unless given. With 0 it looks once.
    #[schemars(range(max = 3_600_000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ExportCookies {
    /// `cookies.txt` unless given.
    pub path: Option<String>,
}

/// What a folder holds, by name.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileList {
    pub entries: Vec<FileEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileEntry {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: FileKind,
    /// 0 for all but files.
    pub size: u64,
    pub mtime: DateTime<Utc>,
}

impl FileEntry {
    /// `modified` is in seconds and nanoseconds since 1970.
    pub fn new(name: &std::ffi::OsStr, kind: FileKind, size: u64, (seconds, nanos): (i64, u32)) -> Self {
        const YEAR_9999: i64 = 253_402_300_799;
        let mtime = DateTime::from_timestamp(seconds.clamp(0, YEAR_9999), nanos - nanos % 1_000_000);
        let size = if kind == FileKind::File { size } else { 0 };
        Self { name: name.to_string_lossy().into_owned(), kind, size, mtime: mtime.unwrap_or_default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    File,
    Dir,
    /// A link, a pipe or a socket.
    Other,
}

impl FileKind {
    /// Refuses `path`, which is of this kind, unless that is the one `wanted`.
    pub fn must_be(self, wanted: Self, path: &WorkspacePath) -> Result<(), Error> {
        match (self, wanted) {
            _ if self == wanted => Ok(()),
            (_, Self::Dir) => Err(path.refused("is not a folder")),
            (Self::Dir, _) => Err(path.refused("is a folder")),
            _ => Err(path.refused("is not a regular file")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileRef {
    /// Relative to the workspace.
    pub path: String,
    pub size: u64,
}

/// Over HTTP the reply is the bytes alone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileContent {
    pub path: String,
    pub size: u64,
    pub data: Data,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CookieFile {
    pub path: String,
    /// How many cookies it holds.
    pub count: usize,
}

/// A command that reads a workspace. An ended session takes these too.
#[derive(Clone, Debug)]
pub enum FileQuery {
    List(WorkspacePath),
    Read(WorkspacePath),
    Wait(Pattern, Duration),
}

/// A command that changes one path of a workspace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileEdit {
    pub path: WorkspacePath,
    pub change: FileChange,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FileChange {
    Write(Data),
    /// Write what a stream has brought to the worker in full.
    Place(Uuid),
    Delete,
    ExportCookies,
}

fn edit(id: &str, path: String, change: FileChange) -> Result<Command, Error> {
    Ok(Command::Session(id.parse()?, SessionCommand::Files(FileEdit { path: WorkspacePath::of_entry(path)?, change })))
}

pub(crate) fn routes() -> Vec<Route> {
    vec![
        Route::new::<ListFiles, FileList>(
            "session.{id}.files.list",
            "GET /v1/sessions/{id}/files",
            "List a folder of the workspace",
            |id, body| Ok(Command::Files(id.parse()?, FileQuery::List(body.path.unwrap_or_default().try_into()?))),
        )
        .streamed(),
        Route::new::<NameFile, FileContent>(
            "session.{id}.files.read",
            "GET /v1/sessions/{id}/files",
            "Read a file",
            |id, body| Ok(Command::Files(id.parse()?, FileQuery::Read(WorkspacePath::of_entry(body.path)?))),
        )
        .streamed(),
        Route::new::<WriteFile, FileRef>(
            "session.{id}.files.write",
            "PUT /v1/sessions/{id}/files",
            "Write a file",
            |id, body| edit(id, body.path, FileChange::Write(body.data)),
        )
        .streamed(),
        Route::new::<NameFile, FileRef>(
            "session.{id}.files.delete",
            "DELETE /v1/sessions/{id}/files",
            "Delete a file, or a folder with all that it holds",
            |id, body| edit(id, body.path, FileChange::Delete),
        ),
        Route::new::<WaitForFile, FileRef>(
            "session.{id}.files.wait",
            "GET /v1/sessions/{id}/files/wait",
            "Wait for a finished file that matches a pattern",
            |id, body| match body.timeout_ms.unwrap_or(30_000) {
                ms @ ..=3_600_000 => {
                    let wait = FileQuery::Wait(Pattern::new(body.pattern)?, Duration::from_millis(ms));
                    Ok(Command::Files(id.parse()?, wait))
                }
                _ => Err(Error::invalid("timeoutMs: must be from 0 to 3600000")),
            },
        ),
        Route::new::<ExportCookies, CookieFile>(
            "session.{id}.cookies.export",
            "POST /v1/sessions/{id}/browser/cookies/export",
            "Write the browser's cookies into the workspace, as a Netscape cookie file",
            |id, body| edit(id, body.path.unwrap_or("cookies.txt".into()), FileChange::ExportCookies),
        ),
    ]
}
