//! `connectUrl`, with Playwright, Puppeteer and a bare WebSocket.

mod containment;
mod lifetime;
mod page;
mod protocol;
mod socket;
mod state;
mod urls;

use drover_testkit::Fleet;

#[tokio::test]
async fn playwright() {
    Fleet::start(&[]).await.run_node_tests("tests/cdp/playwright.js").await;
}

#[tokio::test]
async fn puppeteer() {
    Fleet::start(&["--workers", "1"]).await.run_node_tests("tests/cdp/puppeteer.js").await;
}
