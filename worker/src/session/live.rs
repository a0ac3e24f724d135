//! A session's running browser, which acts only while the session's lease can be trusted.

use std::path::Path;

use drover_browser::{
    jail::{Frozen, Home, Process},
    state::{Parts, Recorder, profile},
};
use drover_schemas::{Error, ErrorCode, Settings, Skipped};
use drover_store::snapshot::{Snapshot, Verdict};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Fault, access::Host};
use crate::{Worker, egress::Egress, pool::Instance, tenure::Trust};

/// The names of a snapshot's file trees.
pub const WORKSPACE: &str = "workspace";
pub const PROFILE: &str = "profile";

pub struct Live {
    /// First, so that streams hear why the browser goes before it does.
    pub(super) host: Option<Host>,
    /// Absent while it is held still.
    guard: Option<AbortOnDropHandle<()>>,
    still: Option<Frozen>,
    /// Never locked: the mutex only makes it `Sync`.
    recorder: Mutex<Recorder>,
    pub instance: Instance,
}

/// A browser that has the session's files and settings, and has loaded nothing.
pub async fn launch(worker: &Worker, settings: &Settings, files: Option<&Snapshot>) -> Result<Instance, Fault> {
    let launch = settings.launch();
    worker.check_launch(&launch)?;
    let not_here = |error: Error| if error.retryable { Fault::Declined(error) } else { Fault::Refused(error) };
    let instance = match files {
        // Chrome reads these only when it starts.
        Some(snapshot)
            if !launch.extensions.is_empty()
                || profile::needs_cold_start(snapshot.paths(PROFILE).map(|saved| saved.path)) =>
        {
            let home = worker.pool.home().map_err(not_here)?;
            materialize(snapshot, &home).await?;
            worker.pool.start(home, &launch).await.map_err(not_here)?
        }
        files => {
            let instance = worker.pool.take(&launch).await.map_err(not_here)?;
            if let Some(snapshot) = files {
                materialize(snapshot, &instance.home).await?;
            }
            instance
        }
    };
    instance.egress.set_rules(settings);
    instance.browser.apply(settings).await.map_err(not_here)?;
    Ok(instance)
}

async fn materialize(snapshot: &Snapshot, home: &Home) -> Result<(), Error> {
    tokio::try_join!(
        snapshot.materialize(WORKSPACE, home.workspace(), |_| Verdict::Keep),
        snapshot.materialize(PROFILE, home.profile(), |_| Verdict::Keep),
    )?;
    Ok(())
}

/// Has `snapshot` follow the browser's storage folders.
pub fn track_profile(snapshot: &mut Snapshot, home: &Home) {
    snapshot.track(PROFILE, home.profile(), |path| {
        match profile::FOLDERS.iter().any(|folder| path.starts_with(folder) || Path::new(folder).starts_with(path)) {
            false => Verdict::Ignore,
            true if profile::counts_as_change(path) => Verdict::Keep,
            true => Verdict::Quiet,
        }
    });
}

impl Live {
    /// Lets a launched browser act, and brings the light state back.
    pub async fn start(
        instance: Instance,
        snapshot: &mut Snapshot,
        mut trust: Trust,
    ) -> Result<(Self, Vec<Skipped>), Fault> {
        snapshot.track(WORKSPACE, instance.home.workspace(), |_| Verdict::Keep);
        track_profile(snapshot, &instance.home);
        trust.assured().await;
        let guard = guard(&instance, trust);
        let (recorder, skipped) =
            Recorder::restore(&instance.browser, snapshot.parts().clone()).await.map_err(|error| {
                if error.code == ErrorCode::SnapshotUnreadable { Fault::Refused(error) } else { Fault::Declined(error) }
            })?;
        Ok((Self { host: None, guard: Some(guard), still: None, recorder: Mutex::new(recorder), instance }, skipped))
    }

    pub async fn capture(&mut self) -> Result<Parts, Error> {
        self.recorder.get_mut().capture().await
    }

    pub fn is_alive(&self) -> bool {
        self.died().now_or_never().is_none()
    }

    pub async fn died(&self) {
        tokio::select! {
            _ = self.instance.process.exited() => {}
            () = self.instance.browser.closed() => {}
        }
    }

    /// Stops the browser and its traffic, until [`Self::carry_on`].
    pub async fn hold_still(&mut self) {
        if let Some(mut guard) = self.guard.take() {
            guard.abort();
            let _ = (&mut guard).await;
        }
        self.instance.egress.open_until(std::time::Instant::now());
        self.still = Some(self.instance.process.freeze().await);
    }

    pub async fn carry_on(&mut self, mut trust: Trust) {
        trust.assured().await;
        self.host.as_ref().inspect(|host| host.trust_anew(trust.clone()));
        self.guard = Some(guard(&self.instance, trust));
        self.still = None;
    }
}

fn guard(instance: &Instance, mut trust: Trust) -> AbortOnDropHandle<()> {
    instance.egress.open_until(trust.until().into_std());
    AbortOnDropHandle::new(tokio::spawn(follow(instance.process.clone(), instance.egress.clone(), trust)))
}

/// Freezes the jail whenever trust has run out. The egress needs no telling: it reads the clock before every write.
async fn follow(process: Process, egress: Egress, mut trust: Trust) {
    loop {
        let until = trust.until();
        egress.open_until(until.into_std());
        if tokio::time::timeout_at(until, trust.renewed()).await.is_err() && trust.until() <= Instant::now() {
            let _frozen = process.freeze().await;
            tracing::warn!("a lease was not renewed in time, and its session is frozen");
            trust.assured().await;
        }
    }
}
