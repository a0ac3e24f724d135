//! Saved logins, through the doors and the command line.

#![allow(clippy::unwrap_used)]

mod checks;
mod commands;
mod deaths;
mod importing;
mod sharing;
mod shop;
