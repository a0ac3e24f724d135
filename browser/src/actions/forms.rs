//! `fill`, `select`, `check` and `upload`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use chromiumoxide::cdp::browser_protocol::dom::SetFileInputFilesParams;
use chromiumoxide::cdp::browser_protocol::input::InsertTextParams;
use drover_schemas::action::{ActionCode, Button, Check, Fill, Select, Upload};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::click::Stroke;
use super::context::Page;
use super::input::Inquiry;
use super::keyboard::Held;
use super::keys::Key;
use super::locate::{Answer, Locator, Setback, Try, disarm_on_drop};
use super::outcome::{Done, Failure, Outcome};
use crate::BrowserOptions;
use crate::events::shorten;
use crate::page::unless_gone;

/// How long a page may take to show the state that a click on a checkbox asked for.
const TOGGLING: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Prepared {
    send: Entry,
    /// The value as the field will hold it.
    expected: String,
    secret: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    Text,
    Delete,
    Nothing,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum ReadBack {
    Kept,
    Reformatted,
    Missed,
}

pub(super) async fn fill(page: &Page<'_>, fill: &Fill) -> Outcome {
    let locator = Locator::new(page, &fill.selector)?;
    page.persist(|| try_fill(&locator, fill.value.expose())).await
}

async fn try_fill(locator: &Locator<'_>, value: &str) -> Try<Done> {
    let (page, sent) = (locator.page, locator.page.run.browser.model().tick());
    let (world, Prepared { send, expected, secret }) = locator.attempt("fill", json!(value)).await?;
    let guard = disarm_on_drop(page, &world);
    if secret {
        page.run.browser.model().secrets.typed.add(value);
    }
    page.run.acting();
    let input = async {
        match send {
            Entry::Text => drop(page.send(InsertTextParams::new(&expected)).await?),
            Entry::Delete => Held::new(page, Vec::from_iter(Key::named("Delete"))).release().await?,
            Entry::Nothing => {}
        }
        Ok(())
    };
    let strokes = matches!(send, Entry::Text).into();
    let inquiry = Inquiry { world: &world, helper: "endFill", strokes, argument: json!(expected) };
    let answer = page.send_guarded::<Answer<ReadBack>>(input, sent, inquiry).await?;
    guard.cancel();
    let read_back = match answer {
        None => page.require_hit(locator, &world, sent).map(|()| ReadBack::Kept)?,
        answer => locator.accept(answer, &world)?,
    };
    match read_back {
        ReadBack::Kept => Ok(Done::new(format!("Filled {}", locator.name))),
        ReadBack::Reformatted => {
            Ok(Done::new(format!("Filled {}, and the page changed its case or spacing", locator.name)))
        }
        ReadBack::Missed => Err(Setback::Passing(
            locator.failure(ActionCode::ElementNotEditable, "it loses the focus before text reaches it."),
            None,
        )),
    }
}

pub(super) async fn select(page: &Page<'_>, select: &Select) -> Outcome {
    #[derive(Deserialize)]
    struct Chosen {
        values: Vec<String>,
        undone: bool,
    }

    let locator = Locator::new(page, &select.selector)?;
    let (_, Chosen { values, undone }) = locator.perform("select", json!(select.option.as_slice())).await?;
    page.run.acting();
    page.input_handled().await?;
    // A menu of commands goes back to its first option once it has acted.
    let acted = page.with(|tab| tab.main.navigation.is_some()) == Some(true) || !page.run.effects().is_empty();
    if undone && !acted {
        return Err(
            locator.failure(ActionCode::InvalidValue, "the option was chosen, and the page put another in its place.")
        );
    }
    Done::new(format!("Selected in {}", locator.name)).with(json!({"values": values}))
}

pub(super) async fn check(page: &Page<'_>, check: &Check) -> Outcome {
    #[derive(Deserialize)]
    struct State {
        /// `None` is the mixed state.
        checked: Option<bool>,
        radio: bool,
    }

    let (locator, wanted) = (Locator::new(page, &check.selector)?, check.checked.unwrap_or(true));
    let (_, State { checked, radio }) = locator.perform("checkState", Value::Null).await?;
    let state = if wanted { "checked" } else { "unchecked" };
    if checked == Some(wanted) {
        return Ok(Done::new(format!("{} was {state} already", locator.name)));
    }
    if radio && !wanted {
        return Err(
            locator.failure(ActionCode::InvalidValue, "a radio button is cleared by checking another of its group.")
        );
    }
    let click = Stroke { button: Button::Left, clicks: 1, modifiers: &[] };
    click.make_on(&locator, "aimAtCheckable").await?;
    let mut second_click = checked.is_none();
    let patience = Instant::now() + TOGGLING;
    while page.with(|tab| tab.main.navigation.is_none() && tab.main.committed_at < page.run.began) == Some(true) {
        // A box that has left the page, as a finished task's does, has taken its click.
        let Ok((_, State { checked, .. })) = locator.attempt("checkState", Value::Null).await else { break };
        if checked == Some(wanted) {
            break;
        } else if checked.is_some() && std::mem::take(&mut second_click) {
            click.make_on(&locator, "aimAtCheckable").await?;
        } else if Instant::now() > patience {
            return Err(locator.failure(
                ActionCode::InvalidValue,
                &format!("it was clicked, and the page did not let it become {state}."),
            ));
        } else {
            tokio::time::sleep(super::RECHECK / 8).await;
        }
    }
    Ok(Done::new(format!("{} is now {state}", locator.name)))
}

pub(super) async fn upload(page: &Page<'_>, upload: &Upload) -> Outcome {
    let (core, paths) = (page.run.browser.core.clone(), upload.path.as_slice().to_vec());
    let resolve = move || paths.iter().map(|path| workspace_file(&core.options, path)).collect::<Outcome<Vec<_>>>();
    let files = tokio::task::spawn_blocking(resolve).await.map_err(|_| "The workspace could not be read.")??;
    let locator = Locator::new(page, &upload.selector)?;
    let try_upload = || async {
        let (world, handle) = locator.attempt("fileInput", json!(files.len())).await?;
        let input = unless_gone(page.object(&world, handle).await)?.ok_or_else(|| locator.document_gone())?;
        page.run.acting();
        if !files.is_empty() {
            let files = files.iter().map(|file| file.to_string_lossy().into_owned()).collect();
            let set = SetFileInputFilesParams {
                object_id: Some(input.id.clone().into()),
                ..SetFileInputFilesParams::new(files)
            };
            page.connection().send(Some(&world.session), set).await?;
        }
        Ok(())
    };
    page.persist(try_upload).await?;
    page.input_handled().await?;
    Ok(Done::new(format!("Gave {} {} file(s)", locator.name, files.len())))
}

/// The path by which Chrome reads a file of the workspace. No link may lead out of it.
fn workspace_file(options: &BrowserOptions, path: &str) -> Outcome<PathBuf> {
    let given = Path::new(path);
    let relative =
        given.strip_prefix("/workspace").or_else(|_| given.strip_prefix(&options.inner_workspace)).unwrap_or(given);
    let found = Dir::open_ambient_dir(&options.workspace, ambient_authority())
        .and_then(|workspace| workspace.metadata(relative));
    let why = match found {
        Ok(file) if file.is_file() => return Ok(options.inner_workspace.join(relative)),
        Ok(_) => "it is not a file".into(),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            "the workspace has no such file. Write it first".into()
        }
        Err(error) => format!("it is not in the workspace ({error})"),
    };
    Err(Failure::new(ActionCode::InvalidPath, format!("Cannot upload {:?}: {why}.", shorten(path, 200))))
}
