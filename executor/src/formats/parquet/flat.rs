//! Reads the pages of a flat column: one that is a single leaf, and is not repeated.
//!
//! Such a column has one value or missing value in each row, so the count in a page's header is its
//! number of rows, and a page can be skipped without being decompressed. **The dictionary page must
//! be read first.**

use std::ops::Range;

use parquet::{basic::Encoding, file::metadata::ColumnChunkMetaData};
use tamis_core::Result;

use super::{
    chunk::ChunkPages,
    error::{Damage, truncated_page},
    file::FileReader,
    leaf::LeafType,
    page::{DataPage, NextPage},
    partial_dictionary::PartialDictionary,
    values::DecodedValues,
};

/// Decodes or skips the pages of one column chunk, in order.
pub struct FlatReader {
    chunk: ChunkPages,
    leaf: LeafType,
    max_definition_level: u32,
    /// The rest of the dictionary, if only its start has been decoded.
    pub partial_dictionary: Option<PartialDictionary>,
}

impl FlatReader {
    /// Opens a column chunk.
    pub fn open(reader: &FileReader, metadata: &ColumnChunkMetaData, leaf: LeafType) -> Self {
        Self {
            chunk: ChunkPages::open(reader, metadata),
            leaf,
            max_definition_level: metadata.column_descr().max_def_level() as u32,
            partial_dictionary: None,
        }
    }

    /// Decodes the next page if it is a dictionary page. A large one may be left empty for now; see
    /// [`extend_dictionary`](Self::extend_dictionary).
    pub fn read_dictionary_page(&mut self) -> Result<Option<DecodedValues>> {
        let Some(header) = self.chunk.peek()?.filter(|header| header.is_dictionary()) else {
            return Ok(None);
        };
        if !matches!(
            header.encoding,
            Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY
        ) {
            let damage = Damage::UnsupportedEncoding {
                parquet_type: self.leaf.parquet_type,
                encoding: header.encoding,
            };
            return Err(damage.error());
        }
        let budget = &self.chunk.reader.budget.clone();
        self.partial_dictionary = PartialDictionary::take(&mut self.chunk, &header, &self.leaf)?;
        if self.partial_dictionary.is_some() {
            return DecodedValues::empty(self.leaf.type_info.physical_type, budget).map(Some);
        }
        let page = self.chunk.read()?.ok_or_else(truncated_page)?;
        let count = header.value_count as usize;
        DecodedValues::decode(
            &self.leaf,
            Encoding::PLAIN,
            page.buffer().clone(),
            count,
            budget,
        )?
        .aligned(&self.leaf)
        .map(Some)
    }

    /// Makes `dictionary` hold at least its first `count` entries, or all that it has.
    pub fn extend_dictionary(
        &mut self,
        dictionary: &mut DecodedValues,
        count: usize,
    ) -> Result<()> {
        if let Some(partial) = &mut self.partial_dictionary {
            partial.extend(dictionary, count)?;
            if dictionary.count == partial.count {
                self.partial_dictionary = None;
            }
        }
        Ok(())
    }

    /// Decodes the next data page, or skips it if it has no row from `first_wanted_row` on.
    /// `unread_rows` are the rows of this page and of all later ones.
    pub fn next_page(
        &mut self,
        unread_rows: Range<usize>,
        first_wanted_row: usize,
    ) -> Result<NextPage> {
        let unwanted_rows = first_wanted_row.saturating_sub(unread_rows.start);
        if let Some(row_count) = self.chunk.skip_unwanted(unwanted_rows) {
            return Ok(NextPage::Skipped { row_count });
        }
        let row_count = match self.chunk.peek()? {
            Some(header)
                if !header.is_dictionary() && header.value_count as usize <= unread_rows.len() =>
            {
                header.value_count as usize
            }
            _ => return Err(Damage::WrongRowCount.error()),
        };
        if row_count == 0 || unread_rows.start + row_count <= first_wanted_row {
            self.chunk.skip();
            return Ok(NextPage::Skipped { row_count });
        }
        let raw = self.chunk.read()?.ok_or_else(truncated_page)?;
        let page = DataPage::decode(
            raw,
            unread_rows.start,
            &self.leaf,
            self.max_definition_level,
            &self.chunk.reader,
        )?;
        Ok(NextPage::Decoded(page))
    }

    /// Unpacks and checks the indices that a page has for a batch, and makes `dictionary` hold the
    /// entries that they refer to.
    pub fn unpack_indices(
        &mut self,
        page: &mut DataPage,
        batch: &Range<usize>,
        dictionary: Option<&mut DecodedValues>,
    ) -> Result<()> {
        let entries_used = page.unpack_indices(batch, self.chunk.reader.simd_level)?;
        let dictionary_len = match &self.partial_dictionary {
            Some(partial) => partial.count,
            None => dictionary.as_ref().map_or(0, |values| values.count),
        };
        if entries_used > dictionary_len {
            return Err(Damage::IndexOutOfRange.error());
        }
        match dictionary {
            Some(dictionary) => self.extend_dictionary(dictionary, entries_used),
            None => Ok(()),
        }
    }
}
