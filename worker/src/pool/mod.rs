//! Browsers that are started before a session asks for one.

mod demand;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use drover_browser::jail::{Chrome, Home, Launcher, Process};
use drover_browser::state::Recorder;
use drover_browser::{Browser, BrowserOptions, NetworkLog};
use drover_schemas::action::{Action, Evaluate, Step};
use drover_schemas::{Error, ErrorCode, LaunchSettings};
use drover_store::address::AddressCheck;
use futures::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::demand::{Demand, Next};
use crate::egress::Egress;

#[derive(Clone, Copy, Debug)]
pub struct PoolOptions {
    /// Browsers kept ready when there is no demand. With 0, none ever is.
    pub warm: usize,
    /// How many may be kept ready when sessions have had to wait for one.
    pub most_warm: usize,
    pub launch_timeout: Duration,
}

/// Hands out browsers, each for one session. Dropping its last clone ends the warm ones.
#[derive(Clone)]
pub struct Pool {
    shared: Arc<Shared>,
    stop: Arc<DropGuard>,
}

/// A ready browser, with its egress closed. Dropping it kills the browser, and its folders go once `home` has no clone.
pub struct Instance {
    /// The mutex only makes it `Sync`.
    pub recorder: Mutex<Recorder>,
    pub home: Home,
    pub process: Process,
    pub browser: Browser,
    pub egress: Egress,
    _end: End,
}

struct End(Process, Egress);

impl Drop for End {
    fn drop(&mut self) {
        self.1.close();
        self.0.kill();
    }
}

struct Shared {
    launcher: Launcher,
    addresses: AddressCheck,
    launch_timeout: Duration,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    ready: VecDeque<Instance>,
    /// How many are on their way to `ready`.
    starting: usize,
    /// Sessions that found none ready. Each waits for one of those that are starting.
    promises: VecDeque<oneshot::Sender<Result<Instance, Error>>>,
    demand: Demand,
}

impl Pool {
    pub fn new(launcher: Launcher, addresses: AddressCheck, options: PoolOptions) -> Self {
        let PoolOptions { warm, most_warm, launch_timeout } = options;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let demand = Demand::new(warm, most_warm, cores, Instant::now());
        let state = Mutex::new(State { ready: VecDeque::new(), starting: 0, promises: VecDeque::new(), demand });
        let shared = Arc::new(Shared { launcher, addresses, launch_timeout, state, changed: Notify::new() });
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(shared.clone().keep_filled()));
        Self { shared, stop: Arc::new(stop.drop_guard()) }
    }

    /// A browser with an empty profile and workspace: a warm one, if the settings are the default ones.
    pub async fn take(&self, settings: &LaunchSettings) -> Result<Instance, Error> {
        if *settings != LaunchSettings::default() {
            return self.start(self.home()?, settings).await;
        }
        let promised = {
            let mut state = self.shared.state.lock();
            state.drop_dead();
            self.shared.changed.notify_one();
            if let Some(instance) = state.ready.pop_front() {
                let left = state.ready.len();
                state.demand.hit(left, Instant::now());
                return Ok(instance);
            }
            state.demand.miss(Instant::now());
            (state.starting > state.promises.len()).then(|| {
                let (promise, promised) = oneshot::channel();
                state.promises.push_back(promise);
                promised
            })
        };
        match promised {
            Some(promised) => promised.await.unwrap_or_else(|_| Err(unavailable("the worker is stopping"))),
            None => self.shared.counted(self.shared.start_default()).await,
        }
    }

    pub fn launcher(&self) -> &Launcher {
        &self.shared.launcher
    }

    /// Empty folders, to fill before [`Self::start`].
    pub fn home(&self) -> Result<Home, Error> {
        self.shared.launcher.home()
    }

    /// Starts a browser in `home`, whose last one must have exited. A failure may be the fault of the profile or the
    /// settings, so it does not count against [`Self::healthy`].
    pub async fn start(&self, home: Home, settings: &LaunchSettings) -> Result<Instance, Error> {
        self.shared.start(home, settings).await
    }

    /// False while launches keep failing. The pool goes on trying by itself, ever more slowly.
    pub fn healthy(&self) -> bool {
        self.shared.state.lock().demand.is_healthy()
    }

    /// How many browsers are ready now.
    pub fn warm(&self) -> usize {
        self.shared.state.lock().ready.len()
    }

    /// Kills every browser, those handed out too, and waits until they and the folders of dropped ones are gone.
    pub async fn close(&self) {
        self.stop.token().cancel();
        {
            let mut state = self.shared.state.lock();
            state.ready.clear();
            state.promises.clear();
            state.starting = 0;
        }
        self.shared.launcher.close().await;
    }
}

impl State {
    fn drop_dead(&mut self) {
        let before = self.ready.len();
        self.ready.retain(|instance| instance.process.is_running());
        if self.ready.len() < before {
            tracing::warn!("a warm browser died");
            self.demand.died(Instant::now());
        }
    }
}

impl Shared {
    async fn keep_filled(self: Arc<Self>) {
        let mut refills = FuturesUnordered::new();
        loop {
            let (next, warm) = {
                let mut state = self.state.lock();
                state.drop_dead();
                let State { ready, starting, promises, demand } = &mut *state;
                let next = demand.next(ready.len(), *starting, promises.len(), Instant::now());
                match next {
                    Next::Start => state.starting += 1,
                    Next::Discard => drop(state.ready.pop_front()),
                    Next::Wait(_) => {}
                }
                (next, Vec::from_iter(state.ready.iter().map(|instance| instance.process.clone())))
            };
            match next {
                Next::Start => refills.push(self.refill()),
                Next::Discard => {}
                Next::Wait(until) => {
                    let mut exits: FuturesUnordered<_> = warm.iter().map(Process::exited).collect();
                    tokio::select! {
                        Some(()) = refills.next() => {}
                        Some(_) = exits.next() => {}
                        () = self.changed.notified() => {}
                        () = tokio::time::sleep_until(until) => {}
                    }
                }
            }
        }
    }

    async fn refill(&self) {
        let started = self
            .counted(async {
                let instance = self.start_default().await?;
                let is_needed_soon = {
                    let state = self.state.lock();
                    !state.promises.is_empty() || state.demand.is_rushed(Instant::now())
                };
                if !is_needed_soon {
                    self.warm_up(&instance).await?;
                }
                Ok(instance)
            })
            .await;
        let mut state = self.state.lock();
        state.starting = state.starting.saturating_sub(1);
        let unclaimed = match state.promises.pop_front() {
            Some(promise) => promise.send(started).err(),
            None => Some(started),
        };
        state.ready.extend(unclaimed.and_then(Result::ok));
    }

    async fn warm_up(&self, instance: &Instance) -> Result<(), Error> {
        // Chrome opens its cookie database for the first call that needs it, which would be the first page's request.
        let _ = timeout(self.launch_timeout, instance.browser.cookies()).await;
        let action = Action::Evaluate(Evaluate { expression: include_str!("warm_up.js").into() });
        let step = Step { action, timeout_ms: self.launch_timeout.as_millis().try_into().ok() };
        match instance.browser.run(&step, None, &CancellationToken::new()).await.error {
            Some(error) => Err(unavailable(&format!("Chrome cannot draw a page: {error}"))),
            None => Ok(()),
        }
    }

    async fn start_default(&self) -> Result<Instance, Error> {
        self.start(self.launcher.home()?, &LaunchSettings::default()).await
    }

    /// Lets a launch count towards the pool's health.
    async fn counted(&self, launch: impl Future<Output = Result<Instance, Error>>) -> Result<Instance, Error> {
        let started = launch.await;
        if let Err(error) = &started {
            tracing::warn!(%error, "cannot start a browser");
        }
        self.state.lock().demand.launched(started.is_ok(), Instant::now());
        self.changed.notify_one();
        started
    }

    async fn start(&self, home: Home, settings: &LaunchSettings) -> Result<Instance, Error> {
        let Chrome { commands, messages, egress, process } = self.launcher.start_chrome(&home, settings).await?;
        let network = NetworkLog::default();
        let egress = Egress::start(egress, self.addresses.clone(), network.clone());
        let end = End(process.clone(), egress.clone());
        let options = BrowserOptions {
            workspace: home.workspace().into(),
            inner_workspace: home.inner_workspace().into(),
            profile: home.profile().into(),
            inner_profile: home.inner_profile().into(),
            network,
            limits: self.launcher.limits().clone(),
        };
        let connect = async {
            let browser = Browser::connect(commands, messages, options).await?;
            Ok::<_, Error>((Mutex::new(Recorder::follow(&browser).await?), browser))
        };
        let reason = match timeout(self.launch_timeout, connect).await {
            Ok(Ok((recorder, browser))) => return Ok(Instance { recorder, home, process, browser, egress, _end: end }),
            // A broken pipe says less than the exit that comes with it.
            Ok(Err(error)) => match timeout(Duration::from_secs(2), process.exited()).await {
                Ok(exit) => exit.explained(),
                Err(_) => error.to_string(),
            },
            Err(_) => format!("it was not ready within {:?}", self.launch_timeout),
        };
        Err(unavailable(&format!("Chrome did not start: {reason}")))
    }
}

fn unavailable(reason: &str) -> Error {
    ErrorCode::Unavailable.because(reason)
}
