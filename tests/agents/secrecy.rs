use drover_testkit::Site;
use serde_json::json;

use crate::model::{Model, page_in};

const FORM: &str = "<form action=/hello><label>Email <input name=email></label> <label>Note <input name=note></label>
    <label>Password <input name=pw type=password></label> <button>Sign in</button></form>";
const HELLO: &str = "<h1 style='text-transform: uppercase'></h1><a>Again</a><script>
    const values = [...new URLSearchParams(location.search).values()].join(' / ');
    document.title = document.querySelector('h1').textContent = values;
    document.querySelector('a').href = location.href;</script>";

#[tokio::test]
async fn the_model_never_sees_a_variables_value_even_after_a_move_or_in_a_fork() {
    let (model, fleet) = Model::with_fleet("2").await;
    let site = Site::pages(&[("/", FORM), ("/hello", HELLO)]).await;
    let session = fleet.create(json!({})).await;
    session.goto(&site.url("/")).await;
    let note = format!("Zanzibar \"quoted\" {}", "and so on ".repeat(12));
    let (email, password) = ("quillon@wexford.test", "Xyl0 &phöne%41!");
    let mut replies = Vec::new();
    for (field, name, value) in [("Email", "email", email), ("Note", "note", &note), ("Password", "pw", password)] {
        model.fills(field, &format!("%{name}%"));
        let step = json!({"action": "step", "instruction": format!("type %{name}%"), "variables": {name: value}});
        replies.push(session.value(step).await);
    }
    assert_eq!(replies[0]["action"]["value"], "%email%");
    assert!(page_in(&model.requests()[2])["elements"].as_str().unwrap().contains(r#"value="%email%""#));

    let url = site.url("/collect?pw=%pw%");
    model.does(json!({"action": "goto", "url": url}));
    let step = json!({"action": "step", "instruction": "sign in", "variables": {"pw": password}});
    session.fails(step, "invalid_model_answer").await;
    assert_eq!(site.hits("/collect"), 0);

    model.clicks("Sign in");
    session.value(json!("sign in")).await;
    let sent = site.wait_for("/hello").await;
    assert_eq!(["email", "note", "pw"].map(|name| sent.param(name).unwrap()), [email, &note, password]);

    session.ok("move").await;
    let fork = fleet.session(session.ok("fork").await["id"].as_str().unwrap());
    for session in [&session, &fork] {
        model.does(json!({"action": "hover", "selector": "Again"})).says(json!({"data": "x"}));
        // A page whose URL holds a password is not restored.
        let open = json!({"action": "goto", "url": site.url(&format!("/hello?{}", sent.query))});
        session.run(json!([open, "point at the link", {"action": "extract", "instruction": "the greeting"}])).await;
        let title = page_in(model.requests().last().unwrap())["title"].take();
        let names = title.as_str().unwrap().split(" / ").map(|it| it.split(['%', '~']).nth(1).unwrap());
        assert_eq!(names.collect::<Vec<_>>(), ["email", "note", "pw"]);
    }
    let seen = format!("{}{}{}", json!(model.requests()), json!(replies), fleet.logs()).to_lowercase();
    for part in ["quillon", "wexford", "zanzibar", "xyl0", "phöne", "ph%c3%b6ne"] {
        assert!(!seen.contains(part), "{part} is in {seen}");
    }
}

fn typing(name: &str, value: &str) -> serde_json::Value {
    json!({"action": "step", "instruction": format!("type %{name}%"), "variables": {name: value}})
}

#[tokio::test]
async fn what_was_hidden_from_the_model_is_back_in_what_the_caller_gets() {
    let (model, fleet) = Model::with_fleet("1").await;
    let page = "<input aria-label=Field oninput='document.title = location.hash = value'> <input type=password>
        <select aria-label=Pack><option>1<option>Box of 42</select>
        <p>Total 42.5. Old KESTREL, new osprey. Ask an admin. Write %pin% in a template.</p>";
    let site = Site::pages(&[("/", page)]).await;
    let session = fleet.create(json!({})).await;
    session.goto(&site.url("/")).await;
    session.value(json!({"action": "fill", "selector": "[type=password]", "value": "admin"})).await;
    for (name, value) in [("qty", "42"), ("bird", "kestrel"), ("bird", "osprey")] {
        model.fills("Field", &format!("%{name}%"));
        assert_eq!(session.value(typing(name, value)).await["title"], value);
    }

    let properties = json!({"total": {"type": "number"}, "bird": {"type": "string", "enum": ["osprey", "wren"]}});
    let extract =
        json!({"action": "extract", "instruction": "all", "selector": "p", "schema": {"properties": properties}});
    let shown = "Total %qty%.5. Old %bird%, new %bird#2%. Ask an %secret%. Write %pin% in a template.";
    model.says(json!({"data": {"total": "%qty%.5", "bird": "%bird#2%", "%bird%": shown}}));
    let all = "Total 42.5. Old KESTREL, new osprey. Ask an admin. Write %pin% in a template.";
    assert_eq!(session.value(extract.clone()).await["data"], json!({"total": 42.5, "bird": "osprey", "KESTREL": all}));
    let request = model.requests().pop().unwrap();
    assert_eq!(page_in(&request)["content"].as_str().unwrap().trim(), shown);
    let sent = &request["response_format"]["json_schema"]["schema"]["properties"]["data"]["properties"];
    assert_eq!(
        [&sent["total"]["type"], &sent["bird"]["enum"]],
        [&json!(["number", "string"]), &json!(["%bird#2%", "wren"])]
    );
    for data in [json!({"other": "%nope%"}), json!({"total": "%bird%"}), json!({"total": "42.5"})] {
        model.says(json!({"data": data}));
        assert!(!session.fails(extract.clone(), "invalid_model_answer").await.to_string().contains("KESTREL"));
    }

    model.does(json!({"action": "select", "selector": "Pack", "option": "Box of %qty%"}));
    assert_eq!(session.value(json!("take the box")).await["action"]["option"], "Box of 42");
    // The page has `%pin%` as text, so the variable goes by another placeholder.
    model.fills("Field", "%pin% or %pin~2%");
    session.value(typing("pin", "9137")).await;
    assert!(model.requests().pop().unwrap().to_string().contains("Instruction: type %pin~2%"));
    assert_eq!(session.evaluate("document.title").await, "%pin% or 9137");

    model.fills("Field", "%bird%");
    let batch = json!({"actions": [typing("bird", "merlin")], "webhook": {"url": site.url("/hook")}});
    let result = session.command("actions", batch).await.results().remove(0);
    assert_eq!([&result["value"]["title"], &result["value"]["url"]], [&json!("%bird%"), &json!(site.url("/#%bird%"))]);
    let sent = String::from_utf8_lossy(&site.wait_for("/hook").await.body).into_owned();
    let seen = format!("{}{sent}", json!(model.requests()[2..])).to_lowercase();
    for part in ["kestrel", "osprey", "merlin", "admin", "42.5"] {
        assert!(!seen.contains(part), "{part} is in {seen}");
    }
}
