//! What an operator sees: probes, metrics, logs and traces.

mod metrics;
mod probes;
mod traces;
