//! Reading a login from where its user has it: a state file, a running Chrome, or a Chrome profile.

mod devtools;
mod file;
mod local_storage;
mod profile;
mod sites;

use std::path::PathBuf;

use anyhow::ensure;
use drover_schemas::{Skipped, context::StorageState};

use self::sites::Sites;
use super::failure::mistake;

#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Source {
    /// A Playwright storageState or an agent-browser state file, or `-` for standard input
    #[arg(group = "source")]
    file: Option<PathBuf>,
    /// Read a running Chrome, by its debugging port or URL
    #[arg(long, group = "source", value_name = "PORT|URL")]
    cdp: Option<String>,
    /// Read a copy of a Chrome profile, by its name or its folder
    #[arg(long, group = "source", value_name = "NAME|PATH")]
    profile: Option<PathBuf>,
    /// The browser that the profile belongs to, which alone can decrypt its cookies [default: found on PATH]
    #[arg(long, requires = "profile", value_name = "PATH")]
    profile_browser: Option<PathBuf>,
    /// Take only these domains and their subdomains
    #[arg(long, value_delimiter = ',', value_name = "DOMAIN,…")]
    domains: Option<Vec<String>>,
}

/// A login, and what its source had that it lacks.
#[derive(Default)]
pub struct Found {
    pub state: StorageState,
    pub skipped: Vec<Skipped>,
}

impl Source {
    pub async fn read(&self) -> anyhow::Result<Found> {
        let sites = Sites::new(self.domains.as_deref()).map_err(mistake)?;
        let mut found = match (&self.cdp, &self.profile, &self.file) {
            (Some(address), ..) => devtools::read_running(address, &sites).await?,
            (_, Some(profile), _) => profile::read(profile, self.profile_browser.as_deref()).await?,
            (.., file) => Found { state: file::read(&file.clone().unwrap_or_default())?, skipped: Vec::new() },
        };
        if let Some(domains) = &self.domains {
            ensure!(sites.narrow(&mut found), "--domains: there is no cookie or storage of {}", domains.join(", "));
        }
        Ok(found)
    }
}
