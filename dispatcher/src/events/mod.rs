//! Events on their way out: to NATS, to webhooks, and from a session's log.

mod commands;
pub mod debts;
pub mod log;
pub mod outbox;
mod poster;
pub mod webhooks;
