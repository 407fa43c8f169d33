//! Reads one column of one row group, a batch at a time.
//!
//! A page is read and decoded when a batch first needs one of its rows. The pages before it that no
//! batch has needed are skipped by their headers. **A cursor only moves forwards**, so batches must
//! come in the order of their rows.

use std::ops::Range;

use bytemuck::{cast_slice_mut, try_cast_slice};
use bytes::Bytes;
use parquet::file::metadata::ColumnChunkMetaData;
use tamis_core::{
    Result, bits,
    budget::{Budget, Buffer},
    column::Column,
    decoded::DecodeTarget,
    dictionary::{CodedColumn, Dictionary, DictionaryId},
    dispatch,
    simd::{Level, look_up},
    types::PhysicalType,
};
use tamis_vm::{
    bounds::PruneDecision, kernel::Kernel, machine::Machine, predicate::BoundPredicate,
};

use super::{
    codes::BatchCodes,
    encodings::IndexDecoder,
    error::Damage,
    file::FileReader,
    flat::FlatReader,
    gather::Gather,
    leaf::LeafType,
    nested::NestedReader,
    page::{DataPage, NextPage, PageValues, Presence},
    values::DecodedValues,
};

/// A formula that a dictionary cannot decide is computed again for its entries. So it is tried only with
/// at least this many rows for each.
const ROWS_PER_FORMULA_ENTRY: usize = 16;

/// All the rows of a batch are decoded if at least one in this many is wanted.
const ROWS_PER_WANTED_ROW: usize = 6;

/// A position in one column of one row group.
pub struct ColumnCursor {
    source: PageSource,
    physical_type: PhysicalType,
    budget: Budget,
    /// The number of rows in the row group.
    row_count: usize,
    /// The first row of the next page.
    next_row: usize,
    /// The rows of the current batch.
    batch: Range<usize>,
    /// The pages that hold those rows.
    pages: Buffer<DataPage>,
    dictionary: Option<DecodedValues>,
    dictionary_id: DictionaryId,
    /// The codes of the current batch, once they have been asked for.
    codes: BatchCodes,
    /// Whether all the rows of the batch have been loaded at once, and their words, unless a page lends them.
    is_whole: bool,
    words: Buffer<u64>,
    /// Copies of the batch's byte arrays, if those do not all lie in one page.
    copied_bytes: Buffer<u8>,
    /// The number of data pages of a flat column that have been decoded.
    pub pages_read: u64,
}

/// Where the pages of a cursor come from.
enum PageSource {
    Flat(Box<FlatReader>),
    Nested(NestedReader),
    /// Every value is missing.
    Missing,
}

impl ColumnCursor {
    /// A cursor over a column chunk.
    pub fn flat(
        reader: &FileReader,
        metadata: &ColumnChunkMetaData,
        leaf: LeafType,
        row_count: usize,
    ) -> Self {
        let physical_type = leaf.type_info.physical_type;
        let source = PageSource::Flat(Box::new(FlatReader::open(reader, metadata, leaf)));
        Self::new(source, physical_type, row_count, &reader.budget)
    }

    /// A cursor over a list, a map or a struct.
    pub fn nested(
        reader: NestedReader,
        physical_type: PhysicalType,
        row_count: usize,
        budget: &Budget,
    ) -> Self {
        Self::new(PageSource::Nested(reader), physical_type, row_count, budget)
    }

    /// A cursor over a column in which every value is missing.
    pub fn missing(physical_type: PhysicalType, row_count: usize, budget: &Budget) -> Result<Self> {
        let mut cursor = Self::new(PageSource::Missing, physical_type, row_count, budget);
        cursor.dictionary = Some(DecodedValues::zeroed(physical_type, 1, budget)?);
        Ok(cursor)
    }

    fn new(
        source: PageSource,
        physical_type: PhysicalType,
        row_count: usize,
        budget: &Budget,
    ) -> Self {
        Self {
            source,
            physical_type,
            budget: budget.clone(),
            row_count,
            next_row: 0,
            batch: 0..0,
            pages: Buffer::new(budget),
            dictionary: None,
            dictionary_id: DictionaryId::unused(),
            codes: BatchCodes::new(budget),
            is_whole: false,
            words: Buffer::new(budget),
            copied_bytes: Buffer::new(budget),
            pages_read: 0,
        }
    }

    /// What a kernel may be on the entries of the dictionary, and perhaps on a missing value. It is open
    /// if there is no dictionary, or if testing it would not pay for `rows_left`. It reads no data page.
    pub fn judge_dictionary(
        &mut self,
        kernel: &Kernel,
        machine: &mut Machine,
        rows_left: usize,
        may_be_missing: bool,
    ) -> Result<PruneDecision> {
        self.read_dictionary()?;
        let (Some(dictionary), PageSource::Flat(reader)) = (&mut self.dictionary, &mut self.source)
        else {
            return Ok(PruneDecision::OPEN);
        };
        let is_formula = matches!(kernel.test, BoundPredicate::Formula(_));
        let is_too_long = match &reader.partial_dictionary {
            Some(partial) => is_formula || partial.count > rows_left,
            None => is_formula && dictionary.count > rows_left / ROWS_PER_FORMULA_ENTRY,
        };
        if is_too_long {
            return Ok(PruneDecision::OPEN);
        }
        reader.extend_dictionary(dictionary, usize::MAX)?;
        if dictionary.count == 0 {
            return Ok(PruneDecision::OPEN);
        }
        let entries = Dictionary {
            id: self.dictionary_id,
            values: dictionary.as_values(),
            len: dictionary.count,
        };
        machine.judge_entries(kernel, entries, may_be_missing)
    }

    /// Makes all the rows of a batch readable as [`codes`](Self::codes), and says whether it could.
    pub fn load_codes(&mut self, level: Level, batch: &Range<usize>) -> Result<bool> {
        let PageSource::Flat(_) = self.source else {
            return Ok(false);
        };
        self.seek(batch)?;
        if self.whole_dictionary().is_none()
            || !self.has_only_indices()
            || self.physical_type == PhysicalType::Bit
        {
            return Ok(false);
        }
        self.codes.load(level, &self.pages, batch)?;
        Ok(true)
    }

    /// The dictionary, if it has entries and all of them have been decoded.
    fn whole_dictionary(&self) -> Option<&DecodedValues> {
        let is_whole =
            matches!(&self.source, PageSource::Flat(reader) if reader.partial_dictionary.is_none());
        let entries = self.dictionary.as_ref()?;
        (is_whole && entries.count > 0).then_some(entries)
    }

    /// The rows of a batch as codes, if they have been loaded so.
    pub fn codes(&self, batch: &Range<usize>) -> Option<CodedColumn<'_>> {
        let entries = self.whole_dictionary()?;
        let (codes, present) = self.codes.get(&self.pages, batch)?;
        let dictionary = Dictionary {
            id: self.dictionary_id,
            values: entries.as_values(),
            len: entries.count,
        };
        Some(CodedColumn {
            codes,
            present,
            dictionary,
        })
    }

    /// Writes the rows of the batch that `out` asks for.
    pub fn load(
        &mut self,
        level: Level,
        batch: &Range<usize>,
        mut out: DecodeTarget<'_>,
    ) -> Result<()> {
        self.seek(batch)?;
        let physical_type = self.physical_type;
        let must_copy_bytes = physical_type == PhysicalType::Bytes && self.shared_bytes().is_none();
        let copied_bytes = &mut self.copied_bytes;
        if must_copy_bytes
            && copied_bytes.is_empty()
            && matches!(self.source, PageSource::Nested(_))
        {
            // Growing after one long list would hold its copy twice.
            let pages = self.pages.iter().filter_map(DataPage::direct_values);
            copied_bytes.room(pages.map(|values| values.bytes.len()).sum())?;
        }
        let wanted = out.rows;
        for page in self.pages.iter() {
            // Without a dictionary, a dictionary-encoded page has only missing values.
            let Some(values) = page.direct_values().or(self.dictionary.as_ref()) else {
                continue;
            };
            let indices = page.indices();
            let words = if physical_type == PhysicalType::I128 {
                &[]
            } else {
                values.words()
            };
            let from = Gather {
                values,
                words,
                indices,
            };
            dispatch!(level, |_| page.for_each_word(
                batch,
                wanted,
                #[inline(always)]
                |word| {
                    match physical_type {
                        PhysicalType::Bit => from.copy_bits(word, &mut out),
                        PhysicalType::I128 => from.copy_i128s(word, &mut out),
                        _ if must_copy_bytes => from.copy_bytes(word, copied_bytes, &mut out)?,
                        _ => from.copy_words(word, &mut out.parts().0[word.batch_row..]),
                    }
                    bits::or_bits(out.present, word.batch_row, word.selected);
                    Ok(())
                }
            ))?;
        }
        Ok(())
    }

    /// Makes all the rows of a batch readable as a [whole column](Self::whole_column), if that is quicker
    /// than finding the `wanted` ones. Says whether it has.
    pub fn load_whole(
        &mut self,
        level: Level,
        batch: &Range<usize>,
        wanted: &[u64],
    ) -> Result<bool> {
        self.seek(batch)?;
        if self.is_whole || matches!(self.physical_type, PhysicalType::Bit | PhysicalType::I128) {
            return Ok(self.is_whole);
        }
        let wanted_rows = dispatch!(level, |_| bits::count(wanted));
        let is_dense = batch.len() <= ROWS_PER_WANTED_ROW * wanted_rows;
        if let Some((_, stored)) = stored_words(&self.pages, batch) {
            if try_cast_slice::<_, u64>(stored).is_ok() {
                self.is_whole = true;
            } else if is_dense {
                self.words.grow_to(batch.len(), 0)?;
                cast_slice_mut(&mut self.words[..batch.len()]).copy_from_slice(stored);
                self.is_whole = true;
            }
        } else if let Some(entries) = self.dictionary.as_ref().filter(|all| all.count > 0)
            && is_dense
            && self.has_only_indices()
        {
            self.codes.load(level, &self.pages, batch)?;
            if let Some((codes, _)) = self.codes.get(&self.pages, batch) {
                self.words.grow_to(batch.len(), 0)?;
                look_up(entries.words(), codes, cast_slice_mut(&mut self.words));
                self.is_whole = true;
            }
        }
        Ok(self.is_whole)
    }

    /// The rows of a batch, if they have been loaded at once.
    pub fn whole_column(&self, batch: &Range<usize>) -> Option<Column<'_>> {
        if !self.is_whole || self.batch != *batch {
            return None;
        }
        let copied = || &self.words[..batch.len()];
        if let Some((values, stored)) = stored_words(&self.pages, batch) {
            return Some(Column {
                values: values.view(try_cast_slice(stored).unwrap_or_else(|_| copied())),
                present: None,
            });
        }
        let (_, present) = self.codes.get(&self.pages, batch)?;
        let values = self.dictionary.as_ref()?.view(copied());
        Some(Column { values, present })
    }

    /// The 64 bits of a later row, or `Some(None)` if it is missing, provided that it is in one of the
    /// pages of a batch.
    pub fn look_ahead(&mut self, batch: &Range<usize>, row: usize) -> Result<Option<Option<i64>>> {
        self.seek(batch)?;
        let Some(page) = self.pages.iter().find(|page| page.rows.contains(&row)) else {
            return Ok(None);
        };
        let Some(position) = page.position_of(row)? else {
            return Ok(Some(None));
        };
        if let (Some(dictionary), PageSource::Flat(reader), None) =
            (&mut self.dictionary, &mut self.source, page.direct_values())
        {
            reader.extend_dictionary(dictionary, position + 1)?;
        }
        let values = page.direct_values().or(self.dictionary.as_ref());
        match values.filter(|values| position < values.count) {
            Some(values) => Ok(Some(Some(i64::from_le_bytes(values.words()[position])))),
            None => Err(Damage::IndexOutOfRange.error()),
        }
    }

    /// The bytes that the loaded byte arrays of the batch point into.
    pub fn batch_bytes(&self) -> &[u8] {
        self.shared_bytes().unwrap_or(&self.copied_bytes)
    }

    /// The one page that holds all the byte arrays of the batch, if there is one. It is either the
    /// batch's only data page or the dictionary page.
    fn shared_bytes(&self) -> Option<&[u8]> {
        if let [page] = &self.pages[..]
            && let Some(values) = page.direct_values()
        {
            return Some(&values.bytes);
        }
        let dictionary = self.dictionary.as_ref()?;
        self.has_only_indices().then_some(&dictionary.bytes[..])
    }

    /// Whether all the pages of the batch are dictionary-encoded. A writer falls back to another
    /// encoding once a dictionary has grown too large.
    fn has_only_indices(&self) -> bool {
        self.pages.iter().all(|page| page.indices().is_some())
    }

    /// Reads the dictionary page, if there is one and it has not been read.
    fn read_dictionary(&mut self) -> Result<()> {
        if let PageSource::Flat(reader) = &mut self.source
            && self.next_row == 0
            && self.dictionary.is_none()
        {
            self.dictionary = reader.read_dictionary_page()?;
        }
        Ok(())
    }

    /// Drops the pages before a batch, and reads on until all its rows are held.
    fn seek(&mut self, batch: &Range<usize>) -> Result<()> {
        if self.batch == *batch {
            return Ok(());
        }
        self.batch = batch.clone();
        self.is_whole = false;
        self.copied_bytes.clear();
        self.pages
            .room(0)?
            .retain(|page| page.rows.end > batch.start);
        self.read_dictionary()?;
        while self.next_row < batch.end {
            match self.next_page(batch)? {
                NextPage::Skipped { row_count } => self.next_row += row_count,
                NextPage::Decoded(page) => {
                    self.next_row = page.rows.end;
                    self.pages.push(page)?;
                }
            }
        }
        if let PageSource::Flat(reader) = &mut self.source {
            for page in self.pages.iter_mut() {
                reader.unpack_indices(page, batch, self.dictionary.as_mut())?;
            }
        }
        Ok(())
    }

    fn next_page(&mut self, batch: &Range<usize>) -> Result<NextPage> {
        match &mut self.source {
            PageSource::Missing => missing_page(batch, &self.budget).map(NextPage::Decoded),
            PageSource::Nested(reader) => {
                reader.next_page(self.next_row, batch.start, &self.budget)
            }
            PageSource::Flat(reader) => {
                let unread_rows = self.next_row..self.row_count;
                let next = reader.next_page(unread_rows, batch.start)?;
                if matches!(next, NextPage::Decoded(_)) {
                    self.pages_read += 1;
                }
                Ok(next)
            }
        }
    }
}

/// The values of a page and the words of a batch among them, if that page alone holds the batch, and has
/// neither a missing row nor a dictionary.
fn stored_words<'a>(
    pages: &'a [DataPage],
    batch: &Range<usize>,
) -> Option<(&'a DecodedValues, &'a [[u8; 8]])> {
    let (page, places) = DataPage::sole(pages, batch)?;
    let values = page.direct_values()?;
    Some((values, values.words().get(places)?))
}

/// A page for the rows of one batch, none of which has a value.
fn missing_page(batch: &Range<usize>, budget: &Budget) -> Result<DataPage> {
    let no_rows = Buffer::filled(budget, bits::words_for(batch.len()), 0)?;
    let presence = Some(Presence::new(no_rows)?);
    Ok(DataPage {
        rows: batch.clone(),
        presence,
        values: PageValues::Indices(IndexDecoder::new(Bytes::new(), 0, 0, budget)?.into()),
    })
}
