//! Paths that are URLs, such as `s3://bucket/key`. They are recognised in every build.
//!
//! A URL may hold a password or a signature. **Only its [`public`] form may be shown or stored.**

use std::path::{Path, PathBuf};

use tamis_core::Result;

use super::error::InputError;
use crate::plan::FileId;

/// The kinds of storage that a URL can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Amazon S3, or another server with its protocol.
    S3,
    /// Google Cloud Storage.
    Google,
    /// Azure Blob Storage.
    Azure,
    /// A web server, which has no folders and is only read.
    Web,
}

const SCHEMES: [(&str, Service); 5] = [
    ("s3", Service::S3),
    ("gs", Service::Google),
    ("az", Service::Azure),
    ("https", Service::Web),
    ("http", Service::Web),
];

/// A URL, cut into its parts.
#[derive(Clone, Copy)]
pub struct Url<'a> {
    /// All of it, with any secret.
    pub text: &'a str,
    /// What it names.
    pub service: Service,
    /// As it was written.
    pub scheme: &'a str,
    /// The bucket, or the host with its port.
    pub host: &'a str,
    /// What follows the host and its `/`, without any query.
    pub key: &'a str,
    /// Whether it has a user's name, a password or a query.
    pub has_secret: bool,
}

impl<'a> Url<'a> {
    /// `None` for a path of this machine.
    pub fn of(path: &'a Path) -> Option<Self> {
        let text = path.to_str()?;
        let (scheme, whole) = text.split_once("://")?;
        let (_, service) = SCHEMES
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(scheme))?;
        let rest = without_user(without_query(whole, service));
        let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Self {
            text,
            service,
            scheme,
            host,
            key,
            has_secret: rest.len() < whole.len(),
        })
    }

    /// The URL without any secret.
    pub fn public(&self) -> PathBuf {
        self.with_key(self.key)
    }

    /// What is the same however the URL is spelt.
    pub fn id(&self) -> FileId {
        let scheme = self.scheme.to_ascii_lowercase();
        FileId::Path(format!("{scheme}://{}/{}", self.host, self.key).into())
    }

    /// The URL of another object of the same bucket.
    pub fn with_key(&self, key: &str) -> PathBuf {
        format!("{}://{}/{key}", self.scheme, self.host).into()
    }
}

/// A path as it may be shown or stored.
pub fn public(path: &Path) -> PathBuf {
    match Url::of(path) {
        Some(url) if url.has_secret => url.public(),
        Some(_) => path.into(),
        // Nothing says which parts of it are secret.
        None => match foreign_scheme(path) {
            Some(scheme) => format!("{scheme}…").into(),
            None => path.into(),
        },
    }
}

/// Fails if a path looks like a URL and is none that tamis can use. It must not pass for a folder of
/// this machine.
pub fn check_scheme(path: &Path) -> Result<()> {
    match foreign_scheme(path) {
        Some(scheme) => Err(InputError::UnknownScheme(scheme.into()).into()),
        None => Ok(()),
    }
}

/// The start of such a path, as in `s3a://`. Python's `Path` makes `s3:/` of a sound `s3://`.
fn foreign_scheme(path: &Path) -> Option<&str> {
    if Url::of(path).is_some() {
        return None;
    }
    let text = path.to_str()?;
    let (name, rest) = text.split_once(":/")?;
    // One letter is a drive of Windows.
    let is_scheme = name.len() > 1
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-.:".contains(c));
    let slashes = 1 + usize::from(rest.starts_with('/'));
    is_scheme.then(|| &text[..name.len() + 1 + slashes])
}

/// The name of an object may have a `?` or a `#`, so there only `?name=value` is a query.
fn without_query(text: &str, service: Service) -> &str {
    let end = match service {
        Service::Web => text.find(['?', '#']),
        _ => text.find('?').filter(|&end| text[end..].contains('=')),
    };
    &text[..end.unwrap_or(text.len())]
}

/// A password that was not escaped may have a `/`, and its start then looks like a bad port.
fn without_user(text: &str) -> &str {
    let authority = text.split('/').next().unwrap_or_default();
    let is_port = |text: &str| {
        text.bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b']')
    };
    let end = match authority.rsplit_once(':') {
        _ if authority.contains('@') => authority.rfind('@'),
        Some((_, port)) if !is_port(port) => text.rfind('@'),
        _ => None,
    };
    &text[end.map_or(0, |end| end + 1)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_form_has_no_secret() {
        for (path, expected) in [
            ("https://h/a.csv?sig=secret#x", "https://h/a.csv"),
            ("https://me:secret@h:8443/a@b.csv", "https://h:8443/a@b.csv"),
            ("https://h:8443/a@b.csv", "https://h:8443/a@b.csv"),
            ("s3://id:sec/ret@bucket/a.csv", "s3://bucket/a.csv"),
            ("az://box/a.csv?sv=1&sig=secret", "az://box/a.csv"),
            ("s3://bucket/why?#1.csv", "s3://bucket/why?#1.csv"),
            ("s3a://id:secret@bucket/a.csv", "s3a://…"),
            ("https:/me:secret@h/a.csv", "https:/…"),
            ("C://data/a.csv", "C://data/a.csv"),
            ("folder/a.csv?x=1", "folder/a.csv?x=1"),
        ] {
            assert_eq!(public(path.as_ref()).to_str(), Some(expected));
        }
    }
}
