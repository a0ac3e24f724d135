use drover_testkit::Site;
use serde_json::json;

use crate::model::{Model, page_in};

#[tokio::test]
async fn extracted_data_fits_its_schema_or_is_an_error() {
    let (model, fleet) = Model::with_fleet("1").await;
    let page = format!("<ul><li>Tea: 4</li></ul><p>{}</p>", "filler ".repeat(40_000));
    let site = Site::pages(&[("/", &page)]).await;
    let session = fleet.create(json!({})).await;
    session.goto(&site.url("/")).await;
    let item =
        json!({"type": "object", "properties": {"price": {"type": "number", "minimum": 0}}, "required": ["price"]});
    let schema = json!({"type": "array", "items": {"$ref": "#/$defs/item"}, "$defs": {"item": item}});
    let extract = |schema| json!({"action": "extract", "instruction": "prices", "selector": "ul", "schema": schema});

    model.says(json!({"data": [{"price": 4}]}));
    let value = session.value(extract(&schema)).await;
    assert_eq!((&value["data"], &value["model"]), (&json!([{"price": 4}]), &json!("scripted")));
    let request = &model.requests()[0];
    assert_eq!(page_in(request)["content"].as_str().unwrap().trim(), "- Tea: 4");
    let sent = &request["response_format"]["json_schema"]["schema"];
    assert_eq!((&sent["$defs"], &sent["properties"]["data"]["items"]), (&schema["$defs"], &schema["items"]));

    for (answer, place) in [
        (json!({"data": [{"price": "4"}]}), "(`data/0/price`: want number, but got string)"),
        (json!([{"price": 4}]), "`data`"),
    ] {
        model.says(answer);
        let failure = session.fails(extract(&schema), "invalid_model_answer").await;
        assert!(failure["error"].as_str().unwrap().contains(place), "{failure}");
    }

    let (mistyped, outside) = (json!({"type": "list"}), json!({"$ref": site.url("/schema.json")}));
    let failure = session.fails(extract(&mistyped), "invalid_value").await;
    assert!(failure["error"].as_str().unwrap().contains("(`schema/type`: value must be one of"), "{failure}");
    assert!(session.command("actions", extract(&outside)).await.error("invalid_request").contains("own parts"));
    session.fails(json!({"action": "extract", "instruction": "prices"}), "payload_too_large").await;
    assert_eq!((model.requests().len(), site.hits("/schema.json")), (3, 0));
}
