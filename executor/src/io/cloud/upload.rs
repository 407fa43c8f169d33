//! Writes, moves and removes objects.
//!
//! A store shows an object only once all of it has arrived. It has no such promise for a folder, so
//! **whatever fails must remove the objects and the parts that it has written.**

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{StreamExt, stream};
use http::StatusCode;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload, path::Path as Key};
use tamis_core::{
    Result,
    budget::{Budget, Buffer},
};

use super::{
    error::status,
    location::Location,
    object::Object,
    task::{Task, run},
};
use crate::{
    io::{bytes::read_at, standalone::standalone_context},
    runtime::{context::Context, parallel},
};

/// The size of a part of an upload. S3 wants at least 5 MiB.
const PART_BYTES: u64 = 8 << 20;

/// The most parts that S3 allows in one object.
const MAX_PARTS: u64 = 10_000;

/// The most requests at one time.
const MAX_REQUESTS: usize = 16;

/// The time allowed for taking back a failed write. The run's own time may be over by then.
const CLEANUP_TIME: Duration = Duration::from_secs(60);

/// The requests that may be on their way at once, so that their parts take half the free memory.
fn max_requests(part_bytes: u64, context: &Context) -> usize {
    (context.budget.available() / 2 / part_bytes as usize).clamp(1, MAX_REQUESTS)
}

/// Takes back a failed write, as far as that is possible. The first error is the one to report.
fn clean_up(work: impl Future<Output = ()> + Send + 'static) {
    let _ = standalone_context(Some(CLEANUP_TIME)).and_then(|context| {
        run(&context, async move {
            work.await;
            Ok(())
        })
    });
}

/// What an upload sends.
#[derive(Clone, Copy)]
enum Content<'a> {
    File(&'a File),
    Object(&'a Arc<Object>),
}

impl Content<'_> {
    fn len(self) -> io::Result<u64> {
        match self {
            Self::File(file) => Ok(file.metadata()?.len()),
            Self::Object(object) => Ok(object.meta.size),
        }
    }

    /// One part. As an upload cannot do with less, it is not charged to the budget.
    fn read(self, range: Range<u64>, context: &Context) -> Result<PutPayload> {
        let len = (range.end - range.start) as usize;
        match self {
            Self::File(file) => {
                let mut bytes = vec![0; len];
                read_at(file, &mut bytes, range.start)?;
                Ok(bytes.into())
            }
            Self::Object(object) => {
                let room = Buffer::with_capacity(&Budget::unlimited(), len)?;
                let bytes = run(context, object.clone().fetch(range, room))?;
                Ok(bytes.to_vec().into())
            }
        }
    }
}

impl Location {
    /// Makes a file of this machine the object at this location.
    pub fn upload(&self, file: &File, context: &Context) -> Result<()> {
        self.upload_with(Content::File(file), MAX_REQUESTS, context)
    }

    fn upload_with(&self, content: Content<'_>, requests: usize, context: &Context) -> Result<()> {
        let len = content.len()?;
        let own = self.clone();
        if len <= PART_BYTES {
            let payload = content.read(0..len, context)?;
            return run(context, async move {
                let result = own.store.put(&own.key, payload).await;
                result.map(drop).map_err(|error| own.error(error))
            });
        }
        let mut upload = run(context, async move {
            let result = own.store.put_multipart(&own.key).await;
            result.map_err(|error| own.error(error))
        })?;
        let sent = self.send_parts(&mut *upload, content, requests, context);
        let upload = Arc::new(tokio::sync::Mutex::new(upload));
        let result = sent.and_then(|()| {
            let own = self.clone();
            let upload = upload.clone();
            run(context, async move {
                let result = upload.lock().await.complete().await;
                result.map(drop).map_err(|error| own.error(error))
            })
        });
        if result.is_err() {
            clean_up(async move {
                let _ = upload.lock().await.abort().await;
            });
        }
        result
    }

    fn send_parts(
        &self,
        upload: &mut dyn MultipartUpload,
        content: Content<'_>,
        requests: usize,
        context: &Context,
    ) -> Result<()> {
        let len = content.len()?;
        let part_bytes = PART_BYTES.max(len.div_ceil(MAX_PARTS));
        let requests = requests.min(max_requests(part_bytes, context));
        let mut pending = VecDeque::<Task<()>>::new();
        for start in (0..len).step_by(part_bytes as usize) {
            if pending.len() == requests
                && let Some(oldest) = pending.pop_front()
            {
                oldest.finish(context)?;
            }
            let request =
                upload.put_part(content.read(start..len.min(start + part_bytes), context)?);
            let own = self.clone();
            pending.push_back(Task::start(async move {
                request.await.map_err(|error| own.error(error))
            })?);
        }
        pending
            .into_iter()
            .try_for_each(|task| task.finish(context))
    }

    /// Copies all the files below a folder of this machine into this folder, or none of them.
    pub fn upload_folder(&self, folder: &Path, context: &Context) -> Result<()> {
        let mut files = Vec::new();
        add_files(folder, Path::new(""), &mut files)?;
        let targets = files.iter().map(|file| self.join(file));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let threads = max_requests(PART_BYTES, context);
        let requests = (threads / files.len().max(1)).max(1);
        write_all(&targets, threads, |number| {
            let file = File::open(folder.join(&files[number]))?;
            targets[number].upload_with(Content::File(&file), requests, context)
        })
    }

    /// Copies all the objects of another folder of the bucket into this one, or none of them. The
    /// server does the copying if it can. S3 refuses an object of more than 5 GiB, which then passes
    /// through this machine in parts.
    pub fn copy_folder(&self, folder: &Self, context: &Context) -> Result<()> {
        let objects = folder.objects(usize::MAX, context)?;
        let mut targets = Vec::new();
        for meta in &objects {
            let names = meta.location.prefix_match(&folder.key).into_iter();
            targets.push(self.with_key(self.key.parts().chain(names.flatten()).collect()));
        }
        write_all(&targets, max_requests(PART_BYTES, context), |number| {
            let from = objects[number].location.clone();
            let to = targets[number].clone();
            let is_copied = run(context, async move {
                match to.store.copy(&from, &to.key).await {
                    Ok(()) => Ok(true),
                    Err(error) if status(&error) == Some(StatusCode::BAD_REQUEST) => Ok(false),
                    Err(error) => Err(to.error(error)),
                }
            })?;
            if is_copied {
                return Ok(());
            }
            let meta = objects[number].clone();
            let location = folder.with_key(meta.location.clone());
            let object = Arc::new(Object { location, meta });
            targets[number].upload_with(Content::Object(&object), 1, context)
        })
    }

    /// Removes all the objects of this folder, as far as that is possible.
    pub fn remove_folder(&self) {
        let objects = standalone_context(Some(CLEANUP_TIME))
            .and_then(|context| self.objects(usize::MAX, &context));
        self.remove_objects(
            objects
                .into_iter()
                .flatten()
                .map(|meta| meta.location)
                .collect(),
        );
    }

    fn remove_objects(&self, keys: Vec<Key>) {
        let keys = stream::iter(keys).map(Ok).boxed();
        let store = self.store.clone();
        clean_up(async move {
            store.delete_stream(keys).count().await;
        });
    }
}

/// Calls `write` with the number of each target, on several threads. After a failure, all the
/// targets that were begun are removed.
fn write_all(
    targets: &[Location],
    threads: usize,
    write: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    let begun = AtomicUsize::new(0);
    let result = parallel::for_each((0..targets.len()).collect(), threads, &|number| {
        begun.fetch_max(number + 1, Relaxed);
        write(number)
    });
    if result.is_err()
        && let Some(first) = targets.first()
    {
        let begun = targets.iter().take(begun.into_inner());
        first.remove_objects(begun.map(|target| target.key.clone()).collect());
    }
    result
}

/// Adds the path from `root` of each file below one of its folders.
fn add_files(root: &Path, folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            add_files(root, &path, files)?;
        } else {
            files.push(path);
        }
    }
    Ok(())
}
