//! Jobs: their commands, their intake from JetStream, and running them.

mod attempt;
mod commands;
pub mod intake;
pub mod scheduler;
pub mod verdict;
pub mod view;
