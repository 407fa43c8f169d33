//! Text in any encoding, as UTF-8.

use std::{fs, path::Path};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tamis_core::{Result, budget::Charge, error::in_file};

use super::{bytes::Stream, error::InputError, url::public};

/// The decoder copies through a buffer of its own, so a small one is enough.
const BUFFER_BYTES: usize = 2 << 10;

/// Decodes a stream from the encoding with this label. Without a label the bytes pass unchanged, so
/// that whoever reads them can say where they are not UTF-8. The decoder's memory is added to
/// `charge`.
pub fn transcode(bytes: Stream, label: Option<&str>, charge: &mut Charge) -> Result<Stream> {
    let mut encoding = None;
    if let Some(label) = label {
        let named = Encoding::for_label_no_replacement(label.as_bytes());
        encoding = Some(named.ok_or_else(|| InputError::UnknownEncoding(label.into()))?);
    }
    charge.resize(charge.bytes().saturating_add(BUFFER_BYTES))?;
    let text = DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != UTF_8))
        .utf8_passthru(true)
        .bom_override(true)
        .bom_sniffing(label.is_some())
        .build_with_buffer(bytes, vec![0; BUFFER_BYTES])?;
    Ok(Box::new(text))
}

/// A small text file, which may start with any BOM.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(in_file(&public(path)))?;
    let (text, _, has_errors) = UTF_8.decode(&bytes);
    if has_errors {
        return Err(in_file(path)(InputError::NotUtf8));
    }
    Ok(text.into_owned())
}
