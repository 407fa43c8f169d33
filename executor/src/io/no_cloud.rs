//! Stands for object storage in a build without it, and says how to get it.

use std::{fs::File, path::Path, sync::Arc};

use tamis_core::{
    Error, ErrorKind, Result,
    error::{Cause, in_file},
    hint::Hint,
};

use super::{bytes::RemoteFile, url::Url};
use crate::runtime::context::Context;

#[derive(Debug, thiserror::Error)]
#[error("this build of tamis cannot use URLs, because it lacks the `cloud` feature")]
struct NotBuilt;

impl Cause for NotBuilt {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Usage
    }

    fn hint(&self) -> Option<Hint> {
        Some("build it with that feature, or use the Python package, which has it".into())
    }
}

fn not_built(url: Url<'_>) -> Error {
    in_file(&url.public())(NotBuilt)
}

/// Refuses every URL.
pub struct Lister;

impl Lister {
    pub fn new(_: &Arc<Context>) -> Self {
        Self
    }

    pub fn files(&mut self, url: Url<'_>, _: bool) -> Result<Vec<RemoteFile>> {
        Err(not_built(url))
    }
}

/// There is no such value.
pub enum Location {}

impl Location {
    pub fn of_output(url: Url<'_>) -> Result<Self> {
        Err(not_built(url))
    }

    pub fn join(&self, _: &Path) -> Result<Self> {
        match *self {}
    }

    pub fn path(&self) -> &Path {
        match *self {}
    }

    pub fn has_objects(&self, _: &Context) -> Result<bool> {
        match *self {}
    }

    pub fn upload(&self, _: &File, _: &Context) -> Result<()> {
        match *self {}
    }

    pub fn upload_folder(&self, _: &Path, _: &Context) -> Result<()> {
        match *self {}
    }

    pub fn copy_folder(&self, _: &Self, _: &Context) -> Result<()> {
        match *self {}
    }

    pub fn remove_folder(&self) {
        match *self {}
    }
}
