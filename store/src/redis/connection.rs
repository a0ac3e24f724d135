//! One connection to Redis, made again whenever it fails.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use drover_schemas::{Error, ErrorCode};
use redis::{
    AsyncConnectionConfig, ClientTlsConfig, FromRedisValue, IntoConnectionInfo, Script, TlsCertificates,
    aio::MultiplexedConnection,
};
use serde_json::Value;

use crate::{Options, StartError, keyring::Keyring, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Redis did not answer, or refused. The script may have run all the same.
#[derive(Debug, thiserror::Error)]
#[error("Redis is unavailable: {0}")]
pub struct RedisError(#[from] redis::RedisError);

impl From<RedisError> for Error {
    fn from(error: RedisError) -> Self {
        ErrorCode::Unavailable.because(error.to_string())
    }
}

#[derive(Clone)]
pub struct Redis {
    client: redis::Client,
    current: Arc<parking_lot::Mutex<Option<Arc<MultiplexedConnection>>>>,
    connecting: Arc<tokio::sync::Mutex<()>>,
    pub(super) keyring: Keyring,
}

impl Redis {
    /// Connects as the flags say, and checks that the server is fit for use.
    pub async fn connect(options: &Options, keyring: Keyring) -> Result<Self, StartError> {
        let failed = |error: RedisError| StartError::new("--redis", tls::with_advice(error.0, "--redis-ca"));
        let mut redis = Self::new(options.redis.expose(), keyring).map_err(|_| {
            let form = "give redis://[USER][:PASSWORD@]HOST:PORT or rediss://…, with the password percent-encoded";
            StartError::new("--redis", form)
        })?;
        if let Some(certificates) = certificates(options)? {
            let info = redis.client.get_connection_info().clone();
            redis.client = redis::Client::build_with_tls(info, certificates).map_err(|error| failed(error.into()))?;
        }
        match redis.misconfiguration().await.map_err(failed)? {
            Some(fault) => Err(StartError::new("--redis", fault)),
            None => Ok(redis),
        }
    }

    /// Connects on first use.
    pub fn new(url: &str, keyring: Keyring) -> Result<Self, RedisError> {
        let info = url.into_connection_info()?;
        let tcp = info.tcp_settings().clone().set_nodelay(true);
        let client = redis::Client::open(info.set_tcp_settings(tcp))?;
        Ok(Self { client, current: Arc::default(), connecting: Arc::default(), keyring })
    }

    /// The same server, on a connection that shares no queue with this one.
    pub fn apart(&self) -> Self {
        Self { current: Arc::default(), connecting: Arc::default(), ..self.clone() }
    }

    /// What about the server's configuration would break Drover's promise.
    pub async fn misconfiguration(&self) -> Result<Option<&'static str>, RedisError> {
        // Managed services tend to forbid CONFIG, but not INFO.
        let info: redis::InfoDict = self.query(&redis::cmd("INFO")).await?;
        let is = |name, value| info.get::<String>(name).as_deref() == Some(value);
        let version = info.get::<String>("redis_version").unwrap_or_default();
        Ok(if is_too_old(&version) {
            Some("it lacks commands that Drover uses: run Redis 6.2 or later")
        } else if !is("aof_enabled", "1") {
            Some("it would forget sessions on a restart: set `appendonly yes`")
        } else if !is("maxmemory_policy", "noeviction") {
            Some("it may evict sessions: set `maxmemory-policy noeviction`")
        } else if is("cluster_enabled", "1") {
            Some("Redis Cluster is not supported: use one primary")
        } else {
            None
        })
    }

    pub async fn ping(&self) -> Result<(), RedisError> {
        self.query(&redis::cmd("PING")).await
    }

    pub(crate) async fn query<T: FromRedisValue>(&self, command: &redis::Cmd) -> Result<T, RedisError> {
        self.attempt(|mut connection| async move { command.query_async(&mut connection).await }).await
    }

    pub(super) async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        args: &Value,
        bytes: &[&[u8]],
    ) -> Result<T, RedisError> {
        let mut invocation = script.arg(args.to_string());
        for part in bytes {
            invocation.arg(*part);
        }
        let invocation = &invocation;
        self.attempt(|mut connection| async move { invocation.invoke_async(&mut connection).await }).await
    }

    /// For a write whose outcome has to be known: repeats it until Redis answers.
    pub(super) async fn run_until_answered<T: FromRedisValue>(
        &self,
        script: &Script,
        args: &Value,
        bytes: &[&[u8]],
    ) -> T {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(10))
            .with_max_delay(Duration::from_millis(200))
            .with_jitter()
            .with_total_delay(Some(Duration::from_secs(10)))
            .without_max_times();
        loop {
            match (|| self.run(script, args, bytes)).retry(backoff).await {
                Ok(answer) => return answer,
                Err(error) => tracing::warn!(%error, "still waiting for Redis"),
            }
        }
    }

    /// A connection that has gone stale fails once, so one that was dropped is given a second try.
    async fn attempt<T, F: Future<Output = redis::RedisResult<T>>>(
        &self,
        call: impl Fn(MultiplexedConnection) -> F,
    ) -> Result<T, RedisError> {
        let mut first = true;
        loop {
            let connection = self.connection().await?;
            let error = match call((*connection).clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            // Any failure may mean a dead socket, or a primary that has become a replica.
            self.current.lock().take_if(|current| Arc::ptr_eq(current, &connection));
            if !(std::mem::take(&mut first) && error.is_connection_dropped()) {
                return Err(error.into());
            }
        }
    }

    async fn connection(&self) -> Result<Arc<MultiplexedConnection>, redis::RedisError> {
        if let Some(connection) = self.current.lock().clone() {
            return Ok(connection);
        }
        let connect = async {
            let _alone = self.connecting.lock().await;
            if let Some(connection) = self.current.lock().clone() {
                return Ok(connection);
            }
            let config =
                AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(Some(RESPONSE_TIMEOUT));
            let connection = Arc::new(self.client.get_multiplexed_async_connection_with_config(&config).await?);
            *self.current.lock() = Some(connection.clone());
            Ok(connection)
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connect).await.map_err(std::io::Error::from)?
    }
}

fn certificates(options: &Options) -> Result<Option<TlsCertificates>, StartError> {
    let root_cert = options.redis_ca.as_deref().map(|path| tls::authorities(("--redis-ca", path))).transpose()?;
    let files = options.redis_cert.as_deref().zip(options.redis_key.as_deref());
    let identity = files.map(|(cert, key)| tls::identity(("--redis-cert", cert), ("--redis-key", key))).transpose()?;
    let client_tls =
        identity.map(|own| ClientTlsConfig { client_cert: own.certificates.into(), client_key: own.key.into() });
    let given = root_cert.is_some() || client_tls.is_some();
    Ok(given.then(|| TlsCertificates { client_tls, root_cert: root_cert.map(Into::into) }))
}

/// A server that does not give its version gets the benefit of the doubt.
fn is_too_old(version: &str) -> bool {
    version.split('.').map(|number| number.parse().unwrap_or(u32::MAX)).lt([6, 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        assert_eq!(["6.0.16", "6.2.0", "10.0.1", ""].map(is_too_old), [true, false, false, false]);
    }
}
