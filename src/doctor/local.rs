//! What `drover dev` needs of this machine, and the state of the user's running one.

use anyhow::Context;
use drover_store::checkup::Finding;

use crate::{
    cli::{self, Invocation},
    client::Client,
    dev,
};

const RESTART: &str = "read the log of `drover dev`, and start it again";

pub async fn check() -> Vec<Finding> {
    let mut findings = vec![installed("nats-server"), installed("redis-server"), folder()];

    findings
        .extend(running().await.unwrap_or_else(|error| vec![Finding::failed("dev", format!("{error:#}"), RESTART)]));
    findings
}

fn installed(server: &'static str) -> Finding {
    match dev::find_server(server) {
        Ok(path) => Finding::ok(server, path.display()),
        Err(_) => {
            let fix = format!("on Debian or Ubuntu, run `sudo apt-get install {server}`");
            Finding::failed(server, "`drover dev` runs it, and it is not on PATH", fix)
        }
    }
}

fn folder() -> Finding {
    let written = dev::state_home().and_then(|home| {
        dev::create_private(&home)?;
        tempfile::tempfile_in(&home).with_context(|| format!("cannot write in {}", home.display()))?;
        Ok(home)
    });
    match written {
        Ok(home) => Finding::ok("folder", home.display()),
        Err(error) => Finding::failed("folder", format!("{error:#}"), "set XDG_STATE_HOME to a folder of yours"),
    }
}

async fn running() -> anyhow::Result<Vec<Finding>> {
    let Some((access, config)) = dev::find().ok().flatten().zip(dev::find_config().ok().flatten()) else {
        return Ok(vec![Finding::skipped("dev", "none is running; for another fleet, give its --config or flags")]);
    };
    let Invocation::Doctor(its) = cli::parse(vec!["drover".into(), "doctor".into(), "--config".into(), config.into()])?
    else {
        unreachable!("that is the command");
    };
    let client = Client::new(&access.http_url, &access.api_key)?;
    let ready = client.send(client.request(reqwest::Method::GET, "/readyz").timeout(super::WORKER_PATIENCE * 2));
    let (ready, servers) = tokio::join!(ready, super::servers(&its));
    let dev = match ready {
        Ok(_) => Finding::ok("dev", format!("running at {}", access.http_url)),
        Err(error) => Finding::failed("dev", format!("{error:#}"), RESTART),
    };
    Ok([vec![dev], servers].concat())
}
