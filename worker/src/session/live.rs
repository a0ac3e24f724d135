//! A session's running browser and shell, which act only while the session's lease can be trusted.

use std::path::Path;

use drover_browser::{
    Browser,
    jail::{Exit, Frozen, Home},
    state::{Finding, Parts, profile},
};
use drover_schemas::{Error, ErrorCode, Settings, Skipped, context::Check};
use drover_store::{
    record::Record,
    snapshot::{Snapshot, Verdict},
};
use futures::FutureExt;

use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Fault, access::Host, jails::Jails};
use crate::{Worker, egress::Egress, outside::Outside, pool::Instance, tenure::Trust};

/// The names of a snapshot's file trees.
pub const WORKSPACE: &str = Record::WORKSPACE;
pub const PROFILE: &str = drover_store::context::files::PROFILE;

pub struct Live {
    /// First, so that streams hear why the browser goes before it does.
    pub(super) host: Option<Host>,
    pub(super) lookout: Option<super::captcha::Watch>,
    /// Absent while it is held still.
    guard: Option<AbortOnDropHandle<()>>,
    still: Vec<Frozen>,

    pub home: Home,
    pub egress: Egress,
    pub jails: Jails,
    /// Absent before the first command, and while one runs.
    pub shell: Option<crate::shell::Shell>,
    /// Absent with `browser: false`.
    pub instance: Option<Instance>,
    /// In its place, with `cdpUrl`.
    outside: Option<Outside>,
}

/// A session's folders, its closed egress and its browser, before any of them may act.
pub struct Launched {
    home: Home,
    egress: Egress,
    instance: Option<Instance>,
    outside: Option<Outside>,
}

impl Launched {
    /// Chrome's major version, or 0 with no browser.
    pub fn chrome_major(&self) -> u32 {
        self.instance.as_ref().map_or(0, |instance| instance.browser.major_version())
    }
}

/// A browser that has the session's files and settings, and has loaded nothing.
pub async fn launch(worker: &Worker, record: &Record, files: Option<&Snapshot>) -> Result<Launched, Fault> {
    let settings = &record.settings;
    let launch = settings.launch();
    worker.check_launch(&launch)?;
    let not_here = |error: Error| if error.retryable { Fault::Declined(error) } else { Fault::Refused(error) };
    if record.shell.is_some() {
        worker.pool.launcher().check_shell().map_err(Fault::Declined)?;
    }
    if !record.browser || settings.is_outside() {
        let (home, egress) = (worker.pool.home().map_err(not_here)?, Egress::alone(worker.fleet.addresses.clone()));
        if let Some(snapshot) = files {
            materialize(snapshot, &home).await?;
        }
        egress.set_rules(settings);
        let outside = Box::pin(Outside::connect(settings, &home, &egress, &worker.fleet.limits)).await?;
        return Ok(Launched { home, egress, instance: None, outside });
    }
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
    Ok(Launched {
        home: instance.home.clone(),
        egress: instance.egress.clone(),
        instance: Some(instance),
        outside: None,
    })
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
        Launched { home, egress, instance, outside }: Launched,
        snapshot: &mut Snapshot,
        mut trust: Trust,
    ) -> Result<(Self, Vec<Skipped>), Fault> {
        snapshot.track(WORKSPACE, home.workspace(), |_| Verdict::Keep);
        track_profile(snapshot, &home);
        trust.assured().await;
        let jails = Jails::new(instance.as_ref().map(|instance| instance.process.clone()));
        let guard = Some(guard(&jails, &egress, trust));
        let mut live = Self {
            host: None,
            lookout: None,
            guard,
            still: Vec::new(),

            shell: None,
            home,
            egress,
            jails,
            instance,
            outside,
        };
        if let Some(outside) = &live.outside {
            let skipped = outside.restore(snapshot.parts()).await?;
            return Ok((live, skipped));
        }
        let Some(instance) = &mut live.instance else { return Ok((live, Vec::new())) };
        let skipped = instance.recorder.get_mut().restore(snapshot.parts().clone()).await.map_err(|error| {
            if error.code == ErrorCode::SnapshotUnreadable { Fault::Refused(error) } else { Fault::Declined(error) }
        })?;

        Ok((live, skipped))
    }

    pub fn browser(&self) -> Result<&Browser, Error> {
        let own = self.instance.as_ref().map(|instance| &instance.browser);
        own.or(self.outside.as_ref().map(|outside| &outside.browser)).ok_or_else(Error::browser_disabled)
    }

    pub async fn capture(&mut self) -> Result<Parts, Error> {
        match &mut self.instance {
            Some(instance) => instance.recorder.get_mut().capture().await,
            None => Ok(self.outside.as_ref().map(Outside::capture).unwrap_or_default()),
        }
    }

    pub async fn check_login(&self, check: &Check<'_>, settings: &Settings) -> Result<Finding, Error> {
        let checking =
            self.instance.as_ref().ok_or_else(Error::browser_disabled)?.recorder.lock().check_login(check, settings);
        checking.await
    }

    /// Why this run cannot go on, if it cannot.
    pub async fn end(&self) -> Option<Exit> {
        self.died().now_or_never()?;
        if let Some(limit) = self.jails.overfull() {
            return Some(Exit::Limit(limit));
        }
        let Some(Instance { process, .. }) = &self.instance else { return Some(Exit::Killed) };
        process.kill();
        Some(process.exited().await)
    }

    pub async fn died(&self) {
        let Ok(browser) = self.browser() else { return self.jails.until_overfull().await };
        let exit =
            futures::future::OptionFuture::from(self.instance.as_ref().map(|instance| instance.process.exited()));
        tokio::select! {
            () = self.jails.until_overfull() => {}
            Some(_) = exit => {}
            () = browser.closed() => {}
        }
    }

    /// Stops the browser and its traffic, until [`Self::carry_on`].
    pub async fn hold_still(&mut self) {
        if let Some(mut guard) = self.guard.take() {
            guard.abort();
            let _ = (&mut guard).await;
        }
        self.egress.open_until(std::time::Instant::now());
        self.still = self.jails.freeze().await;
    }

    pub async fn carry_on(&mut self, mut trust: Trust) {
        trust.assured().await;
        self.host.as_ref().inspect(|host| host.trust_anew(trust.clone()));
        self.guard = Some(guard(&self.jails, &self.egress, trust));
        self.still.clear();
    }
}

fn guard(jails: &Jails, egress: &Egress, mut trust: Trust) -> AbortOnDropHandle<()> {
    egress.open_until(trust.until().into_std());
    AbortOnDropHandle::new(tokio::spawn(follow(jails.clone(), egress.clone(), trust)))
}

/// Freezes the jails whenever trust has run out. The egress needs no telling: it reads the clock before every write.
async fn follow(jails: Jails, egress: Egress, mut trust: Trust) {
    loop {
        let until = trust.until();
        egress.open_until(until.into_std());
        if tokio::time::timeout_at(until, trust.renewed()).await.is_err() && trust.until() <= Instant::now() {
            let _frozen = jails.freeze().await;
            let session = trust.session().map(tracing::field::display);
            tracing::warn!(session, "a lease was not renewed in time, and its session is frozen");
            trust.assured().await;
        }
    }
}
