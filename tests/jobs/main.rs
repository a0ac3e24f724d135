//! Jobs, events and webhooks.

mod event_log;
mod events;
mod intake;
mod outcomes;
mod queueing;
mod rig;
mod webhooks;
