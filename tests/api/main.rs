//! The OpenAPI, AsyncAPI and JSON Schema documents: that they are valid, and that the fleet does as they say.

#![allow(clippy::unwrap_used, reason = "a helper that panics fails its test")]

mod documents;
mod replies;
mod witness;

use drover_testkit::Program;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a command, which must succeed, with no network but a loopback of its own, and no resolver's socket.
async fn run_offline(words: &[&str]) {
    let walls = ["--unshare-net", "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/run", "--"];
    let (status, process) = Program::new(words[0], "bwrap").args(walls).args(words).dir(ROOT.as_ref()).finish().await;
    assert!(status.success(), "{}\n{words:?} failed; has scripts/test installed its packages?", process.logs());
}

#[tokio::test]
async fn generated_requests_get_only_the_replies_that_the_document_allows() {
    let drover = drover_testkit::drover_binary();
    run_offline(&["target/tools/venv/bin/python", "tests/api/fuzz.py", drover.to_str().unwrap()]).await;
}
