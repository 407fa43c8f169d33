//! One data page: which of its rows are present, and where the value of each lies.

use std::ops::Range;

use parquet::{basic::Encoding, column::page::Page as RawPage};
use tamis_vm::{
    Result, bits,
    budget::{Budget, Buffer},
};

use super::{
    chunk::Chunk,
    damaged,
    encodings::{hybrid, levels, old_levels, take, take_sized},
    values::{Lanes, Leaf},
};

pub struct Page {
    /// In the row group.
    pub rows: Range<usize>,
    /// `None` if every row is.
    pub present: Option<Buffer<u64>>,
    /// For each row, the place of its value. `None` if that is the row's own.
    pub codes: Option<Buffer<u32>>,
    /// `None` if they are the dictionary's.
    pub values: Option<Lanes>,
}

/// Visits the rows that a page and a batch share, up to 64 at a time and only where `mask` has any: their place in the
/// batch and in the page, their bits of the mask, and which are present.
#[inline(always)]
pub fn each_word(
    page: &Page,
    batch: &Range<usize>,
    mask: &[u64],
    mut visit: impl FnMut(usize, usize, u64, u64) -> Result<()>,
) -> Result<()> {
    let (mut row, end) = (page.rows.start.max(batch.start), page.rows.end.min(batch.end));
    while row < end {
        let (at, own) = (row - batch.start, row - page.rows.start);
        let len = (64 - at % 64).min(end - row);
        let wanted = mask[at / 64] >> (at % 64) & bits::low_bits(len);
        if wanted != 0 {
            let word = |words: &[u64]| {
                words[own / 64] >> (own % 64) | words.get(own / 64 + 1).map_or(0, |next| next << 1 << (63 - own % 64))
            };
            visit(at, own, wanted, page.present.as_deref().map_or(!0, word))?;
        }
        row += len;
    }
    Ok(())
}

pub fn decode(
    raw: RawPage,
    first: usize,
    leaf: &Leaf,
    most_level: u32,
    dictionary: Option<&Lanes>,
    chunk: &Chunk,
    budget: &Budget,
) -> Result<Page> {
    let (count, mut data, charge) = (raw.num_values() as usize, &raw.buffer()[..], chunk.take_charge());
    let present = match raw {
        RawPage::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            let own = take(&mut data, rep_levels_byte_len as usize)
                .and_then(|_| take(&mut data, def_levels_byte_len as usize))?;
            (most_level > 0).then(|| levels(own, most_level, count, budget)).transpose()?
        }
        _ if most_level == 0 => None,
        RawPage::DataPage { def_level_encoding: Encoding::RLE, .. } => {
            Some(levels(take_sized(&mut data)?, most_level, count, budget)?)
        }
        _ => Some(old_levels(&mut data, most_level, count, budget)?),
    };
    let filled = present.as_deref().map_or(count, bits::count);
    let present = present.filter(|_| filled < count);
    let (mut codes, mut values) = (None, None);
    if matches!(raw.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY) {
        let codes = codes.insert(Buffer::filled(budget, count, 0)?);
        if filled > 0 {
            let width = take(&mut data, 1)?[0].into();
            hybrid(data, width, &mut codes[..filled])?;
            let known = dictionary.map_or(0, |dictionary| dictionary.count).min(i32::MAX as usize) as u32;
            // The top bit of the difference is set for a code that is too large.
            if codes[..filled].iter().fold(0, |any, &code| any | code | known.wrapping_sub(1).wrapping_sub(code)) >> 31
                != 0
            {
                return Err(damaged("a page has a code that its dictionary lacks"));
            }
        }
        present.as_deref().inspect(|present| spread(codes, filled, present));
    } else {
        values = Some(Lanes::decode(leaf, raw.encoding(), raw.buffer().slice_ref(data), filled, charge, budget)?);
        if let Some(present) = &present {
            let codes = codes.insert(Buffer::filled(budget, count, 0)?);
            bits::rows(present).zip(0..).for_each(|(row, place)| codes[row] = place);
        }
    }
    Ok(Page { rows: first..first + count, present, codes, values })
}

/// Moves the first `filled` codes to the rows that are present, last first, a stretch without gaps at a time. The other
/// rows are left with any code that there is.
fn spread(codes: &mut [u32], mut filled: usize, present: &[u64]) {
    for (index, mut word) in present.iter().copied().enumerate().rev() {
        while word != 0 {
            let end = 64 - word.leading_zeros() as usize;
            let len = (word << (64 - end)).leading_ones() as usize;
            codes.copy_within(filled - len..filled, 64 * index + end - len);
            (filled, word) = (filled - len, word & bits::low_bits(end - len));
        }
    }
}
