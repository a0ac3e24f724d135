//! Capture and restore of what a session keeps.

pub mod profile;
