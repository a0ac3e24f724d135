//! What dispatchers and workers share in showing themselves to an operator: readiness, metrics and traces.

mod health;
mod latest;
pub mod metrics;
pub mod trace;

pub use health::Health;
pub use latest::Latest;
