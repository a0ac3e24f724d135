//! Turns signals into cancelled tokens.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub struct Shutdown {
    /// Cancelled by SIGTERM and by SIGINT.
    pub stop: CancellationToken,
    /// Cancelled by SIGINT, before `stop`: a worker then pauses its sessions instead of moving them.
    pub pause: CancellationToken,
    _listener: AbortOnDropHandle<()>,
}

impl Shutdown {
    /// A repeated signal does not cut the shutdown short: wrappers such as `timeout` deliver each one twice.
    pub fn listen() -> io::Result<Self> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let (stop, pause) = (CancellationToken::new(), CancellationToken::new());
        let tokens = (stop.clone(), pause.clone());
        let listener = tokio::spawn(async move {
            let (stop, pause) = tokens;
            loop {
                let signal = tokio::select! {
                    Some(()) = terminate.recv() => "SIGTERM",
                    Some(()) = interrupt.recv() => {
                        pause.cancel();
                        "SIGINT"
                    }
                    else => return,
                };
                if !stop.is_cancelled() {
                    tracing::info!(signal, "stopping");
                }
                stop.cancel();
            }
        });
        Ok(Self { stop, pause, _listener: AbortOnDropHandle::new(listener) })
    }
}
