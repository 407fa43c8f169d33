//! A zip archive as a folder. Its members are unpacked while they are read.
//!
//! **A member is sound only once it has been read to its end**, where its checksum is compared.

use std::{
    collections::{BTreeSet, HashMap},
    io::{self, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use flate2::{CrcReader, bufread::DeflateDecoder};
use tamis_core::{
    Error, ErrorKind, Result,
    error::{Cause, Fault},
    hint::Hint,
};
use zip::{CompressionMethod, ZipArchive, result::ZipError};

use super::{
    bytes::{ByteSource, SourceReader, Stream},
    error::InputError,
    listing::{Entry, Tree},
};
use crate::{plan::Identity, runtime::context::Context};

/// The first bytes of an archive that has a member.
pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// The most folders that a member may lie in.
const MAX_DEPTH: usize = 64;

/// The packed bytes that are read at once.
const READ_BYTES: usize = 64 << 10;

/// Why an archive cannot be read.
#[derive(Debug, thiserror::Error)]
enum ArchiveError {
    #[error("the zip archive is damaged: {0}")]
    Damaged(String),
    #[error("this member of the zip archive is encrypted")]
    Encrypted,
    #[error("this member of the zip archive is packed by the method {0}, and not by Deflate")]
    OtherMethod(CompressionMethod),
}

impl Cause for ArchiveError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Data(Fault::Damaged)
    }

    fn hint(&self) -> Option<Hint> {
        Some(match self {
            Self::Damaged(_) => "copy it again, or ask its sender for another".into(),
            Self::Encrypted | Self::OtherMethod(_) => "unpack it first, as with `7z x`".into(),
        })
    }
}

fn damaged(reason: impl ToString) -> Error {
    ArchiveError::Damaged(reason.to_string()).into()
}

fn blame(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) if error.kind() == io::ErrorKind::Other => error.into(),
        other => damaged(other),
    }
}

/// What the directory of an archive says of one file.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    /// Its length once it is unpacked.
    pub bytes: u64,
    start: u64,
    packed_bytes: u64,
    checksum: u32,
    method: CompressionMethod,
    is_encrypted: bool,
}

impl Member {
    /// Where its packed bytes lie in the archive, if they are deflated.
    pub fn deflated_range(&self) -> Option<Range<u64>> {
        let end = self.start.saturating_add(self.packed_bytes);
        (self.method == CompressionMethod::DEFLATE).then_some(self.start..end)
    }
}

/// The directory of an archive.
#[derive(Default)]
pub struct Archive {
    /// Its files, each by its path below that of the archive.
    pub members: HashMap<PathBuf, Member>,
    folders: HashMap<PathBuf, BTreeSet<Entry>>,
}

impl Archive {
    /// Reads the directory of the archive `file`, which is at `root`.
    pub fn read(file: &Arc<dyn ByteSource>, root: &Path) -> Result<Self> {
        let reader = BufReader::new(SourceReader::new(file.clone()));
        let mut zip = ZipArchive::new(reader).map_err(blame)?;
        // The crate keeps only the last of the members that have one name.
        if count_headers(file, zip.central_directory_start())? > zip.len() {
            return Err(damaged("two of its members have the same name"));
        }
        let mut archive = Self::default();
        let mut all_packed_bytes = 0u64;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(blame)?;
            if !entry.is_file() {
                continue;
            }
            let member = Member {
                bytes: entry.size(),
                start: entry.data_start().unwrap_or_default(),
                packed_bytes: entry.compressed_size(),
                checksum: entry.crc32(),
                method: entry.compression(),
                is_encrypted: entry.encrypted(),
            };
            all_packed_bytes = all_packed_bytes.saturating_add(member.packed_bytes);
            archive.add(root, &entry.name().map_err(blame)?, member)?;
        }
        // Members that share their bytes could unpack to any size.
        if all_packed_bytes > file.size() {
            return Err(damaged("its members overlap"));
        }
        Ok(archive)
    }

    fn add(&mut self, root: &Path, name: &str, member: Member) -> Result<()> {
        let mut names: Vec<&str> = name.split(['/', '\\']).collect();
        names.retain(|name| !matches!(*name, "" | "." | ".."));
        if names.len() > MAX_DEPTH {
            return Err(damaged(format!(
                "it has over {MAX_DEPTH} levels of folders"
            )));
        }
        let mut path = root.to_path_buf();
        for (level, name) in names.iter().enumerate() {
            self.folders.entry(path.clone()).or_default().insert(Entry {
                name: name.into(),
                is_folder: level + 1 < names.len(),
            });
            path.push(name);
        }
        match self.members.insert(path, member) {
            Some(_) => Err(damaged(format!("it has two members named {name:?}"))),
            None => Ok(()),
        }
    }
}

/// The number of members that the directory at `start` lists.
fn count_headers(file: &Arc<dyn ByteSource>, start: u64) -> io::Result<usize> {
    const HEADER_MAGIC: &[u8] = b"PK\x01\x02";
    /// Where a header has the lengths of the name, the extra fields and the comment that follow it.
    const LENGTHS: Range<usize> = 28..34;
    let mut reader = BufReader::new(SourceReader::new(file.clone()));
    reader.seek(SeekFrom::Start(start))?;
    let mut header = [0; 46];
    let mut count = 0;
    while reader.read_exact(&mut header).is_ok() && header.starts_with(HEADER_MAGIC) {
        let lengths = header[LENGTHS].as_chunks().0.iter();
        reader.seek_relative(
            lengths
                .map(|&bytes| i64::from(u16::from_le_bytes(bytes)))
                .sum(),
        )?;
        count += 1;
    }
    Ok(count)
}

impl Tree for Archive {
    fn entries(&mut self, folder: &Path, _: bool) -> Result<Vec<Entry>> {
        let entries = self.folders.get(folder).into_iter().flatten();
        Ok(entries.cloned().collect())
    }
}

/// The unpacked bytes of a member.
pub struct MemberFile {
    /// The archive.
    pub archive: Arc<dyn ByteSource>,
    /// Where it lies in that.
    pub member: Member,
}

impl ByteSource for MemberFile {
    fn identity(&self) -> Identity {
        Identity::of_version(self.member.bytes, &self.member.checksum.to_string())
    }

    fn current_identity(&self) -> Result<Identity> {
        self.archive.check_unchanged()?;
        Ok(self.identity())
    }

    fn is_packed(&self) -> bool {
        true
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> Result<()> {
        let mut stream = self.stream()?;
        io::copy(&mut stream.by_ref().take(at), &mut io::sink())?;
        Ok(stream.read_exact(out)?)
    }

    fn stream(&self) -> Result<Stream> {
        let member = self.member;
        if member.is_encrypted {
            return Err(ArchiveError::Encrypted.into());
        }
        let mut reader = SourceReader::new(self.archive.clone());
        reader.seek(SeekFrom::Start(member.start))?;
        let packed = reader.take(member.packed_bytes);
        let bytes: Stream = match member.method {
            CompressionMethod::STORE => Box::new(packed),
            CompressionMethod::DEFLATE => {
                let buffered = BufReader::with_capacity(READ_BYTES, packed);
                Box::new(DeflateDecoder::new(buffered))
            }
            other => return Err(ArchiveError::OtherMethod(other).into()),
        };
        Ok(Box::new(CheckedReader {
            bytes: CrcReader::new(bytes),
            left: member.bytes,
            checksum: member.checksum,
        }))
    }

    fn portable_identity(&self) -> Result<Identity> {
        Ok(self.identity())
    }

    fn check_identity(&self, expected: &Identity) -> Result<()> {
        if self.identity() != *expected {
            return Err(InputError::Changed.into());
        }
        Ok(())
    }

    fn digest(&self, _: &Context) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(self.stream()?)?;
        Ok(hasher.finalize().to_string())
    }
}

/// Holds a member to the length and the checksum in the directory.
struct CheckedReader {
    bytes: CrcReader<Stream>,
    left: u64,
    checksum: u32,
}

impl Read for CheckedReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = match self.bytes.read(out) {
            Ok(len) => len,
            Err(error) => return Err(io::Error::other(blame(error.into()))),
        };
        let ends_early = len == 0 && !out.is_empty() && self.left > 0;
        if ends_early || len as u64 > self.left {
            let error = damaged("a member has another length than its directory says");
            return Err(io::Error::other(error));
        }
        self.left -= len as u64;
        if self.left == 0 && self.bytes.crc().sum() != self.checksum {
            return Err(io::Error::other(damaged("a member fails its checksum")));
        }
        Ok(len)
    }
}
