//! The NATS connection, and the messages that dispatchers and workers send each other over it.

mod login;
mod messages;
mod signals;

use std::time::Duration;

use async_nats::{Client, Subject, connection::State};
use bytes::Bytes;
use drover_schemas::{Error, ErrorCode, WorkerId};
pub use messages::{Answer, Call, Handover, Request};
pub use signals::{Listener, Signal};

use crate::{Options, StartError, spill::Spills, telemetry::trace::Parent};

/// Room for the protocol line and headers within NATS's limit on a message.
const HEADROOM: usize = 1024;
const SPILLED: u8 = b'S';
const SPILL_TIME: Duration = Duration::from_mins(15);

#[derive(Clone)]
pub struct Bus {
    pub client: Client,
    spills: Spills,
}

/// A request got no answer.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// A hint that the worker is gone, but no proof: it may be reconnecting. It did not get this request.
    #[error("the worker is not connected to NATS")]
    NoResponders,
    /// The worker may or may not have got the request.
    #[error("{0}")]
    Lost(String),
}

/// A request that is ready to send, as often as need be.
#[derive(Clone)]
pub struct Frame(Bytes, Parent);

pub fn worker_subject(worker: &WorkerId) -> String {
    format!("drover-int.v1.worker.{worker}")
}

/// A message's header, whatever the case of its name.
pub fn header<'a>(message: &'a async_nats::Message, wanted: &str) -> Option<&'a str> {
    let (_, values) =
        message.headers.as_ref()?.iter().find(|(name, _)| AsRef::<str>::as_ref(name).eq_ignore_ascii_case(wanted))?;
    Some(values.first()?.as_str())
}

pub(crate) async fn connect(options: &Options, name: &str) -> Result<Client, StartError> {
    let servers = login::servers(options)?;
    let connect = login::connect_options(options, &servers)?
        .name(name)
        .custom_inbox_prefix("drover-int.v1.inbox")
        .request_timeout(None)
        .ping_interval(Duration::from_secs(2))
        .connection_timeout(Duration::from_secs(2))
        .reconnect_delay_callback(|attempts| Duration::from_millis(20 * attempts.min(10) as u64));
    connect.connect(servers).await.map_err(login::refusal)
}

pub(crate) async fn round_trip(client: &Client) -> Result<(), Error> {
    // Nobody listens there, and the server says so.
    let asked = tokio::time::timeout(Duration::from_secs(5), client.request("drover-int.v1.nobody", Bytes::new()));
    asked.await.map(drop).map_err(|_| ErrorCode::Unavailable.because("NATS does not answer"))
}

impl Bus {
    pub(crate) async fn connect(options: &Options, name: &str, spills: Spills) -> Result<Self, StartError> {
        Ok(Self { client: connect(options, name).await?, spills })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// The most bytes that one message can carry.
    pub fn largest_message(&self) -> usize {
        self.client.max_payload().saturating_sub(HEADROOM)
    }

    /// Returns once the server has acted on all that was sent before. The client's own `flush` does not wait for that.
    pub async fn round_trip(&self) -> Result<(), Error> {
        round_trip(&self.client).await
    }

    /// For a process that is about to exit: gets its last messages out, if NATS is there to take them.
    pub async fn flush(&self) {
        if self.is_connected() {
            let _ = self.round_trip().await;
        }
    }

    pub async fn frame(&self, request: &Request) -> Result<Frame, Error> {
        Ok(Frame(self.fit(crate::json(request).into()).await?, Parent::current()))
    }

    /// Waits for the worker's answer without a deadline of its own.
    pub async fn send(&self, worker: &WorkerId, frame: Frame) -> Result<Answer, Unanswered> {
        let mut request = async_nats::Request::new().payload(frame.0);
        if !frame.1.is_empty() {
            request = request.headers(frame.1.headers());
        }
        let message =
            self.client.send_request(worker_subject(worker), request).await.map_err(|error| match error.kind() {
                async_nats::RequestErrorKind::NoResponders => Unanswered::NoResponders,
                _ => Unanswered::Lost(error.to_string()),
            })?;
        self.unfit(message.payload).await.and_then(Answer::from_bytes).map_err(|error| Unanswered::Lost(error.message))
    }

    /// Sends a request once.
    pub async fn ask(&self, worker: &WorkerId, request: &Request, within: Duration) -> Result<Answer, Unanswered> {
        let frame = self.frame(request).await.map_err(|error| Unanswered::Lost(error.message))?;
        let answer = tokio::time::timeout(within, self.send(worker, frame)).await;
        answer.map_err(|_| Unanswered::Lost(format!("worker {worker} did not answer in time")))?
    }

    /// Whether [`Self::read`] has to fetch this request from the blob store.
    pub fn is_spilled(payload: &[u8]) -> bool {
        payload.first() == Some(&SPILLED)
    }

    pub async fn read(&self, payload: Bytes) -> Result<Request, Error> {
        serde_json::from_slice(&self.unfit(payload).await?).map_err(|error| {
            let place = error.column();
            ErrorCode::Unavailable
                .because(format!("the worker cannot read the command (at byte {place}): is it an older release?"))
        })
    }

    /// An answer that is lost is made up for by the asker, which also watches Redis.
    pub async fn answer(&self, to: Subject, answer: Answer) {
        let bytes = self.fit(answer.to_bytes()).await.unwrap_or_else(|error| {
            let message =
                format!("the command finished, but its reply is too large for NATS and could not be stored: {error}");
            Answer::Done(Err(ErrorCode::OutcomeUnknown.because(message))).to_bytes()
        });
        if let Err(error) = self.client.publish(to, bytes).await {
            tracing::warn!(%error, "an answer was not sent");
        }
    }

    async fn fit(&self, bytes: Bytes) -> Result<Bytes, Error> {
        if bytes.len() <= self.largest_message() {
            return Ok(bytes);
        }
        Ok([&[SPILLED], self.spills.put(bytes, SPILL_TIME).await?.as_bytes()].concat().into())
    }

    async fn unfit(&self, payload: Bytes) -> Result<Bytes, Error> {
        match payload.split_first() {
            Some((&SPILLED, name)) => self.spills.get(&String::from_utf8_lossy(name)).await,
            _ => Ok(payload),
        }
    }
}
