//! `evaluate`: the caller's JavaScript, among the page's own.

use chromiumoxide::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, CompileScriptParams, EvaluateParams, ReleaseObjectGroupParams,
};
use drover_schemas::action::ActionCode;
use serde_json::value::RawValue;

use super::context::Page;
use super::outcome::{Done, Failure, Outcome};
use crate::Undo;
use crate::cdp::{CdpError, well_formed};
use crate::page::Evaluated;

const TO_JSON: &str =
    concat!("function (test) {\n", include_str!("../page/js/result.js"), "return finishResult(this, test);}");

/// What to make of a script's value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Json,
    /// An object counts only as `true`.
    Truth,
}

pub(super) async fn evaluate(page: &Page<'_>, expression: &str) -> Outcome {
    page.run.acting();
    page.run.waiting_for("the script to end. If it was still running, it has been stopped");
    let Some(value) = run_script(page, expression, Wanted::Json).await? else {
        return Err(Failure::new(ActionCode::EvaluationFailed, "The page navigated before the script had a value."));
    };
    Ok(Done { value: Some(value), ..Done::new("Evaluated the script") })
}

/// The script's value, or `None` if its document went first.
pub(super) async fn run_script(page: &Page<'_>, source: &str, wanted: Wanted) -> Outcome<Option<Box<RawValue>>> {
    match value_of(page, source, wanted).await {
        Ok(Ok(json)) => Ok(Some(RawValue::from_string(json).map_err(|error| CdpError::Malformed(error.to_string()))?)),
        Ok(Err(thrown)) => Err(Failure::new(ActionCode::EvaluationFailed, thrown)),
        Err(CdpError::Refused(reason)) => Err(Failure::new(ActionCode::EvaluationFailed, reason)),
        Err(CdpError::DocumentGone) => Ok(None),
        Err(other) => Err(other.into()),
    }
}

/// JSON text, or what the script threw.
async fn value_of(page: &Page<'_>, source: &str, wanted: Wanted) -> Result<Result<String, String>, CdpError> {
    const GROUP: &str = "drover-evaluate";

    let evaluation = EvaluateParams {
        object_group: Some(GROUP.into()),
        await_promise: Some(true),
        user_gesture: Some(wanted == Wanted::Json),
        // As in a console: `await` works at the top level, and a `const` may be declared again.
        repl_mode: Some(true),
        ..EvaluateParams::new(as_expression(page, source).await?)
    };
    let (connection, session) = (page.connection().clone(), page.session.clone());
    let release = Undo::new(move || drop(connection.send(Some(&session), ReleaseObjectGroupParams::new(GROUP))));
    let mut result = page.ask::<Evaluated>(evaluation).await?.outcome();
    match result.as_mut().map(|result| (result.kind == "symbol", result.object_id.take())) {
        Ok((false, Some(object))) => {
            let call = CallFunctionOnParams {
                object_id: Some(object.into()),
                arguments: Some(vec![CallArgument::builder().value(wanted == Wanted::Truth).build()]),
                return_by_value: Some(true),
                await_promise: Some(true),
                user_gesture: Some(wanted == Wanted::Json),
                ..CallFunctionOnParams::new(TO_JSON)
            };
            result = page.ask::<Evaluated>(call).await?.outcome();
        }
        Ok((false, None)) => release.cancel(),
        _ => {}
    }
    Ok(result.map(|result| match (result.value, result.unserializable_value.as_deref()) {
        (Some(value), _) => well_formed(value.get()).into_owned(),
        (None, Some("-0")) => "0".into(),
        (None, Some(big)) if big.ends_with('n') => format!("\"{}\"", big.trim_end_matches('n')),
        (None, _) => "null".into(),
    }))
}

/// An object literal or a function is meant as a value, though as a statement it would be a block or a declaration.
async fn as_expression(page: &Page<'_>, source: &str) -> Result<String, CdpError> {
    let trimmed = source.trim().trim_end_matches(';');
    if trimmed.ends_with('}') && ["{", "function", "async function"].iter().any(|start| trimmed.starts_with(start)) {
        let trial = CompileScriptParams::new(format!("async () => ({trimmed}\n)"), "", false);
        if page.ask::<Evaluated>(trial).await?.outcome().is_ok() {
            return Ok(format!("({trimmed}\n)"));
        }
    }
    Ok(source.to_owned())
}
