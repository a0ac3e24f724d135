//! The table of commands.

use std::sync::LazyLock;

use crate::{
    Batch, BatchReply, Command, CreateSession, Empty, Error, ExtendSession, ListSessions, MoveSession, Moved, Page,
    Route, Session, SessionCommand, UpdateSession, Worker, Workers,
};

pub(crate) static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    [
        sessions(),
        crate::policy::routes(),
        crate::handover::routes(),
        crate::interrupt::routes(),
        crate::bulk::routes(),
        crate::computer::routes(),
        crate::shell::routes(),
        crate::workspace::routes(),
        crate::context::routes(),
        workers(),
        crate::job_routes::routes(),
    ]
    .into_iter()
    .flatten()
    .collect()
});

fn on(id: &str, command: SessionCommand) -> Result<Command, Error> {
    Ok(Command::Session(id.parse()?, command))
}

fn sessions() -> Vec<Route> {
    vec![
        Route::new::<CreateSession, Session>("session.create", "POST /v1/sessions", "Create a session", |_, body| {
            Ok(Command::CreateSession(body))
        })
        .prepared(|fields, _| CreateSession::prepare(fields)),
        Route::new::<ListSessions, Page<Session>>("session.list", "GET /v1/sessions", "List sessions", |_, body| {
            Ok(Command::ListSessions(body))
        }),
        Route::new::<Empty, Session>("session.{id}.get", "GET /v1/sessions/{id}", "Get a session", |id, _| {
            Ok(Command::GetSession(id.parse()?))
        }),
        Route::new::<UpdateSession, Session>(
            "session.{id}.update",
            "PATCH /v1/sessions/{id}",
            "Change a session's settings",
            |id, body| on(id, SessionCommand::Update(body)),
        )
        .prepared(|fields, _| UpdateSession::prepare(fields)),
        Route::new::<Batch, BatchReply>(
            "session.{id}.actions",
            "POST /v1/sessions/{id}/actions",
            "Run a batch of actions",
            |id, body| body.check().and_then(|()| on(id, SessionCommand::Actions(body))),
        )
        .prepared(Batch::prepare),
        Route::new::<Empty, Session>(
            "session.{id}.pause",
            "POST /v1/sessions/{id}/pause",
            "Save a session and stop its browser",
            |id, _| on(id, SessionCommand::Pause),
        ),
        Route::new::<Empty, Session>(
            "session.{id}.resume",
            "POST /v1/sessions/{id}/resume",
            "Run a paused session again",
            |id, _| on(id, SessionCommand::Resume),
        ),
        Route::new::<Empty, Session>(
            "session.{id}.release",
            "POST /v1/sessions/{id}/release",
            "End a session and delete its browser state",
            |id, _| on(id, SessionCommand::Release),
        ),
        Route::new::<MoveSession, Moved>(
            "session.{id}.move",
            "POST /v1/sessions/{id}/move",
            "Move a session to another worker",
            |id, body| on(id, SessionCommand::Move(body)),
        ),
        Route::new::<Empty, Session>(
            "session.{id}.fork",
            "POST /v1/sessions/{id}/fork",
            "Make a new session in the same state",
            |id, _| on(id, SessionCommand::Fork),
        ),
        Route::new::<ExtendSession, Session>(
            "session.{id}.extend",
            "POST /v1/sessions/{id}/extend",
            "Put off a session's expiry",
            |id, body| body.check().and_then(|()| on(id, SessionCommand::Extend(body))),
        ),
    ]
}

fn workers() -> Vec<Route> {
    [
        Route::new::<Empty, Workers>("worker.list", "GET /v1/workers", "List the workers", |_, _| {
            Ok(Command::ListWorkers)
        }),
        Route::new::<Empty, Worker>(
            "worker.{id}.drain",
            "POST /v1/workers/{id}/drain",
            "Stop placing sessions on a worker, and move its sessions away",
            |id, _| Ok(Command::Drain { worker: id.parse()?, draining: true }),
        ),
        Route::new::<Empty, Worker>(
            "worker.{id}.undrain",
            "POST /v1/workers/{id}/undrain",
            "Place sessions on a worker again",
            |id, _| Ok(Command::Drain { worker: id.parse()?, draining: false }),
        ),
    ]
    .map(Route::for_operators)
    .into()
}
