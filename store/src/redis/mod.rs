//! Session records, leases and the registry of workers. Every change is one Lua script.

mod census;
mod claims;
mod connection;
pub(crate) mod contexts;
mod debts;
mod hooks;
mod jobs;
mod leases;
mod log;
mod ops;
mod outbox;
mod pins;
mod registry;
mod sealed;
mod sessions;

pub use census::Census;
pub use claims::{Claim, ClaimState, Settled, Settlement};
pub use connection::{Redis, RedisError};
pub use debts::{Debt, OwedEvent};
pub use hooks::{Hook, HookRoom, Post, Tried};
pub use jobs::{Filing, NewJob};
pub use leases::{Acquired, Commit, Created, Fenced, Holder, Lease, Reclaimed, Renewal};
pub use log::LogPart;
pub use ops::{Op, OpState};
pub use outbox::{OutboxEntry, Outgoing};
pub(crate) use sealed::Sealed;
pub use sessions::{Found, Listed, Owner, Routed, Sweep};

/// The scripts in `lua/NAME.lua` as one, after the prelude.
macro_rules! script {
    ($($name:literal),+) => {{
        static SCRIPT: std::sync::LazyLock<redis::Script> = std::sync::LazyLock::new(|| {
            let unfenced = crate::fault::without("fencing").then_some("holds = function() return true end\n");
            let body = concat!($(include_str!(concat!("lua/", $name, ".lua"))),+);
            redis::Script::new(&[include_str!("lua/prelude.lua"), unfenced.unwrap_or_default(), body].concat())
        });
        &*SCRIPT
    }};
}
use script;
