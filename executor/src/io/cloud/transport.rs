//! Sends the requests of a client, and gives up on one only when it is idle.
//!
//! A transfer may take any time on a slow network. The crate's own limit for a silent server counts
//! from the start of a request until its reply, so **an upload must not go through its client**.

use std::{
    convert::Infallible,
    future::Future,
    pin::{Pin, pin},
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{CONTENT_LENGTH, ETAG, TRANSFER_ENCODING},
};
use http_body_util::BodyExt;
use object_store::{
    ClientConfigKey, ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
        HttpService, ReqwestConnector,
    },
};
use reqwest::{NoProxy, Proxy, tls::Certificate};
use tamis_core::sync::lock;
use tokio::{
    sync::OnceCell,
    time::{Instant, timeout, timeout_at},
};

/// An upload shows its progress each time that the connection takes this many bytes. The
/// connection holds up to 16 such pieces, which must leave within the idle time.
const PIECE_BYTES: usize = 8 << 10;

/// Makes the transport of each client.
#[derive(Debug)]
pub struct Connector {
    /// How long a request may go without sending or receiving anything.
    pub idle_time: Duration,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let options = options
            .clone()
            .with_timeout_disabled()
            .with_read_timeout(self.idle_time);
        Ok(HttpClient::new(Transport {
            client: ReqwestConnector::default().connect(&options)?,
            upload_client: OnceCell::new(),
            options,
            idle_time: self.idle_time,
        }))
    }
}

#[derive(Debug)]
struct Transport {
    client: HttpClient,
    /// It is made for the first upload.
    upload_client: OnceCell<reqwest::Client>,
    options: ClientOptions,
    idle_time: Duration,
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if request.method() == Method::PUT && request.body().content_length() > PIECE_BYTES {
            return self.upload(request).await;
        }
        let mut reply = self.client.execute(request).await?;
        allow_chunks(reply.status(), reply.headers_mut());
        Ok(reply)
    }
}

impl Transport {
    async fn upload(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let make_client = || async { upload_client(&self.options) };
        let client = self.upload_client.get_or_try_init(make_client).await;
        let client = client.map_err(http_error)?;
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let last_progress = Arc::new(Mutex::new(Instant::now()));
        let mut headers = head.headers;
        headers.insert(CONTENT_LENGTH, body.len().into());
        let request = client
            .put(head.uri.to_string())
            .headers(headers)
            .body(watched_body(body, last_progress.clone()));
        let reply = self.while_busy(pin!(request.send()), &last_progress).await;
        let reply = reply?.map_err(http_error)?;
        let status = reply.status();
        let headers = reply.headers().clone();
        let text = timeout(self.idle_time, reply.bytes()).await;
        let text = text.map_err(|elapsed| HttpError::new(HttpErrorKind::Timeout, elapsed))?;
        let mut reply = HttpResponse::new(text.map_err(http_error)?.into());
        *reply.status_mut() = status;
        *reply.headers_mut() = headers;
        Ok(reply)
    }

    /// Waits for some work, until the idle time has passed since its last progress.
    async fn while_busy<T>(
        &self,
        mut work: Pin<&mut impl Future<Output = T>>,
        last_progress: &Mutex<Instant>,
    ) -> Result<T, HttpError> {
        loop {
            let since = *lock(last_progress);
            match timeout_at(since + self.idle_time, work.as_mut()).await {
                Ok(result) => return Ok(result),
                Err(_) if *lock(last_progress) > since => {}
                Err(elapsed) => return Err(HttpError::new(HttpErrorKind::Timeout, elapsed)),
            }
        }
    }
}

/// A body that notes the time whenever a piece of it is taken.
fn watched_body(body: Bytes, last_progress: Arc<Mutex<Instant>>) -> reqwest::Body {
    let starts = stream::iter((0..body.len()).step_by(PIECE_BYTES));
    reqwest::Body::wrap_stream(starts.map(move |start| {
        *lock(&last_progress) = Instant::now();
        Ok::<_, Infallible>(body.slice(start..body.len().min(start + PIECE_BYTES)))
    }))
}

/// A client without any time limit, which takes the same route and trusts the same servers as the
/// crate's.
fn upload_client(options: &ClientOptions) -> reqwest::Result<reqwest::Client> {
    let setting = |key| options.get_config_value(&key);
    let is_on = |key| is_true(setting(key).as_deref());
    let mut builder = reqwest::Client::builder()
        .http1_only()
        .user_agent(setting(ClientConfigKey::UserAgent).unwrap_or_else(|| "tamis".into()))
        .https_only(!is_on(ClientConfigKey::AllowHttp))
        .danger_accept_invalid_certs(is_on(ClientConfigKey::AllowInvalidCertificates));
    if is_on(ClientConfigKey::NoSystemCertificates) {
        builder = builder.tls_certs_only([]);
    }
    if let Some(url) = setting(ClientConfigKey::ProxyUrl) {
        let excluded = setting(ClientConfigKey::ProxyExcludes).unwrap_or_default();
        builder = builder.proxy(Proxy::all(url)?.no_proxy(NoProxy::from_string(&excluded)));
        if let Some(pem) = setting(ClientConfigKey::ProxyCaCertificate) {
            builder = builder.tls_certs_merge([Certificate::from_pem(pem.as_bytes())?]);
        }
    }
    builder.build()
}

/// Whether the value of a variable switches a setting on.
pub fn is_true(value: Option<&str>) -> bool {
    let value = value.unwrap_or_default().to_lowercase();
    ["1", "true", "on", "yes", "y"].contains(&value.as_str())
}

/// The kind decides whether the crate tries again. The URL may hold a signature.
fn http_error(error: reqwest::Error) -> HttpError {
    let kind = if error.is_connect() {
        HttpErrorKind::Connect
    } else if error.is_timeout() {
        HttpErrorKind::Timeout
    } else if error.is_builder() || error.is_redirect() {
        HttpErrorKind::Unknown
    } else {
        HttpErrorKind::Interrupted
    };
    HttpError::new(kind, error.without_url())
}

/// The crate refuses a reply without a length, though it reads each to its end. A reply in chunks
/// marks its own end, so it is given a length of zero. Any other stays refused, because it would
/// look whole if it were cut short.
fn allow_chunks(status: StatusCode, headers: &mut HeaderMap) {
    let is_chunked = headers
        .get(TRANSFER_ENCODING)
        .is_some_and(|coding| coding.as_bytes().eq_ignore_ascii_case(b"chunked"));
    if is_chunked && !headers.contains_key(CONTENT_LENGTH) {
        headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        // With an ETag, the crate would use that length to resume a whole file that was cut.
        if status != StatusCode::PARTIAL_CONTENT {
            headers.remove(ETAG);
        }
    }
}
