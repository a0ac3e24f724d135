//! What `drover doctor` asks of Redis.

use std::time::{Duration, SystemTime};

use drover_schemas::{Error, SessionRef};

use crate::redis::{Redis, RedisError};

#[derive(Clone, Debug, Default)]
pub struct Vitals {
    pub version: String,
    pub is_replica: bool,
    pub aof_is_failing: bool,
    /// `None` where `CONFIG` is forbidden.
    pub appendfsync: Option<String>,
    pub used_memory: u64,
    /// 0 for no limit.
    pub max_memory: u64,
    /// Between its clock and this machine's.
    pub skew: Duration,
}

impl Redis {
    pub(super) async fn vitals(&self) -> Result<Vitals, RedisError> {
        let info: redis::InfoDict = self.query(&redis::cmd("INFO")).await?;
        let text = |name| info.get::<String>(name).unwrap_or_default();
        let setting = self.query::<Vec<String>>(redis::cmd("CONFIG").arg("GET").arg("appendfsync")).await;
        let theirs =
            SystemTime::UNIX_EPOCH + Duration::from_secs(self.query::<(u64, u64)>(&redis::cmd("TIME")).await?.0);
        Ok(Vitals {
            version: text("redis_version"),
            is_replica: text("role") == "slave",
            aof_is_failing: text("aof_last_write_status") == "err",
            appendfsync: setting.ok().and_then(|mut pair| pair.pop()),
            used_memory: info.get("used_memory").unwrap_or_default(),
            max_memory: info.get("maxmemory").unwrap_or_default(),
            skew: theirs.elapsed().unwrap_or_else(|ahead| ahead.duration()),
        })
    }

    /// Proves that this user may run scripts and write.
    pub(super) async fn try_writing(&self) -> Result<(), RedisError> {
        self.census().await?;
        self.query(redis::cmd("SET").arg("drover:doctor").arg("").arg("PX").arg(1)).await
    }

    /// Reads a few sessions' records, running and not, and says how many there were.
    pub(super) async fn try_reading(&self) -> Result<usize, Error> {
        let mut read = 0;
        for list in ["drover:leases", "drover:due"] {
            for id in self.query::<Vec<String>>(redis::cmd("ZRANGE").arg(list).arg(0).arg(4)).await? {
                let hash = format!("drover:session:{id}");
                let Some(namespace) = self.query::<Option<String>>(redis::cmd("HGET").arg(hash).arg("ns")).await?
                else {
                    continue;
                };
                read += usize::from(self.record(&namespace.parse()?, &id.parse::<SessionRef>()?).await?.is_some());
            }
        }
        Ok(read)
    }
}
