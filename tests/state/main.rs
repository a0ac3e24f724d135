//! What a session keeps through a pause, a move or a fork, and what it reports as lost.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod capture;
mod fleet;
mod format;
mod forms;
mod owners;
mod rows;
mod secrets;
mod storage;
mod subject;
mod tabs;
