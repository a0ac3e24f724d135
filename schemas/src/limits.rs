//! The operator's limits.

/// Past a limit, the refusal is quick and names it. Give every dispatcher and worker the same ones.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Actions in a batch
    #[arg(long, default_value_t = Self::default().max_actions)]
    pub max_actions: usize,
    /// Bytes in a JSON request
    #[arg(long, default_value_t = Self::default().max_request_bytes)]
    pub max_request_bytes: usize,
    /// Levels of nesting in a JSON request
    #[arg(long, default_value_t = Self::default().max_nesting, value_parser = clap::value_parser!(u8).range(8..=100))]
    pub max_nesting: u8,
    /// Commands waiting for one session
    #[arg(long, default_value_t = Self::default().max_queue)]
    pub max_queue: usize,
    /// Running sessions in a namespace [default: no limit]
    #[arg(long)]
    pub max_running: Option<u64>,
    /// Bytes in one action's value
    #[arg(long, default_value_t = Self::default().max_value_bytes)]
    pub max_value_bytes: usize,
    /// Bytes of one command's output
    #[arg(long, default_value_t = Self::default().max_output_bytes)]
    pub max_output_bytes: usize,
    /// Tabs in a session
    #[arg(long, default_value_t = Self::default().max_tabs)]
    pub max_tabs: usize,
    /// Bytes in a session's workspace
    #[arg(long, default_value_t = Self::default().max_workspace_bytes)]
    pub max_workspace_bytes: u64,
    /// Files in a session's workspace
    #[arg(long, default_value_t = Self::default().max_workspace_files)]
    pub max_workspace_files: u64,
    /// Bytes of a session's browser storage
    #[arg(long, default_value_t = Self::default().max_storage_bytes)]
    pub max_storage_bytes: u64,
    /// Bytes of memory that a session's processes use
    #[arg(long, default_value_t = Self::default().max_memory_bytes)]
    pub max_memory_bytes: u64,
    /// Processes in a session
    #[arg(long, default_value_t = Self::default().max_processes)]
    pub max_processes: u64,
    /// Bytes of a session's event log, compressed. The oldest entries make room
    #[arg(long, default_value_t = Self::default().max_log_bytes)]
    pub max_log_bytes: u64,
    /// Jobs waiting in a namespace
    #[arg(long, default_value_t = Self::default().max_queued_jobs)]
    pub max_queued_jobs: u64,
    /// Seconds for which a paused session is kept
    #[arg(long, default_value_t = Self::default().paused_retention)]
    pub paused_retention: u32,
    /// Seconds for which an ended session or job is kept
    #[arg(long, default_value_t = Self::default().ended_retention)]
    pub ended_retention: u32,
}

impl Default for Limits {
    fn default() -> Self {
        const DAY: u32 = 24 * 60 * 60;
        Self {
            max_actions: 1000,
            max_request_bytes: 8 << 20,
            max_nesting: 64,
            max_queue: 256,
            max_running: None,
            max_value_bytes: 64 << 20,
            max_output_bytes: 8 << 20,
            max_tabs: 100,
            max_workspace_bytes: 10 << 30,
            max_workspace_files: 100_000,
            max_storage_bytes: 2 << 30,
            max_memory_bytes: 4 << 30,
            max_processes: 512,
            max_log_bytes: 256 << 10,
            max_queued_jobs: 1_000_000,
            paused_retention: 30 * DAY,
            ended_retention: 7 * DAY,
        }
    }
}
