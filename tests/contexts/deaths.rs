//! A worker is killed at each step of a start and of a write-back.

use drover_testkit::{Cluster, Plan, eventually};
use serde_json::json;
use tempfile::TempDir;

use crate::shop::{self, held, items, open, save, user};

struct Rig {
    cluster: Cluster,
    faults: TempDir,
}

impl Rig {
    async fn start() -> Self {
        let faults = TempDir::new().unwrap();
        let env = vec![("TEST_FAULTS".into(), faults.path().display().to_string())];
        Self { cluster: Plan { workers: 2, env, ..Plan::default() }.flag("lease-ttl", "2").start().await, faults }
    }

    /// Runs `command`, during which a worker dies at `step`.
    async fn killed_at<T>(&self, step: &str, command: impl Future<Output = T>) -> T {
        std::fs::write(self.faults.path().join(step), "").unwrap();
        let mourn = async {
            let dead = eventually(step, async || self.cluster.workers.iter().find(|worker| !worker.is_running())).await;
            dead.start().await;
        };
        tokio::join!(command, mourn).0
    }
}

#[tokio::test]
async fn a_session_has_its_login_whenever_its_first_worker_dies() {
    let (rig, site) = (Rig::start().await, shop::site().await);
    save(&rig.cluster, "shop", shop::state(&site, "ada")).await;
    for step in ["login.copied", "create.committed"] {
        let session = rig.killed_at(step, rig.cluster.create(json!({"restore": {"key": "shop"}}))).await;
        assert_eq!(user(&session, &site).await.as_deref(), Some("ada"), "{step}");
        assert_eq!(session.evaluate("localStorage.theme").await, "dark");
        session.ok("release").await;
    }
}

#[tokio::test]
async fn a_write_back_is_applied_exactly_once_wherever_its_worker_dies() {
    let (rig, site) = (Rig::start().await, shop::site().await);
    let cluster = &rig.cluster;
    save(cluster, "shop", shop::state(&site, "ada")).await;
    let session = open(cluster, &site, json!({"restore": {"key": "shop"}})).await;
    for step in ["login.announced", "context.claimed", "context.uploaded"] {
        session.evaluate(&format!("localStorage.theme = '{step}'")).await;
        rig.killed_at(step, session.ok("pause")).await;
        assert_eq!(held(cluster, "shop").await, items(&[("theme", step), ("user", "ada")]));
    }

    // The write is in the context, but the session does not know. Another comes before the session's next worker.
    session.evaluate("localStorage.theme = 'overtaken'").await;
    let owner = cluster.owner(&session).await.pid();
    let spare = cluster.workers.iter().find(|worker| worker.pid() != owner).unwrap();
    spare.terminate().await;
    std::fs::write(rig.faults.path().join("context.committed"), "").unwrap();
    let overtake = async {
        let dead = eventually("its death", async || cluster.workers.iter().all(|it| !it.is_running()).then_some(()));
        dead.await;
        assert_eq!(held(cluster, "shop").await["theme"], "overtaken");
        cluster.patch("/v1/contexts/shop", json!({"storageState": shop::state(&site, "bob")})).await.ok();
        spare.start().await;
    };
    tokio::join!(session.command("pause", json!({})), overtake);
    assert_eq!(session.ok("release").await["lastWriteBack"]["saved"], true);
    assert_eq!(held(cluster, "shop").await, items(&[("theme", "dark"), ("user", "bob")]));
}
