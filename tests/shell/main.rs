//! The shell, through both doors of the real binary.

mod commands;
mod jail;
mod promise;
mod streaming;

use drover_testkit::{Client, Session};
use serde_json::{Value, json};

/// A session with a shell and no browser, and with `fields`.
async fn shell(client: &Client, mut fields: Value) -> Session {
    (fields["browser"], fields["shell"], fields["timeout"]) = (json!(false), json!(true), json!(3600));
    client.create(fields).await
}
