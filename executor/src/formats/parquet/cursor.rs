//! One column of one row group. A page is read when a batch first needs a row of it, and is
//! otherwise stepped over.

use crate::runtime::memory::Share;
use std::{ops::Range, sync::Arc};

use parquet::{
    basic::Encoding,
    column::page::{Page as RawPage, PageReader},
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
};
use tamis_core::{
    Result, bits,
    bits::words_for,
    budget::{Budget, Buffer},
    decoded::DecodeTarget,
    dispatch,
    simd::{Level, Simd},
    types::PhysicalType,
};
use tamis_vm::{kernel::Kernel, machine::KernelCall};

use super::{
    chunk::{self, Chunk},
    damaged,
    encodings::{cut_short, or_bits},
    file::Reads,
    guarded,
    nested::NestedReader,
    page::{Page, Presence, Values, Word, decode},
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
    physical_type: PhysicalType,
    budget: Budget,
    rows: usize,
    /// The first row of the next page.
    next_row: usize,
    /// The pages that hold the rows of the batch.
    held: Buffer<Page>,
    dictionary: Option<Lanes>,
    /// For some kernels, whether the test holds for each value of the dictionary. Zeros fill each
    /// list to a power of two, so that a mask keeps a code in bounds.
    answers: Buffer<(usize, Buffer<u8>)>,
    /// For a batch whose bytes lie in several places.
    text: Buffer<u8>,
    batch: Range<usize>,
    pub pages_read: u64,
}

impl Cursor {
    pub fn new(
        pages: Pages,
        physical_type: PhysicalType,
        rows: usize,
        dictionary: Option<Lanes>,
        budget: &Budget,
    ) -> Self {
        let (held, answers, text) = (
            Buffer::new(budget),
            Buffer::new(budget),
            Buffer::new(budget),
        );
        Self {
            pages,
            physical_type,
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

    pub fn flat(
        reads: &Reads,
        metadata: &ColumnChunkMetaData,
        leaf: Leaf,
        rows: usize,
    ) -> Result<Self> {
        let ((chunk, reader), physical_type) = (
            chunk::open(reads, metadata, rows)?,
            leaf.traits.physical_type,
        );
        Ok(Self::new(
            Pages::Flat {
                leaf,
                most_level: metadata.column_descr().max_def_level() as u32,
                chunk,
                reader,
            },
            physical_type,
            rows,
            None,
            &reads.budget,
        ))
    }

    /// Reads the dictionary, if there is one, and no data page.
    fn read_dictionary(&mut self) -> Result<()> {
        let Pages::Flat {
            leaf,
            chunk,
            reader,
            ..
        } = &mut self.pages
        else {
            return Ok(());
        };
        if self.next_row == 0
            && self.dictionary.is_none()
            && guarded(|| reader.peek_next_page())?.is_some_and(|page| page.is_dict)
        {
            let Some(RawPage::DictionaryPage {
                buf, num_values, ..
            }) = guarded(|| reader.get_next_page())?
            else {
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
        self.held
            .room(0)?
            .retain(|page| page.rows.end > batch.start);
        self.read_dictionary()?;
        while self.next_row < batch.end {
            let (first, left) = (self.next_row, self.rows - self.next_row);
            let too_many = || damaged("the pages do not hold the rows that the metadata gives");
            let (count, page) = match &mut self.pages {
                Pages::Constant { is_present } => {
                    let none =
                        || Presence::new(Buffer::filled(&self.budget, words_for(batch.len()), 0)?);
                    let (presence, codes) = (
                        (!*is_present).then(none).transpose()?,
                        Buffer::filled(&self.budget, batch.len(), 0)?,
                    );
                    (
                        batch.end - first,
                        Some(Page {
                            rows: batch.clone(),
                            presence,
                            values: Values::Codes(codes),
                        }),
                    )
                }
                Pages::Nested(reader) => reader
                    .next_page(first, batch.start, &self.budget)?
                    .ok_or_else(too_many)?,
                Pages::Flat {
                    leaf,
                    most_level,
                    chunk,
                    reader,
                } => {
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
                        let known = self
                            .dictionary
                            .as_ref()
                            .map_or(0, |dictionary| dictionary.count);
                        (
                            count,
                            Some(decode(raw, first, leaf, *most_level, known, chunk)?),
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
        let Some(dictionary) = &self.dictionary else {
            return Ok(None);
        };
        let at = self.answers.partition_point(|(own, _)| *own < id);
        if self.answers.get(at).is_none_or(|(own, _)| *own != id) {
            let mut masks = Buffer::filled(&self.budget, 2 * words_for(dictionary.count), 0)?;
            let (care, hits) = masks.split_at_mut(words_for(dictionary.count));
            bits::fill(care, dictionary.count);
            kernel.run(level, dictionary.values(), dictionary.values(), care, hits);
            let mut answers =
                Buffer::filled(&self.budget, dictionary.count.next_power_of_two(), 0)?;
            for (answers, word) in answers[..dictionary.count].chunks_mut(64).zip(hits) {
                bits::ones(*word & bits::low_bits(answers.len())).for_each(|bit| answers[bit] = 1);
            }
            self.answers.room(1)?.insert(at, (id, answers));
        }
        Ok(Some(&self.answers[at].1[..dictionary.count]))
    }

    /// Answers a test from the dictionary and the codes, and says whether it could.
    pub fn test(
        &mut self,
        batch: &Range<usize>,
        id: usize,
        ask: &mut KernelCall<'_>,
    ) -> Result<bool> {
        self.seek(batch)?;
        // With many tests on one large dictionary, their answers would take more than the values
        // do.
        let is_worth = self.dictionary.as_ref().is_some_and(|own| {
            (self.answers.len() + 1) * own.count <= Share::DICTIONARY_ANSWERS.of(&self.budget)
        });
        if self.held.iter().any(|page| page.codes().is_none())
            || !is_worth
            || self.answers(id, ask.kernel, ask.level)?.is_none()
        {
            return Ok(false);
        }
        let answers = &self.answers[self.answers.partition_point(|(own, _)| *own < id)].1[..];
        ask.hits.fill(0);
        ask.known.fill(0);
        // The answers for a small dictionary fit one word, which vectors can shift by each code.
        let few = (answers.len() <= 32).then(|| {
            answers
                .iter()
                .rfold(0u32, |word, &answer| word << 1 | u32::from(answer))
        });
        let (
            level,
            KernelCall {
                care, hits, known, ..
            },
        ) = (ask.level, ask);
        for page in self.held.iter() {
            let codes = page.codes().unwrap_or_default();
            dispatch!(level, |simd| page.each_word(
                batch,
                care,
                #[inline(always)]
                |word| {
                    or_bits(
                        hits,
                        word.at,
                        look_up(simd, codes, answers, few, word) & word.rows,
                    );
                    or_bits(known, word.at, word.rows);
                    Ok(())
                }
            ))?;
        }
        Ok(true)
    }

    /// The one place in which all the bytes of the batch lie, if there is one.
    fn only_text(&self) -> Option<&[u8]> {
        match &self.held[..] {
            [
                Page {
                    values: Values::Own(values),
                    ..
                },
            ] => Some(&values.text),
            pages => self
                .dictionary
                .as_ref()
                .filter(|_| pages.iter().all(|page| page.codes().is_some()))
                .map(|dictionary| &dictionary.text[..]),
        }
    }

    /// What the spans of the batch point into.
    pub fn text(&self) -> &[u8] {
        self.only_text().unwrap_or(&self.text)
    }

    pub fn load(
        &mut self,
        level: Level,
        batch: &Range<usize>,
        mut out: DecodeTarget<'_>,
    ) -> Result<()> {
        self.seek(batch)?;
        let (copies_text, wanted, physical_type, text) = (
            self.physical_type == PhysicalType::Bytes && self.only_text().is_none(),
            out.rows,
            self.physical_type,
            &mut self.text,
        );
        for page in self.held.iter() {
            let (Some(values), codes) =
                (page.own_values().or(self.dictionary.as_ref()), page.codes())
            else {
                continue;
            };
            let words = if physical_type == PhysicalType::I128 {
                &[]
            } else {
                values.words()
            };
            dispatch!(level, |_| page.each_word(
                batch,
                wanted,
                #[inline(always)]
                |word| {
                    let place = |bit: usize| {
                        codes.map_or(word.place(bit), |codes| codes[word.place(bit)] as usize)
                    };
                    let (at, rows) = (word.at, bits::ones(word.rows));
                    match physical_type {
                        PhysicalType::Bit => or_bits(
                            out.parts().0,
                            at,
                            bits::retain(word.rows, |bit| words[place(bit)] != 0),
                        ),
                        PhysicalType::I128 => {
                            rows.for_each(|bit| out.parts().0[at + bit] = values.wide()[place(bit)])
                        }
                        _ if copies_text => {
                            for bit in rows {
                                let [start, end] = bytemuck::cast::<_, [u32; 2]>(words[place(bit)])
                                    .map(|end| end as usize);
                                if text.len() + end - start > u32::MAX as usize {
                                    return Err(text.budget().exhausted(end - start));
                                }
                                out.set_span(at + bit, text.len(), text.len() + end - start);
                                text.extend(&values.text[start..end])?;
                            }
                        }
                        _ => copy_words(words, codes, word, &mut out.parts().0[at..]),
                    }
                    or_bits(out.present, at, word.rows);
                    Ok(())
                }
            ))?;
        }
        Ok(())
    }
}

/// The answer for each row, by its code. `few` holds the answers as bits, if they fit.
#[inline(always)]
fn look_up<S: Simd>(simd: S, codes: &[u32], answers: &[u8], few: Option<u32>, word: Word) -> u64 {
    let Some(mask) = answers.len().checked_sub(1) else {
        return 0;
    };
    let answer = |code: u32| answers[code as usize & mask];
    match (codes[word.first..].first_chunk::<64>(), few) {
        (Some(codes), Some(few)) => {
            let mut bytes = [0; 64];
            bytes
                .iter_mut()
                .zip(codes)
                .for_each(|(byte, &code)| *byte = (few.wrapping_shr(code) & 1) as u8);
            word.spread(simd.block_eq(simd.block(&bytes), 1))
        }
        (Some(codes), _) if word.rows.count_ones() > 24 => word.spread(
            codes
                .iter()
                .rfold(0, |bits, &code| 2 * bits + u64::from(answer(code))),
        ),
        _ => bits::retain(
            word.rows,
            #[inline(always)]
            |bit| answer(codes[word.place(bit)]) != 0,
        ),
    }
}

#[inline(always)]
fn copy_words(words: &[u64], codes: Option<&[u32]>, word: Word, out: &mut [u64]) {
    let (rows, all) = (bits::ones(word.rows), word.first..word.first + 64);
    match codes {
        None if word.rows == !0 => out[..64].copy_from_slice(&words[all]),
        None => rows.for_each(|bit| out[bit] = words[word.place(bit)]),
        Some(codes) if word.rows == !0 => out
            .iter_mut()
            .zip(&codes[all])
            .for_each(|(out, &code)| *out = words[code as usize]),
        Some(codes) => rows.for_each(|bit| out[bit] = words[codes[word.place(bit)] as usize]),
    }
}
