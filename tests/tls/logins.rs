//! NATS's logins by signature.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use drover_testkit::{Cluster, Port, Program, Server};
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::assert_refused;

/// Starts NATS with `config`. A dispatcher must get in with the file `right` as `flag`, and not with `wrong`.
async fn only_the_right_file_gets_in(config: &str, flag: &str, right: &str, wrong: &str) {
    let (dir, port) = (tempfile::tempdir().unwrap(), Port::reserve());
    let (_nats, redis) = tokio::join!(crate::nats(dir.path(), &port, config), Server::redis(&[]));
    let dispatcher = |text: &str| {
        std::fs::write(dir.path().join("login"), text).unwrap();
        Program::drover(&["dispatcher", "--listen", "127.0.0.1:0", "--store", "store", flag, "login"])
            .env("DROVER_NATS", format!("nats://{}", port.address()))
            .env("DROVER_REDIS", redis.url())
            .env("DROVER_ENCRYPTION_KEY", Cluster::ENCRYPTION_KEY)
            .dir(dir.path())
    };
    assert_refused(dispatcher(wrong), &["--nats: ", "authorization"]).await;
    assert_refused(dispatcher(crate::SECRET), &[&format!("{flag}: login: ")]).await;
    // By the time that it serves, it has made its streams.
    let saved_on_windows = format!("\u{feff}{}", right.replace('\n', "\r\n"));
    assert!(dispatcher(&saved_on_windows).ready_on("\"url\":").start().await.terminate().await.success());
}

#[tokio::test]
async fn an_nkey_seed_logs_in() {
    let [user, stranger] = [(); 2].map(|()| KeyPair::new_user());
    let config = format!("authorization {{ users: [{{ nkey: {} }}], timeout: 60 }}", user.public_key());
    let [right, wrong] = [user, stranger].map(|user| user.seed().unwrap() + "\n");
    only_the_right_file_gets_in(&config, "--nats-nkey", &right, &wrong).await;
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = 2.into();
    let claims = json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[tokio::test]
async fn a_credentials_file_logs_in() {
    let operator = KeyPair::new_operator();
    let [system, account, unknown] = [(); 3].map(|()| KeyPair::new_account());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "wildcards": true,
        "disk_storage": -1, "mem_storage": -1, "streams": -1, "consumer": -1});
    let config = json!({
        "operator": jwt(&operator, &operator, json!({"type": "operator"})),
        "system_account": system.public_key(),
        "authorization": {"timeout": 60},
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public_key(): jwt(&operator, &system, json!({"type": "account"})),
            account.public_key(): jwt(&operator, &account, json!({"type": "account", "limits": limits})),
        },
    });
    let config =
        String::from_iter(config.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value:#}\n")));
    let [right, wrong] = [account, unknown].map(|account| {
        let user = KeyPair::new_user();
        let token = jwt(&account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
        let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
        block("NATS USER JWT", token) + &block("USER NKEY SEED", user.seed().unwrap())
    });
    only_the_right_file_gets_in(&config, "--nats-creds", &right, &wrong).await;
}

#[tokio::test]
async fn with_an_authority_given_no_password_goes_to_a_server_without_tls() {
    let cluster = drover_testkit::Plan { dispatchers: 0, workers: 0, ..Default::default() }.start().await;
    let authority = crate::authority::Authority::new("Ours");
    let dispatcher = cluster.program(&["dispatcher", "--listen", "127.0.0.1:0"]);
    assert_refused(dispatcher.env("DROVER_NATS_CA", authority.path("ca.pem")), &["--nats: ", "TLS"]).await;
}
