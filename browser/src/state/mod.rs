//! Capture and restore of the light state: cookies, web storage, and each tab's history, form values and scroll.
//!
//! The recorder has CDP sessions of its own. `tracker` follows their events into the `model`, `capture` asks the
//! documents what changed, and `witness` reads the storage of origins that no document shows any longer. `restore`
//! walks each tab through `stub` pages, loads it, and leaves the rest to `replay`.

mod area;
mod capture;
mod check;
mod cookies;
mod format;
mod guard;
mod history;
mod load;
mod model;
pub mod profile;
mod replay;
mod restore;
mod route;
mod script;
mod shared;
mod storage;
mod stub;
mod tab;
mod text;
mod tracker;
mod witness;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use drover_schemas::{Error, Skipped};

pub use self::check::Finding;
use crate::Browser;

/// The light state as named parts, one for each cookie and storage key. docs/state.md describes them.
pub type Parts = BTreeMap<String, Bytes>;

/// Follows one browser, and can say at any time what its light state is.
pub struct Recorder {
    shared: Arc<shared::Shared>,
    questions: capture::Questions,
    cookies: cookies::Jar,
}

impl Recorder {
    /// Starts to follow a browser that has not been used.
    pub async fn follow(browser: &Browser) -> Result<Self, Error> {
        let shared = shared::Shared::new(browser).await?;
        let recorder = Self { shared, questions: capture::Questions::default(), cookies: cookies::Jar::default() };
        tracker::start(&recorder.shared).await?;
        Ok(recorder)
    }

    /// Puts `parts` into the browser, before its first use, and lists what did not come back.
    ///
    /// Parts that cannot be read give `snapshot_unreadable`, before the browser is touched. No site can fail it.
    pub async fn restore(&mut self, parts: Parts) -> Result<Vec<Skipped>, Error> {
        let mut saved = format::Saved::open(parts)?;
        self.cookies = std::mem::take(&mut saved.cookies);
        Ok(restore::run(&self.shared, &mut self.cookies, saved).await?)
    }

    /// The light state, no older than the last action. A part that has not changed is the same `Bytes` as before.
    ///
    /// It fails only when the browser itself does not answer. Dropping the future loses nothing.
    pub async fn capture(&mut self) -> Result<Parts, Error> {
        capture::run(&self.shared, &mut self.questions, &mut self.cookies).await
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.shared.stop();
    }
}

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
