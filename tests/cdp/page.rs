//! What the bare client does in a page.

use serde_json::{Value, json};

use crate::socket::Socket;

impl Socket {
    /// Connected, and attached to the first tab.
    pub async fn on_page(url: &str) -> Self {
        let mut socket = Self::open(url).await;
        let target = socket.ok("Target.getTargets", json!({})).await["targetInfos"][0]["targetId"].take();
        let attach = json!({"targetId": target, "flatten": true});
        socket.session = socket.ok("Target.attachToTarget", attach).await["sessionId"].take();
        socket
    }

    pub async fn evaluate(&mut self, expression: &str) -> Value {
        let evaluate = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        self.ok("Runtime.evaluate", evaluate).await["result"]["value"].take()
    }
}
