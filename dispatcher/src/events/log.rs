//! Reading a session's event log: by the page, and as server-sent events.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    extract::{RawQuery, State},
    http::HeaderMap,
    response::{
        IntoResponse, Response, Sse,
        sse::{self, KeepAlive},
    },
};
use drover_schemas::{
    Command, Endpoint, Error, LogEntry, LogKind, LogPage, Namespace, Position, ReadLog, Route, SessionRef, page_size,
};
use drover_store::{
    bus::{Listener, Signal},
    redis::LogPart,
};
use futures::{Stream, StreamExt};
use uuid::Uuid;

use crate::{
    Dispatcher,
    doors::{
        http::{authorize, respond},
        segment::Segment,
    },
    handler::{no_such_session, patiently},
};

pub const STREAM_PATH: &str = Endpoint::EventStream.path();
const USUAL_PAGE: u32 = 200;
const STEP: usize = 500;
/// For entries whose signal was lost.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// A place in a session's log.
struct Cursor {
    namespace: Namespace,
    session: SessionRef,
    /// Empty for all.
    kinds: Vec<LogKind>,
    after: u64,
}

impl Cursor {
    fn new(namespace: &Namespace, session: SessionRef, query: &ReadLog) -> Result<Self, Error> {
        Ok(Self {
            namespace: namespace.clone(),
            session,
            kinds: query.kinds()?,
            after: query.after.unwrap_or_default().0,
        })
    }

    /// The next stretch, with only the wanted entries. It is the end of the log if `after` has reached `last`.
    async fn advance(&mut self, dispatcher: &Dispatcher, wanted: usize) -> Result<LogPart, Error> {
        let read = || dispatcher.fleet.redis.read_log(&self.namespace, &self.session, self.after, wanted);
        let mut part = patiently(read).await?.ok_or_else(|| no_such_session(&self.session))?;
        // A name is free once its session has ended.
        self.session = SessionRef::Id(part.session);
        self.after = part.entries.last().map_or(self.after.max(part.last), |entry| entry.seq);
        part.entries.retain(|entry| self.kinds.is_empty() || self.kinds.contains(&entry.kind));
        Ok(part)
    }
}

impl Dispatcher {
    pub async fn read_log(
        &self,
        namespace: &Namespace,
        session: SessionRef,
        query: &ReadLog,
    ) -> Result<LogPage, Error> {
        let size = page_size(query.limit.or(Some(USUAL_PAGE)))?;
        let (mut cursor, mut data) = (Cursor::new(namespace, session, query)?, Vec::new());
        let step = if cursor.kinds.is_empty() { size + 1 } else { STEP };
        loop {
            let part = cursor.advance(self, step).await?;
            data.extend(part.entries);
            if data.len() > size {
                data.truncate(size);
                let next_after = data.last().map_or(0, |entry| entry.seq);
                return Ok(LogPage { data, next: Some(next_after.to_string()), next_after });
            } else if cursor.after >= part.last {
                return Ok(LogPage { data, next: None, next_after: cursor.after });
            }
        }
    }
}

pub async fn stream(
    State(dispatcher): State<Arc<Dispatcher>>,
    Segment(id): Segment,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    match follow(dispatcher, &id, query.as_deref().unwrap_or_default(), &headers).await {
        Ok(entries) => Sse::new(entries.map(framed)).keep_alive(KeepAlive::new()).into_response(),
        Err(error) => respond(Err(error), Uuid::now_v7()),
    }
}

fn framed(entry: LogEntry) -> Result<sse::Event, Infallible> {
    Ok(sse::Event::default().id(entry.seq.to_string()).data(drover_store::events::raw(&entry).get()))
}

/// The entries that there are, and then each new one, until the session has ended or the dispatcher stops.
async fn follow(
    dispatcher: Arc<Dispatcher>,
    id: &str,
    query: &str,
    headers: &HeaderMap,
) -> Result<impl Stream<Item = LogEntry> + use<>, Error> {
    let namespace = &authorize(&dispatcher, headers)?.namespace;
    let (route, _) = Route::by_subject("session.s.events", false)?;
    let Command::ReadLog(session, mut query) = route.decode(id, route.query(query).into(), &dispatcher.fleet.limits)?
    else {
        return Err(Error::invalid("this is no request for a log"));
    };
    if query.limit.is_some() {
        return Err(Error::invalid("limit: a stream has none"));
    }
    let resumed = headers.get("last-event-id").and_then(|seq| seq.to_str().ok()?.parse().ok());
    query.after = resumed.map(Position).or(query.after);
    let session = dispatcher.record(namespace, &session).await?.id;
    let cursor = Cursor::new(namespace, SessionRef::Id(session), &query)?;
    let signals = dispatcher.fleet.bus.listen(Signal::Log(session)).await;
    let stop = dispatcher.background.stop.clone().cancelled_owned();
    let parts = futures::stream::unfold((dispatcher, cursor, signals), |(dispatcher, mut cursor, mut signals)| async {
        let entries = next_entries(&dispatcher, &mut cursor, &mut signals).await?;
        Some((futures::stream::iter(entries), (dispatcher, cursor, signals)))
    });
    Ok(parts.flatten().take_until(stop))
}

async fn next_entries(dispatcher: &Dispatcher, cursor: &mut Cursor, signals: &mut Listener) -> Option<Vec<LogEntry>> {
    loop {
        match cursor.advance(dispatcher, STEP).await {
            Ok(part) if !part.entries.is_empty() => return Some(part.entries),
            Ok(part) if cursor.after < part.last => continue,
            Ok(part) if part.ended => return None,
            Err(error) if !error.retryable => return None,
            _ => signals.heard_or_after(LOOK_AGAIN).await,
        }
    }
}
