//! Finds the objects that a URL stands for.
//!
//! A bucket has no folders, only names with `/` in them. **A listing is turned into folders first**,
//! so that objects are chosen and ordered by the same rules as the files of this machine.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use object_store::{GetRange, ObjectMeta, ObjectStoreExt, path::Path as Key};
use tamis_core::{Result, budget::Buffer, error::in_file};

use super::{
    error::CloudError,
    location::{Location, key_of},
    object::{Object, Probed},
    read_ahead::ReadAhead,
    source::ObjectSource,
    task::run,
};
use crate::{
    io::{
        bytes::{ByteSource, RemoteFile, SMALL_FILE_BYTES, read_ahead_bytes},
        error::InputError,
        listing::{Entry, Found, Tree, files_below, files_of_pattern},
        pattern::has_wildcard,
        url::{Service, Url},
    },
    runtime::context::Context,
};

/// How Hadoop ends the name of the object that stands for a folder.
const HADOOP_MARKER: &str = "_$folder$";

/// The most requests at one time that ask whether an empty object is a marker.
const MAX_MARKER_REQUESTS: usize = 16;

/// Lists the URLs of one run. Their objects share one window, in the order in which they are listed.
pub struct Lister {
    window: Arc<ReadAhead>,
    is_first: bool,
}

impl Lister {
    /// The objects will be read within the budget and the time of `context`.
    pub fn new(context: &Arc<Context>) -> Self {
        let max_bytes = read_ahead_bytes(&context.budget);
        Self {
            window: Arc::new(ReadAhead::new(max_bytes, context)),
            is_first: true,
        }
    }

    /// The object of this name, or else the objects of this folder, or else those that match it as
    /// a pattern. There is at least one. `starts_at_end` says that the end of the object will be read first.
    pub fn files(&mut self, url: Url<'_>, starts_at_end: bool) -> Result<Vec<RemoteFile>> {
        let location = Location::new(url)?;
        let is_web = url.service == Service::Web;
        let is_folder = !is_web && (url.key.is_empty() || url.key.ends_with('/'));
        let probed = if is_folder {
            Probed::Absent
        } else {
            self.probe(&location, starts_at_end)?
        };
        let named = |source| {
            vec![RemoteFile {
                url: url.text.into(),
                source,
                depth: 0,
            }]
        };
        match probed {
            Probed::Downloaded(file) => Ok(named(Arc::new(file))),
            Probed::Object(object, offset, bytes) => {
                // Some servers show a folder as an empty object.
                if object.meta.size == 0
                    && !is_web
                    && location.has_objects(self.window.context())?
                {
                    return self.files_in_bucket(&location);
                }
                Ok(named(self.source(*object, Some((offset, bytes)))))
            }
            Probed::Absent if is_web => Err(in_file(&location.path)(CloudError::NotFound)),
            Probed::Absent => self.files_in_bucket(&location),
        }
    }

    /// Only the bytes of the first object are needed at once.
    fn probe(&mut self, location: &Location, starts_at_end: bool) -> Result<Probed> {
        let context = self.window.context();
        let range = match (self.is_first, starts_at_end) {
            (false, _) => GetRange::Bounded(0..1),
            (true, false) => GetRange::Bounded(0..self.window.min_span_bytes()),
            (true, true) => {
                GetRange::Suffix(read_ahead_bytes(&context.budget).clamp(1, SMALL_FILE_BYTES))
            }
        };
        self.is_first = false;
        let request = Object::probe(location.clone(), range, context.budget.clone());
        run(context, request)
    }

    fn files_in_bucket(&self, location: &Location) -> Result<Vec<RemoteFile>> {
        let mut tree = BucketTree::new(location, self.window.context());
        let path = Path::new(location.key.as_ref());
        let mut found = files_below(&mut tree, path)?;
        if found.is_empty() && has_wildcard(path) {
            found = files_of_pattern(&mut tree, path)?;
            if found.is_empty() {
                return Err(in_file(&location.path)(InputError::NoMatch));
            }
        }
        let mut files = Vec::new();
        for Found { path, depth } in found {
            if let Some(meta) = tree.objects.remove(&path) {
                let location = location.with_key(meta.location.clone());
                let url = location.path.clone();
                let source = self.source(Object { location, meta }, None);
                files.push(RemoteFile { url, source, depth });
            }
        }
        if files.is_empty() {
            return Err(in_file(&location.path)(CloudError::NotFound));
        }
        Ok(files)
    }

    /// `fetched` is the start or the end of the object, after its offset.
    fn source(&self, object: Object, fetched: Option<(u64, Buffer<u8>)>) -> Arc<dyn ByteSource> {
        let object = Arc::new(object);
        let size = object.meta.size;
        let mut start = None;
        let mut end = None;
        match fetched {
            Some((0, bytes)) => start = Some(bytes),
            Some((offset, bytes)) => {
                let window = ReadAhead::new(size - offset, self.window.context());
                window.add(&object, offset..size, Some(bytes));
                end = Some((offset, Arc::new(window)));
            }
            None => {}
        }
        Arc::new(ObjectSource {
            extent: self.window.add(&object, 0..size, start),
            window: self.window.clone(),
            object,
            end,
        })
    }
}

impl Location {
    /// Up to `max_count` of the objects below it, from as many pages of the listing as that takes.
    pub(super) fn objects(&self, max_count: usize, context: &Context) -> Result<Vec<ObjectMeta>> {
        let own = self.clone();
        run(context, async move {
            let objects = own.without_markers(own.store.list(Some(&own.key)));
            let objects = objects.take(max_count).try_collect().await;
            objects.map_err(|error| own.error(error))
        })
    }

    /// A listing without the empty objects by which consoles and Hadoop make folders.
    fn without_markers(
        &self,
        listing: impl Stream<Item = object_store::Result<ObjectMeta>>,
    ) -> impl Stream<Item = object_store::Result<ObjectMeta>> {
        listing
            .map_ok(move |meta| async move { Ok((!self.is_marker(&meta).await?).then_some(meta)) })
            .try_buffered(MAX_MARKER_REQUESTS)
            .try_filter_map(|meta| std::future::ready(Ok(meta)))
    }

    /// The crate drops the `/` that ends the name of a marker, so `v1.0/` looks like an empty file.
    /// No object has the name that is left.
    async fn is_marker(&self, meta: &ObjectMeta) -> object_store::Result<bool> {
        if meta.size > 0 {
            return Ok(false);
        }
        let name = &meta.location;
        if name.extension().is_none() || name.as_ref().ends_with(HADOOP_MARKER) {
            return Ok(true);
        }
        match self.store.head(name).await {
            Err(object_store::Error::NotFound { .. }) => Ok(true),
            found => found.map(|_| false),
        }
    }

    /// Whether it is a folder with something in it.
    pub fn has_objects(&self, context: &Context) -> Result<bool> {
        Ok(!self.objects(1, context)?.is_empty())
    }
}

/// As much of a bucket as has been listed. Its paths are the names of objects.
struct BucketTree<'a> {
    location: &'a Location,
    context: &'a Context,
    /// For each name in each folder, whether it is a folder too.
    folders: HashMap<PathBuf, BTreeMap<OsString, bool>>,
    objects: HashMap<PathBuf, ObjectMeta>,
    /// The folders of which all that lies below has been listed.
    complete: Vec<PathBuf>,
}

impl<'a> BucketTree<'a> {
    fn new(location: &'a Location, context: &'a Context) -> Self {
        Self {
            location,
            context,
            folders: HashMap::new(),
            objects: HashMap::new(),
            complete: Vec::new(),
        }
    }

    /// Notes a path, and each folder on the way to it.
    fn add_path(&mut self, key: &Key, mut is_folder: bool) {
        for path in Path::new(key.as_ref()).ancestors() {
            if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
                let names = self.folders.entry(folder.into()).or_default();
                *names.entry(name.into()).or_default() |= is_folder;
            }
            is_folder = true;
        }
    }

    fn list(&mut self, folder: &Path, goes_deeper: bool) -> Result<()> {
        let location = self.location.with_key(key_of(folder)?);
        let objects = if goes_deeper {
            self.complete.push(folder.into());
            location.objects(usize::MAX, self.context)?
        } else {
            let listing = run(self.context, async move {
                let name_error = |error| location.error(error);
                let listing = location.store.list_with_delimiter(Some(&location.key));
                let mut listing = listing.await.map_err(name_error)?;
                let objects = location.without_markers(stream::iter(listing.objects).map(Ok));
                listing.objects = objects.try_collect().await.map_err(name_error)?;
                Ok(listing)
            })?;
            for key in &listing.common_prefixes {
                self.add_path(key, true);
            }
            listing.objects
        };
        for meta in objects {
            self.add_path(&meta.location, false);
            self.objects.insert(meta.location.as_ref().into(), meta);
        }
        Ok(())
    }
}

impl Tree for BucketTree<'_> {
    fn entries(&mut self, folder: &Path, goes_deeper: bool) -> Result<Vec<Entry>> {
        if !self.complete.iter().any(|known| folder.starts_with(known)) {
            self.list(folder, goes_deeper)?;
        }
        let mut entries = Vec::new();
        for (name, &is_folder) in self.folders.get(folder).into_iter().flatten() {
            let entry = |is_folder| Entry {
                name: name.clone(),
                is_folder,
            };
            // One name can be both an object and a folder.
            let object = self.objects.get(&folder.join(name));
            if object.is_some_and(|meta| !is_folder || meta.size > 0) {
                entries.push(entry(false));
            }
            if is_folder {
                entries.push(entry(true));
            }
        }
        Ok(entries)
    }
}
