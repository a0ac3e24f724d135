//! A worker without browsers. It keeps its entry, its leases and its sessions' records as a real one does.

use std::{collections::HashMap, sync::Arc, time::Duration};

use drover_schemas::{EndReason, Error, SessionCommand, SessionId, Settings};
use drover_store::{
    Fleet, Options,
    bus::{Answer, Call, Request, worker_subject},
    outcome::{self, Outcome, reply},
    record::Record,
    redis::{Commit, Created, Holder, Lease},
};
use futures::StreamExt;
use serde_json::json;
use tokio::sync::Mutex;

/// It does one thing at a time to its sessions, and announces each change before it answers.
pub struct Worker {
    fleet: Fleet,
    holder: Holder,
    capacity: u32,
    sessions: Mutex<HashMap<SessionId, (Lease, Record)>>,
}

impl Worker {
    /// Returns once it is listed. It has connections of its own, and serves for as long as the runtime lasts.
    pub async fn start(options: &Options, name: &str, capacity: u32, ttl: Duration) -> anyhow::Result<()> {
        let fleet = Fleet::connect(options, name).await?;
        let holder = Holder { worker: name.parse()?, ttl };
        let requests = fleet.bus.client.subscribe(worker_subject(&holder.worker)).await?;
        fleet.bus.round_trip().await?;
        let worker = Arc::new(Self { fleet, holder, capacity, sessions: Mutex::default() });
        worker.announce(0).await?;
        tokio::spawn(worker.clone().stay());
        tokio::spawn(async move {
            let bus = &worker.fleet.bus;
            let serve = async |message: async_nats::Message| {
                let answer = async { worker.answer(bus.read(message.payload).await?).await }.await;
                if let Some(subject) = message.reply {
                    bus.answer(subject, answer.unwrap_or_else(|error| Answer::Done(Err(error)))).await;
                }
            };
            let mut requests = requests;
            while let Some(message) = requests.next().await {
                serve(message).await;
            }
        });
        Ok(())
    }

    async fn stay(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.holder.ttl / 6).await;
            let sessions = self.sessions.lock().await;
            let leases: Vec<_> = sessions.iter().map(|(id, (lease, _))| (*id, lease.token())).collect();
            if !leases.is_empty() {
                let _ = self.fleet.redis.renew(&self.holder, &leases).await;
            }
            let _ = self.announce(sessions.len()).await;
        }
    }

    async fn announce(&self, sessions: usize) -> Result<(), Error> {
        let entry = drover_schemas::Worker {
            id: self.holder.worker.clone(),
            host: "simulated".into(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            url: String::new(),
            capacity: self.capacity,
            sessions: sessions as u32,
            draining: false,
            healthy: true,
        };
        Ok(self.fleet.redis.announce(&entry, self.holder.ttl).await?)
    }

    async fn answer(&self, request: Request) -> Result<Answer, Error> {
        match request {
            Request::Create { call, id, .. } => self.create(call, id).await,
            Request::Run { call, session, command, .. } => match *command {
                SessionCommand::Release => self.release(call, session).await,
                SessionCommand::Actions(batch) => {
                    let results = batch.actions.iter().map(|step| json!({"ok": true, "action": step.name(), "ms": 0}));
                    Ok(Answer::Done(reply(&json!({"results": results.collect::<Vec<_>>()}))))
                }
                _ => Err(Error::invalid("a simulated worker only creates, releases and answers batches")),
            },
            _ => Ok(Answer::Declined(Error::no_capacity())),
        }
    }

    async fn create(&self, call: Call, id: SessionId) -> Result<Answer, Error> {
        let mut sessions = self.sessions.lock().await;
        if sessions.len() >= self.capacity as usize && !sessions.contains_key(&id) {
            return Ok(Answer::Declined(Error::no_capacity()));
        }
        let mut record = Record::new(id, call.namespace.clone(), Settings::default(), &self.fleet.limits);
        record.run_on(&self.holder.worker);
        let (shown, stored) = self.show(&record, &call).await;
        let commit = Commit { outcome: Some((&call.op, &stored)), ..Commit::of(&record) };
        let Created::Yes(Some(lease)) = self.fleet.redis.create_running(commit, &self.holder, None).await else {
            return Ok(Answer::Reroute);
        };
        sessions.insert(id, (lease, record));
        let _ = self.announce(sessions.len()).await;
        Ok(Answer::Done(shown))
    }

    async fn release(&self, call: Call, id: SessionId) -> Result<Answer, Error> {
        let mut sessions = self.sessions.lock().await;
        let Some((lease, mut record)) = sessions.remove(&id) else { return Ok(Answer::Reroute) };
        record.end(EndReason::Released, &self.fleet.limits);
        let (shown, stored) = self.show(&record, &call).await;
        let commit = Commit { outcome: Some((&call.op, &stored)), ..Commit::of(&record) };
        let committed = self.fleet.redis.commit(&lease, commit).await;
        let _ = tokio::join!(self.fleet.redis.let_go(&lease), self.announce(sessions.len()));
        Ok(committed.map_or(Answer::Reroute, |()| Answer::Done(shown)))
    }

    async fn show(&self, record: &Record, call: &Call) -> (Outcome, Vec<u8>) {
        let shown = reply(&record.view());
        let stored = outcome::to_stored(&shown, &call.op, &self.fleet.spills).await;
        (shown, stored)
    }
}
