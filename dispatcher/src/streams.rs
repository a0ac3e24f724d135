//! HTTP requests to the worker that runs a session.

use std::{sync::LazyLock, time::Duration};

use drover_schemas::{
    Error, ErrorCode, ErrorReply, Namespace, SessionCommand, SessionRef,
    stream::{Purpose, Ticket},
};
use drover_store::{bus::Call, redis::Op};
use reqwest::{Client, Method, RequestBuilder, Response, redirect};
use uuid::Uuid;

use crate::Dispatcher;

static CLIENT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| {
    let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).http1_only();
    client.connect_timeout(Duration::from_secs(5)).build()
});

impl Dispatcher {
    /// Resumes the session if it is paused, and does not wait for its batches. The request has no deadline yet.
    pub async fn request_to_worker(
        &self,
        namespace: &Namespace,
        session: SessionRef,
        purpose: Purpose,
        method: Method,
        path: &str,
    ) -> Result<RequestBuilder, Error> {
        let call = Call { namespace: namespace.clone(), op: Op::unkeyed(Uuid::now_v7()) };
        let ticket = self.deliver(&call, session, SessionCommand::Open(purpose)).await?;
        let Ticket { url, token } = serde_json::from_slice(&ticket).map_err(out_of_reach)?;
        Ok(CLIENT.as_ref().map_err(out_of_reach)?.request(method, url + path).header(Ticket::HEADER, token))
    }
}

/// The worker's response, or the error that it holds.
pub async fn accepted(response: reqwest::Result<Response>) -> Result<Response, Error> {
    let response = response.map_err(|error| out_of_reach(error.without_url()))?;
    let status = response.status();
    if !status.is_client_error() && !status.is_server_error() {
        return Ok(response);
    }
    Err(response.json().await.map_or_else(|_| out_of_reach(status), |ErrorReply { error }| error))
}

pub fn out_of_reach(cause: impl std::fmt::Display) -> Error {
    ErrorCode::Unavailable.because(format!("the session's worker cannot be reached at its --advertise URL: {cause}"))
}
