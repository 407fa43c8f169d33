//! One column of one row group. A page is read when a batch first needs a row of it, and is otherwise stepped over.

use std::{ops::Range, sync::Arc};

use parquet::{
    basic::Encoding,
    column::page::{Page as RawPage, PageReader},
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
};
use tamis_vm::{
    Result,
    bits::{self, words_for},
    budget::{Budget, Buffer},
    decoded::Vacancy,
    dispatch,
    kernel::Kernel,
    machine::Ask,
    simd::{Level, Simd},
    types::Lane,
};

use super::{
    chunk::{self, Chunk},
    damaged,
    encodings::{cut_short, or_bits},
    file::Reads,
    guarded,
    nested::NestedReader,
    page::{Page, decode, each_word},
    values::{Lanes, Leaf},
};

pub enum Pages {
    Flat {
        leaf: Leaf,
        most_level: u32,
        chunk: Arc<Chunk>,
        reader: SerializedPageReader<Chunk>,
    },
    Nested(NestedReader),
    /// Every row has the dictionary's only value, or none.
    Constant {
        is_present: bool,
    },
}

pub struct Cursor {
    pages: Pages,
    lane: Lane,
    budget: Budget,
    rows: usize,
    /// The first row of the next page.
    next_row: usize,
    /// The pages that hold the rows of the batch.
    held: Buffer<Page>,
    dictionary: Option<Lanes>,
    /// For some kernels, whether the test holds for each value of the dictionary.
    answers: Buffer<(usize, Buffer<u8>)>,
    /// For a batch whose bytes lie in several places.
    text: Buffer<u8>,
    batch: Range<usize>,
    pub pages_read: u64,
}

impl Cursor {
    pub fn new(pages: Pages, lane: Lane, rows: usize, dictionary: Option<Lanes>, budget: &Budget) -> Self {
        let (held, answers, text) = (Buffer::new(budget), Buffer::new(budget), Buffer::new(budget));
        Self {
            pages,
            lane,
            budget: budget.clone(),
            rows,
            next_row: 0,
            held,
            dictionary,
            answers,
            text,
            batch: 0..0,
            pages_read: 0,
        }
    }

    pub fn flat(reads: &Reads, metadata: &ColumnChunkMetaData, leaf: Leaf, rows: usize) -> Result<Self> {
        let ((chunk, reader), lane) = (chunk::open(reads, metadata, rows)?, leaf.traits.lane);
        Ok(Self::new(
            Pages::Flat { leaf, most_level: metadata.column_descr().max_def_level() as u32, chunk, reader },
            lane,
            rows,
            None,
            &reads.budget,
        ))
    }

    /// Reads the dictionary, if there is one, and no data page.
    fn read_dictionary(&mut self) -> Result<()> {
        let Pages::Flat { leaf, chunk, reader, .. } = &mut self.pages else { return Ok(()) };
        if self.next_row == 0
            && self.dictionary.is_none()
            && guarded(|| reader.peek_next_page())?.is_some_and(|page| page.is_dict)
        {
            let Some(RawPage::DictionaryPage { buf, num_values, .. }) = guarded(|| reader.get_next_page())? else {
                return Err(cut_short());
            };
            self.dictionary = Some(Lanes::decode(
                leaf,
                Encoding::PLAIN,
                buf,
                num_values as usize,
                chunk.take_charge(),
                &self.budget,
            )?);
        }
        Ok(())
    }

    /// Makes the pages of a batch the held ones. Batches come in order.
    fn seek(&mut self, batch: &Range<usize>) -> Result<()> {
        if self.batch == *batch {
            return Ok(());
        }
        self.batch = batch.clone();
        self.text.clear();
        self.held.room(0)?.retain(|page| page.rows.end > batch.start);
        self.read_dictionary()?;
        while self.next_row < batch.end {
            let (first, left) = (self.next_row, self.rows - self.next_row);
            let too_many = || damaged("the pages do not hold the rows that the metadata gives");
            let (count, page) = match &mut self.pages {
                Pages::Constant { is_present } => {
                    let present =
                        (!*is_present).then(|| Buffer::filled(&self.budget, words_for(batch.len()), 0)).transpose()?;
                    (
                        batch.end - first,
                        Some(Page {
                            rows: batch.clone(),
                            present,
                            codes: Some(Buffer::filled(&self.budget, batch.len(), 0)?),
                            values: None,
                        }),
                    )
                }
                Pages::Nested(reader) => reader.next_page(first, batch.start, &self.budget)?.ok_or_else(too_many)?,
                Pages::Flat { leaf, most_level, chunk, reader } => {
                    let count = guarded(|| reader.peek_next_page())?
                        .and_then(|page| page.num_levels)
                        .filter(|&count| count <= left)
                        .ok_or_else(too_many)?;
                    if count == 0 || first + count <= batch.start {
                        guarded(|| reader.skip_next_page()).map(|()| (count, None))?
                    } else {
                        let raw = guarded(|| reader.get_next_page())?
                            .filter(|raw| raw.num_values() as usize == count)
                            .ok_or_else(too_many)?;
                        self.pages_read += 1;
                        (
                            count,
                            Some(decode(raw, first, leaf, *most_level, self.dictionary.as_ref(), chunk, &self.budget)?),
                        )
                    }
                }
            };
            self.next_row += count;
            page.map(|page| self.held.push(page)).transpose()?;
        }
        Ok(())
    }

    /// Whether a kernel's test holds for each value of the dictionary, if there is one.
    pub fn answers(&mut self, id: usize, kernel: &Kernel, level: Level) -> Result<Option<&[u8]>> {
        self.read_dictionary()?;
        let Some(dictionary) = &self.dictionary else { return Ok(None) };
        let at = self.answers.partition_point(|(own, _)| *own < id);
        if self.answers.get(at).is_none_or(|(own, _)| *own != id) {
            let mut masks = Buffer::filled(&self.budget, 2 * words_for(dictionary.count), 0)?;
            let (care, hits) = masks.split_at_mut(words_for(dictionary.count));
            bits::fill(care, dictionary.count);
            kernel.run(level, dictionary.values(), dictionary.values(), care, hits);
            let mut answers = Buffer::filled(&self.budget, dictionary.count, 0)?;
            for (answers, word) in answers.chunks_mut(64).zip(hits) {
                bits::ones(*word & bits::low_bits(answers.len())).for_each(|bit| answers[bit] = 1);
            }
            self.answers.room(1)?.insert(at, (id, answers));
        }
        Ok(Some(&self.answers[at].1))
    }

    /// Answers a test from the dictionary and the codes, and says whether it could.
    pub fn test(&mut self, batch: &Range<usize>, id: usize, ask: &mut Ask<'_>) -> Result<bool> {
        self.seek(batch)?;
        // With many tests on one large dictionary, their answers would take more than the values do.
        let is_worth = self
            .dictionary
            .as_ref()
            .is_some_and(|own| (self.answers.len() + 1) * own.count <= self.budget.limit() / 64);
        if self.held.iter().any(|page| page.values.is_some())
            || !is_worth
            || self.answers(id, ask.kernel, ask.level)?.is_none()
        {
            return Ok(false);
        }
        let answers = &self.answers[self.answers.partition_point(|(own, _)| *own < id)].1[..];
        ask.hits.fill(0);
        ask.known.fill(0);
        // The answers for a small dictionary fit one word, which vectors can shift by each code.
        let few =
            (answers.len() <= 32).then(|| answers.iter().rfold(0u32, |word, &answer| word << 1 | u32::from(answer)));
        let (level, Ask { care, hits, known, .. }) = (ask.level, ask);
        for page in self.held.iter() {
            let codes = page.codes.as_deref().unwrap_or_default();
            dispatch!(level, |simd| each_word(
                page,
                batch,
                care,
                #[inline(always)]
                |at, row, care, present| {
                    let (codes, answer) = (&codes[row..], |code: u32| answers.get(code as usize).copied().unwrap_or(0));
                    let mut bytes = [0; 64];
                    let own = match (codes.first_chunk::<64>(), few) {
                        (Some(codes), Some(few)) => {
                            bytes
                                .iter_mut()
                                .zip(codes)
                                .for_each(|(byte, &code)| *byte = (few.wrapping_shr(code) & 1) as u8);
                            simd.block_eq(simd.block(&bytes), 1)
                        }
                        (Some(codes), _) if care.count_ones() > 32 => {
                            bytes.iter_mut().zip(codes).for_each(|(byte, &code)| *byte = answer(code));
                            simd.block_eq(simd.block(&bytes), 1)
                        }
                        _ => bits::retain(care, |bit| answer(codes[bit]) != 0),
                    };
                    or_bits(hits, at, own & care);
                    or_bits(known, at, present & care);
                    Ok(())
                }
            ))?;
        }
        Ok(true)
    }

    /// The one place in which all the bytes of the batch lie, if there is one.
    fn only_text(&self) -> Option<&[u8]> {
        match &self.held[..] {
            [Page { values: Some(values), .. }] => Some(&values.text),
            pages => self
                .dictionary
                .as_ref()
                .filter(|_| pages.iter().all(|page| page.values.is_none()))
                .map(|dictionary| &dictionary.text[..]),
        }
    }

    /// What the spans of the batch point into.
    pub fn text(&self) -> &[u8] {
        self.only_text().unwrap_or(&self.text)
    }

    pub fn load(&mut self, batch: &Range<usize>, mut out: Vacancy<'_>) -> Result<()> {
        self.seek(batch)?;
        let (copies_text, wanted, lane, text) =
            (self.lane == Lane::Bytes && self.only_text().is_none(), out.rows, self.lane, &mut self.text);
        for page in self.held.iter() {
            let Some(values) = page.values.as_ref().or(self.dictionary.as_ref()) else { continue };
            let place = |row: usize| page.codes.as_ref().map_or(row, |codes| codes[row] as usize);
            each_word(page, batch, wanted, |at, row, wanted, present| {
                let rows = bits::ones(wanted & present);
                match lane {
                    Lane::Bit => or_bits(
                        out.parts().0,
                        at,
                        bits::retain(wanted & present, |bit| values.words()[place(row + bit)] != 0),
                    ),
                    Lane::I128 => rows.for_each(|bit| out.parts().0[at + bit] = values.wide()[place(row + bit)]),
                    _ if copies_text => {
                        for bit in rows {
                            let [start, end] =
                                bytemuck::cast::<_, [u32; 2]>(values.words()[place(row + bit)]).map(|end| end as usize);
                            if text.len() + end - start > u32::MAX as usize {
                                return Err(text.budget().exhausted(end - start));
                            }
                            out.set_span(at + bit, text.len(), text.len() + end - start);
                            text.extend(&values.text[start..end])?;
                        }
                    }
                    _ => {
                        let (words, out) = (values.words(), &mut out.parts::<u64>().0[at..]);
                        match &page.codes {
                            None if wanted == !0 => out[..64].copy_from_slice(&words[row..row + 64]),
                            None => rows.for_each(|bit| out[bit] = words[row + bit]),
                            Some(codes) => rows.for_each(|bit| out[bit] = words[codes[row + bit] as usize]),
                        }
                    }
                }
                or_bits(out.present, at, wanted & present);
                Ok(())
            })?;
        }
        Ok(())
    }
}
