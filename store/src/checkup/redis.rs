//! Redis's settings and state, and whether the encryption keys open what it holds.

use std::time::Duration;

use drover_schemas::{ErrorCode, Worker};

use super::{Finding, Verdict, attempt, is_nearly_full, vitals::Vitals};
use crate::{Options, redis::Redis};

const REDIS: &str = "redis";
const KEY: &str = "encryption-key";
/// A ticket for a stream lasts 30 s, and is made on one machine and checked on another.
const MOST_SKEW: Duration = Duration::from_secs(15);

/// With the fleet's workers, if Redis lists them. `needs_key` says that the encryption key may not be left out.
pub async fn redis(options: &Options, needs_key: bool) -> (Vec<Finding>, Option<Vec<Worker>>) {
    let keyring = (needs_key || !options.encryption_key.expose().is_empty()).then(|| options.keyring());
    let usable = keyring.as_ref().and_then(|keyring| keyring.as_ref().ok()).cloned();
    let (mut findings, mut workers, mut opened) = (Vec::new(), None, None);
    let checked = async {
        let keyring = usable.unwrap_or_else(|| "00".repeat(32).parse().expect("64 digits"));
        let fix = "run one primary of Redis 6.2+ with `appendonly yes` and `maxmemory-policy noeviction`, and check the address \
                   and the credentials in --redis";
        let redis = attempt(REDIS, fix, Redis::connect(options, keyring)).await?;
        let fix = "let Drover's Redis user run scripts and TIME, and read and write the keys `drover:*`";
        findings = judge(&attempt(REDIS, fix, redis.vitals()).await?);
        if findings.iter().all(|finding| finding.status != Verdict::Failed) {
            attempt(REDIS, fix, redis.try_writing()).await?;
            workers = Some(attempt(REDIS, fix, redis.workers(None)).await?);
            opened = Some(redis.try_reading().await);
        }
        Ok(())
    };
    if let Err(failed) = checked.await {
        findings = vec![failed];
    }
    findings.extend(keyring.map(|keyring| match (keyring, opened) {
        (Err(error), _) => Finding::failed(KEY, error, "give every dispatcher and worker the same --encryption-key"),
        (_, Some(Err(error))) if error.code == ErrorCode::SnapshotUnreadable => {
            Finding::failed(KEY, error, "add the key that wrote it to --encryption-key, after the first")
        }
        (_, Some(Ok(read @ 1..))) => Finding::ok(KEY, format!("it opens the sessions that were tried: {read}")),
        _ => Finding::ok(KEY, "it is well formed; there was no session to try it on"),
    }));
    (findings, workers)
}

/// Each fault, or else one finding that says so.
fn judge(vitals: &Vitals) -> Vec<Finding> {
    let Vitals { version, used_memory, max_memory, skew, .. } = vitals;
    let lax = vitals.appendfsync.as_deref().filter(|when| *when != "always");
    let faults = [
        vitals.is_replica.then(|| Finding::failed(REDIS, "it is a replica", "give --redis the primary's address")),
        vitals.aof_is_failing.then(|| Finding::failed(REDIS, "it cannot write its AOF", "free or repair its disk")),
        (*max_memory > 0 && is_nearly_full(*used_memory, *max_memory)).then(|| {
            let (detail, fix) = (format!("it uses {used_memory} of its {max_memory} bytes"), "raise `maxmemory`");
            if used_memory < max_memory {
                Finding::warning(REDIS, detail, fix)
            } else {
                Finding::failed(REDIS, detail, fix)
            }
        }),
        lax.map(|when| {
            let detail = format!("with `appendfsync {when}`, a power cut can lose commands that were acknowledged");
            Finding::warning(REDIS, detail, "set `appendfsync always`")
        }),
        (*skew > MOST_SKEW).then(|| {
            let detail = format!("its clock and this machine's are {} s apart", skew.as_secs());
            Finding::warning(REDIS, detail, "run NTP on every machine of the fleet")
        }),
    ];
    let mut findings = Vec::from_iter(faults.into_iter().flatten());
    if findings.is_empty() {
        let fsync = if vitals.appendfsync.is_some() { "an fsync for each write" } else { "`appendfsync` not shown" };
        findings.push(Finding::ok(REDIS, format!("version {version}, with AOF, no eviction, and {fsync}")));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_is_found_by_itself() {
        let fit = || Vitals { version: "7.0.15".into(), used_memory: 95, ..Vitals::default() };
        for (vitals, status, text) in [
            (fit(), Verdict::Ok, "not shown"),
            (Vitals { version: "10.0.0".into(), max_memory: 200, ..fit() }, Verdict::Ok, "10.0.0"),
            (Vitals { aof_is_failing: true, ..fit() }, Verdict::Failed, "AOF"),
            (Vitals { max_memory: 100, ..fit() }, Verdict::Warning, "95 of its 100"),
            (Vitals { skew: Duration::from_secs(60), ..fit() }, Verdict::Warning, "60 s apart"),
        ] {
            let findings = judge(&vitals);
            assert!(
                matches!(&findings[..], [one] if one.status == status && one.detail.contains(text)),
                "{findings:?}"
            );
        }
    }
}
