//! Gives held form values and scroll positions to the documents that they belong to, as those appear.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::timeout;

use super::format::{Field, FrameState, Place};
use super::guard::Guard;
use super::model::Model;
use super::script::{self, Evaluated, READY, REPLAY, literal};
use super::shared::{Failure, Shared};
use super::tab::{Held, Phase};
use crate::cdp::Ignored;

/// How long after its page has loaded a restore waits for a field or a frame to appear.
pub(super) const MOUNT_PATIENCE: Duration = Duration::from_millis(1500);
/// How much longer the page goes on looking for it in the background.
const LATE_MOUNT_MS: u64 = 10_000;
/// How long after the last value a page is kept from sending anything because of it.
const QUIET_MS: u64 = 1500;
/// How long a parsed page is given for its images and the like.
const LOAD_GRACE_MS: u64 = 1000;
/// When the background work for a page that never comes is ended.
pub(super) const GIVE_UP: Duration = Duration::from_secs(300);

struct Job {
    tab: String,
    /// The target whose process has the frame.
    target: String,
    session: String,
    frame: String,
    document: u64,
    place: Place,
    state: FrameState,
}

/// Starts a replay in each of the tab's documents that has something held for it, once.
pub(super) fn offer(shared: &Arc<Shared>, model: &mut Model, target: &str) -> Option<()> {
    let tab = model.tabs.get_mut(target).filter(|tab| tab.phase == Phase::Live && !tab.held.is_empty())?;
    let top_loaded = tab.top()?.loaded;
    for (index, frame) in tab.frames.iter().enumerate() {
        let Some(document) = frame.document.as_ref().filter(|document| !document.failed) else { continue };
        // Twins are told apart by their order, which an earlier sibling that is still loading may change.
        let in_doubt = tab.frames[..index].iter().any(|other| other.parent == frame.parent && other.document.is_none());
        let place = tab.place(&frame.id);
        let Some(held) = tab.held.get_mut(&place).filter(|_| top_loaded || !in_doubt) else { continue };
        if held.offered.replace(document.serial) == Some(document.serial) {
            continue;
        }
        held.answered = false;
        let job = Job {
            tab: target.to_owned(),
            target: model.sessions.get(&document.session)?.target.clone(),
            session: document.session.clone(),
            frame: frame.id.clone(),
            document: document.serial,
            place,
            state: held.state.clone(),
        };
        let task = shared.clone();
        shared.spawn(async move {
            if !matches!(timeout(GIVE_UP, job.run(&task)).await, Ok(Ok(()))) {
                job.update(&task, |held| held.offered = held.offered.filter(|_| held.answered));
            }
        });
    }
    Some(())
}

/// Waits until a frame's document is fit to be used, and gives its HTTP status. It has no deadline of its own.
pub(super) async fn ready(shared: &Shared, session: &str, frame: &str) -> Result<u16, Failure> {
    let world = script::open_world(shared.connection(), session, frame).await?;
    let waiting = script::evaluate(shared.connection(), session, Some(&world), &format!("({READY})({LOAD_GRACE_MS})"));
    Ok(waiting.await?.value()?.unwrap_or_default())
}

impl Job {
    async fn run(&self, shared: &Shared) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Settled {
            missing: Vec<usize>,
        }
        let connection = shared.connection();
        let guarding = async {
            if self.state.fields.is_empty() { Ok(None) } else { Guard::raise(shared, &self.target).await.map(Some) }
        };
        let (status, guard) = tokio::try_join!(ready(shared, &self.session, &self.frame), guarding)?;
        if status >= 500 {
            return Err(Failure::Page);
        }
        if !self.state.needs_replay() {
            self.answered(shared, &[]);
            return Ok(());
        }

        let world = script::open_world(connection, &self.session, &self.frame).await?;
        let mut params = json!(world);
        (params["expression"], params["silent"]) = (json!(*REPLAY), json!(true));
        let replay =
            connection.call::<Evaluated<Ignored>>(Some(&self.session), "Runtime.evaluate", params).await?.object()?;
        // The handle dies with its document, so from here on no other page can be given these values.
        shared.model().document(&self.tab, self.document).ok_or(Failure::Page)?;

        let replaying = async {
            let settle = format!("settle({}, {})", literal(&self.state), MOUNT_PATIENCE.as_millis());
            let settled: Settled = self.call(shared, &replay, &settle).await?.ok_or(Failure::Page)?;
            self.answered(shared, &settled.missing);
            self.call::<Ignored>(shared, &replay, &format!("linger({QUIET_MS}, {LATE_MOUNT_MS})")).await.map(drop)
        };
        match guard {
            Some(guard) => guard.during(replaying).await,
            None => replaying.await,
        }
    }

    async fn call<T: DeserializeOwned>(&self, shared: &Shared, object: &str, call: &str) -> Result<Option<T>, Failure> {
        let function = format!("function () {{ return this.{call}; }}");
        let params = json!({
            "objectId": object, "functionDeclaration": function, "returnByValue": true, "awaitPromise": true, "silent": true,
        });
        shared.connection().call::<Evaluated<T>>(Some(&self.session), "Runtime.callFunctionOn", params).await?.value()
    }

    /// Goes on holding only the fields that the page did not take.
    fn answered(&self, shared: &Shared, missing: &[usize]) {
        let left = missing.iter().filter_map(|index| self.state.fields.get(*index));
        let fields = left.map(|field| Field { overdue: true, caret: None, ..field.clone() }).collect();
        self.update(shared, |held| {
            held.state = FrameState { place: self.place.clone(), fields, ..FrameState::default() };
            held.answered = true;
        });
    }

    fn update(&self, shared: &Shared, change: impl FnOnce(&mut Held)) {
        shared.update(|model| {
            let tab = model.tabs.get_mut(&self.tab)?;
            tab.dirty = true;
            tab.held.get_mut(&self.place).filter(|held| held.offered == Some(self.document)).map(change)
        });
    }
}
