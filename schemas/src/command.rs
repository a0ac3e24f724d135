//! The one command set behind every door.

use serde::{Deserialize, Serialize};

use crate::{Batch, CreateSession, ExtendSession, ListSessions, MoveSession, SessionRef, UpdateSession, WorkerId};

#[derive(Clone, Debug)]
pub enum Command {
    CreateSession(CreateSession),
    ListSessions(ListSessions),
    GetSession(SessionRef),
    SessionUrls(SessionRef),
    Session(SessionRef, SessionCommand),
    Files(SessionRef, crate::workspace::FileQuery),
    Bulk(crate::bulk::Bulk),
    Computer(SessionRef, Box<crate::computer::Computer>),
    Context(crate::context::ContextCommand),
    ListWorkers,
    Job(crate::JobCommand),
    ReadLog(SessionRef, crate::ReadLog),
    WebhookSecret,
    Drain { worker: WorkerId, draining: bool },
}

/// A command that runs in the task that holds the session's lease.
#[derive(Clone, Debug, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum SessionCommand {
    Update(UpdateSession),
    Actions(Batch),
    Confirm(crate::Confirm),
    Interrupt(crate::Interrupt),
    Pause,
    Resume,
    Release,
    Move(MoveSession),
    Fork,
    SaveContext(crate::context::SaveContext),
    Extend(ExtendSession),
    RotateUrls,
    /// Begins a handover or, with no reason, ends it.
    Attention(Option<crate::Reason>),
    Exec(crate::shell::Exec),
    Files(crate::workspace::FileEdit),
    /// Drover's own: apply the retention times, and delete objects that the snapshot no longer needs.
    Tidy,
    /// Drover's own: issue a ticket for a stream to the session's worker.
    Open(crate::stream::Purpose),
}

impl SessionCommand {
    /// Whether it resumes a paused session.
    pub fn resumes(&self) -> bool {
        self.acts() || matches!(self, Self::Files(_) | Self::Resume | Self::Move(_) | Self::Open(_))
    }

    /// Whether it may act on the outside world. Such a command is never started twice.
    pub fn acts(&self) -> bool {
        matches!(self, Self::Actions(_) | Self::Exec(_) | Self::Confirm(crate::Confirm { approve: true, .. }))
    }

    /// Whether an ended session still takes it.
    pub fn outlives_session(&self) -> bool {
        matches!(self, Self::Tidy)
    }

    /// The name by which `interrupt` finds it.
    pub fn tag(&self) -> Option<&str> {
        match self {
            Self::Actions(batch) => batch.tag.as_deref(),
            Self::Exec(exec) => exec.tag.as_deref(),
            _ => None,
        }
    }

    /// How long the caller allows it, its wait in the queue included.
    pub fn timeout_ms(&self) -> Option<u64> {
        match self {
            Self::Actions(batch) => batch.timeout_ms,
            _ => None,
        }
    }
}
