//! `content` and `elements`: each document renders its own part, and frames' parts are put in their places here.

use std::fmt::Write;
use std::time::Duration;

use drover_schemas::action::{Content, ContentFormat};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use serde::Deserialize;
use serde_json::json;

use super::context::Page;
use super::locate::Locator;
use super::outcome::{Done, Outcome};
use crate::events::shorten;
use crate::page::World;

/// See `content.js`.
const FRAME_MARK: char = '\0';

/// How much of the page's text comes with `elements`.
const TEXT_BYTES: usize = 8000;

/// How long a frame may keep the rest of the page waiting. One in another process can hang by itself.
const FRAME_PATIENCE: Duration = Duration::from_secs(10);

const SILENT_FRAME: &str = "(a frame that does not answer)";

#[derive(Deserialize)]
struct Selection {
    selected: Selected,
    /// That of the element's own document.
    title: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Selected {
    Text(String),
    Frame(u32),
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    page: &'a Page<'a>,
    format: ContentFormat,
    limit: Option<usize>,
}

impl<'a> Reader<'a> {
    async fn whole_page(self) -> Outcome<String> {
        self.page.in_main_world(|world| self.document(world)).await
    }

    async fn document(self, world: World) -> Outcome<Option<String>> {
        match world.call(self.page.connection(), "content", json!([self.format, self.limit])).await? {
            Some(text) => self.with_frames(&world, text).await.map(Some),
            None => Ok(None),
        }
    }

    fn frame(self, parent: &'a World, handle: u32) -> BoxFuture<'a, Outcome<String>> {
        let read = async move {
            let Some(world) = self.page.enter(parent, handle).await? else { return Ok(String::new()) };
            Ok(self.document(world).await?.unwrap_or_default())
        };
        tokio::time::timeout(FRAME_PATIENCE, read).map(|read| read.unwrap_or_else(|_| Ok(SILENT_FRAME.into()))).boxed()
    }

    async fn with_frames(self, world: &World, text: String) -> Outcome<String> {
        if self.format == ContentFormat::Html || !text.contains(FRAME_MARK) {
            return Ok(text);
        }
        let pieces = text.split(FRAME_MARK).enumerate().map(|(index, piece)| async move {
            match piece.parse().ok().filter(|_| index % 2 == 1) {
                Some(handle) => Reader { ..self }.frame(world, handle).await,
                None => Ok(piece.to_owned()),
            }
        });
        Ok(try_join_all(pieces).await?.concat().trim_matches('\n').to_owned())
    }
}

fn url_of(page: &Page<'_>) -> String {
    page.with(|tab| tab.main.url.clone()).unwrap_or_default()
}

async fn heading(page: &Page<'_>) -> Outcome<(String, String)> {
    let title = page.read("title", json!([])).await?;
    Ok((url_of(page), title))
}

pub(super) async fn content(page: &Page<'_>, request: &Content) -> Outcome {
    let reader = Reader { page, format: request.format, limit: None };
    let (content, (url, title)) = match &request.selector {
        None => tokio::try_join!(reader.whole_page(), heading(page))?,
        Some(selector) => {
            let (world, Selection { selected, title }) =
                Locator::new(page, selector)?.perform("content", json!(request.format)).await?;
            let content = match selected {
                Selected::Text(text) => reader.with_frames(&world, text).await?,
                Selected::Frame(handle) => reader.frame(&world, handle).await?,
            };
            (content, if world.frame == page.target { (url_of(page), title) } else { heading(page).await? })
        }
    };
    Done::new(format!("Read {}", shorten(&url, 200))).with(json!({"content": content, "url": url, "title": title}))
}

#[derive(Deserialize)]
struct Listing {
    /// An element's number and line, or a frame's handle.
    entries: Vec<(u32, Option<String>)>,
    /// How many elements the document has numbered so far.
    count: u64,
}

/// The lines of a document and of its frames, unless it has gone.
fn lines<'a>(page: &'a Page<'a>, world: World) -> BoxFuture<'a, Outcome<Option<String>>> {
    async move {
        let Some(Listing { entries, count }) = world.call(page.connection(), "elements", json!([])).await? else {
            return Ok(None);
        };
        // The runs of lines between frames.
        let mut runs = vec![String::new()];
        {
            let model = &mut *page.run.browser.model();
            let tab = model.tabs.iter_mut().find(|tab| tab.has_world(&world));
            let Some(frame) = tab.and_then(|tab| tab.frame_mut(&world.frame)) else { return Ok(None) };
            frame.refs.cover(count, &mut model.next_ref);
            for (local, line) in &entries {
                match (line, frame.refs.ref_of((*local).into()), runs.last_mut()) {
                    (Some(line), Some(number), Some(run)) => drop(writeln!(run, "@e{number} {line}")),
                    (Some(_), ..) => {}
                    (None, ..) => runs.push(String::new()),
                }
            }
        }
        let world = &world;
        let frames = entries.iter().filter(|(_, line)| line.is_none()).map(|&(handle, _)| async move {
            let list = async {
                let Some(inner) = page.enter(world, handle).await? else { return Ok(None) };
                lines(page, inner).await
            };
            tokio::time::timeout(FRAME_PATIENCE, list).await.unwrap_or(Ok(None))
        });
        let mut frames = try_join_all(frames.collect::<Vec<_>>()).await?.into_iter();
        Ok(Some(runs.into_iter().flat_map(|run| [run, frames.next().flatten().unwrap_or_default()]).collect()))
    }
    .boxed()
}

pub(super) async fn elements(page: &Page<'_>) -> Outcome {
    let reader = Reader { page, format: ContentFormat::Text, limit: Some(TEXT_BYTES) };
    let listed = page.in_main_world(|world| lines(page, world));
    let (lines, text, (url, title)) = tokio::try_join!(listed, reader.whole_page(), heading(page))?;
    let (count, text) = (lines.lines().count(), shorten(&text, TEXT_BYTES));
    let value = json!({"url": url, "title": title, "text": text, "elements": lines.trim_end(), "count": count});
    Done::new(format!("Listed {count} elements")).with(value)
}
