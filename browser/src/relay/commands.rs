//! What a client sends: refused, answered here, or passed on under another id.

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use chromiumoxide::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use drover_schemas::Engine;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::sessions::{Call, Dialog, Shared, Then};
use super::{PATIENCE, Parting, rules};
use crate::cdp::decode;

/// Chrome closes its pipe, and so ends, on a message of 100 MiB.
const MAX_MESSAGE_BYTES: usize = 96 << 20;
const MAX_UNANSWERED_CALLS: usize = 4096;
const MAX_UNANSWERED_BYTES: usize = 256 << 20;

/// The error codes of JSON-RPC, and Chrome's own.
const UNREADABLE: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;
const REFUSED: i32 = -32000;
const NO_SESSION: i32 = -32001;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Command<'a> {
    id: i64,
    #[serde(default)]
    method: String,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    params: Option<&'a RawValue>,
    session_id: Option<String>,
}

/// The parameters that matter here, of the methods that are not checked as a whole.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Noted {
    #[serde(alias = "executionContextId")]
    context_id: Option<i64>,
    events_enabled: bool,
}

type Refusal = (i32, String);

enum Handling {
    Pass(Then),
    Done,
}

impl Shared {
    pub(super) async fn take(&self, message: &[u8]) {
        let command: Command = match serde_json::from_slice(message) {
            Ok(command) => command,
            Err(error) => {
                let code = if error.is_data() { INVALID_REQUEST } else { UNREADABLE };
                let error = json!({"code": code, "message": format!("Not a CDP command: {error}")});
                return self.deliver(json!({"error": error}).to_string().into());
            }
        };
        let handling = self.handle(&command).await;
        let is_leaving = command.method == "Browser.close" && handling.is_ok();
        let mut answer = match handling {
            Ok(Handling::Pass(_)) => return,
            Ok(Handling::Done) => json!({"id": command.id, "result": {}}),
            Err((code, message)) => json!({"id": command.id, "error": {"code": code, "message": message}}),
        };
        if let Some(session) = command.session_id.filter(|id| !id.is_empty()) {
            answer["sessionId"] = session.into();
        }
        self.deliver(answer.to_string().into());
        if is_leaving {
            self.part(Parting::Asked);
        }
    }

    async fn handle(&self, command: &Command<'_>) -> Result<Handling, Refusal> {
        let method = &*command.method;
        let session = command.session_id.as_deref().filter(|id| !id.is_empty()).unwrap_or(&self.root);
        let target = self.state.lock().sessions.get(session).filter(|it| it.shown).map(|it| it.target.clone());
        let target = target.ok_or((NO_SESSION, "Session with given id not found.".into()))?;
        if method.is_empty() || command.params.is_some_and(|params| !params.get().starts_with('{')) {
            return Err((INVALID_REQUEST, "A command has a `method`, and its `params` are an object".into()));
        }
        let refuse = |why: &str| (REFUSED, format!("Drover refuses {method}: {why}"));
        rules::forbidden(method).map_or(Ok(()), |why| Err(refuse(why)))?;

        let mut checked = None;
        if let Some(params) = command.params.filter(|_| rules::is_checked(method)) {
            let invalid = |error: &dyn std::fmt::Display| (INVALID_PARAMS, format!("Invalid parameters: {error}"));
            let params: Value = decode(params).map_err(|error| invalid(&error))?;
            self.check(&params).map_err(|why| refuse(&why))?;
            if let Some(named) = params["targetId"].as_str() {
                if self.browser.model().hidden.iter().any(|hidden| hidden == named) {
                    return Err((INVALID_PARAMS, "No target with given id found".into()));
                } else if method == "Target.closeTarget" {
                    self.outlive(named).await;
                }
            }
            checked = Some(serde_json::value::to_raw_value(&params).map_err(|error| invalid(&error))?);
        }
        match method {
            "Page.close" => self.outlive(&target).await,
            "Page.enable" | "Runtime.enable" => self.unblock(session, &target),
            _ => {}
        }
        let handling = self.note(session, method, command.params)?;
        if let Handling::Pass(then) = handling {
            self.pass(command, session, checked.as_deref().or(command.params), then).map_err(|why| refuse(&why))?;
        }
        Ok(handling)
    }

    fn check(&self, params: &Value) -> Result<(), String> {
        let options = &self.browser.core.options;
        rules::check(params, &options.inner_workspace, |path| {
            Dir::open_ambient_dir(&options.workspace, ambient_authority()).is_ok_and(|folder| folder.exists(path))
        })
    }

    fn note(&self, session: &str, method: &str, params: Option<&RawValue>) -> Result<Handling, Refusal> {
        let noted = || params.and_then(|params| decode::<Noted>(params).ok()).unwrap_or_default();
        let state = &mut *self.state.lock();
        match (method, state.sessions.get_mut(session)) {
            ("Browser.close" | "Page.setDownloadBehavior", _) => return Ok(Handling::Done),
            ("Browser.setDownloadBehavior", _) => {
                state.wants_downloads |= noted().events_enabled;
                return Ok(Handling::Done);
            }
            ("Target.getTargets", _) => return Ok(Handling::Pass(Then::FilterTargets)),
            ("Target.createBrowserContext", _) => return Ok(Handling::Pass(Then::AcceptDownloads)),
            ("Emulation.setDeviceMetricsOverride" | "Emulation.clearDeviceMetricsOverride", _) => state.resized = true,
            ("Runtime.runIfWaitingForDebugger", Some(session)) => session.paused_at = None,
            ("Runtime.evaluate" | "Runtime.callFunctionOn", Some(session))
                if noted().context_id.is_some_and(|id| session.own_worlds.contains(&id)) =>
            {
                return Err((REFUSED, "Cannot find context with specified id".into()));
            }
            ("Page.handleJavaScriptDialog", Some(session)) => {
                self.dialog_answered.notify_waiters();
                match std::mem::take(&mut session.dialog) {
                    Dialog::None => {}
                    Dialog::Open => return Ok(Handling::Pass(Then::Succeed)),
                    Dialog::Answered(_) => return Ok(Handling::Done),
                }
            }
            _ => {}
        }
        Ok(Handling::Pass(Then::Pass))
    }

    fn pass(&self, command: &Command, session: &str, params: Option<&RawValue>, then: Then) -> Result<(), String> {
        let mut state = self.state.lock();
        if state.calls.len() >= MAX_UNANSWERED_CALLS || state.unanswered_bytes > MAX_UNANSWERED_BYTES {
            return Err(format!("the limit is {MAX_UNANSWERED_CALLS} unanswered commands, of 256 MiB together"));
        }
        let id = state.last_id % i32::MAX - 1;
        let (method, session_id) = (command.method.clone(), Some(session.to_owned()));
        let message =
            serde_json::to_vec(&Command { id: id.into(), method, params, session_id }).map_err(|it| it.to_string())?;
        let bytes = message.len();
        if bytes > MAX_MESSAGE_BYTES {
            return Err("a command may have 96 MiB".into());
        }
        self.browser.connection().send_raw(message).map_err(|error| error.to_string())?;
        state.last_id = id;
        state.unanswered_bytes += bytes;
        state.calls.insert(id, Call { id: command.id, session: session.to_owned(), bytes, then });
        Ok(())
    }

    /// A page answers nothing while it has a dialog open, and Chrome tells no later session of that dialog. A client
    /// that sets the page up would wait for ever, so the dialog is dismissed.
    fn unblock(&self, session: &str, target: &str) {
        let is_known = self.state.lock().sessions.get(session).is_some_and(|it| matches!(it.dialog, Dialog::Open));
        let mut model = self.browser.model();
        if let Some(tab) = model.tab_mut(target).filter(|_| !is_known)
            && tab.dialog.take().is_some()
        {
            self.browser.connection().send(Some(&tab.session), HandleJavaScriptDialogParams::new(false));
        }
    }

    /// Full Chromium would end with its last tab.
    async fn outlive(&self, target: &str) {
        let is_last = {
            let model = self.browser.model();
            let mut state = self.state.lock();
            state.closing.retain(|closing| model.tab(closing).is_some());
            state.closing.insert(target.to_owned());
            model.settings.engine == Engine::Chrome && model.tabs.iter().all(|tab| state.closing.contains(&tab.target))
        };
        if is_last {
            let _ = tokio::time::timeout(PATIENCE, self.browser.open_tab()).await;
        }
    }
}
