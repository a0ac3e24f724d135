//! The shell's jail. Its first process, the runner, starts one bash for each command that the worker sends.

mod runner;
mod tree;

use std::io;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

pub(super) use self::runner::run;

/// In the place of a program, this has the jail's first process stay, as the runner.
pub(super) const RUNNER: &str = "{shell}";
/// The egress listener's, in the jail. It is the same in all of them, so that variables which name it can be kept.
pub const PROXY_PORT: u16 = 3128;
/// The most that a command's folder and variables may take up, to be kept.
pub const MOST_KEPT: usize = 128 << 10;

/// What tools expect to find in `/etc`. The machine's own files stay out of sight.
pub(super) const ETC: [(&str, &str); 3] = [
    ("passwd", "drover:x:1000:1000::/workspace:/bin/bash\n"),
    ("group", "drover:x:1000:\n"),
    ("hosts", "127.0.0.1 localhost drover\n::1 localhost\n"),
];

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Only one command runs at a time.
    Run(Script),
    /// Kills the command that runs, if any, and the processes that it started.
    Kill,
}

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub text: String,
    pub folder: Bytes,
    pub variables: Vec<(Bytes, Bytes)>,
    /// How many bytes of output are reported.
    pub room: usize,
}

/// Each [`Order::Run`] is answered by any amount of output, and then by one of the others.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Stdout(Bytes),
    Stderr(Bytes),
    Ended { status: i32, truncated: bool, left: Left },
    NoFolder,
    NotStarted(String),
}

/// The folder and the variables with which a command ended.
#[derive(Serialize, Deserialize)]
pub enum Left {
    /// `variables` is as `env -0` prints them.
    Known { folder: Bytes, variables: Bytes },
    /// They are past [`MOST_KEPT`].
    TooLarge,
    /// Its bash was killed or replaced before it could say.
    Unknown,
}

/// Either end of the pipes between a worker and a runner.
pub struct Channel {
    sent: FramedWrite<pipe::Sender, LengthDelimitedCodec>,
    received: FramedRead<pipe::Receiver, LengthDelimitedCodec>,
}

impl Channel {
    /// The worker's end, which takes no report longer than the runner writes.
    pub(super) fn to_runner(orders: pipe::Sender, reports: pipe::Receiver) -> Self {
        Self::new(orders, reports, 2 * MOST_KEPT)
    }

    fn new(sent: pipe::Sender, received: pipe::Receiver, longest_received: usize) -> Self {
        let codec = |longest| LengthDelimitedCodec::builder().max_frame_length(longest).new_codec();
        Self {
            sent: FramedWrite::new(sent, codec(u32::MAX as usize)),
            received: FramedRead::new(received, codec(longest_received)),
        }
    }

    pub async fn send(&mut self, message: &(impl Serialize + Sync)) -> io::Result<()> {
        self.sent.send(Bytes::from(rmp_serde::to_vec(message).map_err(io::Error::other)?)).await
    }

    /// Safe to cancel.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let frame = self.received.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        rmp_serde::from_slice(&frame).map_err(io::Error::other)
    }
}
