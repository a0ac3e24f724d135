//! Tests that are written in JavaScript, for the sake of the clients that they drive.

use crate::{Client, Program};

impl Client {
    /// Runs a file of `node:test` tests against this fleet. `DROVER_TEST_ONLY` picks tests by a pattern of their names.
    pub async fn run_node_tests(&self, file: &str) {
        let only = std::env::var("DROVER_TEST_ONLY").ok().map(|pattern| format!("--test-name-pattern={pattern}"));
        let node = Program::new(file, "node").args(only).args(["--test-reporter=tap", file]);
        let node = node.env("DROVER_TEST_PICTURES", std::env::var_os("DROVER_TEST_PICTURES").unwrap_or_default());
        let (status, node) = node.env("HTTP_URL", &self.http_url).env("API_KEY", &self.api_key).finish().await;
        let report = node.stdout().join("\n");
        assert!(status.success() && report.contains("# fail 0"), "{report}\n{file} failed; has `npm ci` been run?");
    }
}
