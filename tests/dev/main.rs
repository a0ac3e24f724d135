//! The command line, `drover dev` and `drover demo`, as a user runs them.

#![allow(clippy::unwrap_used)]

mod configuration;
mod demo;
mod lifetime;
mod login;
