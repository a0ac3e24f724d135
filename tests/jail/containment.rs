//! What a page in the jail can reach.

use drover_schemas::{Engine, LaunchSettings};
use drover_store::address::AddressCheck;
use drover_testkit::{Port, Site, axum};
use drover_worker::pool::Instance;
use serde_json::{Value, json};

use crate::egress::{much_later, settings};
use crate::rig::{Rig, act};

async fn goto(instance: &Instance, url: &str) -> Value {
    act(instance, json!({"action": "goto", "url": url})).await
}

async fn assert_fails(instance: &Instance, url: &str, reason: &str) {
    let result = goto(instance, url).await;
    assert!(result["ok"] == false && result["error"].as_str().unwrap().contains(reason), "{url}: {result}");
}

#[tokio::test]
async fn a_private_address_is_refused_by_default_as_a_site_and_as_a_proxy() {
    let (rig, site) = (Rig::new().await, Site::pages(&[("/", "")]).await);
    let instance = rig.pool(0, AddressCheck::new(false)).take(&LaunchSettings::default()).await.unwrap();
    instance.egress.open_until(much_later());
    for host in ["127.0.0.1", "localhost", "a.localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        assert_fails(&instance, &format!("http://{host}:{}/", site.port()), "--allow-private-network").await;
    }
    instance.egress.set_rules(&settings(json!({"proxy": {"server": site.origin()}})));
    assert_fails(&instance, &site.url("/"), "proxy failed: 127.0.0.1 is a private").await;
    assert_eq!(site.connections(), 0);
}

#[tokio::test]
async fn a_connection_that_fails_is_an_error_that_says_why() {
    let (rig, down) = (Rig::new().await, Port::reserve());
    let instance = rig.pool(0, AddressCheck::new(true)).take(&LaunchSettings::default()).await.unwrap();
    instance.egress.open_until(much_later());
    assert_fails(&instance, &format!("http://{}/", down.address()), "Connection refused").await;
}

/// Reaches for B in every way that a page has, and ends when each has failed.
const REACH: &str = r#"async (b, udpPort) => {
    const settled = (target, ...events) => new Promise(done => events.forEach(name => target.addEventListener(name, done)));
    const frame = (attributes) => {
        const element = Object.assign(document.createElement('iframe'), attributes);
        document.body.append(element);
        return element;
    };
    const left = async (opened) => {
        while (await new Promise(done => setTimeout(done, 10)), !opened.closed) {
            try { opened.document } catch { return }
        }
    };
    const form = Object.assign(document.createElement('form'), {action: b, method: 'post', target: 'posted'});
    const posted = frame({name: 'posted'});
    document.body.append(form);
    form.submit();
    await navigator.serviceWorker.register('/worker.js?' + b);
    const peer = new RTCPeerConnection({iceServers: [
        {urls: 'stun:127.0.0.1:' + udpPort},
        {urls: `turn:${new URL(b).host}?transport=tcp`, username: 'a', credential: 'b'},
    ]});
    peer.createDataChannel('');
    await peer.setLocalDescription();
    navigator.sendBeacon(b);
    await Promise.allSettled([
        fetch(b), fetch('/redirect'), navigator.serviceWorker.ready,
        settled(new WebSocket(b.replace('http', 'ws')), 'close'),
        settled(new EventSource(b), 'error'),
        new WebTransport('https://127.0.0.1:' + udpPort).ready,
        ...[posted, frame({src: b}), frame({src: '/refresh'})].map(element => left(element.contentWindow)),
    ]);
    open(b);
    return 'done';
}"#;

#[tokio::test]
async fn a_page_of_an_allowed_site_reaches_no_other_in_either_engine() {
    let b = Site::serve_on([127, 0, 0, 2], Site::html(&[("/", "")])).await;
    let udp = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    udp.set_nonblocking(true).unwrap();
    let to_b = b.url("/");
    let refresh = format!("<meta http-equiv=refresh content='0;{to_b}'>");
    let worker = "oninstall = event => event.waitUntil(fetch(location.search.slice(1)).catch(() => {}))";
    let routes = Site::html(&[("/", "<body>"), ("/refresh", &refresh)])
        .route("/worker.js", axum::routing::get(move || async move { ([("content-type", "text/javascript")], worker) }))
        .route("/redirect", axum::routing::get(move || async move { axum::response::Redirect::to(&to_b) }));
    let (a, rig) = (Site::serve(routes).await, Rig::new().await);
    let pool = rig.pool(0, AddressCheck::new(true));

    for engine in [Engine::HeadlessShell, Engine::Chrome] {
        let instance = pool.take(&LaunchSettings { engine, ..Default::default() }).await.unwrap();
        instance.egress.set_rules(&settings(json!({"allowedDomains": ["127.0.0.1"]})));
        instance.egress.open_until(much_later());
        assert_eq!(goto(&instance, &a.url("/")).await["ok"], true);
        let expression = format!("({REACH})('{}', {})", b.url("/"), udp.local_addr().unwrap().port());
        let result = act(&instance, json!({"action": "evaluate", "expression": expression})).await;
        assert_eq!(result["value"], "done", "{result}");
        // The page names only addresses. Full Chromium asks for Google's hosts by itself, at any time.
        let hosts =
            result["effects"]["blocked"].as_array().unwrap().iter().map(|entry| entry["host"].as_str().unwrap());
        let blocked = Vec::from_iter(hosts.filter(|host| host.parse::<std::net::IpAddr>().is_ok()));
        assert_eq!(blocked, ["127.0.0.2"], "{engine:?}");
        assert_fails(&instance, &a.url("/redirect"), "127.0.0.2 is not in allowedDomains").await;
    }
    assert_eq!(b.connections(), 0);
    assert!(udp.recv(&mut [0; 16]).is_err());
}
