//! The duties for jobs, events and webhooks. Every dispatcher does them, and any may be killed in the middle of one.

use std::{sync::Arc, time::Duration};

use async_nats::jetstream;
use drover_store::StartError;
use tokio::{sync::Notify, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    Dispatcher,
    events::{debts, outbox, webhooks},
    jobs::{intake, scheduler},
};

/// What the duties share with the commands.
pub struct Background {
    /// The percentage of the fleet's capacity that jobs leave free.
    pub job_headroom: u8,
    /// A job may be ready to start.
    pub jobs_due: Notify,
    /// A webhook may be ready to send.
    pub hooks_due: Notify,
    pub stop: CancellationToken,
}

impl Background {
    pub fn new(job_headroom: u8, stop: CancellationToken) -> Self {
        Self { job_headroom, jobs_due: Notify::new(), hooks_due: Notify::new(), stop }
    }
}

/// Makes the streams, and starts the duties. They end soon after the dispatcher is told to stop.
pub async fn start(dispatcher: &Arc<Dispatcher>) -> Result<JoinSet<()>, StartError> {
    let jetstream = jetstream::new(dispatcher.fleet.bus.client.clone());
    let mut patient = jetstream.clone();
    patient.set_timeout(Duration::from_secs(30));
    for stream in [intake::stream(), outbox::stream()] {
        let name = stream.name.clone();
        patient.get_or_create_stream(stream).await.map_err(|error| {
            StartError::new("--nats", format!("cannot make the stream {name}; is JetStream enabled? ({error})"))
        })?;
    }
    let mut duties = JoinSet::new();
    duties.spawn(intake::run(dispatcher.clone(), jetstream.clone()));
    duties.spawn(scheduler::run(dispatcher.clone()));
    duties.spawn(outbox::run(dispatcher.clone(), jetstream));
    duties.spawn(debts::run(dispatcher.clone()));
    duties.spawn(webhooks::run(dispatcher.clone()));
    Ok(duties)
}
