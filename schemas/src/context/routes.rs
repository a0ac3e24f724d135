//! The commands for contexts.

use super::{Context, ContextCommand, CreateContext, ListContexts, UpdateContext};
use crate::{Command, Empty, Error, Page, Route};

fn command(command: ContextCommand) -> Result<Command, Error> {
    Ok(Command::Context(command))
}

fn create(CreateContext { name, from_session, attach, storage_state }: CreateContext) -> Result<Command, Error> {
    let attach = attach == Some(true);
    match (from_session, storage_state) {
        (Some(_), Some(_)) => Err(Error::invalid("give `fromSession` or `storageState`, but not both")),
        (Some(session), None) => {
            let session = session.parse().map_err(|error| Error::invalid(format!("fromSession: {error}")))?;
            command(ContextCommand::FromSession { name, session, attach })
        }
        (None, _) if attach => Err(Error::invalid("attach: needs `fromSession`, the session to attach")),
        (None, state) => command(ContextCommand::Create { name, state }),
    }
}

pub(crate) fn routes() -> Vec<Route> {
    vec![
        Route::new::<CreateContext, Context>("context.create", "POST /v1/contexts", "Save a login", |_, body| {
            create(body)
        }),
        Route::new::<ListContexts, Page<Context>>(
            "context.list",
            "GET /v1/contexts",
            "List saved logins",
            |_, body| command(ContextCommand::List(body)),
        ),
        Route::new::<Empty, Context>("context.{id}.get", "GET /v1/contexts/{id}", "Get a saved login", |id, _| {
            command(ContextCommand::Get(id.parse()?))
        }),
        Route::new::<UpdateContext, Context>(
            "context.{id}.update",
            "PATCH /v1/contexts/{id}",
            "Rename a saved login, or replace what it holds",
            |id, body| command(ContextCommand::Update(id.parse()?, body)),
        ),
        Route::new::<Empty, Context>(
            "context.{id}.delete",
            "DELETE /v1/contexts/{id}",
            "Delete a saved login",
            |id, _| command(ContextCommand::Delete(id.parse()?)),
        ),
        Route::new::<Empty, Context>(
            "context.{id}.export",
            "GET /v1/contexts/{id}/export",
            "Get a saved login with its cookies and localStorage",
            |id, _| command(ContextCommand::Export(id.parse()?)),
        ),
    ]
}
