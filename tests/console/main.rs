//! The console, in a real browser. `DROVER_TEST_PICTURES=FOLDER` keeps screenshots of it.

use drover_testkit::{Cluster, Plan, Reply};

#[tokio::test]
async fn the_console_shows_and_commands_the_fleet() {
    let keys = format!("{}:default:operator,shop-key:shop", Cluster::API_KEY);
    let cluster = Plan::default().flag("api-keys", &keys).flag("capacity", "4").start().await;
    let page = Reply::of(cluster.http.get(&cluster.http_url)).await;
    let policy = &page.headers["content-security-policy"];
    assert!(policy.starts_with("default-src 'none'; script-src 'sha256-"), "{policy}");
    assert!(policy.ends_with("frame-ancestors 'none'") && !policy.contains("unsafe"), "{policy}");
    cluster.run_node_tests("tests/console/console.js").await;
}
