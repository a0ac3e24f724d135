//! The Python client `boxline-sdk`, as it is published, against a fleet. The cases are in `client.py`.

mod bulk;

use drover_testkit::{Fleet, Program, Site, axum::routing::get};

const PAGE: &str = "<title>Shop</title><h1>Tea</h1><input id=name><input type=file><select><option>a<option>b</select>\
    <button onclick='document.cookie = `seen=yes`'>Buy</button><a href=/orders>Orders</a><p style='height: 3000px'>";

#[tokio::test]
async fn programs_written_for_the_python_client_run_by_changing_the_base_url() {
    let orders = get(([("content-disposition", "attachment; filename=orders.csv")], "12\n30\n"));
    let site = Site::serve(Site::html(&[("/", PAGE), ("/next", "<title>Next</title>")]).route("/orders", orders));
    let (fleet, site) = tokio::join!(Fleet::start(&[]), site);
    let python = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/venv/bin/python");
    assert!(std::path::Path::new(python).exists(), "there is no {python}: scripts/test installs it");
    for cases in ["Sessions", "Browser", "Shell", "Lacking"] {
        let client = Program::new("client.py", python)
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/client.py"), cases])
            .env("BOXLINE_API_URL", &fleet.http_url)
            .env("BOXLINE_API_KEY", &fleet.api_key)
            .env("NO_PROXY", "*")
            .env("no_proxy", "*")
            .env("SITE", site.origin());
        let (status, client) = client.finish().await;
        assert!(status.success(), "{}", client.logs());
    }
}
