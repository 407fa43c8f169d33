//! One version of an object, and the requests for its bytes.
//!
//! **Every request names the version that was first seen**, and every reply is compared with it, in
//! case the server ignores the condition. So the bytes of two versions are never mixed.

use std::{io::Write, ops::Range, sync::Arc};

use futures_util::TryStreamExt;
use http::StatusCode;
use object_store::{GetOptions, GetRange, GetResult, ObjectMeta, ObjectStoreExt};
use tamis_core::{
    Error, Result,
    budget::{Budget, Buffer},
    error::in_file,
};

use super::{
    error::{CloudError, is_unexpected_reply, status},
    location::Location,
};
use crate::{
    io::{bytes::LocalFile, error::InputError},
    plan::Identity,
};

/// An object as it was when it was found.
pub struct Object {
    /// Where it is.
    pub location: Location,
    /// Its size, its time and its ETag.
    pub meta: ObjectMeta,
}

/// What the first request for a URL has found.
pub enum Probed {
    /// An object, with some of its bytes after their offset.
    Object(Box<Object>, u64, Buffer<u8>),
    /// The copy of a file from a server that cannot send a range, or name its version.
    Downloaded(LocalFile),
    /// Nothing of this name. It may still be a folder.
    Absent,
}

impl Object {
    /// Asks for the start or the end of an object, which also tells its size and version.
    pub async fn probe(location: Location, range: GetRange, budget: Budget) -> Result<Probed> {
        let get = |range| {
            let options = GetOptions::new().with_range(Some(range));
            location.store.get_opts(&location.key, options)
        };
        let is_suffix = matches!(range, GetRange::Suffix(_));
        let mut reply = get(range).await;
        // Azure cannot count from the end, and servers differ on the end of an empty object.
        if is_suffix && reply.as_ref().is_err_and(is_unexpected_reply) {
            reply = get(GetRange::Bounded(0..1)).await;
        }
        let mut bytes = Buffer::new(&budget);
        let meta = match reply {
            Ok(reply) => {
                let meta = reply.meta.clone();
                let offset = reply.range.start;
                let len = (reply.range.end - offset) as usize;
                // Without an ETag or a time, nothing would show that a later range is of another version.
                let has_version = meta.e_tag.is_some() || meta.last_modified.timestamp() != 0;
                if !has_version && (len as u64) < meta.size {
                    return download(&location).await;
                }
                bytes.room(len)?;
                let object = Self { location, meta };
                object.read_body(reply, &mut bytes, len).await?;
                return Ok(Probed::Object(Box::new(object), offset, bytes));
            }
            Err(object_store::Error::NotFound { .. }) => return Ok(Probed::Absent),
            Err(object_store::Error::NotSupported { .. }) => return download(&location).await,
            // An empty object has no range.
            Err(error) if status(&error) == Some(StatusCode::RANGE_NOT_SATISFIABLE) => {
                location.store.head(&location.key).await
            }
            Err(error) => Err(error),
        };
        let meta = meta.map_err(|error| location.error(error))?;
        Ok(Probed::Object(Box::new(Self { location, meta }), 0, bytes))
    }

    /// What tells it from its other versions.
    pub fn identity(&self) -> Identity {
        identity_of(&self.meta)
    }

    /// Fetches a range into an empty buffer that has room for it.
    pub async fn fetch(
        self: Arc<Self>,
        range: Range<u64>,
        mut out: Buffer<u8>,
    ) -> Result<Buffer<u8>> {
        let len = (range.end - range.start) as usize;
        // A weak ETag never satisfies this condition.
        let strong_tag = self.meta.e_tag.clone().filter(|tag| !tag.starts_with("W/"));
        let options = GetOptions::new()
            .with_range(Some(range))
            .with_if_match(strong_tag);
        let reply = self.location.store.get_opts(&self.location.key, options);
        let reply = reply.await.map_err(|error| self.error(error))?;
        if identity_of(&reply.meta) != self.identity() {
            return Err(in_file(&self.location.path)(InputError::Changed));
        }
        self.read_body(reply, &mut out, len).await?;
        Ok(out)
    }

    async fn read_body(
        &self,
        reply: GetResult,
        out: &mut Buffer<u8>,
        expected: usize,
    ) -> Result<()> {
        let mut body = reply.into_stream();
        let mut found = 0;
        while let Some(bytes) = body.try_next().await.map_err(|error| self.error(error))? {
            found += bytes.len();
            if found > expected {
                break;
            }
            out.extend(&bytes)?;
        }
        if found != expected {
            let cause = CloudError::WrongLength { expected, found };
            return Err(in_file(&self.location.path)(cause));
        }
        Ok(())
    }

    /// An object that is gone, has another ETag or is too short has changed.
    fn error(&self, error: object_store::Error) -> Error {
        match status(&error) {
            Some(
                StatusCode::NOT_FOUND
                | StatusCode::PRECONDITION_FAILED
                | StatusCode::RANGE_NOT_SATISFIABLE,
            ) => in_file(&self.location.path)(InputError::Changed),
            _ => self.location.error(error),
        }
    }
}

/// A listing and a reply may quote an ETag differently, and round a time differently.
fn identity_of(meta: &ObjectMeta) -> Identity {
    match &meta.e_tag {
        Some(tag) => Identity::of_version(meta.size, tag.trim_matches('"')),
        None => Identity::of_version(meta.size, &meta.last_modified.timestamp().to_string()),
    }
}

/// Copies a whole object to a file without a name.
async fn download(location: &Location) -> Result<Probed> {
    let name_error = |error| location.error(error);
    let reply = location.store.get(&location.key).await;
    let mut body = reply.map_err(name_error)?.into_stream();
    let mut file = tempfile::tempfile()?;
    while let Some(bytes) = body.try_next().await.map_err(name_error)? {
        file.write_all(&bytes)?;
    }
    Ok(Probed::Downloaded(LocalFile::new(file)?))
}
