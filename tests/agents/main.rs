//! What programs that are driven by a model use: steps, computer use, CAPTCHAs and MCP.
#![allow(clippy::unwrap_used)]

mod captcha;
mod computer;
mod example;
mod extract;
mod mcp;
mod model;
mod secrecy;
mod steps;
