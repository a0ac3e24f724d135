//! `drover doctor`: whether this machine and a fleet's servers are fit for Drover, and if not, what to do.

mod browser;
mod local;

use std::{process::ExitCode, time::Duration};

use clap::{ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};
use drover_schemas::Worker;
use drover_store::checkup::{self, Finding, Verdict};
use futures::StreamExt;
use reqwest::Method;
use serde_json::json;

use crate::client::{Client, output, table};

/// How long a worker gets to answer a probe, and how many are asked at once.
const WORKER_PATIENCE: Duration = Duration::from_secs(5);
const WORKERS_AT_ONCE: usize = 64;

/// It takes all of a worker's flags, so that it can be given a worker's `--config` and variables.
#[derive(Args)]
#[group(id = "doctor")]
pub struct Options {
    /// Leave out Chrome and the jail, as on a dispatcher's machine
    #[arg(long)]
    skip_browser: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    worker: drover_worker::Options,
    #[arg(skip)]
    named: Named,
}

/// Which servers the user has named. With none, the question is whether `drover dev` can run.
#[derive(Clone, Copy, Default, PartialEq)]
struct Named {
    nats: bool,
    redis: bool,
    store: bool,
}

impl Options {
    pub fn command() -> Command {
        let checked = ["chrome", "encryption", "isolation", "json", "nats", "redis", "s3", "scratch", "skip", "store"];
        Self::augment_args(Command::new("doctor")).mut_args(|arg| {
            let is_checked = checked.iter().any(|start| arg.get_id().as_str().starts_with(start));
            let arg = if arg.is_required_set() {
                arg.required(false).default_value("").hide_default_value(true)
            } else {
                arg
            };
            arg.hide(!is_checked).help_heading(None)
        })
    }

    pub fn read(flags: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |flag| flags.value_source(flag) != Some(ValueSource::DefaultValue);
        // A store makes the settings whole, and a role would start with them and the other flags' defaults.
        let store = given("store");
        let named = Named { nats: store || given("nats"), redis: store || given("redis"), store };
        Ok(Self { named, ..Self::from_arg_matches(flags)? })
    }
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let browser = async { if options.skip_browser { Vec::new() } else { browser::check(&options.worker).await } };
    let rest = async { if options.named == Named::default() { local::check().await } else { servers(&options).await } };
    let findings = <[_; 2]>::from(tokio::join!(browser, rest)).concat();
    let ok = findings.iter().all(|finding| finding.status != Verdict::Failed);
    if options.json {
        output::print_json(&json!({"ok": ok, "checks": findings}))?;
    } else {
        output::print(&table::aligned(findings.iter().flat_map(lines).collect()))?;
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn lines(finding: &Finding) -> impl Iterator<Item = Vec<String>> {
    let status = match finding.status {
        Verdict::Ok => "ok",
        Verdict::Skipped => "skipped",
        Verdict::Warning => "warning",
        Verdict::Failed => "FAILED",
    };
    let fix = finding.fix.iter().map(|fix| vec![String::new(), String::new(), format!("fix: {fix}")]);
    std::iter::once(vec![status.into(), finding.check.into(), output::one_line(&finding.detail)]).chain(fix)
}

async fn servers(options: &Options) -> Vec<Finding> {
    let (Named { nats, redis, store }, flags) = (options.named, &options.worker.common);
    let unnamed = |check| Finding::skipped(check, format!("give --{check} to check it"));
    let (nats, redis, store) = tokio::join!(
        async { if nats { checkup::nats(flags).await } else { vec![unnamed("nats")] } },
        async { if redis { checkup::redis(flags, store).await } else { (vec![unnamed("redis")], None) } },
        async { if store { checkup::store(flags).await } else { unnamed("store") } },
    );
    let (redis, listed) = redis;
    let mut findings = [nats, redis, vec![store]].concat();
    if let Some(listed) = listed {
        findings.push(workers(&listed).await);
    }
    findings
}

/// Only warnings: a fleet is also checked before its workers start, and from machines that need not reach them.
async fn workers(listed: &[Worker]) -> Finding {
    const CHECK: &str = "workers";
    if listed.is_empty() {
        return Finding::warning(CHECK, "none is running", "start `drover worker` with these settings");
    }
    if let Some(Worker { id, host, .. }) = listed.iter().find(|worker| !worker.healthy) {
        let detail = format!("{id}, on {host}, cannot start browsers or has lost NATS");
        return Finding::warning(CHECK, detail, "run `drover doctor` on its machine, and read its log");
    }
    let silent = futures::stream::iter(listed).map(async |worker| (!answers(worker).await).then_some(worker));
    let mut silent = silent.buffered(WORKERS_AT_ONCE).filter_map(std::future::ready);
    if let Some(Worker { id, url, .. }) = silent.next().await {
        let fix = "CDP, the live view and files need dispatchers to reach it: check its --listen and --advertise";
        return Finding::warning(CHECK, format!("{id} does not answer at {url} from here"), fix);
    }
    let sum = |each: fn(&Worker) -> u32| listed.iter().map(|worker| u64::from(each(worker))).sum::<u64>();
    let (used, slots) = (sum(|worker| worker.sessions), sum(|worker| worker.capacity));
    Finding::ok(CHECK, format!("{} running, with {used} of {slots} slots in use", listed.len()))
}

async fn answers(worker: &Worker) -> bool {
    let Ok(client) = Client::new(&worker.url, "") else { return false };
    client.send(client.request(Method::GET, "/healthz").timeout(WORKER_PATIENCE)).await.is_ok()
}
