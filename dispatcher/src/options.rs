//! A dispatcher's flags.

use std::net::SocketAddr;

use drover_schemas::Secret;
use url::Url;

#[derive(Clone, clap::Args)]
#[group(id = "dispatcher")]
pub struct Options {
    /// The address of the HTTP door
    #[arg(long, default_value = "127.0.0.1:7070")]
    pub listen: SocketAddr,
    /// The base of every URL that is handed out [default: the listening address]
    #[arg(long)]
    pub public_url: Option<Url>,
    /// Origins whose pages may frame the live view, with commas between them
    #[arg(long, value_delimiter = ',')]
    pub embed_origins: Vec<crate::doors::EmbedOrigin>,
    /// Keys for the HTTP door, with commas between them: KEY, KEY:NAMESPACE or KEY:NAMESPACE:operator
    #[arg(long, value_parser = drover_store::secret, hide_env_values = true)]
    pub api_keys: Option<Secret>,
    /// Commands that one dispatcher works on at once. More get `busy`
    #[arg(long, default_value_t = 10_000)]
    pub max_in_flight: usize,
    /// The percentage of the fleet's capacity that jobs leave to other sessions
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(0..=100))]
    pub job_headroom: u8,
    #[command(flatten)]
    pub common: drover_store::Options,
}
