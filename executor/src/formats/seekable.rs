//! Bytes in a spill file, for the formats that cannot be read in order.

use std::{
    io::{self, BufWriter, Write},
    ops::Range,
    sync::Arc,
    time::SystemTime,
};

use tamis_core::Result;

use crate::{
    io::{
        bytes::{ByteSource, SourceReader, Stream},
        input::InputFile,
        interrupt::InterruptibleReader,
    },
    plan::Identity,
    runtime::context::Context,
    storage::Spill,
};

/// The bytes that are written to a spill file at once.
pub const WRITE_BYTES: usize = 64 << 10;

/// A part of a spill file, which stands for some input.
#[derive(Clone)]
pub struct SpilledFile {
    /// The spill file.
    pub spill: Arc<Spill>,
    /// Where its bytes lie in that.
    pub range: Range<u64>,
    /// That of the input.
    pub origin: Identity,
}

impl ByteSource for SpilledFile {
    fn identity(&self) -> Identity {
        Identity {
            bytes: self.range.end - self.range.start,
            ..self.origin
        }
    }

    fn current_identity(&self) -> Result<Identity> {
        Ok(self.identity())
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> Result<()> {
        self.spill.read(out, self.range.start + at)
    }

    fn stream(&self) -> Result<Stream> {
        Ok(Box::new(SourceReader::new(Arc::new(self.clone()))))
    }
}

/// Opens an input so that it can be read at any place. A pipe or a member of an archive is first
/// copied to a spill file.
pub fn open_seekable(input: &InputFile, context: &Arc<Context>) -> Result<Arc<dyn ByteSource>> {
    let (mut reader, origin) = if let Some(stream) = &input.stream {
        let now = SystemTime::UNIX_EPOCH.elapsed().ok();
        (
            input.open_stream(stream, context)?,
            Identity::of_file(0, now),
        )
    } else {
        let file = input.open_file()?;
        if !file.is_packed() {
            return Ok(file);
        }
        let reader = InterruptibleReader::of_file(file.stream()?, context);
        (reader, file.identity())
    };
    let mut spill = Spill::new(context)?;
    let mut writer = BufWriter::with_capacity(WRITE_BYTES, spill.writer(context));
    let bytes = io::copy(&mut reader, &mut writer)?;
    writer.flush()?;
    drop(writer);
    Ok(Arc::new(SpilledFile {
        spill: Arc::new(spill),
        range: 0..bytes,
        origin,
    }))
}
