//! The client for a URL, set up from the environment.
//!
//! A client holds connections and credentials, so the last few are kept. **One is reused only while
//! the environment is the same**, and never by a forked child, which shares its parent's sockets.

use std::{
    env, mem,
    path::{Path, PathBuf},
    process,
    sync::{Arc, Mutex},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use object_store::{
    BackoffConfig, ClientConfigKey, ClientOptions, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    azure::{AzureConfigKey, MicrosoftAzureBuilder},
    gcp::GoogleCloudStorageBuilder,
    http::HttpBuilder,
    path::Path as Key,
};
use percent_encoding::percent_decode_str;
use tamis_core::{Error, Result, error::in_file, sync::lock};

use super::{
    error::{CloudError, describe},
    transport::{Connector, is_true},
};
use crate::io::url::{Service, Url};

/// Allows `http://` paths.
const ALLOW_HTTP: &str = "TAMIS_ALLOW_HTTP";

/// The seconds for which a request may be idle.
const IDLE_TIMEOUT: &str = "TAMIS_IDLE_TIMEOUT";

const DEFAULT_IDLE_TIME: Duration = Duration::from_secs(30);

/// The starts of the names of the variables that set up a client.
const SETTING_PREFIXES: [&str; 6] = [
    "AWS_",
    "GOOGLE_",
    "AZURE_",
    "SERVICE_ACCOUNT",
    ALLOW_HTTP,
    IDLE_TIMEOUT,
];

/// The variables with one of these words in their names are secret.
const SECRET_WORDS: [&str; 6] = ["KEY", "SECRET", "TOKEN", "SAS", "PROXY", "PASSWORD"];

const MAX_KEPT_CLIENTS: usize = 16;

/// A server that is down is given up on after some seconds, and one that hangs after three
/// minutes. That time counts from the first attempt, which may have been a long transfer.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(50),
        max_backoff: Duration::from_secs(5),
        base: 3.0,
    },
    max_retries: 8,
    retry_timeout: Duration::from_secs(180),
};

/// An object or a folder, which need not exist.
#[derive(Clone)]
pub struct Location {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) service: Service,
    /// Its name in the store. A web server's client has the whole URL, so this is then empty.
    pub(super) key: Key,
    /// Its URL, without any secret.
    pub(super) path: PathBuf,
}

impl Location {
    /// Finds the client for a URL. It makes no request.
    pub(super) fn new(url: Url<'_>) -> Result<Self> {
        Self::try_new(url).map_err(in_file(&url.public()))
    }

    /// The same for a URL that will be written.
    pub fn of_output(url: Url<'_>) -> Result<Self> {
        if url.service == Service::Web {
            return Err(in_file(&url.public())(CloudError::ReadOnly));
        }
        Self::new(url)
    }

    fn try_new(url: Url<'_>) -> Result<Self> {
        let is_web = url.service == Service::Web;
        if url.has_secret && !is_web {
            return Err(CloudError::SecretInUrl(url.service).into());
        }
        let is_bucket_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.$".contains(&byte);
        if url.host.is_empty() || !(is_web || url.host.bytes().all(is_bucket_byte)) {
            return Err(CloudError::BadUrl.into());
        }
        let key = if is_web { "" } else { url.key };
        Ok(Self {
            key: Key::parse(key).map_err(|_| CloudError::BadUrl)?,
            store: client(url)?,
            service: url.service,
            path: url.public(),
        })
    }

    /// Another object of the same bucket.
    pub(super) fn with_key(&self, key: Key) -> Self {
        let url = Url::of(&self.path);
        Self {
            path: url.map_or_else(PathBuf::new, |url| url.with_key(key.as_ref())),
            key,
            ..self.clone()
        }
    }

    /// What lies at a relative path below it.
    pub fn join(&self, relative: &Path) -> Result<Self> {
        let key = key_of(&Path::new(self.key.as_ref()).join(relative));
        Ok(self.with_key(key.map_err(in_file(&self.path))?))
    }

    /// Its URL.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The failure of a request about it.
    pub(super) fn error(&self, error: object_store::Error) -> Error {
        in_file(&self.path)(describe(self.service, &error))
    }
}

/// A relative path as the name of an object.
pub(super) fn key_of(path: &Path) -> Result<Key, CloudError> {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
    Key::parse(names.join("/")).map_err(|_| CloudError::BadUrl)
}

/// All that a client was made from.
#[derive(PartialEq)]
struct Setup {
    root: String,
    variables: Vec<(String, String)>,
    process: u32,
}

fn client(url: Url<'_>) -> Result<Arc<dyn ObjectStore>> {
    static CLIENTS: Mutex<Vec<(Setup, Arc<dyn ObjectStore>)>> = Mutex::new(Vec::new());
    let variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| SETTING_PREFIXES.iter().any(|start| name.starts_with(start)));
    let setup = Setup {
        root: match url.service {
            Service::Web => url.text.into(),
            _ => format!("{}://{}", url.scheme.to_lowercase(), url.host),
        },
        variables: variables.collect(),
        process: process::id(),
    };
    let mut clients = lock(&CLIENTS);
    if clients.iter().any(|(own, _)| own.process != setup.process) {
        // Closing the parent's connections would need the parent's threads.
        mem::forget(mem::take(&mut *clients));
    }
    if let Some((_, client)) = clients.iter().find(|(own, _)| *own == setup) {
        return Ok(client.clone());
    }
    let client = new_client(url.service, &setup)?;
    if clients.len() == MAX_KEPT_CLIENTS {
        clients.remove(0);
    }
    clients.push((setup, client.clone()));
    Ok(client)
}

fn new_client(service: Service, setup: &Setup) -> Result<Arc<dyn ObjectStore>> {
    // This fails only if the program has chosen a provider already, which is then used.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is quick to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let root = setup.root.as_str();
    let connector = Connector {
        idle_time: idle_time()?,
    };
    let client = match service {
        Service::S3 => {
            let builder = AmazonS3Builder::from_env().with_url(root);
            let allow = AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp);
            let endpoint = builder.get_config_value(&AmazonS3ConfigKey::Endpoint);
            check_plain_http(endpoint, builder.get_config_value(&allow), "AWS_ALLOW_HTTP")?;
            builder
                .with_http_connector(connector)
                .with_retry(RETRIES)
                .build()
                .map(shared)
        }
        Service::Google => {
            let builder = GoogleCloudStorageBuilder::from_env().with_url(root);
            builder
                .with_http_connector(connector)
                .with_retry(RETRIES)
                .build()
                .map(shared)
        }
        Service::Azure => {
            let builder = MicrosoftAzureBuilder::from_env().with_url(root);
            let allow = AzureConfigKey::Client(ClientConfigKey::AllowHttp);
            let endpoint = builder.get_config_value(&AzureConfigKey::Endpoint);
            check_plain_http(
                endpoint,
                builder.get_config_value(&allow),
                "AZURE_ALLOW_HTTP",
            )?;
            builder
                .with_http_connector(connector)
                .with_retry(RETRIES)
                .build()
                .map(shared)
        }
        Service::Web => {
            let allowed = env::var(ALLOW_HTTP).ok();
            let options = ClientOptions::new().with_allow_http(is_true(allowed.as_deref()));
            check_plain_http(Some(root.into()), allowed, ALLOW_HTTP)?;
            // The crate's own error for a bad URL would quote it.
            let mut url = reqwest::Url::parse(root).map_err(|_| CloudError::BadUrl)?;
            let options = options.with_default_headers(take_login(&mut url)?);
            let builder = HttpBuilder::new().with_url(url).with_retry(RETRIES);
            builder
                .with_http_connector(connector)
                .with_client_options(options)
                .build()
                .map(shared)
        }
    };
    client.map_err(|error| CloudError::BadSettings(without_secrets(&error, setup)).into())
}

fn shared(client: impl ObjectStore) -> Arc<dyn ObjectStore> {
    Arc::new(client)
}

/// How long a request may go without sending or receiving anything.
fn idle_time() -> Result<Duration, CloudError> {
    let Ok(seconds) = env::var(IDLE_TIMEOUT) else {
        return Ok(DEFAULT_IDLE_TIME);
    };
    match seconds.parse::<u32>() {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
        _ => Err(CloudError::BadSettings(format!(
            "{IDLE_TIMEOUT} must be a whole number of seconds, from 1"
        ))),
    }
}

/// Moves the user and the password of a URL, if it has any, into a header. The client does not
/// send that header on when it is redirected to another server.
fn take_login(url: &mut reqwest::Url) -> Result<HeaderMap, CloudError> {
    let mut headers = HeaderMap::new();
    if url.username().is_empty() && url.password().is_none() {
        return Ok(headers);
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login: Vec<u8> = percent_decode_str(&login).collect();
    let value = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(login)));
    let mut value = value.map_err(|_| CloudError::BadUrl)?;
    value.set_sensitive(true);
    headers.insert(AUTHORIZATION, value);
    url.set_password(None).map_err(|()| CloudError::BadUrl)?;
    url.set_username("").map_err(|()| CloudError::BadUrl)?;
    Ok(headers)
}

/// The crate refuses plain HTTP too, but without saying so.
fn check_plain_http(
    endpoint: Option<String>,
    allowed: Option<String>,
    variable: &'static str,
) -> Result<(), CloudError> {
    let is_plain = endpoint.is_some_and(|url| url.to_lowercase().starts_with("http://"));
    if is_plain && !is_true(allowed.as_deref()) {
        return Err(CloudError::PlainHttp { variable });
    }
    Ok(())
}

/// The text of an error in the settings. What it quotes is a value, and is left out.
fn without_secrets(error: &object_store::Error, setup: &Setup) -> String {
    let mut text = error.to_string();
    for (name, value) in &setup.variables {
        if !value.is_empty() && SECRET_WORDS.iter().any(|word| name.contains(word)) {
            text = text.replace(value, name);
        }
    }
    match (text.find('"'), text.rfind('"')) {
        (Some(first), Some(last)) => format!("{}a value{}", &text[..first], &text[last + 1..]),
        _ => text,
    }
}
