//! Every process of a fleet has the same store.

use drover_testkit::{Plan, Program, S3Server};

const REFUSAL: &str = "is not the fleet's store";

async fn assert_refused(program: Program, text: &str) {
    let (status, process) = program.finish().await;
    assert!(!status.success() && process.logs().contains(text), "{}", process.logs());
}

#[tokio::test]
async fn another_store_is_refused_and_a_whole_copy_is_not_even_after_redis_has_lost_its_data() {
    let cluster = Plan { workers: 1, dispatchers: 3, ..Plan::default() }.start().await;
    let [typo, copy] = ["stor", "copy"].map(|name| cluster.store_dir().with_file_name(name));
    let with = |args: &[&str], store| cluster.program(args).env("DROVER_STORE", store);
    let (worker, dispatcher) = (["worker", "--listen=127.0.0.1:0"], ["dispatcher", "--listen=127.0.0.1:0"]);
    assert_refused(with(&worker, &typo).env("DROVER_SCRATCH", typo.with_file_name("scratch")), REFUSAL).await;
    assert_refused(with(&["doctor", "--skip-browser"], &typo), REFUSAL).await;

    for node in cluster.workers.iter().chain(&cluster.dispatchers) {
        node.kill().await;
    }
    assert!(Program::new("cp", "cp").args(["-a"]).args([&cluster.store_dir(), &copy]).finish().await.0.success());
    with(&dispatcher, &copy).ready_on("\"url\":").start().await.kill().await;

    redis::cmd("FLUSHALL").exec_async(&mut cluster.connect_redis().await).await.unwrap();
    assert_refused(with(&["rebuild"], &typo), "no fleet has used").await;
    assert!(with(&["rebuild"], &copy).finish().await.0.success());
    assert_refused(with(&dispatcher, &typo), REFUSAL).await;
    cluster.dispatchers[0].start().await;
}

#[tokio::test]
async fn a_store_that_was_away_at_the_start_is_checked_when_it_answers() {
    let mut s3 = S3Server::start().await;
    let mut cluster = Plan { workers: 0, ..Plan::default() }.on_s3(&s3).start().await;
    s3.stop().await;
    let wrong = cluster.program(&["dispatcher", "--listen=127.0.0.1:0", "--store", &(s3.store() + "-typo")]);
    let (wrong, _) = tokio::join!(wrong.ready_on("\"url\":").start(), cluster.add_dispatcher());
    s3.resume().await;
    assert!(!wrong.exited().await.success() && wrong.logs().contains(REFUSAL));
    cluster.client(1).post("/v1/contexts", serde_json::json!({"name": "saved"})).await.ok();
}
