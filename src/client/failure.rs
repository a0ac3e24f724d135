//! How a client command that failed ends: its exit code, and what it says to try.

use std::{fmt, io, process::ExitCode};

use drover_schemas::ErrorCode;
use serde_json::json;

use super::output;

// From 66 on these are those of `sysexits.h`, which a command under `drover exec` is unlikely to give.
const FAILED: u8 = 1;
const MISTAKE: u8 = 2;
const NOT_FOUND: u8 = 66;
const NO_FLEET: u8 = 69;
const OUTCOME_UNKNOWN: u8 = 70;
const TRY_AGAIN: u8 = 75;
const UNAUTHORIZED: u8 = 77;

/// The fleet's own error.
#[derive(Debug)]
pub struct Refusal(pub drover_schemas::Error);

/// A failure on this side, as an error or as the context of one.
#[derive(Debug)]
pub enum Trouble {
    /// The words or the file that the user gave.
    Mistake(String),
    /// No fleet answered, and nothing was changed.
    NoFleet(String),
    /// A command was sent, and its reply did not come.
    CutOff(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", <&str>::from(self.0.code), self.0.message)
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Mistake(text) | Self::NoFleet(text) | Self::CutOff(text)) = self;
        f.write_str(text)
    }
}

impl std::error::Error for Refusal {}
impl std::error::Error for Trouble {}

pub fn is_refusal(error: &anyhow::Error, code: ErrorCode) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.0.code == code)
}

/// Says that `error` is in what the user gave.
pub fn mistake(error: impl fmt::Display) -> anyhow::Error {
    Trouble::Mistake(format!("{error:#}")).into()
}

pub fn unless_failed(failed: bool) -> ExitCode {
    if failed { FAILED.into() } else { ExitCode::SUCCESS }
}

/// Tells people on stderr, and with `as_json` programs on stdout, in the form of the fleet's own errors.
pub fn report(error: &anyhow::Error, as_json: bool) -> ExitCode {
    // Whoever read the output, such as `head`, has had enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let (refusal, trouble) = (error.downcast_ref::<Refusal>(), error.downcast_ref::<Trouble>());
    let code = refusal.map(|refusal| refusal.0.code).or(trouble.map(|trouble| match trouble {
        Trouble::Mistake(_) => ErrorCode::InvalidRequest,
        Trouble::NoFleet(_) => ErrorCode::Unavailable,
        Trouble::CutOff(_) => ErrorCode::OutcomeUnknown,
    }));
    let (exit, fix) = match trouble {
        Some(Trouble::NoFleet(_)) => (NO_FLEET, Some("start `drover dev`, or give a dispatcher's --url and --api-key")),
        _ => code.map_or((FAILED, None), |code| ending(code, refusal.map_or("", |refusal| &refusal.0.message))),
    };
    output::remark(&format!("error: {error:#}"));
    fix.into_iter().for_each(|fix| output::remark(&format!("fix: {fix}")));
    if let Some(request) = refusal.and_then(|refusal| refusal.0.request_id.as_ref()).filter(|_| is_fleets_fault(code)) {
        output::remark(&format!("the fleet's log has it as request {request}"));
    }
    if as_json {
        let (code, retryable) = (code.map_or("failed", Into::into), code.is_some_and(ErrorCode::retryable));
        let own = || json!({"code": code, "message": format!("{error:#}"), "retryable": retryable, "requestId": null});
        let _ = output::print_json(&json!({"error": refusal.map_or_else(own, |refusal| json!(refusal.0))}));
    }
    exit.into()
}

fn is_fleets_fault(code: Option<ErrorCode>) -> bool {
    matches!(code, Some(ErrorCode::Unavailable | ErrorCode::OutcomeUnknown | ErrorCode::SnapshotUnreadable))
}

/// All kinds of thing share `not_found`, and one command can miss several, so only the message tells which it was.
fn listing(message: &str) -> Option<&'static str> {
    let kinds = [
        ("there is no session ", "`drover session list` shows the sessions"),
        ("there is no job ", "`drover job list` shows the jobs"),
        ("there is no context ", "`drover context list` shows the saved logins"),
        ("there is no worker ", "`drover workers` shows the workers"),
        ("there is no `", "`drover files list` shows the workspace"),
    ];
    kinds.into_iter().find(|(start, _)| message.starts_with(start)).map(|(_, fix)| fix)
}

/// The exit code, and the fix in the command line's own terms where the fleet's message cannot give it.
fn ending(code: ErrorCode, message: &str) -> (u8, Option<&'static str>) {
    match code {
        ErrorCode::InvalidRequest | ErrorCode::InvalidPath => (MISTAKE, None),
        ErrorCode::Unauthorized if message.contains("operator") => (
            UNAUTHORIZED,
            Some("set DROVER_API_KEY to a key that the dispatcher's --api-keys has as KEY:NAMESPACE:operator"),
        ),
        ErrorCode::Unauthorized => (UNAUTHORIZED, Some("set DROVER_API_KEY to one of the dispatcher's --api-keys")),
        ErrorCode::NotFound => (NOT_FOUND, listing(message)),
        ErrorCode::SessionEnded => (NOT_FOUND, Some("start another, as with `drover session create NAME`")),
        ErrorCode::OutcomeUnknown => {
            (OUTCOME_UNKNOWN, Some("`drover session events` shows what ran; --idempotency-key makes a retry safe"))
        }
        ErrorCode::NoCapacity => {
            (TRY_AGAIN, Some("see `drover workers`: if none runs, start one; if all are full, pause a session"))
        }
        ErrorCode::ConcurrencyLimit => {
            (TRY_AGAIN, Some("`drover session list --status running`, then `drover session pause NAME`"))
        }
        ErrorCode::Unavailable => (TRY_AGAIN, Some("try again; if it lasts, run `drover doctor`")),
        ErrorCode::ShellDisabled => (FAILED, Some("`drover exec -s NEW-NAME …` creates a session with a shell")),
        ErrorCode::LoginExpired => (FAILED, Some("sign in again, without the --restore-check flags")),
        code if code.retryable() => (TRY_AGAIN, None),
        _ => (FAILED, None),
    }
}
