//! Drover's dispatcher: the doors, placement and the background duties. It keeps nothing, so any number can run.

mod background;
mod bulk;
mod computer;
mod contexts;
mod create;
mod delivery;
mod doors;
mod events;
mod exec;
mod files;
mod handler;
mod idempotency;
mod jobs;
mod keyless;
mod keys;
mod listing;
mod metrics;
mod options;
mod placement;
mod streams;
mod sweeper;
mod urls;
mod watch;

use std::sync::Arc;

use drover_store::{Fleet, StartError};
use futures::future::LocalBoxFuture;
pub use options::Options;
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::keys::ApiKeys;

struct Dispatcher {
    fleet: Fleet,
    keys: ApiKeys,
    /// Without a slash at its end.
    public_url: String,
    in_flight: Semaphore,
    max_in_flight: usize,
    background: background::Background,
    sockets: doors::sockets::Sockets,
}

/// Serves until `stop` is cancelled, and then finishes the commands that it has taken.
pub fn run(options: Options, stop: CancellationToken) -> LocalBoxFuture<'static, Result<(), StartError>> {
    // Boxed, or else the caller's crate would compile all of this one's futures again.
    Box::pin(serve(options, stop))
}

async fn serve(options: Options, stop: CancellationToken) -> Result<(), StartError> {
    let keys = options.api_keys.as_ref().map_or("", |keys| keys.expose());
    let keys = keys.parse().map_err(|error| StartError::new("--api-keys", error))?;
    let listen = |error| StartError::new("--listen", format!("{}: {error}", options.listen));
    let listener = TcpListener::bind(options.listen).await.map_err(listen)?;
    let fleet = Fleet::connect(&options.common, "drover-dispatcher").await?;
    let address = fleet.reachable_at(listener.local_addr().map_err(listen)?).await;
    let _addresses = fleet.guard_addresses(address).await?;
    let url = format!("http://{address}");
    let public_url = options.public_url.as_ref().map_or(&*url, |url| url.as_str().trim_end_matches('/')).to_owned();
    let sockets = doors::sockets::Sockets::new(options.embed_origins.clone(), stop.clone());
    let background = background::Background::new(options.job_headroom, stop.clone());
    let dispatcher = Arc::new(Dispatcher {
        fleet,
        keys,
        public_url,
        sockets,
        background,
        in_flight: Semaphore::new(options.max_in_flight),
        max_in_flight: options.max_in_flight,
    });

    let duties = background::start(&dispatcher).await?;
    let nats = doors::nats::Door::open(dispatcher.clone()).await?;
    let _sweeper = AbortOnDropHandle::new(tokio::spawn(sweeper::run(dispatcher.clone())));
    println!("{}", serde_json::json!({"url": url}));
    tracing::info!(%url, "dispatcher is serving");
    let fleet = dispatcher.fleet.clone();
    let serving = async {
        tokio::join!(duties.join_all(), nats.serve(stop.clone()), doors::http::serve(dispatcher, listener, stop))
    };
    tokio::select! {
        _ = serving => Ok(()),
        refusal = fleet.wrong_store() => Err(refusal),
    }
}
