//! How `drover dev` starts, keeps its children running, and stops.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use drover_testkit::{Fleet, Port, Program, Signal, Site, async_nats, eventually, procfs};
use serde_json::{Value, json};

pub async fn all_end(pids: &[u32]) {
    assert!(pids.len() >= 4, "two servers, a dispatcher and a worker at the least: {pids:?}");
    eventually("every child to end", || async { pids.iter().all(|pid| !procfs::is_alive(*pid)).then_some(()) }).await;
}

fn announcements(fleet: &Fleet) -> Vec<PathBuf> {
    fs::read_dir(fleet.state_home().join("drover/running")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn child_named(fleet: &Fleet, name: &str) -> Option<u32> {
    procfs::descendants(fleet.process.pid()).into_iter().find(|pid| procfs::command_line(*pid).contains(name))
}

#[tokio::test]
async fn it_is_ready_with_every_worker_listed_and_its_credentials_private() {
    let fleet = Fleet::start(&["--workers", "3", "--capacity", "5"]).await;
    let workers = fleet.list_workers().await;
    assert_eq!(workers.iter().map(|worker| &worker["capacity"]).collect::<Vec<_>>(), [5, 5, 5]);
    assert_eq!(fleet.process.stdout().len(), 1);
    let fields: Vec<_> = fleet.access.as_object().unwrap().keys().collect();
    assert_eq!(fields, ["httpUrl", "apiKey", "natsUrl", "natsToken", "redisUrl", "namespace"]);

    let credentials = fleet.dir().join("credentials.json");
    let secrets: serde_json::Map<_, _> = serde_json::from_slice(&fs::read(&credentials).unwrap()).unwrap();
    let children = procfs::descendants(fleet.process.pid());
    let public: String = children.iter().map(|pid| procfs::command_line(*pid)).chain([fleet.logs()]).collect();
    let public = public.replace(&fleet.process.stdout()[0], "");
    assert!(secrets.values().all(|secret| !public.contains(secret.as_str().unwrap())));
    let configs = fs::read_dir(fleet.dir().join("run")).unwrap().map(|entry| entry.unwrap().path());
    for path in configs.chain([credentials, fleet.dir()]).chain(announcements(&fleet)) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }

    assert!(async_nats::connect(fleet.access["natsUrl"].as_str().unwrap()).await.is_err());
    let mut redis = fleet.connect_redis().await;
    for (setting, value) in
        [("appendonly", "yes"), ("appendfsync", "always"), ("requirepass", secrets["redisPassword"].as_str().unwrap())]
    {
        let reply: Vec<String> = redis::cmd("CONFIG").arg("GET").arg(setting).query_async(&mut redis).await.unwrap();
        assert_eq!(reply[1], value);
    }
}

#[tokio::test]
async fn a_stop_pauses_sessions_where_they_are_and_the_next_start_resumes_them() {
    let site = Site::pages(&[("/", "<input id=note>")]).await;
    let mut fleet = Fleet::start(&[]).await;
    fleet.create(json!({"name": "kept"})).await.goto(&site.url("/")).await;
    let api_key = fleet.api_key.clone();

    for (signal, note) in [(Signal::TERM, "first"), (Signal::INT, "second")] {
        fleet.session("kept").run(json!([{"action": "fill", "selector": "#note", "value": note}])).await;
        site.take_requests();
        let children = procfs::descendants(fleet.process.pid());
        fleet.process.signal(signal);
        assert!(fleet.process.exited().await.success());
        all_end(&children).await;
        assert_eq!((announcements(&fleet).len(), site.hits("/")), (0, 0));

        fleet.start_again().await;
        assert_eq!(fleet.api_key, api_key);
        let record = fleet.session("kept").get().await;
        assert_eq!(
            [&record["status"], &record["moves"], &record["recoveries"]],
            [&json!("PAUSED"), &json!(0), &json!(0)]
        );
        assert_eq!(fleet.session("kept").evaluate("note.value").await, note);
    }
}

#[tokio::test]
async fn kill_9_leaves_no_process_and_loses_no_session() {
    let site = Site::pages(&[("/", "<title>Site</title>")]).await;
    let mut fleet = Fleet::start(&["--workers", "1", "--lease-ttl", "2"]).await;
    let session = fleet.create(json!({"name": "kept"})).await;
    session.goto(&site.url("/")).await;
    session.evaluate("localStorage.note = 'acknowledged'").await;

    let children = procfs::descendants(fleet.process.pid());
    fleet.process.kill().await;
    all_end(&children).await;

    fleet.start_again().await;
    assert_eq!(fleet.session("kept").evaluate("localStorage.note").await, "acknowledged");
    let [announcement] = &announcements(&fleet)[..] else { panic!("the killed fleet is still announced") };
    let announced: Value = serde_json::from_slice(&fs::read(announcement).unwrap()).unwrap();
    assert_eq!([&announced["httpUrl"], &announced["apiKey"]], [&fleet.http_url, &fleet.api_key]);
}

#[tokio::test]
async fn a_child_that_dies_is_started_again() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    for name in ["redis-server", "nats-server", "drover dispatcher", "drover worker"] {
        let dead = child_named(&fleet, name).unwrap();
        procfs::signal(dead, Signal::KILL);
        eventually(name, || async { child_named(&fleet, name).filter(|pid| *pid != dead) }).await;
    }
    let created = || async {
        let request = fleet.request(drover_testkit::Method::POST, "/v1/sessions").json(&json!({"name": "after"}));
        drover_testkit::Reply::try_of(request).await.ok().filter(|reply| reply.code().is_none())
    };
    eventually("the fleet to serve again", created).await;
    assert_eq!(fleet.session("after").evaluate("6 * 7").await, 42);
}

#[tokio::test]
async fn a_start_that_cannot_work_names_the_cause() {
    let running = Fleet::start(&["--workers", "1"]).await;
    let (folder, taken) = (tempfile::tempdir().unwrap(), Port::reserve());
    let _listener = taken.listen().await;
    let damaged = folder.path().join("damaged");
    fs::create_dir(&damaged).unwrap();
    fs::write(damaged.join("credentials.json"), "{").unwrap();

    for (flags, cause) in [
        (["--dir", running.dir().to_str().unwrap()], "another `drover dev` is using"),
        (["--dir", damaged.to_str().unwrap()], "credentials.json is damaged"),
        (["--listen", &taken.address().to_string()], "give --listen another port"),
        (["--chrome", "/no/such/chrome"], "/no/such/chrome"),
        (["--workers", "0"], "--workers"),
    ] {
        let dev = Program::drover(&["dev"]).env("XDG_STATE_HOME", folder.path()).env("DROVER_LISTEN", "127.0.0.1:0");
        let (status, dev) = dev.args(flags).finish().await;
        assert!(!status.success() && dev.stdout().is_empty() && dev.logs().contains(cause), "{flags:?}");
    }
    assert_eq!(fs::read(damaged.join("credentials.json")).unwrap(), b"{");
    assert_eq!(running.list_workers().await.len(), 1);
}
