//! One Chrome: its jail, pipe, tabs, actions, capture and restore.

pub mod jail;
pub mod state;
