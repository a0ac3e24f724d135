use drover_testkit::{Fleet, Method, Plan, Reply, Server, within};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

#[tokio::test]
async fn bad_input_is_refused_alike_at_both_doors_and_harms_no_session() {
    let fleet = Fleet::start(&["--workers", "1", "--max-actions", "5", "--max-request-bytes", "100000"]).await;
    let session = fleet.create(json!({})).await;
    session.evaluate("window.untouched = true").await;
    let spoil = r#"{"action": "evaluate", "expression": "window.untouched = false"}"#;
    let batch = |rest: &str| format!(r#"{{"actions": [{spoil}, {rest}]}}"#);
    let cases = [
        ("create", "{\"name\": ".to_owned(), "invalid_request", "not valid JSON"),
        ("create", "[]".into(), "invalid_request", "JSON object"),
        ("create", r#"{"allowedDomain": []}"#.into(), "invalid_request", "`allowedDomains`"),
        ("create", r#"{"name": "my session"}"#.into(), "invalid_request", "not a valid name"),
        ("create", format!(r#"{{"name": "{}"}}"#, session.id), "invalid_request", "looks like an id"),
        ("create", r#"{"timeout": -1}"#.into(), "invalid_request", "timeout"),
        (
            "create",
            r#"{"proxy": {"server": "http://127.0.0.1:1", "password": "[redacted]"}}"#.into(),
            "invalid_request",
            "placeholder",
        ),
        ("create", r#"{"timezone": "Mars/Olympus"}"#.into(), "invalid_request", "timezone"),
        ("create", r#"{"args": ["--no-sandbox"]}"#.into(), "invalid_request", "--no-sandbox"),
        (
            "create",
            format!(r#"{{"userMetadata": {{"a": {}{}}}}}"#, "[".repeat(70), "]".repeat(70)),
            "payload_too_large",
            "64",
        ),
        ("create", format!(r#"{{"name": "{}"}}"#, "a".repeat(100_000)), "payload_too_large", "100000"),
        ("actions", batch(r#"{"action": "clik"}"#), "invalid_request", "`click`"),
        ("actions", batch(r#"{"action": "fill", "selectr": "a", "value": ""}"#), "invalid_request", "`selector`"),
        ("actions", batch(&[spoil; 5].join(",")), "payload_too_large", "limit is 5"),
        (
            "actions",
            format!(r#"{{"actions": [{spoil}], "settings": {{"timout": 1}}}}"#),
            "invalid_request",
            "`timeout`",
        ),
        ("actions", format!(r#"{{"actions": [{spoil}], "timeoutMs": {}}}"#, u64::MAX), "invalid_request", "timeoutMs"),
        ("actions", "".into(), "invalid_request", "`actions`"),
        ("extend", r#"{"seconds": 0}"#.into(), "invalid_request", "seconds"),
        ("pause", r#"{"now": true}"#.into(), "invalid_request", "`now`"),
    ];
    for (command, body, code, cause) in cases {
        let (subject, path) = match command {
            "create" => ("session.create".to_owned(), "/v1/sessions".to_owned()),
            _ => (format!("session.{}.{command}", session.id), format!("/v1/sessions/{}/{command}", session.id)),
        };
        let over_nats =
            fleet.nats_request(&format!("drover.v1.default.{subject}"), &[], body.clone()).await.error(code);
        let over_http = Reply::of(fleet.request(Method::POST, &path).body(body)).await.error(code);
        assert!(over_nats.contains(cause), "{over_nats:?} does not name {cause:?}");
        assert_eq!(over_nats, over_http);
    }
    fleet.get("/v1/sessions/nobody").await.error("not_found");
    fleet.get("/v1/sessions?limit=0").await.error("invalid_request");
    assert!(fleet.get("/v1/sessions?status=RUNING").await.error("invalid_request").contains("`RUNNING`"));
    assert!(fleet.command("session.crate", json!({})).await.error("not_found").contains("`session.create`"));

    assert_eq!(session.evaluate("untouched").await, true);
    assert_eq!(
        (&fleet.get("/v1/sessions").await.ok()["total"], &session.worker().await["sessions"]),
        (&json!(1), &json!(1))
    );
}

#[tokio::test]
async fn a_role_refuses_to_start_on_a_redis_that_would_lose_sessions_or_with_a_bad_key() {
    let cluster = Plan { workers: 0, ..Plan::default() }.start().await;
    let forgetful = Server::redis(&["--appendonly", "no"]).await;
    let evicting = Server::redis(&["--maxmemory-policy", "allkeys-lru"]).await;
    for (flag, value, fix) in [
        ("--redis", forgetful.url(), "appendonly yes"),
        ("--redis", evicting.url(), "noeviction"),
        ("--encryption-key", "opensesame".into(), "--encryption-key"),
    ] {
        let (status, process) =
            cluster.program(&["dispatcher", "--listen", "127.0.0.1:0", flag, &value]).finish().await;
        let said = process.logs();
        assert!(!status.success() && said.contains(fix) && !said.contains("opensesame"), "{said}");
    }
}

#[tokio::test]
async fn a_refusal_that_comes_before_the_body_leaves_the_connection_open() {
    let fleet = Plan { workers: 0, ..Plan::default() }.start().await;
    let stream = TcpStream::connect(fleet.http_url.trim_start_matches("http://")).await.unwrap();
    let mut stream = BufReader::new(stream);
    for (path, code) in [("/v1/pdf", "not_supported"), ("/v1/sessions", "unauthorized"), ("/nothing", "not_found")] {
        let head = format!("POST {path} HTTP/1.1\r\nhost: drover\r\ncontent-length: 2\r\n\r\n");
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut reply = Vec::new();
        while !reply.ends_with(b"}}") {
            assert_ne!(within("a refusal", stream.read_until(b'}', &mut reply)).await.unwrap(), 0, "{path}");
        }
        assert!(String::from_utf8(reply).unwrap().contains(code), "{path}");
        stream.write_all(b"{}").await.unwrap();
    }
}
