//! Waits that fail the test instead of hanging it.

use std::time::Duration;

/// How long any one wait may take. Generous, because tests must pass on a heavily loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Awaits `future`, and panics with `what` if it takes longer than [`PATIENCE`].
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Asks `probe` until it has an answer. Only for what sends no event, such as a foreign process's state.
pub async fn eventually<T, F: Future<Output = Option<T>>>(what: &str, mut probe: impl FnMut() -> F) -> T {
    within(what, async {
        let mut pause = Duration::from_millis(2);
        loop {
            if let Some(answer) = probe().await {
                return answer;
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    })
    .await
}
