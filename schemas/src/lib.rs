//! Drover's wire types, and the schema files generated from them. This crate does no I/O.

pub mod action;
mod batch;
mod command;
pub mod decode;
pub mod domains;
mod error;
mod event;
mod files;
mod ids;
mod job_run;
mod limits;
mod route;
mod routes;
mod secret;
mod session;
mod settings;
mod skipped;
pub mod stream;
mod webhook;
mod worker;

pub use batch::{Batch, BatchReply, Lifecycle, RestoreReason, Restored, SettingChanges};
pub use command::{Command, SessionCommand};
pub use error::{Error, ErrorCode, ErrorReply};
pub use event::{Event, EventType, LogEntry, LogKind, LogPage, Position, ReadLog};
pub use files::json_schemas;
pub use ids::{Name, Namespace, SessionId, SessionRef, WorkerId};
pub use job_run::{RunId, RunReport};
pub use limits::Limits;
pub use route::{Route, Shape};
pub use secret::Secret;
pub use session::*;
pub use settings::{Effect, Engine, LaunchSettings, Proxy, SettingChange, Settings, SettingsPatch, Viewport};
pub use skipped::{SkipKind, Skipped};
pub use webhook::{SigningSecret, Webhook, WebhookSecret, WebhookUrl};
pub use worker::{Worker, Workers};
