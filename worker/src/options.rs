//! A worker's flags.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use drover_browser::jail::Isolation;
use url::Url;

#[derive(Clone, clap::Args)]
#[group(id = "worker")]
pub struct Options {
    /// The address for probes, and for streams from dispatchers
    #[arg(long, default_value = "127.0.0.1:0")]
    pub listen: SocketAddr,
    /// The URL, or host and port, at which dispatchers reach this worker [default: the listening address]
    #[arg(long, value_parser = advertised)]
    pub advertise: Option<Url>,
    /// Sessions that this worker runs at once
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..))]
    pub capacity: u32,
    /// Browsers that are kept started and unused, at the least
    #[arg(long, default_value_t = 2)]
    pub warm: usize,
    /// The default browser [default: Chromium's headless shell, from PATH]
    #[arg(long)]
    pub chrome: Option<PathBuf>,
    /// Chrome flags that sessions may give in `args`, by name, with commas between them
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    pub allow_args: Vec<String>,
    /// Seconds after which a silent worker's sessions are taken over
    #[arg(long, default_value = "5", value_parser = lease_ttl)]
    pub lease_ttl: Duration,
    /// Seconds that a drain lets a batch go on before it is interrupted
    #[arg(long, default_value_t = 60)]
    pub drain_timeout: u32,
    /// `none` runs Chrome with this worker's own view of the machine
    #[arg(long, default_value = "jail")]
    pub isolation: Isolation,
    /// Where running sessions keep their files [default: in the temporary folder]
    #[arg(long)]
    pub scratch: Option<PathBuf>,
    #[command(flatten)]
    pub common: drover_store::Options,
    #[command(flatten)]
    pub model: crate::model::ModelOptions,
}

fn lease_ttl(text: &str) -> Result<Duration, &'static str> {
    match text.strip_suffix('s').unwrap_or(text).parse() {
        Ok(seconds @ 1.0..=600.0) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("give a number of seconds from 1 to 600"),
    }
}

fn advertised(text: &str) -> Result<Url, url::ParseError> {
    if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }
}
