//! Drover's helpers inside pages.
//!
//! Each document gets them before its own first script, in an isolated world: the DOM is shared, but the page's
//! content security policy, globals and patched built-ins are not.

mod compact;
mod refs;
mod remote;
pub(crate) mod selector;

use std::sync::LazyLock;

use chromiumoxide::cdp::browser_protocol::page::{AddScriptToEvaluateOnNewDocumentParams, CreateIsolatedWorldParams};
use chromiumoxide::cdp::js_protocol::runtime::{AddBindingParams, CallArgument, CallFunctionOnParams, EvaluateParams};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use compact::compact;
pub(crate) use refs::Refs;
pub(crate) use remote::{Evaluated, Exception, Remote};

use crate::cdp::{CdpError, Connection, Ignored, Reply};

/// The recorder shares it: each world costs a page about a millisecond.
pub(crate) const WORLD_NAME: &str = "drover-world";

static HELPERS: LazyLock<String> = LazyLock::new(|| compact(SOURCE));

const SOURCE: &str = concat!(
    "(() => {\"use strict\"; if (Object.hasOwn(globalThis, \"droverHelpers\")) return;\n",
    include_str!("js/dom.js"),
    include_str!("js/cookies.js"),
    include_str!("js/sensitive.js"),
    include_str!("js/roles.js"),
    include_str!("js/css.js"),
    include_str!("js/query.js"),
    include_str!("js/guard.js"),
    include_str!("js/aim.js"),
    include_str!("js/forms.js"),
    include_str!("js/writer.js"),
    include_str!("js/content.js"),
    include_str!("js/elements.js"),
    include_str!("js/picture.js"),
    include_str!("js/inspect.js"),
    include_str!("js/api.js"),
    "})()",
);

pub(crate) fn install(connection: &Connection, session: &str) {
    let world_name = Some(WORLD_NAME.to_owned());
    let binding = AddBindingParams { execution_context_name: world_name.clone(), name: "droverTell".into() };
    connection.send(Some(session), binding);
    let script = AddScriptToEvaluateOnNewDocumentParams::new(&*HELPERS);
    connection.send(
        Some(session),
        AddScriptToEvaluateOnNewDocumentParams { world_name, run_immediately: Some(true), ..script },
    );
}

/// Asks for the helpers' world in a frame that has none. It is announced before the reply.
///
/// Chrome makes a document's worlds at once only while a switch is on that all of a tab's frames in a process share.
/// The end of any one session there turns it off, as when a tab moves into the process of its own frame. A document
/// then has no worlds until a script of its own runs, which may be never.
pub(crate) fn summon(connection: &Connection, session: &str, frame: &str) -> Reply<Ignored> {
    let create = CreateIsolatedWorldParams::new(frame.to_owned());
    connection.send(Some(session), CreateIsolatedWorldParams { world_name: Some(WORLD_NAME.into()), ..create })
}

/// The helpers' world in one document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct World {
    pub frame: String,
    pub session: String,
    pub id: i64,
    /// Unlike `id`, never used again by a later document.
    pub unique_id: String,
}

impl World {
    /// Calls a helper of `api.js` now. `arguments` is an array. With `this`, that object comes before them.
    pub fn start(
        &self,
        connection: &Connection,
        helper: &'static str,
        arguments: impl Serialize,
        how: Call,
    ) -> Reply<Evaluated> {
        // Chrome compiles each argument as a script of its own, so they all travel as one.
        let mut call = CallFunctionOnParams::new(match how {
            Call::On(_) => format!("function (all) {{ return droverHelpers.{helper}(this, ...all); }}"),
            _ => format!("(all) => droverHelpers.{helper}(...all)"),
        });
        call.arguments = Some(vec![CallArgument { value: Some(json!(arguments)), ..CallArgument::default() }]);
        call.await_promise = Some(true);
        call.return_by_value = Some(!matches!(how, Call::ForObject));
        match how {
            Call::On(object) => call.object_id = Some(object.into()),
            _ => call.unique_context_id = Some(self.unique_id.clone()),
        }
        connection.ask(Some(&self.session), call)
    }

    /// Calls a helper for its JSON value. `None` means that the document has gone.
    pub async fn call<T: DeserializeOwned>(
        &self,
        connection: &Connection,
        helper: &'static str,
        arguments: Value,
    ) -> Result<Option<T>, CdpError> {
        let mut answer = self.start(connection, helper, &arguments, Call::ForValue).await.and_then(Evaluated::value);
        if answer.as_ref().is_err_and(|error| error.is_undefined_name("droverHelpers")) {
            // Chrome can make the world and leave it empty, as when a tab moves into the process of its own frame.
            let install =
                EvaluateParams { unique_context_id: Some(self.unique_id.clone()), ..EvaluateParams::new(&*HELPERS) };
            connection.send(Some(&self.session), install);
            answer = self.start(connection, helper, &arguments, Call::ForValue).await.and_then(Evaluated::value);
        }
        unless_gone(answer)
    }
}

pub(crate) enum Call {
    ForValue,
    ForObject,
    On(String),
}

pub(crate) fn unless_gone<T>(result: Result<T, CdpError>) -> Result<Option<T>, CdpError> {
    match result {
        Err(error) if error.is_gone() => Ok(None),
        other => other.map(Some),
    }
}
