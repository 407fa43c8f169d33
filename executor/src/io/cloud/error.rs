//! What can go wrong with object storage.
//!
//! The errors of `object_store` quote the URL and the server's reply, and either may hold a secret.
//! So **such an error is never shown or kept as a source**. Only its kind, its status and the
//! server's code are taken from it.

use std::{error::Error as StdError, io, iter};

use object_store::client::{HttpError, HttpErrorKind};
use tamis_core::{Error, ErrorKind, error::Cause, hint::Hint};

use crate::io::url::Service;

/// The longest word that is believed to be a server's code for an error.
const MAX_CODE_BYTES: usize = 48;

/// Why an object cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum CloudError {
    #[error("a user, a password or a query cannot be part of such a URL")]
    SecretInUrl(Service),
    #[error("this URL names no object; write it as in s3://bucket/folder/name")]
    BadUrl,
    #[error("plain HTTP is not encrypted, and has not been allowed")]
    PlainHttp { variable: &'static str },
    #[error("a web server can only be read; write to a file, or to s3://, gs:// or az://")]
    ReadOnly,
    #[error("the settings for this storage cannot be used: {0}")]
    BadSettings(String),
    #[error("there is no such object or folder")]
    NotFound,
    #[error("the server refused the request: {reply}")]
    Refused { service: Service, reply: String },
    #[error("the server answered {reply}")]
    Status { service: Service, reply: String },
    #[error("the request failed: {reason}")]
    Failed { service: Service, reason: String },
    #[error("the server sent {found} bytes in place of {expected}")]
    WrongLength { expected: usize, found: usize },
    #[error("the thread that makes the request has panicked")]
    Panicked,
}

impl Cause for CloudError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::SecretInUrl(_)
            | Self::BadUrl
            | Self::PlainHttp { .. }
            | Self::ReadOnly
            | Self::BadSettings(_) => ErrorKind::Usage,
            _ => ErrorKind::Io,
        }
    }

    fn hint(&self) -> Option<Hint> {
        let text = match self {
            Self::PlainHttp { variable } => format!("to allow it, set {variable}=true"),
            Self::SecretInUrl(service) => format!("set {}", credentials(*service)),
            Self::Refused { service, .. } => format!("check {}", credentials(*service)),
            Self::Status { service, .. } | Self::Failed { service, .. } => match service {
                Service::S3 => format!("check AWS_REGION, AWS_ENDPOINT, {}", credentials(*service)),
                _ => format!("check the network, and {}", credentials(*service)),
            },
            _ => return None,
        };
        Some(text.into())
    }
}

/// Where a service's credentials come from.
fn credentials(service: Service) -> &'static str {
    match service {
        Service::S3 => "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        Service::Google => "GOOGLE_APPLICATION_CREDENTIALS",
        Service::Azure => "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
        Service::Web => "the URL, whose password and query are not stored in a recipe",
    }
}

/// An error and all its sources.
pub fn chain(error: &object_store::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    iter::successors(Some(error as &dyn StdError), |&error| error.source())
}

/// The status of the reply that an error is about. The crate gives it only as text.
pub fn status(error: &object_store::Error) -> Option<http::StatusCode> {
    let text = chain(error).last()?.to_string();
    let (_, rest) = text.split_once("status code: ")?;
    rest.get(..3)?.parse().ok()
}

/// Whether a request has failed with neither an error status nor a failure of the network.
pub fn is_unexpected_reply(error: &object_store::Error) -> bool {
    status(error).is_none() && !chain(error).any(|error| error.is::<HttpError>())
}

/// The server's name for an error, such as `SignatureDoesNotMatch`.
fn server_code(error: &object_store::Error) -> Option<String> {
    let text = chain(error).last()?.to_string();
    let (_, rest) = text.split_once("<Code>")?;
    let (code, _) = rest.split_once("</Code>")?;
    let is_word = code.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_word && code.len() <= MAX_CODE_BYTES).then(|| code.into())
}

/// Why a request that got no status has failed.
fn reason(error: &object_store::Error) -> String {
    if let object_store::Error::InvalidPath { .. } = error {
        return "an object's name has `//`, a part that is `.` or `..`, or a control character"
            .into();
    }
    let kind = chain(error).find_map(|error| Some(error.downcast_ref::<HttpError>()?.kind()));
    let what = match kind {
        Some(HttpErrorKind::Connect) => "no connection could be made",
        Some(HttpErrorKind::Timeout) => "the server did not answer in time",
        Some(_) => "the connection was cut",
        None => "the reply was a redirection, or could not be understood",
    };
    match chain(error).find_map(|error| error.downcast_ref::<io::Error>()) {
        Some(system) => format!("{what} ({system})"),
        None => what.into(),
    }
}

/// Puts the failure of a request in our own words.
pub fn describe(service: Service, error: &object_store::Error) -> Error {
    let Some(status) = status(error) else {
        let reason = reason(error);
        return CloudError::Failed { service, reason }.into();
    };
    let reply = match server_code(error) {
        Some(code) => format!("{status} ({code})"),
        None => status.to_string(),
    };
    match status.as_u16() {
        401 | 403 => CloudError::Refused { service, reply }.into(),
        404 => CloudError::NotFound.into(),
        _ => CloudError::Status { service, reply }.into(),
    }
}
