//! One Chrome: its jail, pipe, tabs, actions, capture and restore.

mod actions;
mod browser;
pub mod cdp;
mod download_watch;
mod downloads;
mod events;
pub mod jail;
mod model;
mod network_log;
mod page;
pub mod relay;
mod replies;
mod secrets;
mod settings;
mod sideline;
pub mod state;
mod tabs;
pub mod view;

pub use browser::{Browser, BrowserOptions};
pub use download_watch::DownloadWatch;
pub use events::BrowserEvent;
pub use model::Binding;
pub use network_log::NetworkLog;
pub(crate) use tabs::Undo;
pub use tabs::{TabList, TabView};
