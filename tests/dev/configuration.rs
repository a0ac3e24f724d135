//! Flags, environment variables and the configuration file.

use drover_testkit::{Fleet, Plan, Program, Site};
use serde_json::json;
use tempfile::NamedTempFile;

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_the_file() {
    let config = file("\u{feff}workers = 1\r\ncapacity = 3\r\n");
    for (variable, flags, capacity) in [("", &[][..], 3), ("4", &[], 4), ("4", &["--capacity", "5"], 5)] {
        let with = |dev: Program| dev.env("DROVER_CONFIG", config.path()).env("DROVER_CAPACITY", variable).args(flags);
        let workers = Fleet::start_with(with).await.list_workers().await;
        assert_eq!(workers.iter().map(|worker| &worker["capacity"]).collect::<Vec<_>>(), [capacity]);
    }
}

#[tokio::test]
async fn dev_passes_limits_on_and_can_be_kept_off_the_private_network() {
    let site = Site::pages(&[("/", "<title>Private</title>")]).await;
    let fleet = Fleet::start(&["--workers", "1", "--max-actions", "1", "--allow-private-network=false"]).await;
    let session = fleet.create(json!({})).await;
    let goto = json!({"action": "goto", "url": site.url("/")});
    session.command("actions", json!({"actions": [goto, goto]})).await.error("payload_too_large");
    let refused = session.command("actions", goto).await.ok()["results"][0].take();
    assert!(refused["ok"] == false && refused.to_string().contains("--allow-private-network"), "{refused}");
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn one_file_serves_both_roles_and_sigterm_ends_them_cleanly() {
    let config = file("capacity = 7\npublic-url = 'https://drover.example'\n");
    let plan = Plan { workers: 1, links: true, ..Plan::default() };
    let cluster = plan.flag("config", config.path().to_str().unwrap()).start().await;
    assert_eq!(cluster.listed(&cluster.workers[0]).await["capacity"], 7);
    assert!(cluster.workers[0].terminate().await.success());
    assert!(cluster.dispatchers[0].terminate().await.success());
}

#[tokio::test]
async fn bad_settings_are_refused_by_name_and_secrets_are_not_shown() {
    let (misspelt, secret) = (file("capasity = 1"), "a-secret-that-is-no-key");
    for (args, said) in [
        (
            &["worker", "--config", misspelt.path().to_str().unwrap()][..],
            "`capasity`; the nearest known one is `capacity`",
        ),
        (&["worker", "--config", "/no/such/file.toml"], "/no/such/file.toml: No such file"),
        (&["dispatcher"], "--store"),
        (&["worker", "--help"], "DROVER_ENCRYPTION_KEY"),
    ] {
        let (status, drover) = Program::drover(args).env("DROVER_ENCRYPTION_KEY", secret).finish().await;
        assert_eq!(status.success(), args.contains(&"--help"));
        assert!(drover.logs().contains(said) && !drover.logs().contains(secret), "{args:?}");
    }
}

#[tokio::test]
async fn a_nats_server_whose_name_does_not_resolve_stops_no_start_and_the_others_stay_guarded() {
    let mut cluster = Plan { dispatchers: 0, workers: 0, ..Plan::default() }.start().await;
    // No label may be this long, so no name server is asked.
    cluster.set_flag("nats", &format!("{},nats://{}:4222", cluster.nats.url(), "a".repeat(64)));
    cluster.add_dispatcher().await;
    let job = json!({"actions": [], "webhook": {"url": format!("http://{}/", cluster.nats.address())}});
    assert!(cluster.client(0).post("/v1/jobs", job).await.error("invalid_request").contains("fleet's own"));
}
