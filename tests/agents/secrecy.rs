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
        assert_eq!(page_in(model.requests().last().unwrap())["title"], "%email% / %note% / %pw%");
    }
    let seen = format!("{}{}{}", json!(model.requests()), json!(replies), fleet.logs()).to_lowercase();
    for part in ["quillon", "wexford", "zanzibar", "xyl0", "phöne", "ph%c3%b6ne"] {
        assert!(!seen.contains(part), "{part} is in {seen}");
    }
}
