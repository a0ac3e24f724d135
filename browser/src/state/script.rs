//! The JavaScript that runs in pages, and the calls that run it.

use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::shared::Failure;
use crate::cdp::{Connection, Ignored, Reply};
use crate::page::{WORLD_NAME, compact};

const MIRROR: &str = include_str!("js/mirror.js");

/// Installs `droverState` in a document, once. A window outlives its first, empty document.
pub(super) static RECORDER: LazyLock<String> = LazyLock::new(|| {
    let files = [
        MIRROR,
        include_str!("../page/js/cookies.js"),
        include_str!("../page/js/sensitive.js"),
        include_str!("js/secrets.js"),
        include_str!("js/fields.js"),
        include_str!("js/hidden.js"),
        include_str!("js/wording.js"),
        include_str!("js/rows.js"),
        include_str!("js/owners.js"),
        include_str!("js/record.js"),
    ];
    format!(
        "if (globalThis.droverState?.document !== document) (() => {{ {} \
         Object.assign(globalThis, {{ FieldIndex, FieldOwners, HiddenInputs, droverState: new PageRecorder() }}); }})();",
        compact(&files.concat())
    )
});

/// Gives a `PageReplay`.
pub(super) static REPLAY: LazyLock<String> = LazyLock::new(|| {
    format!("{} (() => {{ {} return new PageReplay(droverState); }})()", *RECORDER, include_str!("js/replay.js"))
});

/// Gives the document's one `StubPage`.
pub(super) static STUB: LazyLock<String> = LazyLock::new(|| {
    format!(
        "(globalThis.droverStub ??= (() => {{ {MIRROR} {} return new StubPage(); }})())",
        include_str!("js/stub.js")
    )
});

pub(super) const REFUSE_DOWNLOADS: &str = include_str!("js/downloads.js");
pub(super) const READY: &str = include_str!("js/ready.js");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Evaluated<T> {
    result: Remote<T>,
    exception_details: Option<Ignored>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Remote<T> {
    value: Option<T>,
    object_id: Option<String>,
}

impl<T> Evaluated<T> {
    /// `None` for `null` and `undefined`.
    pub fn value(self) -> Result<Option<T>, Failure> {
        self.exception_details.map_or(Ok(self.result.value), |_| Err(Failure::Page))
    }

    pub fn object(self) -> Result<String, Failure> {
        self.result.object_id.filter(|_| self.exception_details.is_none()).ok_or(Failure::Page)
    }
}

/// Drover's isolated world in one document, as the field that names it in a call.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Opened")]
pub(super) enum World {
    #[serde(rename = "contextId")]
    Opened(i64),
    /// As the actions know it. Unlike a number, it can never name another document's.
    #[serde(rename = "uniqueContextId")]
    Announced(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opened {
    execution_context_id: i64,
}

impl From<Opened> for World {
    fn from(opened: Opened) -> Self {
        Self::Opened(opened.execution_context_id)
    }
}

pub(super) fn open_world(connection: &Connection, session: &str, frame: &str) -> Reply<World> {
    connection.call(Some(session), "Page.createIsolatedWorld", json!({"frameId": frame, "worldName": WORLD_NAME}))
}

/// Installs the recorder in a document that may have none. Chrome skips the scripts for new documents when a cross-site
/// frame sends its tab to the frame's own site, and puts them off in a page without scripts once a CDP client has left.
pub(super) async fn ensure_recorder(connection: &Connection, session: &str, frame: &str) -> Result<(), Failure> {
    let world = open_world(connection, session, frame).await?;
    evaluate::<Ignored>(connection, session, Some(&world), &RECORDER).await?.value().map(drop)
}

/// The value of `expression` in `world`, or in the top page's own world. A promise is awaited.
pub(super) fn evaluate<T: DeserializeOwned>(
    connection: &Connection,
    session: &str,
    world: Option<&World>,
    expression: &str,
) -> Reply<Evaluated<T>> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Params<'a> {
        expression: &'a str,
        #[serde(flatten)]
        world: Option<&'a World>,
        return_by_value: bool,
        await_promise: bool,
        silent: bool,
    }
    let params = Params { expression, world, return_by_value: true, await_promise: true, silent: true };
    connection.call(Some(session), "Runtime.evaluate", params)
}

/// A value as a JavaScript literal.
pub(super) fn literal(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the state's types serialise")
}
