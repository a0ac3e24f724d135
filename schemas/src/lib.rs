//! Drover's wire types, and the schema files generated from them. This crate does no I/O.

pub mod action;
pub mod decode;
pub mod domains;
mod error;
mod ids;
mod limits;
mod secret;
mod settings;
mod skipped;

pub use error::{Error, ErrorCode, ErrorReply};
pub use ids::{Name, Namespace, SessionId, SessionRef, WorkerId};
pub use limits::Limits;
pub use secret::Secret;
pub use settings::{Effect, Engine, LaunchSettings, Proxy, SettingChange, Settings, SettingsPatch, Viewport};
pub use skipped::{SkipKind, Skipped};
