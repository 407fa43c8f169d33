//! Bytes in and out. Nothing here knows what the bytes mean.
//!
//! - [`input`]: the files and streams behind a scan, with folders listed.
//! - `listing`: the files below a folder, and those that match a `pattern`.
//! - [`archive`]: a zip file as a folder. [`sheet`]: the names of the cells of a sheet.
//! - `lake`: refuses the folder of a Delta table, and its like.
//! - [`bytes`]: [`ByteSource`](bytes::ByteSource), the seam for every kind of storage.
//! - [`url`]: paths that name object storage. `remote` serves them through `cloud`, or refuses them
//!   through `no_cloud`. `standalone` is for requests outside a run.
//! - [`interrupt`]: reads and writes that a timeout or a cancellation can end.
//! - [`compression`]: gzip and zstd, in both directions.
//! - [`encoding`]: text in other encodings than UTF-8.
//! - [`output`]: a file that appears whole or not at all.
//! - [`folder`]: a folder of files that does the same.
//! - `journal`: hides the files that join a folder until all are there.
//! - [`guard`]: keeps outputs from replacing inputs, and each other.
//! - [`error`]: what can go wrong with all these.

pub mod archive;
pub mod bytes;
#[cfg(feature = "cloud")]
mod cloud;
pub mod compression;
pub mod encoding;
pub mod error;
pub mod folder;
pub mod guard;
pub mod input;
pub mod interrupt;
mod journal;
mod lake;
mod listing;
#[cfg(not(feature = "cloud"))]
mod no_cloud;
pub mod output;
pub mod pattern;
mod remote;
pub mod sheet;
mod standalone;
pub mod url;
