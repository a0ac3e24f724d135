//! The tools, whose arguments are fields of the API's own types.
//!
//! No tool changes a session's containment or approves a held action: a model is what those guard against.

use std::sync::LazyLock;

use anyhow::bail;
use drover_schemas::{
    Batch, CreateSession, HandOver, ListSessions,
    action::{NoFields, Screenshot},
    decode,
    shell::Exec,
    workspace::{ListFiles, NameFile},
};
use rmcp::model::{Tool, ToolAnnotations};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub const DEFAULT_SESSION: &str = "mcp";

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Actions,
    Elements,
    Screenshot,
    Exec,
    ListFiles,
    ReadFile,
    WriteFile,
    Handover,
    WaitForHandback,
    CreateSession,
    ListSessions,
    ReleaseSession,
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    /// Relative to the workspace. Its folders are made as needed.
    pub path: String,
    /// The content. Give this or `data`.
    pub text: Option<String>,
    /// The content, as base64.
    pub data: Option<drover_schemas::workspace::Data>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Patience {
    /// How long to wait. 50 unless given, which is less than most clients allow a call.
    pub seconds: Option<u16>,
}

pub static TOOLS: LazyLock<Vec<(Name, Tool)>> = LazyLock::new(|| {
    let reading = |(name, tool): (Name, Tool)| (name, tool.annotate(ToolAnnotations::new().read_only(true)));
    vec![
        tool::<Batch>(
            (Name::Actions, "actions"),
            "actions timeoutMs continueOnError",
            "Run browser actions in order, stopping at the first that fails. Each waits for its element and for the \
             page that follows. A selector is a ref from `elements` (@e12), CSS, text=Sign in, label=Email or \
             role=button[name=\"Save\"]. End with `elements` or `content` to see the outcome in the same call.",
        ),
        reading(tool::<NoFields>(
            (Name::Elements, "elements"),
            "",
            "Look at the current page: its text, and one line for each thing that can be clicked or filled, in any \
             frame. Each line starts with a ref such as @e12, which is a selector until the page loads again.",
        )),
        reading(tool::<Screenshot>(
            (Name::Screenshot, "screenshot"),
            "fullPage selector maxWidth format quality",
            "See the current page as a picture. `elements` costs less, unless layout or images matter.",
        )),
        tool::<Exec>(
            (Name::Exec, "exec"),
            "command timeoutMs cwd env",
            "Run a bash command in the session's jail, in /workspace. `cd` and `export` last until the next command.",
        ),
        reading(tool::<ListFiles>(
            (Name::ListFiles, "list_files"),
            "path",
            "List a folder of the session's workspace. What the browser downloads is in `downloads`.",
        )),
        reading(tool::<NameFile>(
            (Name::ReadFile, "read_file"),
            "path",
            "Read a text file or a picture from the session's workspace.",
        )),
        tool::<WriteFile>(
            (Name::WriteFile, "write_file"),
            "path text data",
            "Write a file in the session's workspace, from where the `upload` action can give it to a page.",
        ),
        tool::<HandOver>(
            (Name::Handover, "handover"),
            "reason",
            "Ask the user to take over the browser, for a CAPTCHA, a login or a second factor. Returns at once with \
             a URL: show it to the user, then call `wait_for_handback`.",
        ),
        reading(tool::<Patience>(
            (Name::WaitForHandback, "wait_for_handback"),
            "seconds",
            "Wait until the user has pressed Done after a `handover`, or has solved the CAPTCHA.",
        )),
        tool::<CreateSession>(
            (Name::CreateSession, "create_session"),
            "name shell viewport locale timezone context restore",
            "Start a further browser with its own cookies and files. One with a name pauses when its time is up, and \
             goes on when it is next used. Give its name or id as `session` to the other tools.",
        ),
        reading(tool::<ListSessions>(
            (Name::ListSessions, "list_sessions"),
            "status q limit after",
            "List the sessions.",
        )),
        tool::<NoFields>(
            (Name::ReleaseSession, "release_session"),
            "",
            "End a session for good. Its logins and tabs are deleted.",
        ),
    ]
});

/// A tool whose arguments are these `fields` of `T`.
fn tool<T: JsonSchema>((name, word): (Name, &'static str), fields: &str, about: &'static str) -> (Name, Tool) {
    // Not every client follows a `$ref`.
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let whole = T::json_schema(&mut settings.into_generator()).to_value();
    let fields = fields.split_whitespace().map(|field| (field.to_owned(), whole["properties"][field].clone()));
    let mut properties: Map<_, _> = fields.collect();
    if !matches!(name, Name::CreateSession | Name::ListSessions) {
        let about = format!("A session's name or id. Unless given, `{DEFAULT_SESSION}`, which is created when needed.");
        properties.insert("session".into(), json!({"type": "string", "description": about}));
    }
    let schema = [
        ("type", json!("object")),
        ("properties", properties.into()),
        ("required", whole.get("required").cloned().unwrap_or(json!([]))),
        ("additionalProperties", json!(false)),
    ];
    (name, Tool::new(word, about, Map::from_iter(schema.map(|(key, value)| (key.to_owned(), value)))))
}

pub fn find(word: &str) -> Result<(Name, &'static Tool), String> {
    let found = TOOLS.iter().find(|(_, tool)| tool.name == word).map(|(name, tool)| (*name, tool));
    found.ok_or_else(|| decode::unknown("tool", word, TOOLS.iter().map(|(_, tool)| &*tool.name)))
}

/// Refuses an argument that the tool does not offer, though the API may take it. `null` means not given.
pub fn checked(tool: &Tool, mut arguments: Map<String, Value>) -> anyhow::Result<Map<String, Value>> {
    let known = || tool.input_schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    if let Some(name) = arguments.keys().find(|name| !known().any(|known| known == *name)) {
        bail!("invalid_request: {}", decode::unknown("argument", name, known()));
    }
    arguments.retain(|_, value| !value.is_null());
    Ok(arguments)
}
