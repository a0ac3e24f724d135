//! Drover's worker: one task per session, the warm pool and the egress proxy.

pub mod egress;
mod http;
mod inbox;
mod metrics;
mod model;
mod options;
mod outside;
pub mod pool;
mod presence;
mod session;
mod shell;
mod slots;
mod sockets;
mod tenure;
mod workspace;

use std::{collections::HashMap, sync::Arc, time::Duration};

use drover_browser::jail::{Launcher, LauncherOptions};
use drover_schemas::SessionId;
use drover_store::{Fleet, StartError, redis::Holder};
use futures::future::LocalBoxFuture;
pub use options::Options;
pub use outside::bridge;
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
    time::Instant,
};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use crate::{
    inbox::Inbox,
    pool::{Pool, PoolOptions},
    session::Mailbox,
    slots::Slots,
    tenure::Renewer,
};

/// After the drain timeout, the time that the last commits get. A session that misses it is taken over.
const LAST_COMMITS: Duration = Duration::from_secs(30);
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(20);
/// How many sessions a drain moves or pauses at once.
const LEAVING_AT_ONCE: usize = 4;

struct Worker {
    options: Options,
    holder: Holder,
    url: String,
    fleet: Fleet,
    pool: Pool,
    model: Option<Arc<model::Model>>,
    slots: Slots,
    renewer: Renewer,
    /// The sessions whose lease this worker holds.
    sessions: Mutex<HashMap<SessionId, Arc<Mailbox>>>,
    drain: watch::Sender<Option<Drain>>,
    leaving: Arc<Semaphore>,
    /// Held while announcing, so that an older entry never overwrites a newer one.
    announcing: tokio::sync::Mutex<()>,
    /// Sessions' tasks, and whatever may start one.
    tasks: TaskTracker,
}

/// The worker takes no sessions, and gets rid of those that it has.
#[derive(Clone, Copy, Debug)]
struct Drain {
    /// When batches that still run are interrupted.
    deadline: Instant,
    /// Pause them, and do not look for another worker.
    pause: bool,
    /// The process is stopping, and cannot be undrained.
    stopping: bool,
}

impl Worker {
    /// The session's mailbox, if this worker holds the lease that has `token`.
    fn mailbox(&self, session: SessionId, token: u64) -> Option<Arc<Mailbox>> {
        self.sessions.lock().get(&session).filter(|mailbox| mailbox.token == token).cloned()
    }

    fn drain_of(&self, pause: bool, stopping: bool) -> Drain {
        // Whoever stops a whole fleet is waiting at the terminal.
        let patience = if pause { self.options.drain_timeout.min(10) } else { self.options.drain_timeout };
        Drain { deadline: Instant::now() + Duration::from_secs(patience.into()), pause, stopping }
    }
}

/// Serves until `stop` is cancelled. It then moves its sessions to other workers, or pauses them if there is no room or
/// `pause` is cancelled too.
pub fn run(
    options: Options,
    stop: CancellationToken,
    pause: CancellationToken,
) -> LocalBoxFuture<'static, Result<(), StartError>> {
    // Boxed, or else the caller's crate would compile all of this one's futures again.
    Box::pin(serve(options, stop, pause))
}

async fn serve(options: Options, stop: CancellationToken, pause: CancellationToken) -> Result<(), StartError> {
    let model = model::Model::configured(&options.model)?.map(Arc::new);
    let listen = |error| StartError::new("--listen", format!("{}: {error}", options.listen));
    let listener = TcpListener::bind(options.listen).await.map_err(listen)?;
    let (fleet, launcher) = tokio::try_join!(Fleet::connect(&options.common, "drover-worker"), launcher(&options))?;
    let address = fleet.reachable_at(listener.local_addr().map_err(listen)?).await;
    let _addresses = fleet.guard_addresses(address).await?;
    let url =
        options.advertise.as_ref().map_or(format!("http://{address}"), |url| url.as_str().trim_end_matches('/').into());
    let id = format!("w-{:016x}", rand::random::<u64>()).parse().expect("letters, digits and a dash");
    let holder = Holder { worker: id, ttl: options.lease_ttl };
    let most_warm = options.warm.max((options.capacity as usize).min(8));
    let pool = PoolOptions { warm: options.warm, most_warm, launch_timeout: LAUNCH_TIMEOUT };
    let worker = Arc::new(Worker {
        pool: Pool::new(launcher, fleet.addresses.clone(), pool),
        slots: Slots::new(options.capacity),
        renewer: Renewer::start(fleet.redis.apart(), holder.clone())
            .map_err(|error| StartError::new("--lease-ttl", error))?,
        sessions: Mutex::default(),
        drain: watch::Sender::new(None),
        leaving: Arc::new(Semaphore::new(LEAVING_AT_ONCE)),
        announcing: tokio::sync::Mutex::default(),
        tasks: TaskTracker::new(),
        options,
        holder,
        model,
        url,
        fleet,
    });

    let _inbox = AbortOnDropHandle::new(tokio::spawn(Inbox::open(worker.clone()).await?.serve()));
    let _http = AbortOnDropHandle::new(tokio::spawn(http::serve(worker.clone(), listener)));
    worker.announce().await.map_err(|error| StartError::new("--redis", error))?;
    let presence = AbortOnDropHandle::new(tokio::spawn(presence::keep(worker.clone())));
    println!("{}", serde_json::json!({"url": worker.url, "id": worker.holder.worker}));
    tracing::info!(id = %worker.holder.worker, url = worker.url, "worker is serving");

    tokio::select! {
        () = stop.cancelled() => {}
        refusal = worker.fleet.wrong_store() => return Err(refusal),
    }
    let drain = worker.drain_of(pause.is_cancelled(), true);
    tracing::info!(sessions = worker.sessions.lock().len(), pausing = drain.pause, "worker is draining");
    worker.drain.send_replace(Some(drain));
    worker.tasks.close();
    if tokio::time::timeout_at(drain.deadline + LAST_COMMITS, worker.tasks.wait()).await.is_err() {
        tracing::error!("some sessions could not be saved in time, and will be taken over from their last commits");
    }
    drop(presence);
    let _ =
        tokio::join!(worker.fleet.redis.withdraw(&worker.holder.worker), worker.fleet.bus.flush(), worker.pool.close());
    Ok(())
}

async fn launcher(options: &Options) -> Result<Launcher, StartError> {
    let scratch = || std::env::temp_dir().join(format!("drover-{}", rustix::process::geteuid().as_raw()));
    Launcher::new(LauncherOptions {
        isolation: options.isolation,
        chrome: options.chrome.clone(),
        scratch: options.scratch.clone().unwrap_or_else(scratch),
        init: std::env::current_exe().map_err(|error| StartError::new("the jail", error))?,
        limits: options.common.limits.clone(),
    })
    .await
    .map_err(|error| StartError::new("the browser", error))
}
