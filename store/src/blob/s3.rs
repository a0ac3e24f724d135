//! The S3 back end. The SDK's own retries and timeouts are off: every wait is bounded here.

use std::{error::Error, ops::Range, time::Duration};

use aws_config::{
    environment::EnvironmentVariableRegionProvider, meta::region::RegionProviderChain,
    profile::ProfileFileRegionProvider,
};
use aws_sdk_s3::{
    Client,
    config::{
        BehaviorVersion, Builder, Credentials, Region, RequestChecksumCalculation, ResponseChecksumValidation,
        StalledStreamProtectionConfig, http::HttpResponse, retry::RetryConfig, timeout::TimeoutConfig,
    },
    error::{ProvideErrorMetadata, SdkError},
};
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::Instant;

use super::{BlobError, Object, Result, buffer};
use crate::tls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long S3 may be silent. An upload gets a second more for each MiB.
const PATIENCE: Duration = Duration::from_secs(5);
/// S3 says nothing until it has copied the whole object.
const COPY_PATIENCE: Duration = Duration::from_secs(15);
/// No new attempt starts later than this after the first.
const RETRY_WINDOW: Duration = Duration::from_secs(6);
const DEFAULT_REGION: Region = Region::from_static("us-east-1");
const ESCAPED_IN_SOURCE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

/// Fixed S3 credentials, for the region `us-east-1`.
#[derive(Clone)]
pub struct S3Login {
    pub access_key: String,
    pub secret_key: String,
}

#[derive(Debug)]
pub(super) struct S3 {
    client: Client,
    bucket: String,
    /// Empty, or ends with a slash.
    prefix: String,
}

/// How one attempt failed.
enum Failure {
    Missing,
    Transient(String),
    Refused(String),
}

impl<E: ProvideErrorMetadata + Error + 'static> From<SdkError<E, HttpResponse>> for Failure {
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let SdkError::ServiceError(answer) = &error else {
            return if tls::caused(&error) { Self::Refused(causes(&error)) } else { Self::Transient(causes(&error)) };
        };
        let (status, code) = (answer.raw().status().as_u16(), error.code().unwrap_or_default());
        let text = format!("{status} {code} {}", error.message().unwrap_or_default()).trim_end().to_owned();
        match (status, code) {
            (_, "NoSuchKey") => Self::Missing,
            // A copy that fails midway reports it in the body of a 200.
            (200 | 408 | 409 | 429 | 500.., _) | (_, "RequestTimeout") => Self::Transient(text),
            _ => Self::Refused(text),
        }
    }
}

impl S3 {
    /// `location` is `bucket` or `bucket/prefix`. `authorities` is PEM text that has been checked.
    pub async fn connect(
        location: &str,
        endpoint: Option<&str>,
        login: Option<S3Login>,
        authorities: Option<String>,
    ) -> Result<Self> {
        let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
        if super::checked(bucket).is_err() {
            return Err(BlobError::Invalid("give s3://bucket/prefix, with a valid bucket name and no login".into()));
        }
        let is_http = |url: &str| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !endpoint.is_none_or(is_http) {
            return Err(BlobError::Invalid("the S3 endpoint must be an http:// or https:// URL".into()));
        }
        let prefix = prefix.split('/').filter(|part| !part.is_empty()).map(|part| format!("{part}/")).collect();
        // The system's stay trusted, since the same client fetches temporary credentials.
        let trusted = authorities.into_iter().fold(TrustStore::default(), TrustStore::with_pem_certificate);
        let tls = TlsContext::builder().with_trust_store(trusted).build();
        let tls = tls.map_err(|error| BlobError::Invalid(causes(&error)))?;
        Ok(Self { client: client(endpoint, login, tls).await, bucket: bucket.to_owned(), prefix })
    }

    /// Fails if S3 turns down the credentials or the bucket, or its certificate is not trusted.
    pub async fn greet(&self) -> Result<()> {
        let list = self.client.list_objects_v2().bucket(&self.bucket).prefix(self.full("checks/")).max_keys(1);
        match within(PATIENCE, list.send()).await {
            Err(Failure::Refused(why)) => return Err(BlobError::Invalid(format!("s3://{}: {why}", self.bucket))),
            Err(Failure::Transient(why)) => {
                tracing::warn!(why, "S3 cannot be reached, so snapshots cannot be saved yet")
            }
            Ok(_) | Err(Failure::Missing) => {}
        }
        Ok(())
    }

    pub async fn put(&self, key: &str, data: Bytes) -> Result<()> {
        let patience = PATIENCE + Duration::from_secs(data.len() as u64 >> 20);
        let put = || self.client.put_object().bucket(&self.bucket).key(self.full(key)).body(data.clone().into());
        self.retrying(key, || within(patience, put().send())).await.map(drop)
    }

    pub async fn get(&self, key: &str, range: Option<Range<u64>>) -> Result<Bytes> {
        let range = range.map(|range| format!("bytes={}-{}", range.start, range.end - 1));
        self.retrying(key, || self.get_once(key, range.clone())).await
    }

    async fn get_once(&self, key: &str, range: Option<String>) -> std::result::Result<Bytes, Failure> {
        let request = self.client.get_object().bucket(&self.bucket).key(self.full(key)).set_range(range);
        let answer = within(PATIENCE, async {
            match request.send().await {
                Err(error) if error.raw_response().is_some_and(|raw| raw.status().as_u16() == 416) => Ok(None),
                other => other.map(Some).map_err(Failure::from),
            }
        });
        let Some(mut object) = answer.await? else { return Ok(Bytes::new()) };
        let mut data = buffer::with_room_for(object.content_length.unwrap_or(0).clamp(0, 64 << 20) as usize);
        let broken = |error| Failure::Transient(causes(&error));
        while let Some(frame) = within(PATIENCE, async { object.body.try_next().await.map_err(broken) }).await? {
            data.extend_from_slice(&frame);
        }
        Ok(data.into())
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<Object>> {
        let request = self.client.list_objects_v2().bucket(&self.bucket).prefix(self.full(prefix));
        let (mut objects, mut next) = (Vec::new(), None);
        loop {
            let ask = || within(PATIENCE, request.clone().set_continuation_token(next.clone()).send());
            let page = self.retrying(prefix, ask).await?;
            objects.extend(page.contents().iter().filter_map(|object| {
                let key = object.key()?.strip_prefix(&self.prefix)?.to_owned();
                Some(Object { key, size: object.size()?.try_into().ok()? })
            }));
            next = page.next_continuation_token.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(objects);
            }
        }
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let delete = || self.client.delete_object().bucket(&self.bucket).key(self.full(key));
        match self.retrying(key, || within(PATIENCE, delete().send())).await {
            Ok(_) | Err(BlobError::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let source = format!("{}/{}", self.bucket, utf8_percent_encode(&self.full(from), ESCAPED_IN_SOURCE));
        let copy = || self.client.copy_object().bucket(&self.bucket).key(self.full(to)).copy_source(&source);
        self.retrying(from, || within(COPY_PATIENCE, copy().send())).await.map(drop)
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    async fn retrying<T, F>(&self, key: &str, attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = std::result::Result<T, Failure>>,
    {
        let last_start = Instant::now() + RETRY_WINDOW;
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_times(4).with_jitter();
        let worth_retrying =
            |failure: &Failure| matches!(failure, Failure::Transient(_)) && Instant::now() < last_start;
        attempt.retry(pauses).when(worth_retrying).await.map_err(|failure| match failure {
            Failure::Missing => BlobError::NotFound(key.to_owned()),
            Failure::Transient(why) | Failure::Refused(why) => {
                BlobError::Unavailable(format!("s3://{}/{}: {why}", self.bucket, self.full(key)))
            }
        })
    }
}

async fn within<T, E: Into<Failure>>(
    patience: Duration,
    request: impl Future<Output = std::result::Result<T, E>>,
) -> std::result::Result<T, Failure> {
    match tokio::time::timeout(patience, request).await {
        Ok(answer) => answer.map_err(Into::into),
        Err(_) => Err(Failure::Transient(format!("no answer in {patience:?}"))),
    }
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

async fn client(endpoint: Option<&str>, login: Option<S3Login>, tls: TlsContext) -> Client {
    let http = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring));
    let http = http.tls_context(tls).build_https();
    let mut config = match login {
        Some(S3Login { access_key, secret_key }) => Builder::new()
            .behavior_version(BehaviorVersion::latest())
            .http_client(http)
            .region(DEFAULT_REGION)
            .credentials_provider(Credentials::new(access_key, secret_key, None, None, "drover")),
        None => {
            let mut chain = aws_config::defaults(BehaviorVersion::latest()).http_client(http);
            if endpoint.is_some() {
                // The default chain would end by asking EC2's metadata service, which knows nothing of this endpoint.
                let region = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new());
                chain = chain.region(region.or_else(ProfileFileRegionProvider::new()).or_else(DEFAULT_REGION));
            }
            let shared = chain.load().await;
            Builder::from(&shared).region(shared.region().cloned().unwrap_or(DEFAULT_REGION))
        }
    };
    if let Some(endpoint) = endpoint {
        config = config
            .endpoint_url(endpoint)
            .force_path_style(true)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    }
    let config = config
        .retry_config(RetryConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .timeout_config(TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).build());
    Client::from_conf(config.build())
}
