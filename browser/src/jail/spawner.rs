//! The thread that starts every jail.

use std::io;

use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

type Request = (Command, oneshot::Sender<io::Result<Child>>);

/// A jail is killed when the *thread* that started it ends, so that must be one that lasts as long as this handle.
#[derive(Clone)]
pub(super) struct Spawner(mpsc::Sender<Request>);

impl Spawner {
    pub fn start() -> io::Result<Self> {
        let (sender, mut requests) = mpsc::channel::<Request>(16);
        let runtime = Handle::current();
        std::thread::Builder::new().name("jail-spawner".into()).spawn(move || {
            let _runtime = runtime.enter();
            while let Some((mut command, reply)) = requests.blocking_recv() {
                let _ = reply.send(command.spawn());
            }
        })?;
        Ok(Self(sender))
    }

    pub async fn spawn(&self, command: Command) -> io::Result<Child> {
        let (reply, child) = oneshot::channel();
        self.0.send((command, reply)).await.map_err(io::Error::other)?;
        child.await.map_err(io::Error::other)?
    }
}
