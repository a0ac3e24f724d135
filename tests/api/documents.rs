use drover_schemas::documents::json_schemas;
use drover_testkit::{Fleet, Reply};
use serde_json::{Value, json};

use crate::{ROOT, run_offline};

fn stored(file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{ROOT}/schemas/{file}")).unwrap()).unwrap()
}

#[tokio::test]
async fn the_standard_validators_accept_the_documents() {
    run_offline(&["target/tools/venv/bin/python", "-m", "openapi_spec_validator", "schemas/openapi.json"]).await;
    run_offline(&["node", "tests/api/asyncapi.js", "schemas/asyncapi.json"]).await;
}

#[test]
fn each_schema_file_fits_the_metaschema_and_stands_alone() {
    for (name, schema) in json_schemas() {
        let (mut compiler, url) = (boon::Compiler::new(), format!("urn:drover:{name}"));
        compiler.add_resource(&url, schema).unwrap();
        compiler.compile(&url, &mut boon::Schemas::new()).unwrap_or_else(|error| panic!("{error:#}"));
    }
}

#[tokio::test]
async fn a_dispatcher_serves_the_stored_files_to_anybody() {
    let fleet = Fleet::start(&["--workers", "1"]).await;
    let get = async |path: &str| Reply::of(fleet.http.get(format!("{}/v1/{path}", fleet.http_url))).await;
    let mut openapi = stored("openapi.json");
    openapi["servers"] = json!([{"url": fleet.http_url}]);
    assert!(get("openapi.json").await.ok() == openapi, "openapi.json differs");
    assert!(get("asyncapi.json").await.ok() == stored("asyncapi.json"), "asyncapi.json differs");
    for name in json_schemas().keys() {
        assert!(get(&format!("schemas/{name}")).await.body == stored(&format!("json/{name}")), "{name} differs");
    }
    assert!(get("schemas/session").await.error("not_found").contains("`Session.json`"));
    for path in ["schemas/%FF", "refs/%FF", "screenshots/%FF", "sessions/%FF/cdp", "sessions/%FF/events/stream"] {
        get(path).await.error("invalid_request");
    }
}
