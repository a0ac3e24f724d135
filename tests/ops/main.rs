//! What an operator sees: probes, metrics, logs, traces and `drover doctor`.

mod doctor;
mod logs;
mod metrics;
mod probes;
mod traces;
