//! One Chrome: its jail, pipe, tabs, actions, capture and restore.

#[allow(dead_code)]
mod actions;
mod browser;
pub mod cdp;
#[allow(dead_code)]
mod downloads;
#[allow(dead_code)]
mod events;
pub mod jail;
#[allow(dead_code)]
mod model;
mod network_log;
#[allow(dead_code)]
mod page;
mod settings;
pub mod state;
mod tabs;

pub use browser::{Browser, BrowserOptions};
pub use events::BrowserEvent;
pub use network_log::NetworkLog;
pub use tabs::{TabList, TabView, Undo};
