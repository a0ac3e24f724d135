//! What a script is told when the fleet does not answer as it should.

use drover_testkit::axum::{Router, http::StatusCode};
use drover_testkit::{Port, Program, Site};
use serde_json::Value;
use tokio::io::AsyncReadExt;

/// The exit code, and the code of the error on stdout.
async fn ending(url: &str, args: &[&str]) -> (Option<i32>, Value) {
    let (status, process) = Program::drover(args).args(["--json", "--url", url, "--api-key", "k"]).finish().await;
    let mut reply: Value = serde_json::from_str(&process.stdout().concat()).expect("an error as JSON");
    assert!(process.logs().contains("error: "), "{}", process.logs());
    (status.code(), reply["error"]["code"].take())
}

#[tokio::test]
async fn a_command_that_may_have_run_is_told_from_one_that_did_not() {
    let (closed, dropping) = (Port::reserve(), Port::reserve());
    let listener = dropping.listen().await;
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read_u8().await;
        }
    });
    let proxy = Site::serve(Router::new().fallback(async || StatusCode::GATEWAY_TIMEOUT)).await;
    let [closed, dropping] = [&closed, &dropping].map(|port| format!("http://{}", port.address()));
    for (url, args, exit, code) in [
        (&closed, ["session", "pause"], 69, "unavailable"),
        (&dropping, ["session", "list"], 69, "unavailable"),
        (&dropping, ["session", "pause"], 70, "outcome_unknown"),
        (&proxy.origin(), ["run", "tabs"], 70, "outcome_unknown"),
        (&closed, ["run", "clik"], 2, "invalid_request"),
        (&closed, ["run", "--bogus"], 2, "invalid_request"),
        (&closed, ["run", "--file=absent.json"], 2, "invalid_request"),
        (&"nowhere".to_owned(), ["job", "list"], 2, "invalid_request"),
    ] {
        assert_eq!(ending(url, &args).await, (Some(exit), code.into()), "{url} {args:?}");
    }
}
