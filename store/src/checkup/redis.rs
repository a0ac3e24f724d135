//! Redis's settings and state, and whether the encryption keys open what it holds.

use std::time::Duration;

use drover_schemas::{Error, ErrorCode, Worker};

use super::{Finding, Verdict, attempt, is_nearly_full, no_key, vitals::Vitals};
use crate::{
    Options,
    keyring::Keyring,
    redis::{Redis, Sealed},
};

const REDIS: &str = "redis";
const KEY: &str = "encryption-key";
const MOST_NAMED: usize = 100;
/// A ticket for a stream lasts 30 s, and is made on one machine and checked on another.
const MOST_SKEW: Duration = Duration::from_secs(15);

/// With the fleet's workers, if Redis lists them. `needs_key` says that the encryption key may not be left out.
pub async fn redis(options: &Options, needs_key: bool) -> (Vec<Finding>, Option<Vec<Worker>>) {
    let keyring = (needs_key || !options.encryption_key.expose().is_empty()).then(|| options.keyring());
    let usable = keyring.as_ref().and_then(|keyring| keyring.as_ref().ok()).cloned();
    let (mut findings, mut workers, mut opened) = (Vec::new(), None, None);
    let checked = async {
        let keyring = usable.clone().unwrap_or_else(no_key);
        let fix = "run one primary of Redis 6.2+ with `appendonly yes` and `maxmemory-policy noeviction`, and check the address \
                   and the credentials in --redis";
        let redis = attempt(REDIS, fix, Redis::connect(options, keyring)).await?;
        let fix = "let Drover's Redis user run scripts and TIME, and read and write the keys `drover:*`";
        findings = judge(&attempt(REDIS, fix, redis.vitals()).await?);
        if findings.iter().all(|finding| finding.status != Verdict::Failed) {
            attempt(REDIS, fix, redis.try_writing()).await?;
            workers = Some(attempt(REDIS, fix, redis.workers(None)).await?);
            if usable.is_some() {
                opened = Some((redis.sealed().await.unwrap_or_default(), redis.try_reading().await));
            }
        }
        Ok(())
    };
    if let Err(failed) = checked.await {
        findings = vec![failed];
    }
    findings.extend(keyring.map(|keyring| match keyring {
        Err(error) => Finding::failed(KEY, error, "give every dispatcher and worker the same --encryption-key"),
        Ok(keyring) => {
            let (records, read) = opened.unwrap_or((Vec::new(), Ok(0)));
            judge_keys(&keyring, &records, read)
        }
    }));
    (findings, workers)
}

/// `read` is how many sessions' records were opened as a sample.
fn judge_keys(keyring: &Keyring, records: &[Sealed], read: Result<usize, Error>) -> Finding {
    let given = format!("--encryption-key has {}", keyring.ids().join(", "));
    let locked = Vec::from_iter(records.iter().filter(|record| !keyring.holds(record.key)));
    if !locked.is_empty() {
        let named = locked.iter().take(MOST_NAMED).map(|record| format!("{record} needs key {}", record.key));
        let more = (locked.len() > MOST_NAMED).then(|| format!("and {} more", locked.len() - MOST_NAMED));
        let detail = format!("{given}, but {}", Vec::from_iter(named.chain(more)).join("; "));
        let fix = "add the key that wrote them to --encryption-key, after the first: give doctor any key, and it shows \
                   that key's id here. If the key is lost, release the sessions and delete the contexts";
        return Finding::failed(KEY, detail, fix);
    }
    let older = match records.iter().filter(|record| record.key != keyring.current()).count() {
        0 => String::new(),
        older => format!("; records under another key than the first: {older}"),
    };
    match read {
        Err(error) if error.code == ErrorCode::SnapshotUnreadable => {
            Finding::failed(KEY, error, "run the release of Drover that wrote it, or a later one")
        }
        Ok(read @ 1..) => Finding::ok(KEY, format!("{given}, and opens the sessions that were tried: {read}{older}")),
        _ => Finding::ok(KEY, format!("{given}; there was no session to try it on{older}")),
    }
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
        vitals.appendfsync.is_none().then(|| {
            let detail = "this user may not read `appendfsync`; unless it is `always`, a power cut can lose commands";
            Finding::warning(
                REDIS,
                detail,
                "as Redis's administrator, check that `CONFIG GET appendfsync` says `always`",
            )
        }),
        (*skew > MOST_SKEW).then(|| {
            let detail = format!("its clock and this machine's are {} s apart", skew.as_secs());
            Finding::warning(REDIS, detail, "run NTP on every machine of the fleet")
        }),
    ];
    let mut findings = Vec::from_iter(faults.into_iter().flatten());
    if findings.is_empty() {
        findings
            .push(Finding::ok(REDIS, format!("version {version}, with AOF, no eviction, and an fsync for each write")));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_is_found_by_itself() {
        let fit = || Vitals {
            version: "7.0.15".into(),
            used_memory: 95,
            appendfsync: Some("always".into()),
            ..Vitals::default()
        };
        for (vitals, status, text) in [
            (fit(), Verdict::Ok, "an fsync"),
            (Vitals { appendfsync: None, ..fit() }, Verdict::Warning, "may not read `appendfsync`"),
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
