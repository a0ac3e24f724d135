//! Webhooks over HTTPS.

use drover_testkit::{Plan, Site, axum::Router, axum::routing::post, eventually};
use serde_json::json;

use crate::authority::Authority;

#[tokio::test]
async fn a_webhook_goes_only_to_a_receiver_whose_certificate_is_trusted() {
    let (ours, theirs) = (Authority::new("Ours"), Authority::new("Theirs"));
    let mut plan = Plan { workers: 0, ..Plan::default() };
    plan.env.push(("SSL_CERT_FILE".into(), ours.path("ca.pem").display().to_string()));
    let (cluster, site) = tokio::join!(plan.start(), Site::serve(Router::new().route("/{any}", post(async || ()))));

    let (trusted, untrusted) = tokio::join!(ours.front(site.address()), theirs.front(site.address()));
    let misnamed = trusted.url.replace("127.0.0.1", "localhost");

    for (id, origin, field, expected) in [
        ("trusted", &trusted.url, "status", "DELIVERED"),
        ("untrusted", &untrusted.url, "lastError", "UnknownIssuer"),
        ("misnamed", &misnamed, "lastError", "not valid for name"),
    ] {
        let webhook = json!({"url": format!("{origin}/{id}")});
        let expired = json!({"id": id, "actions": [], "expiresAt": "2020-01-01T00:00:00Z", "webhook": webhook});
        assert_eq!(cluster.post("/v1/jobs", expired).await.body["id"], id);
        eventually(&format!("the webhook of {id} to say {expected}"), || async {
            let job = cluster.get(&format!("/v1/jobs/{id}")).await.body;
            job["webhook"][field].as_str()?.contains(expected).then_some(())
        })
        .await;
    }
    assert_eq!((site.hits("/untrusted"), site.hits("/misnamed")), (0, 0));
    let secret = cluster.get("/v1/webhook-secret").await.ok()["secret"].take();
    let (request, verifier) =
        (site.wait_for("/trusted").await, standardwebhooks::Webhook::new(secret.as_str().unwrap()));
    verifier.unwrap().verify(&request.body, &request.headers).unwrap();
}
