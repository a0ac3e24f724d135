//! One capture: a question to every document, all at once, and then one for the cookies.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use drover_schemas::Error;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde::Deserialize;
use tokio::task::unconstrained;
use tokio::time::{Instant, sleep_until};

use super::area::Area;
use super::cookies::Jar;
use super::format::FrameState;
use super::model::Model;
use super::script::{self, RECORDER, World, literal};
use super::shared::{Failure, Shared, answer};
use super::storage::{Delta, Digest};
use super::tab::{Document, Phase, Tab};
use super::{Parts, history, witness};

/// How long a busy document gets to answer. One that has not is left out of later captures until it does.
const BUSY_PATIENCE: Duration = Duration::from_secs(5);
/// The same, where a dialog or a navigation is known to be in the way. Either may be about to end.
const BLOCKED_PATIENCE: Duration = Duration::from_millis(250);
/// After a wait this long the cookies are read again, so that they are not older than the pages.
const COOKIE_FRESHNESS: Duration = Duration::from_millis(20);
const MAX_TRIES: u8 = 3;

/// The questions that documents have yet to answer. They outlive a capture, since a page answers only once.
#[derive(Default)]
pub(super) struct Questions(FuturesUnordered<BoxFuture<'static, (Question, Result<Answer, Failure>)>>);

struct Question {
    tab: String,
    frame: String,
    document: u64,
    /// Whether this document reads its area's storage, which one document of each process does.
    reads_storage: bool,
    /// The localStorage and sessionStorage that the answer is relative to.
    known: Option<(Area, Digest, Digest)>,
    tries: u8,
}

enum Answer {
    World(World),
    Reading(Box<Reading>),
}

#[derive(Deserialize)]
struct Reading {
    local: Option<Delta>,
    session: Option<Delta>,
    page: Option<FrameState>,
}

pub(super) async fn run(shared: &Arc<Shared>, questions: &mut Questions, jar: &mut Jar) -> Result<Parts, Error> {
    questions.ask_all(shared);
    questions.collect(shared).await;
    // Only a document that has answered has delivered the cookies that it set.
    let (started, mut cookies) = (Instant::now(), Jar::ask(shared.connection()));
    let last_visit = {
        let mut model = shared.model();
        note_stale_tabs(&mut model);
        for area in std::mem::take(&mut model.owed) {
            witness::request(shared, &mut model, area);
        }
        model.serial()
    };
    witness::wait(shared, last_visit).await;
    history::refresh(shared).await;
    if started.elapsed() > COOKIE_FRESHNESS {
        cookies = Jar::ask(shared.connection());
    }
    jar.take_in(answer(cookies).await?)?;
    let (tabs, next_ref) = (shared.browser.tab_list(), shared.browser.next_ref());
    let typed = shared.browser.model().secrets.typed.clone();
    let parts = shared.model().parts(&tabs, next_ref, &typed);
    Ok(jar.parts().chain(parts).collect())
}

impl Questions {
    fn ask_all(&mut self, shared: &Arc<Shared>) {
        let model = &mut *shared.model();
        while let Some(Some((question, answer))) = unconstrained(self.0.next()).now_or_never() {
            // An answer that has lain here is too old for this capture.
            drop(take_in(shared, model, question, answer));
        }
        let mut questions = Vec::new();
        for (target, tab) in &model.tabs {
            let mut readers = HashSet::new();
            let waits_for_site = tab.phase != Phase::Live && tab.frames.first().is_some_and(|top| top.navigating);
            for frame in tab.frames.iter().filter(|_| !waits_for_site) {
                let Some(document) = frame.document.as_ref().filter(|document| is_readable(tab, document)) else {
                    continue;
                };
                let reads_storage = readers.insert((&document.session, &document.area));
                if document.asked.is_none() {
                    let (tab, frame) = (target.clone(), frame.id.clone());
                    questions.push(Question {
                        tab,
                        frame,
                        document: document.serial,
                        reads_storage,
                        known: None,
                        tries: 0,
                    });
                }
            }
        }
        for question in questions {
            self.ask(shared, model, question);
        }
    }

    fn ask(&mut self, shared: &Shared, model: &mut Model, mut question: Question) -> Option<()> {
        let connection = shared.connection();
        let tab = model.tabs.get_mut(&question.tab)?;
        let document = tab
            .frames
            .iter_mut()
            .find(|frame| frame.id == question.frame)?
            .document
            .as_mut()
            .filter(|document| !document.crashed)?;
        (document.asked, document.stub) = (Some(Instant::now()), false);
        let area = document.area.clone().filter(|_| question.reads_storage);
        model.owed.extend(area.clone());
        if document.world.is_none() && question.tries == 0 {
            document.world = shared.browser.world_of(&question.tab, &question.frame).map(World::Announced);
        }
        let Some(world) = &document.world else {
            let opening = script::open_world(connection, &document.session, &question.frame);
            let answer = async { Ok(Answer::World(opening.await?)) };
            self.0.push(answer.map(|answer| (question, answer)).boxed());
            return Some(());
        };
        question.known = area.map(|area| {
            let (local, session) = (model.local.digest(&area), tab.session_storage.digest(&area));
            (area, local, session)
        });
        let digests = question.known.as_ref().map(|(_, local, session)| (local, session));
        // A document that was there before the recorder has no script yet.
        let install = if question.tries > 0 { RECORDER.as_str() } else { "" };
        let expression = format!("{install}droverState.read({}, {})", literal(&digests), document.state.is_some());
        let reading = script::evaluate(connection, &document.session, Some(world), &expression);
        let answer = async { Ok(Answer::Reading(reading.await?.value()?.ok_or(Failure::Page)?)) };
        self.0.push(answer.map(|answer| (question, answer)).boxed());
        Some(())
    }

    /// Takes in answers until no document is worth waiting for.
    async fn collect(&mut self, shared: &Arc<Shared>) {
        while !self.0.is_empty() {
            let changed = shared.changed.notified();
            let Some(deadline) = last_deadline(&shared.model()) else { return };
            tokio::select! {
                biased;
                Some((question, answer)) = self.0.next() => {
                    let model = &mut *shared.model();
                    if let Some(again) = take_in(shared, model, question, answer) {
                        self.ask(shared, model, again);
                    }
                }
                () = sleep_until(deadline) => return,
                () = changed => {}
            }
        }
    }
}

/// A blank tab has nothing that a restore could bring back.
fn is_readable(tab: &Tab, document: &Document) -> bool {
    let blank = tab.top().is_none_or(|top| top.url.starts_with("about:"));
    !(document.failed || document.crashed || (blank && document.url.starts_with("about:")))
}

/// Puts an answer into the model. Returns the question if it has to be put again.
fn take_in(
    shared: &Arc<Shared>,
    model: &mut Model,
    mut question: Question,
    answer: Result<Answer, Failure>,
) -> Option<Question> {
    let document = model.document(&question.tab, question.document)?;
    document.asked = None;
    let settled = match answer {
        Ok(Answer::World(world)) => {
            document.world = Some(world);
            return Some(question);
        }
        Ok(Answer::Reading(reading)) => take_in_reading(shared, model, &mut question, *reading)?,
        Err(_) => {
            document.world = None;
            false
        }
    };
    question.tries += 1;
    (!settled && question.tries < MAX_TRIES).then_some(question)
}

/// Returns whether the tab's sessionStorage is now as the document had it.
fn take_in_reading(shared: &Arc<Shared>, model: &mut Model, question: &mut Question, reading: Reading) -> Option<bool> {
    if let Some(page) = reading.page {
        model.document(&question.tab, question.document)?.state = Some(page);
        model.tabs.get_mut(&question.tab)?.dirty = true;
    }
    let Some((area, local, session)) = question.known.take() else { return Some(true) };
    match reading.local {
        Some(delta) => {
            // Processes learn of each other's writes late. Where they disagree, a witness asks the storage itself.
            let behind = delta.whole && !delta.news && delta.digest != local;
            if behind || !model.local.apply(&area, local, delta) {
                witness::request(shared, model, area.clone());
            }
            model.owed.remove(&area);
            model.unread.remove(&area);
        }
        None => model.document(&question.tab, question.document)?.area = None,
    }
    let storage = &mut model.tabs.get_mut(&question.tab)?.session_storage;
    Some(reading.session.is_none_or(|delta| storage.apply(&area, session, delta)))
}

/// What is known to keep a document from answering.
fn obstacle(model: &Model, tab: &Tab, document: &Document) -> Option<&'static str> {
    // A dialog stops every page of its process.
    let shares_process = |other: &Tab| other.documents().any(|other| other.site == document.site);
    let root = model.sessions.get(&document.session).and_then(|session| tab.frame(&session.target));
    if model.tabs.values().any(|other| other.dialog && shares_process(other)) {
        Some("a dialog was open")
    } else {
        root.filter(|root| root.navigating).map(|_| "the tab was waiting for another page")
    }
}

fn last_deadline(model: &Model) -> Option<Instant> {
    let documents = model.tabs.values().flat_map(|tab| tab.documents().map(move |document| (tab, document)));
    let deadlines = documents.filter(|(_, document)| !document.crashed).filter_map(|(tab, document)| {
        Some(document.asked? + obstacle(model, tab, document).map_or(BUSY_PATIENCE, |_| BLOCKED_PATIENCE))
    });
    deadlines.max().filter(|deadline| *deadline > Instant::now())
}

fn note_stale_tabs(model: &mut Model) {
    let why = |tab: &Tab| {
        tab.documents().find_map(|document| match document.asked {
            _ if document.crashed => Some("the page had crashed"),
            Some(_) => obstacle(model, tab, document).or(Some("the page did not answer")),
            None => None,
        })
    };
    let reasons: Vec<_> = model.tabs.values().map(why).collect();
    for (tab, stale) in model.tabs.values_mut().zip(reasons) {
        tab.dirty |= tab.stale != stale;
        tab.stale = stale;
    }
}
