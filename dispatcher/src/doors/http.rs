//! The HTTP door.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, HttpBody},
    extract::{RawPathParams, Request, State, rejection::RawPathParamsRejection},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::map_request,
    response::{IntoResponse, Response},
    routing::{MethodFilter, get, on},
    serve::ListenerExt,
};
use bytes::Bytes;
use drover_schemas::{Error, ErrorCode, Limits, Route, decode};
use drover_store::outcome::Outcome;
use http_body_util::LengthLimitError;
use serde_json::Value;
use tokio::{net::TcpListener, time::timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{refs, too_large, unread};
use crate::{
    Dispatcher,
    handler::{Incoming, failure},
    keys::Grant,
    watch::Watch,
};

/// How long a JSON body may take to arrive.
const BODY_WITHIN: Duration = Duration::from_secs(120);

pub async fn serve(dispatcher: Arc<Dispatcher>, listener: TcpListener, stop: CancellationToken) {
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let served =
        axum::serve(listener, router().with_state(dispatcher.clone())).with_graceful_shutdown(stop.cancelled_owned());
    if let Err(error) = served.await {
        tracing::error!(%error, "the HTTP door failed");
    }
    dispatcher.sockets.closed().await;
}

fn router() -> Router<Arc<Dispatcher>> {
    let mut router = Router::new()
        .merge(crate::metrics::routes())
        .merge(super::sockets::routes())
        .merge(super::console::routes())
        .merge(super::documents::routes())
        .route(crate::events::log::STREAM_PATH, get(crate::events::log::stream))
        .route(crate::jobs::view::SCREENSHOT_PATH, get(crate::jobs::view::screenshot))
        .route(refs::PATH, get(refs::fetch))
        .route(route("session.{id}.exec").path, axum::routing::post(crate::exec::serve))
        .merge(crate::files::http::router());
    for route in Route::all().iter().filter(|route| !route.streamed) {
        let method = route.method.parse::<Method>().ok().and_then(|method| MethodFilter::try_from(method).ok());
        let handler = move |State(dispatcher): State<Arc<Dispatcher>>, params: Params, request: Request| async move {
            let id = Uuid::now_v7();
            let watch = Watch::http(route, id, request.headers());
            respond(watch.over(command(&dispatcher, route, id, params, request)).await, id)
        };
        let handler = on(method.expect("the table of routes has real methods"), handler);
        if route.path == "/v1/sessions/{id}" {
            // The router prefers a fixed path, whatever the method, and `bulk` is a valid name for a session.
            router = router.route("/v1/sessions/bulk", handler.clone());
        }
        router = router.route(route.path, handler);
    }
    router.fallback(no_route).method_not_allowed_fallback(no_route).layer(map_request(unread::keep_connection))
}

async fn command(
    dispatcher: &Dispatcher,
    route: &'static Route,
    request: Uuid,
    params: Params,
    http: Request,
) -> Outcome {
    let (head, body) = http.into_parts();
    dispatcher.handle_and_sign(incoming(dispatcher, route, request, &params, &head, Some(body)).await?).await
}

pub type Params = Result<RawPathParams, RawPathParamsRejection>;

pub fn route(subject: &str) -> &'static Route {
    Route::all().iter().find(|route| route.subject == subject).expect("a subject of the table")
}

/// Authorises a request, and gathers its fields from its query and, if given, its JSON body.
pub async fn incoming<'a>(
    dispatcher: &Dispatcher,
    route: &'static Route,
    request: Uuid,
    params: &'a Params,
    head: &'a axum::http::request::Parts,
    body: Option<Body>,
) -> Result<Incoming<'a>, Error> {
    let grant = authorize(dispatcher, &head.headers)?;
    if route.operator && !grant.operator {
        return Err(ErrorCode::Unauthorized.because("this needs an operator's API key"));
    }
    let params = params.as_ref().map_err(|_| Error::invalid("the path is not UTF-8"))?;
    let mut body = read_json(body.unwrap_or_default(), &dispatcher.fleet.limits, BODY_WITHIN).await?;
    if let (Some(query), Value::Object(fields)) = (head.uri.query(), &mut body) {
        fields.extend(route.query(query));
    }
    Ok(Incoming {
        request,
        namespace: grant.namespace.clone(),
        route,
        id: params.iter().next().map_or(if route.path.contains("{id}") { "bulk" } else { "" }, |(_, id)| id),
        body,
        idempotency_key: head.headers.get("idempotency-key").map(|key| key.as_bytes()),
    })
}

pub fn authorize<'a>(dispatcher: &'a Dispatcher, headers: &HeaderMap) -> Result<&'a Grant, Error> {
    let bearer = || {
        let (scheme, key) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| key.trim().as_bytes())
    };
    let key = headers.get("x-api-key").map(|key| key.as_bytes()).or_else(bearer);
    let key = key
        .ok_or_else(|| ErrorCode::Unauthorized.because("send an API key as `x-api-key` or `Authorization: Bearer`"))?;
    dispatcher.keys.grant(key).ok_or_else(|| ErrorCode::Unauthorized.because("this API key is not known"))
}

async fn read_json(body: Body, limits: &Limits, within: Duration) -> Result<Value, Error> {
    if body.size_hint().lower() > limits.max_request_bytes as u64 {
        return Err(too_large(limits));
    }
    let late = |_| Error::invalid(format!("the request's body did not arrive within {} s", within.as_secs()));
    let broken = |error: axum::Error| match error.into_inner() {
        error if error.is::<LengthLimitError>() => too_large(limits),
        error => Error::invalid(format!("the request's body could not be read: {error}")),
    };
    let bytes =
        timeout(within, axum::body::to_bytes(body, limits.max_request_bytes)).await.map_err(late)?.map_err(broken)?;
    decode::json(&bytes, limits.max_nesting.into())
}

pub fn respond(outcome: Outcome, request: Uuid) -> Response {
    let (status, json) = match outcome {
        Ok(json) => (StatusCode::OK, json),
        Err(error) => {
            let status = StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            (status, Bytes::from(failure(error, request)))
        }
    };
    (status, [(header::CONTENT_TYPE, "application/json")], [("x-request-id", request.to_string())], json)
        .into_response()
}

async fn no_route(request: Request) -> Response {
    let asked = format!("{} {}", request.method(), request.uri().path());
    if drover_schemas::compat::is_lacking_route(request.uri().path()) {
        let message = format!("Drover does not support `{}`", decode::clip(&asked));
        return respond(Err(ErrorCode::NotSupported.because(message)), Uuid::now_v7());
    }
    let id = request.uri().path().split('/').nth(3).unwrap_or("{id}");
    let known: Vec<_> =
        Route::all().iter().map(|route| format!("{} {}", route.method, route.path.replace("{id}", id))).collect();
    let message = decode::unknown("route", &asked, known.iter().map(String::as_str));
    respond(Err(ErrorCode::NotFound.because(message)), Uuid::now_v7())
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    #[tokio::test]
    async fn a_body_that_stalls_breaks_or_outgrows_the_limit_is_refused_for_that_reason() {
        let limits = Limits { max_request_bytes: 8, ..Limits::default() };
        let cases = [
            (Ok("1"), ErrorCode::InvalidRequest, "did not arrive within"),
            (Err("a bad chunk"), ErrorCode::InvalidRequest, "could not be read: a bad chunk"),
            (Ok("123456789"), ErrorCode::PayloadTooLarge, "limit of 8 bytes"),
        ];
        for (piece, code, reason) in cases {
            let body = Body::from_stream(stream::iter([Ok("["), piece]).chain(stream::pending()));
            let error = read_json(body, &limits, Duration::ZERO).await.unwrap_err();
            assert!(error.code == code && error.message.contains(reason), "{error:?}");
        }
    }
}
