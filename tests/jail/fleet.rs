//! The same promises, of real workers.

use std::path::Path;

use drover_testkit::{Cluster, Plan, Session, Site, eventually, procfs};
use serde_json::{Value, json};

use crate::rig::{entries, processes_using, until, write_script};

fn one_worker() -> Plan {
    Plan { workers: 1, ..Plan::default() }
}

async fn paused(session: &Session) -> Value {
    eventually("the pause", || async { Some(session.get().await).filter(|record| record["status"] == "PAUSED") }).await
}

#[tokio::test]
async fn a_killed_worker_takes_its_spinning_browser_along_and_its_successor_removes_the_files() {
    for isolation in ["jail", "none"] {
        let (cluster, site) =
            (one_worker().flag("isolation", isolation).start().await, Site::pages(&[("/", "")]).await);
        let (worker, session) = (&cluster.workers[0], cluster.create(json!({})).await);
        session.goto(&site.url("/")).await;
        let spin = "const ask = new XMLHttpRequest(); ask.open('GET', '/spinning', false); ask.send(); for (;;);";
        let batch = session.command("actions", json!({"action": "evaluate", "expression": spin}));
        tokio::select! {
            reply = batch => panic!("the page did not spin: {}", reply.body),
            _ = site.wait_for("/spinning") => {}
        }

        let (browser, folders) = (procfs::descendants(worker.pid()), entries(&worker.scratch));
        assert!(browser.len() >= 3 && folders.len() == 1);
        worker.kill().await;
        until("the browser to go", || !browser.iter().any(|pid| procfs::is_alive(*pid))).await;
        worker.start().await;
        until("the folder to go", || !folders[0].exists()).await;
    }
}

#[tokio::test]
async fn a_stopped_worker_keeps_its_folder_and_one_that_exits_leaves_none() {
    let mut cluster = one_worker().flag("warm", "1").start().await;
    let scratch = cluster.workers[0].scratch.clone();
    let (stopped, dead) = (entries(&scratch), scratch.join("drover-sessions-dead"));
    std::fs::create_dir(&dead).unwrap();
    cluster.workers[0].suspend().await;

    cluster.set_flag("scratch", scratch.to_str().unwrap());
    let second = cluster.add_worker().await;
    assert!(second.terminate().await.success());
    assert_eq!(entries(&scratch), stopped);
    cluster.workers[0].resume();
    assert!(cluster.workers[0].terminate().await.success());
    assert_eq!((entries(&scratch).len(), processes_using(&scratch).len()), (0, 0));
}

#[tokio::test]
async fn a_worker_whose_browsers_fail_keeps_its_capacity_and_gets_no_sessions() {
    let folder = tempfile::tempdir().unwrap();
    let broken = write_script(folder.path(), "echo broken >&2; exit 1");
    let mut cluster = one_worker().flag("chrome", broken.to_str().unwrap()).start().await;
    let message = cluster.post("/v1/sessions", json!({})).await.error("unavailable");
    assert!(message.contains("status 1 (broken)"), "{message}");
    let failing =
        || async { Some(cluster.listed(&cluster.workers[0]).await).filter(|entry| entry["healthy"] == false) };
    assert_eq!(eventually("the worker to be unhealthy", failing).await["sessions"], 0);

    cluster.set_flag("chrome", "chromium-headless-shell");
    cluster.add_worker().await;
    let good = cluster.listed(&cluster.workers[1]).await;
    for _ in 0..3 {
        assert_eq!(cluster.create(json!({})).await.get().await["workerId"], good["id"]);
    }
}

#[tokio::test]
async fn a_worker_that_cannot_make_a_jail_refuses_to_start_and_names_the_fix() {
    let cluster = Plan { dispatchers: 0, workers: 0, ..Plan::default() }.start().await;
    let folder = tempfile::tempdir().unwrap();
    let script = write_script(folder.path(), "echo 'bwrap: No permissions to create new namespace' >&2; exit 1");
    // The test kit starts every program through this one.
    std::os::unix::fs::symlink("/usr/bin/setpriv", folder.path().join("setpriv")).unwrap();
    let start = async || {
        let worker = cluster.program(&["worker", "--chrome", "/bin/true"]).env("DROVER_SCRATCH", folder.path());
        let (status, worker) = worker.env("PATH", folder.path()).finish().await;
        assert!(!status.success());
        worker.logs()
    };
    assert!(start().await.contains("apt install bubblewrap"));
    std::fs::rename(script, folder.path().join("bwrap")).unwrap();
    let logs = start().await;
    assert!(logs.contains("No permissions to create new namespace") && logs.contains("userns"), "{logs}");
}

#[tokio::test]
async fn a_session_reaches_none_of_the_fleets_servers_though_private_addresses_are_allowed() {
    let cluster = Plan::default().start().await;
    let session = cluster.create(json!({})).await;
    let nodes = cluster.dispatchers.iter().chain(&cluster.workers);
    let ports = nodes.map(|node| node.url().rsplit(':').next().unwrap().parse().unwrap());
    for port in ports.chain([cluster.nats.address().port(), cluster.redis.address().port()]) {
        for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
            let goto = json!({"action": "goto", "url": format!("http://{host}:{port}/healthz")});
            let result = session.command("actions", goto).await.ok()["results"][0].take();
            assert!(result["error"].as_str().is_some_and(|error| error.contains("fleet's own")), "{result}");
        }
    }
}

#[tokio::test]
async fn a_page_past_a_limit_is_paused_with_the_reason_and_resumes_at_its_last_commit() {
    let plan = one_worker().flag("max-memory-bytes", "300000000").flag("max-storage-bytes", "20000000");
    let (cluster, site) = (plan.start().await, Site::pages(&[("/", "")]).await);
    let (neighbour, session) = tokio::join!(cluster.create(json!({})), cluster.create(json!({})));
    neighbour.evaluate("window.alive = true").await;
    session.goto(&site.url("/")).await;
    session.evaluate("localStorage.kept = 'yes'").await;

    let memory = "window.hoard = new Uint8Array(4e8).fill(1), 0";
    let storage = "(async () => {
        const file = await (await navigator.storage.getDirectory()).getFileHandle('hoard', {create: true});
        await new Blob([new Uint8Array(3e7)]).stream().pipeTo(await file.createWritable());
    })()";
    for (expression, limit) in [(memory, "--max-memory-bytes"), (storage, "--max-storage-bytes")] {
        session.command("actions", json!({"action": "evaluate", "expression": expression})).await;
        let record = paused(&session).await;
        assert!(record["error"].as_str().unwrap().contains(limit), "{record}");
        let left =
            "(async () => [localStorage.kept, await Array.fromAsync((await navigator.storage.getDirectory()).values(),
            async entry => (await entry.getFile()).size).then(sizes => sizes.every(size => size < 2e7))])()";
        assert_eq!(session.evaluate(left).await, json!(["yes", true]));
    }
    assert_eq!(neighbour.evaluate("window.alive").await, true);
}

fn private_kilobytes(cluster: &Cluster) -> i64 {
    let status = Path::new("/proc").join(cluster.workers[0].pid().to_string()).join("status");
    let status = std::fs::read_to_string(status).unwrap();
    status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1).unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_page_that_fetches_and_logs_without_end_leaves_the_workers_memory_flat() {
    let (cluster, site) = (one_worker().start().await, Site::pages(&[("/", "")]).await);
    let session = cluster.create(json!({"allowedDomains": ["127.0.0.1"], "actionTimeoutMs": 120_000})).await;
    session.goto(&site.url("/")).await;
    // 16 kB a turn, so that a worker which kept any one part of it would grow by 4 MB in every round.
    let chatter = "(async () => { for (let i = 0; i < 1000; i++) {
        const filler = String(Math.random()).padEnd(4000, 'x');
        console.log(filler, filler);
        await Promise.allSettled([fetch('/?' + filler), fetch(`http://host${i}.localhost/${filler}`)]);
    }})()";
    session.evaluate(chatter).await;
    // The allocator may take on more memory now and then, but not round after round.
    let mut growths = Vec::new();
    while growths.last().is_none_or(|growth| *growth >= 3000) {
        assert!(growths.len() < 3, "the worker grew by {growths:?} kB");
        let before = private_kilobytes(&cluster);
        session.evaluate(chatter).await;
        growths.push(private_kilobytes(&cluster) - before);
    }
}
