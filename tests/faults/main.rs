//! The promise: whatever dies, no acknowledged work is lost and no action runs twice.

mod chaos;
mod checker;
mod counter;
mod deploys;
mod jobs;
mod model;
mod outages;
mod steps;
mod takeover;
