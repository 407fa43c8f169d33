//! The files and streams behind a scan.
//!
//! A stream can be read only once, so **whatever looks at its start must put those bytes back**;
//! see [`InputFile::peek`]. A file is read only in the version that was listed, however many passes
//! open it.

use std::{
    fmt,
    fs::{self, File, Metadata},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use tamis_core::{
    Error, Result,
    error::{Report, excerpt, in_file},
};

use super::{
    archive::{Archive, Member, MemberFile},
    bytes::{ByteSource, LocalFile, RemoteFile, Stream},
    error::InputError,
    interrupt::InterruptibleReader,
    listing::{Found, LocalLister, files_below, files_of_pattern},
    output::extension_of,
    pattern::has_wildcard,
    remote::Lister,
    sheet::SheetPlace,
    standalone::standalone_context,
    url::{Service, Url, check_scheme, public},
};
use crate::{
    plan::{FileId, Input, Once, Transaction},
    runtime::context::Context,
};

/// One file or stream.
#[derive(Clone, Debug)]
pub struct InputFile {
    /// `None` for a stream that has no name.
    pub path: Option<PathBuf>,
    /// Set for all that is not a regular file.
    pub stream: Option<Once<Stream>>,
    /// How many of the last parts of its path lie inside a folder that was given, or match a pattern.
    pub depth: usize,
    /// Set for a URL.
    pub remote: Option<Remote>,
    /// Set for a regular file of this machine.
    listed: Option<LocalVersion>,
    /// Set for what lies inside another file.
    inner: Option<Inner>,
    /// For a workbook, what its path went on with.
    pub wanted_sheet: Option<String>,
}

/// What lies inside a file.
#[derive(Clone)]
enum Inner {
    /// A member of an archive. That is opened only for a read, as there may be thousands.
    Member(Arc<InputFile>, Member),
    /// A sheet of a workbook, as text.
    Sheet(Arc<SheetPlace>, Arc<dyn ByteSource>),
}

impl fmt::Debug for Inner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inner").finish_non_exhaustive()
    }
}

/// Whether a path has the extension of a workbook.
pub fn is_named_workbook(path: &Path) -> bool {
    let extension = extension_of(path);
    matches!(extension.as_str(), "ods" | "xls" | "xlsb" | "xlsm" | "xlsx")
}

fn is_named_container(path: &Path) -> bool {
    is_named_zip(path) || is_named_workbook(path)
}

fn is_named_zip(path: &Path) -> bool {
    extension_of(path) == "zip"
}

/// What changes when a file is written or replaced.
#[derive(Clone, Debug, PartialEq, Hash)]
struct LocalVersion {
    id: FileId,
    bytes: u64,
    modified: Option<SystemTime>,
}

impl LocalVersion {
    fn of(path: &Path, metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Self {
            id: id_of_existing(path, metadata),
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
        })
    }
}

/// The version of a remote file that was listed. Every read of it gives that version.
#[derive(Clone)]
pub struct Remote(Arc<RemoteFile>);

/// It shows nothing, because the URL may hold a secret.
impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}

/// Every file, with each folder or pattern replaced by its files in name order. There is at least
/// one.
pub fn list_files(inputs: &[Input]) -> Result<Vec<InputFile>> {
    list(inputs, None, |_| false)
}

/// The same for a run, whose budget and time then hold for the requests of its remote files. Knowing
/// by a file's name whether its reader will start at the end saves a request.
pub fn list_files_to_read(
    inputs: &[Input],
    context: &Arc<Context>,
    starts_at_end: fn(&Path) -> bool,
) -> Result<Vec<InputFile>> {
    list(inputs, Some(context), starts_at_end)
}

fn list(
    inputs: &[Input],
    context: Option<&Arc<Context>>,
    starts_at_end: fn(&Path) -> bool,
) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    let mut lister = None;
    let mut local_lister = LocalLister::default();
    for input in inputs {
        match input {
            Input::Stream(stream) => files.push(InputFile {
                path: None,
                stream: Some(stream.clone()),
                depth: 0,
                remote: None,
                listed: None,
                inner: None,
                wanted_sheet: None,
            }),
            Input::Path(path) => {
                check_scheme(path)?;
                let start = files.len();
                let mut container = None;
                if let Some(url) = Url::of(path) {
                    let lister = match (&mut lister, context) {
                        (Some(lister), _) => lister,
                        (empty, Some(context)) => empty.insert(Lister::new(context)),
                        (empty, None) => empty.insert(Lister::new(&standalone_context(None)?)),
                    };
                    let found = lister.files(url, starts_at_end(&url.public()))?;
                    files.extend(found.into_iter().map(InputFile::remote));
                } else {
                    container = container_of(path);
                    files.extend(local_files(container.unwrap_or(path), &mut local_lister)?);
                }
                if let Some(context) = context {
                    note_listing(path, &files[start..], &context.transaction)?;
                }
                refuse_unpacked_copies(path, &files[start..])?;
                for file in files.split_off(start) {
                    file.add_contents(container.map(|_| path.as_path()), &mut files)?;
                }
            }
        }
    }
    if files.is_empty() {
        return Err(InputError::NoInput.into());
    }
    Ok(files)
}

/// Tells a transaction of the files behind one input. Fails if a side file would replace one, or if an
/// earlier pass has met other files or other versions.
fn note_listing(input: &Path, files: &[InputFile], transaction: &Transaction) -> Result<()> {
    let mut version = DefaultHasher::new();
    for file in files {
        (&file.path, &file.listed).hash(&mut version);
        let mut id = file.local_id();
        if let Some(Remote(remote)) = &file.remote {
            let identity = remote.source.identity();
            (identity.bytes, identity.version).hash(&mut version);
            id = Url::of(&remote.url).map(|url| url.id());
        }
        if let Some(id) = id {
            transaction
                .read_data(id)
                .map_err(|error| file.name(error))?;
        }
    }
    if !transaction.is_same_version(input, version.finish()) {
        return Err(in_file(&public(input))(InputError::Changed));
    }
    Ok(())
}

/// An archive often lies beside what it was unpacked to, and its rows would then count twice.
fn refuse_unpacked_copies(input: &Path, files: &[InputFile]) -> Result<()> {
    let is_archive = |file: &InputFile| file.path.as_deref().is_some_and(is_named_zip);
    if files.iter().any(is_archive) && !files.iter().all(is_archive) {
        return Err(in_file(&public(input))(InputError::ArchiveAmongFiles));
    }
    Ok(())
}

/// The archive or the workbook that a path of this machine leads into.
fn container_of(path: &Path) -> Option<&Path> {
    let mut above = path.ancestors().skip(1);
    above.find(|outer| is_named_container(outer) && outer.is_file())
}

/// What `path` goes on with after `outer`.
fn rest_of(path: &Path, outer: &Path) -> Option<String> {
    let rest = path.strip_prefix(outer).ok()?.to_string_lossy();
    (!rest.is_empty()).then(|| rest.into())
}

/// All that is neither a regular file nor a folder is read as a pipe.
fn pipe_at(path: &Path, metadata: &Metadata) -> Option<Once<Stream>> {
    if metadata.is_file() || metadata.is_dir() {
        return None;
    }
    Some(Once::new(Box::new(NamedPipe::Unopened(path.into()))))
}

/// The files that a path of this machine stands for. It is a pattern only if nothing has that very
/// name.
fn local_files(path: &Path, lister: &mut LocalLister) -> Result<Vec<InputFile>> {
    if path.as_os_str().as_encoded_bytes().contains(&0) {
        return Err(InputError::NulInPath.into());
    }
    let (found, if_none) = match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => (lister.files_below(path)?, InputError::EmptyFolder),
        Ok(metadata) if metadata.is_file() && lister.is_unfinished(path)? => return Ok(Vec::new()),
        Ok(metadata) => return Ok(vec![InputFile::local(path.into(), &metadata, 0)]),
        Err(_) if has_wildcard(path) => (lister.files_of_pattern(path)?, InputError::NoMatch),
        Err(error) => return Err(in_file(path)(error)),
    };
    if found.is_empty() {
        return Err(in_file(path)(if_none));
    }
    let mut files = Vec::new();
    for Found { path, depth } in found {
        let metadata = fs::metadata(&path).map_err(in_file(&path))?;
        files.push(InputFile::local(path, &metadata, depth));
    }
    Ok(files)
}

/// Whether some inputs may be more than one file, so that a report should name the file of each row.
pub fn may_be_many(inputs: &[Input]) -> bool {
    match inputs {
        [Input::Path(path)] => match Url::of(path) {
            Some(url) if url.service == Service::Web => false,
            Some(url) => has_wildcard(path) || Path::new(url.key).extension().is_none(),
            None if has_wildcard(path) && !path.exists() => true,
            None => path.is_dir() || path.ancestors().any(is_named_container),
        },
        _ => inputs.len() > 1,
    }
}

/// Opening a named pipe waits for its writer, so that is left to the first read.
enum NamedPipe {
    Unopened(PathBuf),
    Open(File),
}

impl Read for NamedPipe {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match self {
                Self::Open(file) => return file.read(out),
                Self::Unopened(path) => *self = Self::Open(File::open(path)?),
            }
        }
    }
}

impl InputFile {
    fn local(path: PathBuf, metadata: &Metadata, depth: usize) -> Self {
        Self {
            stream: pipe_at(&path, metadata),
            listed: LocalVersion::of(&path, metadata),
            path: Some(path),
            depth,
            remote: None,
            inner: None,
            wanted_sheet: None,
        }
    }

    fn remote(file: RemoteFile) -> Self {
        Self {
            path: Some(public(&file.url)),
            stream: None,
            depth: file.depth,
            remote: Some(Remote(Arc::new(file))),
            listed: None,
            inner: None,
            wanted_sheet: None,
        }
    }

    /// Adds this file to `files`, or its members if it is an archive. `inside` is a path that leads
    /// into it.
    fn add_contents(mut self, inside: Option<&Path>, files: &mut Vec<Self>) -> Result<()> {
        let own = self.path.as_deref().unwrap_or(Path::new(""));
        if self.stream.is_some() || !is_named_zip(own) {
            self.wanted_sheet = inside.and_then(|path| rest_of(path, own));
            files.push(self);
            return Ok(());
        }
        let wanted = inside.unwrap_or(own);
        let mut archive = Archive::read(&self.open_file()?, own).map_err(in_file(own))?;
        let is_member = |path: &&Path| {
            archive.members.contains_key(*path) && (*path == wanted || is_named_workbook(path))
        };
        let found = match wanted.ancestors().find(is_member) {
            Some(member) => vec![Found {
                path: member.into(),
                depth: 0,
            }],
            None if inside.is_some_and(has_wildcard) => files_of_pattern(&mut archive, wanted)?,
            None => files_below(&mut archive, wanted)?,
        };
        if found.is_empty() {
            let paths = archive.members.keys();
            let mut names: Vec<String> = paths.filter_map(|path| rest_of(path, own)).collect();
            names.sort();
            return Err(in_file(wanted)(InputError::NoMember(names.join(", "))));
        }
        let outer = Arc::new(self.clone());
        for Found { path, depth } in found {
            files.push(Self {
                inner: Some(Inner::Member(outer.clone(), archive.members[&path])),
                wanted_sheet: rest_of(wanted, &path),
                path: Some(path),
                depth: self.depth + depth,
                remote: None,
                ..self.clone()
            });
        }
        Ok(())
    }

    /// One sheet of this workbook, which has been printed as `text`.
    pub fn with_sheet(&self, place: SheetPlace, text: Arc<dyn ByteSource>) -> Self {
        Self {
            path: self.path.as_ref().map(|path| path.join(&place.name)),
            depth: self.depth + usize::from(self.depth > 0),
            remote: None,
            inner: Some(Inner::Sheet(Arc::new(place), text)),
            wanted_sheet: None,
            ..self.clone()
        }
    }

    /// Where its text lies in a workbook, if it is a sheet.
    pub fn sheet(&self) -> Option<&Arc<SheetPlace>> {
        match &self.inner {
            Some(Inner::Sheet(place, _)) => Some(place),
            _ => None,
        }
    }

    /// The file of this machine that it is, or lies in.
    pub(super) fn local_id(&self) -> Option<FileId> {
        self.listed.as_ref().map(|listed| listed.id.clone())
    }

    /// The path by which another process finds it. **It may hold a secret.**
    pub fn full_path(&self) -> Result<PathBuf> {
        match &self.remote {
            Some(Remote(file)) => Ok(file.url.clone()),
            None => Ok(std::path::absolute(self.path.clone().unwrap_or_default())?),
        }
    }

    /// Its length, unless it is a stream.
    pub fn size(&self) -> Option<u64> {
        match &self.inner {
            Some(Inner::Member(_, member)) => return Some(member.bytes),
            Some(Inner::Sheet(_, text)) => return Some(text.size()),
            None => {}
        }
        match (&self.remote, &self.stream) {
            (Some(Remote(file)), _) => Some(file.source.size()),
            (None, Some(_)) => None,
            (None, None) => Some(self.listed.as_ref()?.bytes),
        }
    }

    /// This file as the text of a message names it.
    pub fn shown_name(&self) -> String {
        const MAX_SHOWN_CHARS: usize = 300;
        match &self.path {
            Some(path) => excerpt(path.as_os_str().as_encoded_bytes(), MAX_SHOWN_CHARS),
            None => "the stream".into(),
        }
    }

    /// Names this file in an error.
    pub fn name(&self, error: impl Into<Error>) -> Error {
        Report::of(error.into())
            .in_file(self.path.as_deref())
            .error()
    }

    /// Opens a file that is not a stream. Fails if it has changed since it was listed.
    pub fn open_file(&self) -> Result<Arc<dyn ByteSource>> {
        match &self.inner {
            Some(Inner::Member(archive, member)) => {
                let archive = archive.open_file()?;
                let member = *member;
                return Ok(Arc::new(MemberFile { archive, member }));
            }
            Some(Inner::Sheet(_, text)) => return Ok(text.clone()),
            None => {}
        }
        if let Some(Remote(file)) = &self.remote {
            return Ok(file.source.clone());
        }
        let path = self.path.as_deref().unwrap_or(Path::new(""));
        let file = LocalFile::open(path)?;
        // This comes after the opening, so that no other version can have been opened unseen.
        let metadata = fs::metadata(path).map_err(in_file(path))?;
        if LocalVersion::of(path, &metadata) != self.listed {
            return Err(in_file(path)(InputError::Changed));
        }
        Ok(Arc::new(file))
    }

    /// A stream's bytes, for a run that may be interrupted while it waits for them.
    pub fn open_stream(
        &self,
        stream: &Once<Stream>,
        context: &Arc<Context>,
    ) -> Result<InterruptibleReader> {
        Ok(InterruptibleReader::of_pipe(stream.take()?, context)?)
    }

    /// Up to `max_bytes` of its first bytes, which a run will read again.
    pub fn peek(&self, max_bytes: usize, context: &Arc<Context>) -> Result<Vec<u8>> {
        let read_start = |reader: &mut dyn Read| {
            let mut start = Vec::new();
            match reader.take(max_bytes as u64).read_to_end(&mut start) {
                Ok(_) => Ok(start),
                Err(error) => Err(self.name(error)),
            }
        };
        let Some(stream) = &self.stream else {
            let bytes = self.open_file()?.stream();
            return read_start(&mut bytes.map_err(|error| self.name(error))?);
        };
        let mut reader = self.open_stream(stream, context)?;
        let start = read_start(&mut reader)?;
        // A terminal would wait for a second end.
        let rest = if start.len() < max_bytes {
            Box::new(io::empty())
        } else {
            reader.into_rest()
        };
        stream.put_back(Box::new(Cursor::new(start.clone()).chain(rest)));
        Ok(start)
    }
}

/// The ID of the regular file at `path`, which has this metadata.
#[cfg(unix)]
pub(super) fn id_of_existing(_: &Path, metadata: &Metadata) -> FileId {
    use std::os::unix::fs::MetadataExt;
    FileId::Inode(metadata.dev(), metadata.ino())
}

/// The ID of the regular file at `path`, which has this metadata.
#[cfg(not(unix))]
pub(super) fn id_of_existing(path: &Path, _: &Metadata) -> FileId {
    FileId::Path(path.canonicalize().unwrap_or_else(|_| path.into()))
}

/// Standard input. If it is a pipe, that is made to hold more, so that its writer need not wait for each read.
pub fn standard_input() -> io::Stdin {
    #[cfg(target_os = "linux")]
    {
        /// What Linux allows every user.
        const WIDE_PIPE_BYTES: usize = 1 << 20;
        // Anything but a pipe only refuses this.
        let _ = rustix::pipe::fcntl_setpipe_size(io::stdin(), WIDE_PIPE_BYTES);
    }
    io::stdin()
}
