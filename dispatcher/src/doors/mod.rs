//! The ways in. Each turns a request into an [`Incoming`](crate::handler::Incoming), and an outcome into its reply.

mod console;
mod documents;
pub mod http;
pub mod nats;
mod page;
mod refs;
pub mod segment;
pub mod sockets;
mod unread;

use drover_schemas::{Error, ErrorCode, Limits};
pub use page::EmbedOrigin;

pub fn too_large(limits: &Limits) -> Error {
    ErrorCode::PayloadTooLarge
        .because(format!("the request is larger than the limit of {} bytes", limits.max_request_bytes))
}
