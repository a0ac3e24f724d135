//! A worker is killed at each step of a commit, a pause and a move.

use drover_testkit::{Cluster, Plan, Session, Site, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::counter::{self, assert_holds, clicks, keyed, open, write};

struct Rig {
    cluster: Cluster,
    site: Site,
    session: Session,
    faults: TempDir,
}

impl Rig {
    async fn start() -> Self {
        let (faults, site) = (TempDir::new().expect("a folder"), counter::site().await);
        let env = vec![("TEST_FAULTS".into(), faults.path().display().to_string())];
        let cluster = Plan { workers: 3, env, ..Plan::default() }.flag("lease-ttl", "1").start().await;
        // An autosave would pass through the armed step before the command did.
        let session = open(&cluster, &site, 0).await;
        cluster.patch(&format!("/v1/sessions/{}", session.id), json!({"autosaveIntervalMs": 0})).await.ok();
        session.run(write(0).into()).await;
        Self { cluster, site, session, faults }
    }

    /// Sends the command while a worker dies at `step`, and sends it again with the same key. Both replies are the same.
    async fn killed_at(&self, step: &str, command: &str, body: Value) -> Value {
        let (armed, key) = (self.faults.path().join(step), format!("{command} {step}"));
        std::fs::write(&armed, "").expect("a writable folder");
        let first = keyed(&self.cluster, &self.session, command, &key, &body).await.body;
        let dead = eventually(step, async || self.cluster.workers.iter().find(|worker| !worker.is_running())).await;
        assert!(!armed.exists());
        dead.start().await;
        if first["error"]["retryable"] != true {
            let again = keyed(&self.cluster, &self.session, command, &key, &body).await.body;
            assert!(
                again == first
                    || first["error"]["code"].is_string() && again["error"]["code"] == first["error"]["code"]
            );
        }
        first
    }
}

#[tokio::test]
async fn a_batch_is_committed_whole_with_its_reply_or_not_at_all() {
    let rig = Rig::start().await;
    let steps = ["batch.begun", "batch.ran", "commit.captured", "commit.staged", "commit.uploaded", "commit.committed"];
    for (step, n) in steps.into_iter().zip(1..) {
        let reply = rig.killed_at(step, "actions", json!({"actions": write(n)})).await;
        if step == "commit.committed" {
            assert_eq!(reply["results"][2]["ok"], true, "{reply}");
            assert_holds(&rig.session, &[0, n]).await;
        } else {
            assert_eq!(reply["error"]["code"], "outcome_unknown", "{step}: {reply}");
            assert_holds(&rig.session, &[0]).await;
        }
        assert_eq!(clicks(&rig.site, n), usize::from(step != "batch.begun"), "{step}");
    }
}

#[tokio::test]
async fn a_pause_and_the_resume_after_it_finish_wherever_a_worker_dies() {
    let rig = Rig::start().await;
    for step in ["commit.captured", "commit.staged", "pause.saved", "pause.committed"] {
        assert_eq!(rig.killed_at(step, "pause", json!({})).await["status"], "PAUSED", "{step}");
        assert_eq!(rig.session.get().await["status"], "PAUSED", "{step}");
        assert_holds(&rig.session, &[0]).await;
    }
    rig.session.ok("pause").await;
    assert_eq!(
        rig.killed_at("restore.loaded", "actions", json!({"actions": write(1)})).await["results"][2]["ok"],
        true
    );
    assert_holds(&rig.session, &[0, 1]).await;
}

#[tokio::test]
async fn a_move_finishes_when_its_source_dies_and_is_undone_when_its_target_does() {
    let rig = Rig::start().await;
    for step in ["move.reserved", "commit.uploaded", "move.offered", "move.committed", "move.done"] {
        let moves = rig.session.get().await["moves"].as_u64().unwrap();
        let reply = rig.killed_at(step, "move", json!({})).await;
        assert_eq!(reply["session"]["moves"], moves + 1, "{step}: {reply}");
        assert_holds(&rig.session, &[0]).await;
    }
    for step in ["move.acquired", "restore.loaded"] {
        let reply = rig.killed_at(step, "move", json!({})).await;
        // Once the dead target's lease has run out, the source and a takeover are both free to take it.
        assert!(reply["error"]["code"] == "unavailable" || reply["session"]["status"] == "RUNNING", "{step}: {reply}");
        assert_holds(&rig.session, &[0]).await;
    }
}

#[tokio::test]
async fn a_create_whose_worker_dies_before_its_reply_makes_one_session() {
    let rig = Rig::start().await;
    std::fs::write(rig.faults.path().join("create.committed"), "").unwrap();
    let created = rig.cluster.create(json!({})).await;
    assert_eq!(created.evaluate("1 + 1").await, 2);
    assert_eq!(
        (&created.get().await["recoveries"], &rig.cluster.get("/v1/sessions").await.ok()["total"]),
        (&json!(1), &json!(2))
    );
}
