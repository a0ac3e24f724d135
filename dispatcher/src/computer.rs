//! `computer`: a batch of the one action and a look at the screen, so that all which holds for batches holds for it.

use drover_schemas::{
    BatchReply, Error, Ruling, SessionCommand, SessionRef, Settings,
    action::{Action, ActionCode, ActionResult, NoFields, Point, Step},
    computer::{Computer, ComputerReply, Screen},
    decode,
};
use drover_store::{
    bus::Call,
    outcome::{Outcome, reply},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::Dispatcher;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Picture {
    data: Option<String>,
    mime_type: Option<String>,
    width: Option<u32>,
    height: Option<u32>,
}

impl Dispatcher {
    pub async fn computer(&self, call: &Call, session: SessionRef, request: &Computer) -> Outcome {
        let record = self.record(&call.namespace, &session).await?;
        let mut screen = request.screen(record.settings.viewport);
        // Bad input is refused before anything runs.
        let mut steps = batch_of(request, screen, &record.settings)?;
        let run = async |call: &Call, actions: &[Step]| -> Result<BatchReply, Error> {
            let batch = decode::from_value(json!({"actions": actions, "continueOnError": true}))?;
            let json = self.deliver(call, SessionRef::Id(record.id), SessionCommand::Actions(batch)).await?;
            drover_store::parse("the batch's reply", &json)
        };
        let mut restored = None;
        if request.needs_pointer() {
            let cursor = Step::from(Action::Cursor(NoFields {}));
            if record.settings.ruling(cursor.action.kind()) != Ruling::Allow {
                return Err(Error::invalid("give the coordinates: the session's policy does not allow `cursor`"));
            }
            let found = run(&Call { op: call.op.then("pointer"), ..call.clone() }, &[cursor]).await?;
            let Some(pointer) = value_of(&found.results, "cursor") else {
                return reply(&report(request, screen.scale, found)?);
            };
            (screen.pointer, restored) = (pointer, found.lifecycle);
            steps = batch_of(request, screen, &record.settings)?;
        }
        let mut ran = run(call, &steps).await?;
        ran.lifecycle = ran.lifecycle.or(restored);
        reply(&report(request, screen.scale, ran)?)
    }
}

/// The action comes first. Of the looks that follow it, those are left out that the policy would deny or hold.
fn batch_of(request: &Computer, screen: Screen, settings: &Settings) -> Result<Vec<Step>, Error> {
    let action = request.step(screen)?;
    let picture = (request.screenshot != Some(false)).then_some(request.picture(screen)?);
    let cursor = Step::from(Action::Cursor(NoFields {}));
    let first = action
        .or(picture.clone().filter(|_| request.name().is_ok_and(|(_, name)| matches!(name, "screenshot" | "zoom"))));
    let first = first.unwrap_or(cursor.clone());
    let looks = picture.into_iter().chain([cursor, Action::Tabs(NoFields {}).into()]);
    let looks = looks.filter(|look| *look != first && settings.ruling(look.action.kind()) == Ruling::Allow);
    Ok(std::iter::once(first.clone()).chain(looks).collect())
}

fn value_of<T: DeserializeOwned>(results: &[ActionResult], action: &str) -> Option<T> {
    serde_json::from_str(results.iter().find(|result| result.action == action)?.value.as_ref()?.get()).ok()
}

fn report(
    request: &Computer,
    scale: f64,
    BatchReply { results, lifecycle, .. }: BatchReply,
) -> Result<ComputerReply, Error> {
    let (shape, name) = request.name()?;
    let picture: Picture = value_of(&results, "screenshot").unwrap_or_default();
    let screenshot_error = (picture.data.is_none() && request.screenshot != Some(false)).then(|| {
        let error = results.iter().find(|result| result.action == "screenshot").and_then(|it| it.error.clone());
        error.unwrap_or_else(|| "The session's policy does not allow it, or the action was held or interrupted.".into())
    });
    let cursor = value_of(&results, "cursor");
    let cursor = cursor.map(|Point { x, y }| Point { x: (x * scale).round(), y: (y * scale).round() });
    let tabs: Value = value_of(&results, "tabs").unwrap_or_default();
    let of_tab = |field| Some(tabs["tabs"][tabs["current"].as_u64()? as usize].get(field)?.as_str()?.to_owned());
    let first = results.into_iter().next();
    let first = first.unwrap_or_else(|| ActionResult::failure(name, ActionCode::Interrupted, "It was not started."));
    // The action's own words have CSS pixels, which would mislead a model that sees a scaled picture.
    let done = match (&*first.action, cursor) {
        ("click" | "hover" | "move" | "drag" | "scroll" | "mouse_down" | "mouse_up" | "cursor", Some(at)) => {
            format!("Did {name}. The pointer is at ({}, {})", at.x, at.y)
        }
        _ => format!("Did {name}"),
    };
    Ok(ComputerReply {
        ok: first.ok,
        action: name.to_owned(),
        shape,
        text: first.error.clone().unwrap_or(done),
        error: first.error,
        code: first.code,
        data: first.data,
        effects: first.effects,
        screenshot: picture.data,
        screenshot_error,
        mime_type: picture.mime_type,
        width: picture.width,
        height: picture.height,
        scale,
        cursor,
        url: of_tab("url"),
        title: of_tab("title"),
        lifecycle,
    })
}
