//! Jobs, events and webhooks.

mod event_log;
mod events;
mod intake;
mod model;
mod outcomes;
mod queueing;
mod rig;
mod webhooks;
